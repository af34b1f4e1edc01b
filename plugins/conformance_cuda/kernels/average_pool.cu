#include "common.cuh"

template <class T, class Q>
__device__ void average_pool(T* y, const T* x, const AveragePoolArgs& p, const Q& q) {
    int i = thread_index();
    if (i >= p.batch * p.channels * p.out_height * p.out_width) return;
    Patch patch(p, i);
    decltype(q.x.real(0)) sum = 0, rows = patch.bottom - patch.top, columns = patch.right - patch.left;
    for (int row = patch.top; row < patch.bottom; row++)
        for (int column = patch.left; column < patch.right; column++)
            sum += q.x.real(x[patch.plane + row * p.width + column]);
    if (p.count_include_pad) rows = p.kernel_height, columns = p.kernel_width;
    y[i] = q.y.stored(sum / (rows * columns));
}

extern "C" __global__ void average_pool_f32(float* y, const float* x, AveragePoolArgs p) {
    average_pool(y, x, p, Unscaled());
}

extern "C" __global__ void average_pool_i8(int8_t* y, const int8_t* x, AveragePoolArgs p, Scales q) {
    average_pool(y, x, p, q);
}
