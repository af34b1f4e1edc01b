#include "common.cuh"

struct Plus {
    template <class Real>
    __device__ static Real apply(Real a, Real b) { return a + b; }
};

extern "C" __global__ void add_f32(float* y, const float* x, const float* x2, BinaryArgs p) {
    broadcast<Plus>(y, x, x2, p, Unscaled());
}

extern "C" __global__ void add_i8(int8_t* y, const int8_t* x, const int8_t* x2, BinaryArgs p, Scales q) {
    broadcast<Plus>(y, x, x2, p, q);
}
