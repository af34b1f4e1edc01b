// A stand-in for libcuda.so.1 that runs kernels on the CPU. It keeps the real driver's limits and its sticky errors,
// hands out memory that is neither zeroed nor mapped beyond its ends, and aborts over a leak or an unknown handle.
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "kernel.h"

struct CUctx_st {
    CUdevice device;
};
struct CUfunc_st {
    const StandInKernel* kernel;
    int shared_allowed = 48 * 1024;
};
struct CUmod_st {
    int file;
    void* library;
    std::map<std::string, CUfunc_st> functions;
};
struct CUevent_st {
    std::chrono::steady_clock::time_point time;
    bool recorded, awaited;
};

namespace {

constexpr int DEVICES = 2;
constexpr size_t MEMORY = size_t(1) << 31, MOAT = 1 << 24, SHARED = 227 * 1024;

bool started;
CUcontext current;
CUresult sticky;
std::map<CUdeviceptr, size_t> allocations;
size_t used;
sigjmp_buf after_fault;

#define REQUIRE(condition, error) \
    if (!(condition)) return CUDA_ERROR_##error
#define REQUIRE_DEVICE(device)         \
    REQUIRE(started, NOT_INITIALIZED); \
    REQUIRE(0 <= device && device < DEVICES, INVALID_DEVICE)
#define REQUIRE_CONTEXT()              \
    REQUIRE(current, INVALID_CONTEXT); \
    if (sticky) return sticky
#define REQUIRE_ALLOCATED(address, bytes) \
    REQUIRE_CONTEXT();                    \
    REQUIRE(allocated(address, bytes), INVALID_VALUE)

bool allocated(CUdeviceptr address, size_t bytes) {
    auto above = allocations.upper_bound(address);
    return above != allocations.begin() && (--above, address + bytes <= above->first + above->second);
}

[[noreturn]] void refuse(const char* what) {
    fprintf(stderr, "stand-in driver: %s\n", what);
    abort();
}

void run_trapping_faults(const StandInKernel& kernel, const StandInLaunch& launch) {
    struct sigaction trap = {}, before;
    trap.sa_handler = [](int) { siglongjmp(after_fault, 1); };
    sigaction(SIGSEGV, &trap, &before);
    if (sigsetjmp(after_fault, 1)) sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
    else kernel.run(launch);
    sigaction(SIGSEGV, &before, nullptr);
}

}  // namespace

