#include "common.cuh"

template <class T, class Q>
__device__ void global_average_pool(T* y, const T* x, const AxisArgs& p, const Q& q) {
    int plane = thread_index();
    if (plane >= p.outer) return;
    decltype(q.x.real(0)) sum = 0;
    for (int i = 0; i < p.length; i++) sum += q.x.real(x[plane * p.length + i]);
    y[plane] = q.y.stored(sum / p.length);
}

extern "C" __global__ void global_average_pool_f32(float* y, const float* x, AxisArgs p) {
    global_average_pool(y, x, p, Unscaled());
}

extern "C" __global__ void global_average_pool_i8(int8_t* y, const int8_t* x, AxisArgs p, Scales q) {
    global_average_pool(y, x, p, q);
}
