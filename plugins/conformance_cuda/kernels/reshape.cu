#include "common.cuh"

extern "C" __global__ void reshape_f32(float* y, const float* x, ElementArgs p) {
    int i = thread_index();
    if (i < p.size) y[i] = x[i];
}

extern "C" __global__ void reshape_i8(int8_t* y, const int8_t* x, ElementArgs p, Scales) {
    int i = thread_index();
    if (i < p.size) y[i] = x[i];
}
