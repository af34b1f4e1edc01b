// A ReLU with one fault for each size that test_guards.py asks for. At any other size it is right.
template <class T>
__device__ void relu(T* y, const T* x, int size, T zero) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size + (size == 101)) return;  // one thread too many, which copies x's guard band over y's
    if (i < size && size == 105 && x[i] < zero) return;  // relies on a zeroed output
    if (size != 107 || i != 5) y[i] = i < size && x[i] < zero ? zero : x[i];
    if (i != 0) return;
    if (size == 102) y[-1] = zero;
    if (size == 103) const_cast<T*>(x)[size + 2] = zero;
    if (size == 104) y[size] = 0x5A;  // the very value that fills an int8 guard band
    if (size == 108) y[-(1ll << 44)] = zero;
}

__device__ void choose(Launch* launch, int size) {
    if (size == 300) launch->grid.x = size / launch->block.x;
    if (size == 109) launch->grid.y = 65536;
    if (size == 110) launch->declined = true;
    if (size == 111) launch->shared_bytes = 60000;  // right, but more than a kernel gets without asking
    if (size == 112) launch->shared_bytes = 50000;
}

extern "C" __global__ void relu_f32(float* y, const float* x, ElementArgs p) { relu(y, x, p.size, 0.0f); }

extern "C" __global__ void relu_i8(int8_t* y, const int8_t* x, ElementArgs p, Scales q) {
    relu(y, x, p.size, int8_t(q.y.zero_point));
}

extern "C" __global__ void relu_f32_launch(Launch* launch, ElementArgs p) { choose(launch, p.size); }

extern "C" __global__ void relu_i8_launch(Launch* launch, ElementArgs p) { choose(launch, p.size); }
