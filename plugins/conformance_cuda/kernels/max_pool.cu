#include "common.cuh"

template <class T>
__device__ void max_pool(T* y, const T* x, const Window& p) {
    int i = thread_index();
    if (i >= p.batch * p.channels * p.out_height * p.out_width) return;
    Patch patch(p, i);
    T largest = x[patch.plane + patch.top * p.width + patch.left];
    for (int row = patch.top; row < patch.bottom; row++)
        for (int column = patch.left; column < patch.right; column++) {
            T value = x[patch.plane + row * p.width + column];
            if (value > largest || value != value) largest = value;  // a NaN wins
        }
    y[i] = largest;
}

extern "C" __global__ void max_pool_f32(float* y, const float* x, Window p) { max_pool(y, x, p); }

extern "C" __global__ void max_pool_i8(int8_t* y, const int8_t* x, Window p, Scales) { max_pool(y, x, p); }
