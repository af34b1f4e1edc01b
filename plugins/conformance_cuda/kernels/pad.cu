#include "common.cuh"

template <class T, class Q>
__device__ void pad(T* y, const T* x, const PadArgs& p, const Q& q) {
    int i = thread_index(), plane = i / (p.out_height * p.out_width);
    if (plane >= p.planes) return;
    int row = i / p.out_width % p.out_height - p.pad_top, column = i % p.out_width - p.pad_left;
    if (p.reflect) row = reflect(row, p.height), column = reflect(column, p.width);
    bool inside = 0 <= row && row < p.height && 0 <= column && column < p.width;
    y[i] = inside ? x[(plane * p.height + row) * p.width + column] : q.y.stored(p.value);
}

extern "C" __global__ void pad_f32(float* y, const float* x, PadArgs p) {
    pad(y, x, p, Unscaled());
}

extern "C" __global__ void pad_i8(int8_t* y, const int8_t* x, PadArgs p, Scales q) {
    pad(y, x, p, q);
}
