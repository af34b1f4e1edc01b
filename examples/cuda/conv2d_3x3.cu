// A conv2d kernel that knows only plain 3x3 layers in float, and declines the rest. Check it with
//
//     pytest --device=cuda --device-option kernel.conv2d=examples/cuda/conv2d_3x3.cu -k conv2d
#include "conformance.cuh"

// The default launch gives one thread to each element of y.
extern "C" __global__ void conv2d_f32(float* y, const float* x, const float* weights, const float* bias, Conv2dArgs p) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, plane = i / (p.out_height * p.out_width);
    int image = plane / p.filters, filter = plane % p.filters;
    if (image >= p.batch) return;
    int top = i / p.out_width % p.out_height * p.stride_height - p.pad_top;
    int left = i % p.out_width * p.stride_width - p.pad_left;
    x += image * p.channels * p.height * p.width;
    weights += filter * p.channels * 9;
    float sum = 0;
    for (int channel = 0; channel < p.channels; channel++)
        for (int tap = 0; tap < 9; tap++) {
            int row = top + tap / 3, column = left + tap % 3;
            if (0 <= row && row < p.height && 0 <= column && column < p.width)
                sum += x[(channel * p.height + row) * p.width + column] * weights[channel * 9 + tap];
        }
    y[i] = sum + bias[filter];
}

extern "C" __global__ void conv2d_f32_launch(Launch* launch, Conv2dArgs p) {
    bool plain = p.groups == 1 && p.dilation_height == 1 && p.dilation_width == 1;
    launch->declined = !(plain && p.kernel_height == 3 && p.kernel_width == 3);
}
