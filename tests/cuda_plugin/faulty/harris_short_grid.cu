// A right kernel, launched with a grid that rounds down.
#include "harris.cu"

extern "C" __global__ void harris_f32_launch(Launch* launch, HarrisArgs p) {
    launch->block = dim3(1024);
    launch->grid = dim3(max(1, p.batch * p.height * p.width / 1024));
}
