#include "common.cuh"

template <class T, class Q>
__device__ void relu(T* y, const T* x, const ElementArgs& p, const Q& q) {
    int i = thread_index();
    T zero = q.y.stored(0);
    if (i < p.size) y[i] = x[i] < zero ? zero : x[i];  // unlike fmaxf, this keeps a NaN
}

extern "C" __global__ void relu_f32(float* y, const float* x, ElementArgs p) {
    relu(y, x, p, Unscaled());
}

extern "C" __global__ void relu_i8(int8_t* y, const int8_t* x, ElementArgs p, Scales q) {
    relu(y, x, p, q);
}