extern "C" {

// Every other function that PyCUDA imports is linked to this one.
CUresult not_supported() { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetErrorString(CUresult error, const char** text) {
    static std::map<CUresult, std::string> texts = {
        {CUDA_ERROR_INVALID_VALUE, "invalid argument"},
        {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
        {CUDA_ERROR_NOT_FOUND, "named symbol not found"},
        {CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid"},
        {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
    };
    *text = texts.try_emplace(error, "error " + std::to_string(error)).first->second.c_str();
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(!visible || *visible, NO_DEVICE);
    started = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }

CUresult cuDeviceGetCount(int* count) {
    REQUIRE(started, NOT_INITIALIZED);
    return *count = DEVICES, CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
    REQUIRE_DEVICE(index);
    return *device = index, CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
    REQUIRE_DEVICE(device);
    return snprintf(name, length, "CUDA simulator %d", device), CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* address, int length, CUdevice device) {
    REQUIRE_DEVICE(device);
    return snprintf(address, length, "FFFF:%02X:00.0", device), CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
    REQUIRE_DEVICE(device);
    return *major = 9, *minor = 0, CUDA_SUCCESS;
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice device) {
#else
CUresult cuCtxCreate(CUcontext* context, unsigned, CUdevice device) {
#endif
    REQUIRE_DEVICE(device);
    return cuCtxPushCurrent(*context = new CUctx_st{device});
}

CUresult cuCtxPushCurrent(CUcontext context) {
    if (current) refuse("a context was pushed over another");
    return current = context, CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    REQUIRE(current, INVALID_CONTEXT);
    return *context = current, current = nullptr, CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext context) {
    REQUIRE(context == current, INVALID_CONTEXT);
    if (!sticky && !allocations.empty()) refuse("a context was destroyed with memory still allocated");
    delete context;
    return current = nullptr, CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
    REQUIRE_CONTEXT();
    return *device = current->device, CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
    REQUIRE_CONTEXT();
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    REQUIRE_CONTEXT();
    return *free = MEMORY - used, *total = MEMORY, CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    REQUIRE_CONTEXT();
    REQUIRE(bytes, INVALID_VALUE);
    REQUIRE(bytes <= MEMORY - used, OUT_OF_MEMORY);
    void* region = mmap(nullptr, bytes + 2 * MOAT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(region != MAP_FAILED, OUT_OF_MEMORY);
    char* start = static_cast<char*>(region) + MOAT;
    mprotect(start, bytes, PROT_READ | PROT_WRITE);
    memset(start, 0xCD, bytes);
    used += allocations[*address = CUdeviceptr(start)] = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    REQUIRE_CONTEXT();
    auto allocation = allocations.extract(address);
    if (!allocation) refuse("an address was freed that is not allocated");
    munmap(reinterpret_cast<char*>(address) - MOAT, allocation.mapped() + 2 * MOAT);
    used -= allocation.mapped();
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
    REQUIRE_ALLOCATED(to, bytes);
    return memcpy(reinterpret_cast<void*>(to), from, bytes), CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
    REQUIRE_ALLOCATED(from, bytes);
    return memcpy(to, reinterpret_cast<void*>(from), bytes), CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
    REQUIRE_ALLOCATED(to, count);
    return memset(reinterpret_cast<void*>(to), value, count), CUDA_SUCCESS;
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
    REQUIRE_ALLOCATED(to, 4 * count);
    REQUIRE(to % 4 == 0, INVALID_VALUE);
    return std::fill_n(reinterpret_cast<unsigned*>(to), count, value), CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
    REQUIRE_CONTEXT();
    for (unsigned i = 0; i < count; i++)
        if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES || options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            values[i] = 0;
    auto header = static_cast<const Elf64_Ehdr*>(image);
    REQUIRE(!memcmp(image, ELFMAG, SELFMAG) && header->e_machine != EM_CUDA, INVALID_IMAGE);
    int file = memfd_create("module", MFD_CLOEXEC);  // stays open, since dlopen tells libraries apart by their paths
    REQUIRE(write(file, image, header->e_shoff + header->e_shnum * header->e_shentsize) > 0, INVALID_IMAGE);
    void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    REQUIRE(library, INVALID_IMAGE);
    return *module = new CUmod_st{file, library}, CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    REQUIRE_CONTEXT();
    dlclose(module->library);
    close(module->file);
    delete module;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    REQUIRE_CONTEXT();
    auto kernel = static_cast<StandInKernel*>(dlsym(module->library, ("stand_in_" + std::string(name)).c_str()));
    REQUIRE(kernel && dlsym(module->library, name), NOT_FOUND);  // a kernel with C++ linkage has another name
    return *function = &module->functions.try_emplace(name, CUfunc_st{kernel}).first->second, CUDA_SUCCESS;
}

CUresult cuFuncSetBlockShape(CUfunction, int x, int y, int z) {
    REQUIRE_CONTEXT();
    REQUIRE(x > 0 && y > 0 && z > 0 && z <= 64 && double(x) * y * z <= 1024, INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, NOT_SUPPORTED);
    return *value = function->shared_allowed, CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, NOT_SUPPORTED);
    REQUIRE(size_t(value) <= SHARED, INVALID_VALUE);
    return function->shared_allowed = value, CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                        unsigned z, unsigned shared_bytes, CUstream stream, void** separate, void** packed) {
    if (CUresult error = cuFuncSetBlockShape(function, x, y, z)) return error;
    REQUIRE(grid_x && grid_y && grid_z && grid_x < 1u << 31 && grid_y <= 65535 && grid_z <= 65535, INVALID_VALUE);
    REQUIRE(shared_bytes <= unsigned(function->shared_allowed), INVALID_VALUE);
    REQUIRE(!stream && !separate, NOT_SUPPORTED);
    REQUIRE(packed[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && packed[2] == CU_LAUNCH_PARAM_BUFFER_SIZE, INVALID_VALUE);
    REQUIRE(*static_cast<size_t*>(packed[3]) == function->kernel->parameter_bytes, LAUNCH_OUT_OF_RESOURCES);
    std::vector<char> shared(shared_bytes, char(0xCD));
    StandInLaunch launch = {{grid_x, grid_y, grid_z}, {x, y, z}, static_cast<char*>(packed[1]), shared.data()};
    run_trapping_faults(*function->kernel, launch);
    return CUDA_SUCCESS;  // a launch is asynchronous, so its fault shows in the next call
}

CUresult cuEventCreate(CUevent* event, unsigned) {
    REQUIRE_CONTEXT();
    return *event = new CUevent_st{}, CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    REQUIRE_CONTEXT();
    return delete event, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
    REQUIRE_CONTEXT();
    return *event = {std::chrono::steady_clock::now(), true, false}, CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    REQUIRE_CONTEXT();
    return event->awaited = true, CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    REQUIRE_CONTEXT();
    REQUIRE(start->recorded && end->recorded, INVALID_HANDLE);
    REQUIRE(end->awaited, NOT_READY);
    return *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count(), CUDA_SUCCESS;
}

}  // extern "C"
