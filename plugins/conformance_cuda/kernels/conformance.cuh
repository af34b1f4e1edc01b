// The interface between the cuda plugin and its kernels. Every kernel file is compiled with this header before it,
// so a definition with other parameters is a compile error.
//
// Tensors are dense, row-major and NCHW. y starts out poisoned, not zeroed: a kernel writes every element of it.
#pragma once

#include <math.h>
#include <stdint.h>

// A kernel file may define NAME_launch(Launch*, Args) beside a kernel NAME. It runs once per node, in one thread, and
// finds the default launch filled in: 256 threads a block, and enough blocks along x for one thread per element of y.
struct Launch {
    dim3 grid, block;
    int shared_bytes;  // dynamic shared memory
    int declined;      // set it for a node that the kernel does not support
};

struct Quantization {
    float scale;
    int zero_point;

    __device__ double real(int8_t stored) const { return (stored - zero_point) * double(scale); }
    __device__ int8_t stored(double real) const { return fmin(fmax(rint(real / scale) + zero_point, -128.0), 127.0); }
};

// Of the first input, the second input (the first again where there is only one), and the output.
struct Scales {
    Quantization x, x2, y;
};

// The bottom and right pads follow from the output's size.
struct Window {
    int batch, channels, height, width, out_height, out_width;
    int kernel_height, kernel_width, stride_height, stride_width, pad_top, pad_left;
};

// Weights are (filters, channels / groups, kernel_height, kernel_width).
struct Conv2dArgs : Window {
    int filters, dilation_height, dilation_width, groups;
};

struct AveragePoolArgs : Window {
    int count_include_pad;
};

// x is (rows, inputs), the weights are (outputs, inputs) and y is (rows, outputs).
struct DenseArgs {
    int rows, inputs, outputs;
};

// x is (outer, length, inner), and the operator works along the middle axis.
struct AxisArgs {
    int outer, length, inner;
};

// The shape of y, and each input's steps in elements: 0 along an axis that it broadcasts over.
struct BinaryArgs {
    int shape[4], x_steps[4], x2_steps[4];
};

struct ElementArgs {
    int size;
};

// The bounds are real values, in int8 too.
struct ClipArgs {
    int size;
    float low, high;
};

// Reflection does not repeat the edge. The value is real, in int8 too.
struct PadArgs {
    int planes, height, width, out_height, out_width, pad_top, pad_left, reflect;
    float value;
};

// OpenCV's cornerHarris with a 3x3 Sobel and a reflect-101 border.
struct HarrisArgs {
    int batch, height, width, block;
    float k;
};

// A node without a bias gets zeros. In int8, one unit of a sum or a bias is worth q.x.scale * weight_scales[filter].
#define CONFORMANCE_WEIGHTED(name, Args)                                                                       \
    __global__ void name##_f32(float* y, const float* x, const float* weights, const float* bias, Args p);     \
    __global__ void name##_i8(int8_t* y, const int8_t* x, const int8_t* weights, const int32_t* bias,          \
                              const float* weight_scales, Args p, Scales q);                                   \
    CONFORMANCE_LAUNCH(name, Args)
#define CONFORMANCE_BINARY(name, Args)                                                                         \
    __global__ void name##_f32(float* y, const float* x, const float* x2, Args p);                             \
    __global__ void name##_i8(int8_t* y, const int8_t* x, const int8_t* x2, Args p, Scales q);                 \
    CONFORMANCE_LAUNCH(name, Args)
#define CONFORMANCE_UNARY(name, Args)                                                                          \
    __global__ void name##_f32(float* y, const float* x, Args p);                                              \
    __global__ void name##_i8(int8_t* y, const int8_t* x, Args p, Scales q);                                   \
    CONFORMANCE_LAUNCH(name, Args)
#define CONFORMANCE_LAUNCH(name, Args)                                                                         \
    __global__ void name##_f32_launch(Launch* launch, Args p);                                                 \
    __global__ void name##_i8_launch(Launch* launch, Args p)

extern "C" {
CONFORMANCE_WEIGHTED(conv2d, Conv2dArgs);
CONFORMANCE_WEIGHTED(dense, DenseArgs);
CONFORMANCE_BINARY(add, BinaryArgs);
CONFORMANCE_BINARY(sub, BinaryArgs);
CONFORMANCE_BINARY(mul, BinaryArgs);
CONFORMANCE_UNARY(max_pool, Window);
CONFORMANCE_UNARY(average_pool, AveragePoolArgs);
CONFORMANCE_UNARY(global_average_pool, AxisArgs);
CONFORMANCE_UNARY(softmax, AxisArgs);
CONFORMANCE_UNARY(relu, ElementArgs);
CONFORMANCE_UNARY(clip, ClipArgs);
CONFORMANCE_UNARY(pad, PadArgs);
CONFORMANCE_UNARY(reshape, ElementArgs);

// Only in float: an int8 program spells Harris out in the other operators.
__global__ void harris_f32(float* y, const float* x, HarrisArgs p);
__global__ void harris_f32_launch(Launch* launch, HarrisArgs p);
}
