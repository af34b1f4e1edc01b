"""Public bugs of real runtimes, each as the model that a user would bring."""

import numpy as np

from graphs import model, noise, saved

MODELS = {
    "pad-max-pool": (
        model(
            "(float[1,3,8,8] x) => (float[1,3,4,4] y) "
            "{ p = Pad(x, pads)  y = MaxPool<kernel_shape=[3,3], strides=[2,2]>(p) }",
            13,
            pads=[0, 0, 1, 1, 0, 0, 1, 1],
        ),
        {},
    ),
    "conv": (model("(float[1,16,12,12] x) => (float[1,8,10,10] y) { y = Conv(x, w) }", 13, w=noise(8, 16, 3, 3)), {}),
    "skipping-stride": (
        model(
            "(float[1,1,5,5] x) => (float[1,1,2,3] y) { y = Conv<strides=[3,3], pads=[0,2,0,2]>(x, w) }",
            13,
            w=np.ones((1, 1, 2, 2)),
        ),
        {"x": np.arange(1.0, 26).reshape(1, 1, 5, 5)},
    ),
    "only-padding": (
        model(
            "(float[1,1,1,1] x) => (float[1,1,2,2] y) { y = Conv<strides=[2,2], pads=[1,1,1,1]>(x, w) }",
            13,
            w=np.ones((1, 1, 1, 1)),
        ),
        {},
    ),
    "long-conv": (
        model("(float[1,64,56,56] x) => (float[1,64,54,54] y) { y = Conv(x, w) }", 13, w=noise(64, 64, 3, 3)),
        {},
    ),
    "bias-scale": (
        model(
            """(uint8[1,2,2,2] x) => (uint8[1,2,2,2] y) {
                a = DequantizeLinear(x, sx, z)  b = DequantizeLinear(w, sw, z)  c = DequantizeLinear(bias, sb)
                r = Conv(a, b, c)  y = QuantizeLinear(r, sy, z) }""",
            13,
            w=np.array([100, 160, 140, 90], np.uint8).reshape(2, 2, 1, 1),
            bias=np.array([900, -700], np.int32),
            **{"sx": 0.02, "sw": 0.01, "sb": 8 * 0.02 * 0.01, "sy": 0.04, "z": np.uint8(128)},
        ),
        {},
    ),
    "int8-softmax": (
        model(
            "(int8[1,3] x) => (int8[1,3] y) "
            "{ a = DequantizeLinear(x, one, z)  p = Softmax(a)  y = QuantizeLinear(p, s, low) }",
            13,
            **{"one": 1.0, "z": np.int8(0), "s": 1 / 256, "low": np.int8(-128)},
        ),
        {"x": np.array([[-20, 90, 3]], np.int8)},
    ),
    "moved-weights": (
        model(
            "(float[2,4] x) => (float[2,3] y) { a = DequantizeLinear(w, s)  b = Reshape(a, shape)  y = MatMul(x, b) }",
            21,
            w=np.arange(-6, 6, dtype=np.int8),
            s=0.5,
            shape=[4, 3],
        ),
        {},
    ),
    "old-softmax": (model("(float[1,2,3] x) => (float[1,2,3] y) { y = Softmax<axis=1>(x) }", 11), {}),
    "transposed-reduction": (
        model(
            "(float[1,2,3] x) => (float[3,1] y) "
            "{ m = ReduceMax<axes=[1], keepdims=0>(x)  y = Transpose<perm=[1,0]>(m) }",
            13,
        ),
        {},
    ),
    "same-conv-transpose": (
        model(
            "(float[1,1,2,2] x) => (float[1,1,4,4] y) "
            '{ y = ConvTranspose<strides=[2,2], auto_pad="SAME_UPPER">(x, w) }',
            13,
            w=noise(1, 1, 3, 3),
        ),
        {},
    ),
    "int32-matmul": (
        model("(int32[1,2] x) => (int32[1,1] y) { y = MatMul(x, w) }", 13, w=np.array([[30_001], [1]], np.int32)),
        {"x": np.array([[20_027, 20_218]], np.int32)},
    ),
    "stalling-average": (
        model("(float[1,1,4096,4096] x) => (float[1,1,1,1] y) { y = GlobalAveragePool(x) }", 13),
        {"x": np.broadcast_to(np.float32(0.1), (1, 1, 4096, 4096))},
    ),
}


def flags(folder, *names):
    return [f"--device-model={saved(folder / name, MODELS[name][0], **MODELS[name][1])}" for name in names]
