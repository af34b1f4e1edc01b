#include "common.cuh"

// One thread takes a whole line along the axis.
template <class T, class Q>
__device__ void softmax(T* y, const T* x, const AxisArgs& p, const Q& q) {
    int line = thread_index();
    if (line >= p.outer * p.inner) return;
    int first = line / p.inner * p.length * p.inner + line % p.inner, end = first + p.length * p.inner;
    T largest = x[first];
    for (int i = first; i < end; i += p.inner)
        if (x[i] > largest) largest = x[i];
    float sum = 0;
    for (int i = first; i < end; i += p.inner) sum += expf(q.x.real(x[i]) - q.x.real(largest));
    for (int i = first; i < end; i += p.inner) y[i] = q.y.stored(expf(q.x.real(x[i]) - q.x.real(largest)) / sum);
}

extern "C" __global__ void softmax_f32(float* y, const float* x, AxisArgs p) {
    softmax(y, x, p, Unscaled());
}

extern "C" __global__ void softmax_i8(int8_t* y, const int8_t* x, AxisArgs p, Scales q) {
    softmax(y, x, p, q);
}

extern "C" __global__ void softmax_f32_launch(Launch* launch, AxisArgs p) { launch_threads(launch, p.outer * p.inner); }

extern "C" __global__ void softmax_i8_launch(Launch* launch, AxisArgs p) { launch_threads(launch, p.outer * p.inner); }
