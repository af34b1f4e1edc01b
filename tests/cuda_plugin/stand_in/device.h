// Enough of CUDA C++ for g++ to compile a kernel and run its threads one after another. There are no warps.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#include "kernel.h"

#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
    unsigned x, y, z;
    dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

static dim3 threadIdx, blockIdx, blockDim, gridDim;

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }

template <class T>
T atomicAdd(T* address, T value) {
    T old = *address;
    *address = old + value;
    return old;
}

template <class T>
T atomicMin(T* address, T value) {
    T old = *address;
    *address = value < old ? value : old;
    return old;
}

namespace stand_in {

static const char* parameters;
static char* shared;

// In a module with barriers each thread is a coroutine, and a barrier passes control to the next one.
static struct Thread {
    ucontext_t context;
    dim3 index;
    bool done;
    char stack[32768];
} threads[1024], *running;
static ucontext_t scheduler;

template <class Action>
void for_each(dim3& index, dim3 size, Action action) {
    for (unsigned z = 0; z < size.z; z++)
        for (unsigned y = 0; y < size.y; y++)
            for (unsigned x = 0; x < size.x; x++) {
                index = dim3(x, y, z);
                action();
            }
}

template <void (*body)()>
void run_block_with_barriers() {
    Thread* end = threads;
    for_each(threadIdx, blockDim, [&] {
        getcontext(&end->context);
        end->context.uc_stack = {end->stack, 0, sizeof end->stack};
        end->context.uc_link = &scheduler;
        end->index = threadIdx;
        end->done = false;
        makecontext(&end++->context, +[] { body(), running->done = true; }, 0);
    });
    for (bool waiting = true; waiting;) {
        waiting = false;
        for (running = threads; running < end; running++) {
            if (running->done) continue;
            threadIdx = running->index;
            swapcontext(&scheduler, &running->context);
            waiting |= !running->done;
        }
    }
}

// Parameters lie one after another, each aligned as its type asks.
template <class T>
constexpr size_t advance(size_t& offset) {
    offset = (offset + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
    return offset - sizeof(T);
}

template <auto kernel, bool barriers>
struct Entry;

template <class... Parameters, void (*kernel)(Parameters...), bool barriers>
struct Entry<kernel, barriers> {
    struct Call {  // braces evaluate from left to right, which a function call does not
        Call(const Parameters&... values) { kernel(values...); }
    };

    static void body() {
        size_t offset = 0;
        Call{*reinterpret_cast<const Parameters*>(parameters + advance<Parameters>(offset))...};
    }

    static void run(const StandInLaunch& launch) {
        gridDim = dim3(launch.grid[0], launch.grid[1], launch.grid[2]);
        blockDim = dim3(launch.block[0], launch.block[1], launch.block[2]);
        parameters = launch.parameters;
        shared = launch.shared;
        for_each(blockIdx, gridDim, [] {
            if constexpr (barriers) run_block_with_barriers<body>();
            else for_each(threadIdx, blockDim, body);
        });
    }

    static constexpr StandInKernel describe() {
        size_t bytes = 0;
        (advance<Parameters>(bytes), ...);
        return {bytes, run};
    }
};

}  // namespace stand_in

inline void stand_in_barrier() { swapcontext(&stand_in::running->context, &stand_in::scheduler); }
