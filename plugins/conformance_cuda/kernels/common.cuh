// What the shipped kernels share. Their grids extend along x alone, since y and z end at 65,535 blocks.
#pragma once

// Stands in for Scales in a float kernel, so that one template serves both types.
struct Unscaled {
    struct Identity {
        __device__ float real(float stored) const { return stored; }
        __device__ float stored(float real) const { return real; }
    } x, x2, y;
};

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline int divide_up(int a, int b) { return (a + b - 1) / b; }

__device__ inline void launch_threads(Launch* launch, int count) { launch->grid.x = divide_up(count, launch->block.x); }

__device__ inline int reflect(int i, int size) { return i < 0 ? -i : i < size ? i : 2 * (size - 1) - i; }

// A sum of products: float32 in a float kernel, and int32 with one rounding at the end in an int8 one.
struct FloatSum {
    __device__ float operand(float x) const { return x; }
    __device__ float result(float sum, int) const { return sum; }
};

struct IntegerSum {
    const float* weight_scales;
    Scales q;

    __device__ int32_t operand(int8_t x) const { return x - q.x.zero_point; }
    __device__ int8_t result(int32_t sum, int filter) const {
        return q.y.stored(sum * (double(q.x.scale) * weight_scales[filter]));
    }
};

// The part of output element i's pooling window that lies inside the image.
struct Patch {
    int plane, top, left, bottom, right;

    __device__ Patch(const Window& p, int i) {
        int row = i / p.out_width % p.out_height * p.stride_height - p.pad_top;
        int column = i % p.out_width * p.stride_width - p.pad_left;
        plane = i / (p.out_height * p.out_width) * p.height * p.width;
        top = max(row, 0);
        left = max(column, 0);
        bottom = min(row + p.kernel_height, p.height);
        right = min(column + p.kernel_width, p.width);
    }
};

template <class Operator, class T, class Q>
__device__ void broadcast(T* y, const T* x, const T* x2, const BinaryArgs& p, const Q& q) {
    int i = thread_index(), rest = i, first = 0, second = 0;
    for (int axis = 3; axis >= 0; axis--) {
        int position = rest % p.shape[axis];
        rest /= p.shape[axis];
        first += position * p.x_steps[axis];
        second += position * p.x2_steps[axis];
    }
    if (rest == 0) y[i] = q.y.stored(Operator::apply(q.x.real(x[first]), q.x2.real(x2[second])));
}
