// A Harris kernel of one's own: each block computes its tile's gradients once, into shared memory. Check it with
//
//     pytest --device=cuda --device-option kernel.harris=examples/cuda/harris_tiled.cu -k harris
#include "conformance.cuh"

constexpr int TILE = 16;

// Reflect-101. The clamp serves the parts of an edge tile that no pixel reads.
__device__ int mirror(int i, int size) { return max(0, i < 0 ? -i : i < size ? i : 2 * (size - 1) - i); }

extern "C" __global__ void harris_f32(float* y, const float* x, HarrisArgs p) {
    extern __shared__ float gradients[];
    int span = TILE + p.block - 1, top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    float *dx = gradients, *dy = gradients + span * span;
    x += blockIdx.z * p.height * p.width;
    y += blockIdx.z * p.height * p.width;

    for (int i = threadIdx.y * TILE + threadIdx.x; i < span * span; i += TILE * TILE) {
        int row = mirror(top + i / span - p.block / 2, p.height);
        int column = mirror(left + i % span - p.block / 2, p.width);
        auto at = [&](int down, int across) {
            return x[mirror(row + down, p.height) * p.width + mirror(column + across, p.width)];
        };
        dx[i] = ((at(-1, 1) - at(-1, -1)) + 2 * (at(0, 1) - at(0, -1)) + (at(1, 1) - at(1, -1))) / (4 * p.block);
        dy[i] = ((at(1, -1) - at(-1, -1)) + 2 * (at(1, 0) - at(-1, 0)) + (at(1, 1) - at(-1, 1))) / (4 * p.block);
    }
    __syncthreads();

    int row = top + threadIdx.y, column = left + threadIdx.x;
    if (row >= p.height || column >= p.width) return;
    float xx = 0, xy = 0, yy = 0;
    for (int down = 0; down < p.block; down++)
        for (int across = 0; across < p.block; across++) {
            int i = (threadIdx.y + down) * span + threadIdx.x + across;
            xx += dx[i] * dx[i];
            xy += dx[i] * dy[i];
            yy += dy[i] * dy[i];
        }
    y[row * p.width + column] = xx * yy - xy * xy - p.k * (xx + yy) * (xx + yy);
}

extern "C" __global__ void harris_f32_launch(Launch* launch, HarrisArgs p) {
    int span = TILE + p.block - 1;
    launch->grid = dim3((p.width + TILE - 1) / TILE, (p.height + TILE - 1) / TILE, p.batch);
    launch->block = dim3(TILE, TILE);
    launch->shared_bytes = 2 * span * span * sizeof(float);
    launch->declined = launch->grid.y > 65535 || launch->grid.z > 65535 || p.block > 63;  // 63 fills 48 KiB
}
