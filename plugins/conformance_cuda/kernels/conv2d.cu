// Direct convolution. A thread takes one output pixel and a bundle of one group's filters, which share its loads of x.
#include "common.cuh"

constexpr int BUNDLE = 8;

__device__ inline int bundles_per_group(const Conv2dArgs& p) { return divide_up(p.filters / p.groups, BUNDLE); }

__device__ inline int conv2d_threads(const Conv2dArgs& p) {
    return p.batch * p.groups * bundles_per_group(p) * p.out_height * p.out_width;
}

template <int COUNT, class T, class Sum, class Arithmetic>
__device__ void convolve(T* y, const T* x, const T* weights, const Sum* bias, const Conv2dArgs& p,
                         Arithmetic arithmetic, int image, int filter, int pixel) {
    int depth = p.channels / p.groups, group = filter / (p.filters / p.groups);
    int plane = p.height * p.width, taps = p.kernel_height * p.kernel_width;
    int top = pixel / p.out_width * p.stride_height - p.pad_top;
    int left = pixel % p.out_width * p.stride_width - p.pad_left;
    x += (image * p.channels + group * depth) * plane;
    weights += filter * depth * taps;
    Sum sums[COUNT] = {};
    for (int i = 0; i < p.kernel_height; i++) {
        int row = top + i * p.dilation_height;
        if (row < 0 || row >= p.height) continue;
        for (int j = 0; j < p.kernel_width; j++) {
            int column = left + j * p.dilation_width;
            if (column < 0 || column >= p.width) continue;
            const T* input = x + row * p.width + column;
            const T* weight = weights + i * p.kernel_width + j;
            for (int channel = 0; channel < depth; channel++, input += plane, weight += taps) {
                Sum operand = arithmetic.operand(*input);
                for (int f = 0; f < COUNT; f++) sums[f] += operand * weight[f * depth * taps];
            }
        }
    }
    for (int f = 0; f < COUNT; f++)
        y[(image * p.filters + filter + f) * p.out_height * p.out_width + pixel] =
            arithmetic.result(sums[f] + bias[filter + f], filter + f);
}

template <class T, class Sum, class Arithmetic>
__device__ void conv2d(T* y, const T* x, const T* weights, const Sum* bias, const Conv2dArgs& p,
                       Arithmetic arithmetic) {
    int i = thread_index();
    if (i >= conv2d_threads(p)) return;
    int pixels = p.out_height * p.out_width, bundles = bundles_per_group(p), per_group = p.filters / p.groups;
    int pixel = i % pixels, bundle = i / pixels % bundles;
    int group = i / pixels / bundles % p.groups, image = i / pixels / bundles / p.groups;
    int filter = group * per_group + bundle * BUNDLE, end = (group + 1) * per_group;
    if (filter + BUNDLE <= end)
        convolve<BUNDLE>(y, x, weights, bias, p, arithmetic, image, filter, pixel);
    else
        for (; filter < end; filter++) convolve<1>(y, x, weights, bias, p, arithmetic, image, filter, pixel);
}

extern "C" __global__ void conv2d_f32(float* y, const float* x, const float* weights, const float* bias, Conv2dArgs p) {
    conv2d(y, x, weights, bias, p, FloatSum());
}

extern "C" __global__ void conv2d_i8(int8_t* y, const int8_t* x, const int8_t* weights, const int32_t* bias,
                                     const float* weight_scales, Conv2dArgs p, Scales q) {
    conv2d(y, x, weights, bias, p, IntegerSum{weight_scales, q});
}

extern "C" __global__ void conv2d_f32_launch(Launch* launch, Conv2dArgs p) {
    launch_threads(launch, conv2d_threads(p));
}

extern "C" __global__ void conv2d_i8_launch(Launch* launch, Conv2dArgs p) {
    launch_threads(launch, conv2d_threads(p));
}
