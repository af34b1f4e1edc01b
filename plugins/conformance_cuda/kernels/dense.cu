#include "common.cuh"

template <class T, class Sum, class Arithmetic>
__device__ void dense(T* y, const T* x, const T* weights, const Sum* bias, const DenseArgs& p, Arithmetic arithmetic) {
    int i = thread_index(), row = i / p.outputs, output = i % p.outputs;
    if (row >= p.rows) return;
    Sum sum = 0;
    for (int k = 0; k < p.inputs; k++)
        sum += arithmetic.operand(x[row * p.inputs + k]) * weights[output * p.inputs + k];
    y[i] = arithmetic.result(sum + bias[output], output);
}

extern "C" __global__ void dense_f32(float* y, const float* x, const float* weights, const float* bias, DenseArgs p) {
    dense(y, x, weights, bias, p, FloatSum());
}

extern "C" __global__ void dense_i8(int8_t* y, const int8_t* x, const int8_t* weights, const int32_t* bias,
                                    const float* weight_scales, DenseArgs p, Scales q) {
    dense(y, x, weights, bias, p, IntegerSum{weight_scales, q});
}
