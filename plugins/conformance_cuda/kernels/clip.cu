#include "common.cuh"

template <class T, class Q>
__device__ void clip(T* y, const T* x, const ClipArgs& p, const Q& q) {
    int i = thread_index();
    if (i >= p.size) return;
    T low = q.y.stored(p.low), high = q.y.stored(p.high);
    y[i] = x[i] < low ? low : x[i] > high ? high : x[i];
}

extern "C" __global__ void clip_f32(float* y, const float* x, ClipArgs p) {
    clip(y, x, p, Unscaled());
}

extern "C" __global__ void clip_i8(int8_t* y, const int8_t* x, ClipArgs p, Scales q) {
    clip(y, x, p, q);
}
