// Gradients, their products, the block sums and the response in one kernel, with no intermediate image.
#include "common.cuh"

extern "C" __global__ void harris_f32(float* y, const float* x, HarrisArgs p) {
    int i = thread_index(), image = i / (p.height * p.width);
    if (image >= p.batch) return;
    x += image * p.height * p.width;
    int top = i / p.width % p.height - p.block / 2, left = i % p.width - p.block / 2;
    float scale = 1.0f / (4 * p.block), xx = 0, xy = 0, yy = 0;
    for (int down = 0; down < p.block; down++) {
        // The products are reflected, not only the image: mirroring the image alone would flip the sign of dx * dy.
        int row = reflect(top + down, p.height);
        const float* above = x + reflect(row - 1, p.height) * p.width;
        const float* level = x + row * p.width;
        const float* below = x + reflect(row + 1, p.height) * p.width;
        for (int across = 0; across < p.block; across++) {
            int c = reflect(left + across, p.width), l = reflect(c - 1, p.width), r = reflect(c + 1, p.width);
            float dx = scale * ((above[r] - above[l]) + 2 * (level[r] - level[l]) + (below[r] - below[l]));
            float dy = scale * ((below[l] - above[l]) + 2 * (below[c] - above[c]) + (below[r] - above[r]));
            xx += dx * dx;
            xy += dx * dy;
            yy += dy * dy;
        }
    }
    y[i] = xx * yy - xy * xy - p.k * (xx + yy) * (xx + yy);
}
