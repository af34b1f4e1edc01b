// Finds elements that a kernel left unwritten, without taking the tensor off the GPU.
#include "common.cuh"

struct Unwritten {
    unsigned count, first;
};

__device__ inline void note_unwritten(Unwritten* found, unsigned i) {
    atomicAdd(&found->count, 1u);
    atomicMin(&found->first, i);
}

extern "C" __global__ void find_poison_f32(Unwritten* found, const uint32_t* y, uint32_t poison, int size) {
    int i = thread_index();
    if (i < size && y[i] == poison) note_unwritten(found, i);
}

// Any int8 value can be an answer, but no answer is the poison of both launches.
extern "C" __global__ void find_poison_i8(Unwritten* found, const uint8_t* y, const uint8_t* twin, uint32_t poison,
                                          uint32_t twin_poison, int size) {
    int i = thread_index();
    if (i < size && y[i] == poison && twin[i] == twin_poison) note_unwritten(found, i);
}
