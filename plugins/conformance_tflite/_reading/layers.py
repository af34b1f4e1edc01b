"""TFLite's operators with weights or windows."""

from typing import Any

import numpy as np
import onnx

from conformance import Unsupported
from conformance_tflite._reading.graph import TO_CHANNELS_FIRST, Step, translates

_TANH = 4
_CUSTOM_SAME = 1  # in the options of MediaPipe's operator, which are three int32


def _window(s: Step, axes: str = "hw") -> dict[str, Any]:
    window = {"auto_pad": "VALID" if s.options["padding"] else "SAME_UPPER"}
    return {**window, "strides": [s.options[f"stride_{axis}"] for axis in axes]}


def _bias(s: Step, place: int, bias: str | None, source: int = 0) -> str | None:
    """A kernel adds its integers to the sums as they are, whatever scale the file gives them."""
    if bias is None or s.tensor(place).dtype.startswith("float"):
        return bias
    units = s.tensor(source).scales[0] * s.tensor(1).scales
    if s.tensor(place).dtype == "int64":
        return s("Mul", s("Cast", bias, to=onnx.TensorProto.FLOAT), units)
    return s("DequantizeLinear", bias, units if units.size > 1 else units[0], axis=0)


def _convolved(s: Step, x: str, weights: str, bias: str | None, group: int, axes: str = "hw") -> str:
    dilations = [s.options[f"dilation_{axis}"] for axis in axes]
    y = s("Conv", x, weights, _bias(s, 2, bias), **_window(s, axes), dilations=dilations, group=group)
    s.mark_dynamic()
    return y


@translates("CONV_2D", "DEPTHWISE_CONV_2D")
def _conv(s: Step, x: str, weights: str, bias: str | None = None) -> str:
    channels, is_depthwise = s.tensor(0).shape[-1], s.node.operator != "CONV_2D"
    weights = s("Transpose", weights, perm=(3, 0, 1, 2) if is_depthwise else TO_CHANNELS_FIRST)
    group = channels if is_depthwise else max(1, channels // s.tensor(1).shape[-1])
    return s.in_planes(x, lambda planes: _convolved(s, planes, weights, bias, group))


@translates("CONV_3D")
def _conv_3d(s: Step, x: str, weights: str, bias: str | None = None) -> str:
    x, weights = s("Transpose", x, perm=(0, 4, 1, 2, 3)), s("Transpose", weights, perm=(4, 3, 0, 1, 2))
    return s("Transpose", _convolved(s, x, weights, bias, 1, "dhw"), perm=(0, 2, 3, 4, 1))


def _spread(s: Step, x: str, weights: str, bias: str | None, strides: list[int], sizes: Any, is_same: bool) -> str:
    """The whole transposed convolution, from which the output's sizes are cut as a convolution's pads would be."""
    kernel, steps = np.array(s.tensor(1).shape[1:3]), np.array(strides)
    weights = s("Transpose", weights, perm=(3, 0, 1, 2))

    def apply(planes: str) -> str:
        full = s("ConvTranspose", planes, weights, bias, strides=strides, output_padding=(steps - 1).tolist())
        reached = s("Add", s("Mul", s("Div", s("Sub", sizes, 1), steps), steps), kernel)
        before = s("Div", s("Max", s("Sub", reached, sizes), 0), 2) if is_same else np.zeros(2, np.int64)
        return s("Slice", full, before, s("Add", before, sizes), [2, 3])

    return s.in_planes(x, apply)


@translates("TRANSPOSE_CONV")
def _transpose_conv(s: Step, shape: str, weights: str, x: str, bias: str | None = None) -> str:
    if s.tensor(1).is_quantised != s.tensor(2).is_quantised:
        raise Unsupported("with float activations and integer weights")
    sizes, window = s("Slice", s.sizes(shape), [1], [3]), _window(s)
    return _spread(s, x, weights, _bias(s, 3, bias, 2), window["strides"], sizes, not s.options["padding"])


@translates("Convolution2DTransposeBias")
def _mediapipe_transpose_conv(s: Step, x: str, weights: str, bias: str) -> str:
    padding, *strides = s.node.custom_options[:12].view(np.int32).tolist()
    strides, is_same = strides[::-1], padding == _CUSTOM_SAME
    beyond = np.zeros(2, np.int64) if is_same else np.subtract(s.tensor(1).shape[1:3], strides)
    sizes = s("Add", s("Mul", s("Shape", x, start=1, end=3), strides), beyond)
    return _spread(s, x, weights, bias, strides, sizes, is_same)


@translates("FULLY_CONNECTED")
def _fully_connected(s: Step, x: str, weights: str, bias: str | None = None) -> str:
    if s.options["weights_format"]:
        raise Unsupported("with shuffled weights")
    y = s("Gemm", s("Reshape", x, [-1, s.tensor(1).shape[-1]]), weights, _bias(s, 2, bias), transB=1)
    s.mark_dynamic()
    return s("Reshape", y, s("Concat", s("Shape", x, end=-1), [-1], axis=0)) if s.options["keep_dims"] else y


@translates("BATCH_MATMUL")
def _batch_matmul(s: Step, *factors: str) -> str:
    def turned(place: int) -> str:
        rank = len(s.tensor(place).shape)
        return s("Transpose", factors[place], perm=[*range(rank - 2), rank - 1, rank - 2])

    y = s("MatMul", turned(0) if s.options["adj_x"] else factors[0], turned(1) if s.options["adj_y"] else factors[1])
    s.mark_dynamic()
    return y


@translates("AVERAGE_POOL_2D", "MAX_POOL_2D")
def _pool(s: Step, x: str) -> str:
    operator = "MaxPool" if s.node.operator == "MAX_POOL_2D" else "AveragePool"
    kernel = [s.options["height"], s.options["width"]]
    return s.in_planes(x, lambda planes: s(operator, planes, kernel_shape=kernel, **_window(s)))


@translates("LOCAL_RESPONSE_NORMALIZATION")
def _local_response(s: Step, x: str) -> str:
    size, given = 2 * s.options["radius"] + 1, s.options
    attributes = {"size": size, "alpha": given["alpha"] * size, "beta": given["beta"], "bias": given["bias"]}
    return s.in_planes(x, lambda planes: s("LRN", planes, **attributes))


@translates("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(s: Step, x: str, sizes: str) -> str:
    centres = "half_pixel" if s.options["half_pixel"] else "asymmetric"
    centres = "align_corners" if s.options["align_corners"] else centres
    how = {"mode": "linear"}
    if s.node.operator != "RESIZE_BILINEAR":
        how = {"mode": "nearest", "nearest_mode": "floor" if centres == "asymmetric" else "round_prefer_ceil"}

    def apply(planes: str) -> str:
        shape = s("Concat", s("Shape", planes, end=2), s.sizes(sizes), axis=0)
        return s("Resize", planes, None, None, shape, coordinate_transformation_mode=centres, **how)

    return s.in_planes(x, apply)


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(s: Step, x: str, *operands: Any) -> str:
    """Step by step, from a state of zeros, since ONNX's LSTM cannot clip its cell."""
    weights, recurrent, biases = operands[0:4], operands[4:8], operands[11:15]
    is_plain = all((*weights, *recurrent, *biases)) and not any((*operands[8:11], *operands[15:17], *operands[19:]))
    if not is_plain or s.tensor(1).is_quantised or s.options["activation"] != _TANH or s.options["diagonal"]:
        raise Unsupported("other than the plain one in floats")
    time = 0 if s.options["time_major"] else 1
    w, r, b = (s("Concat", *parts, axis=0) for parts in (weights, recurrent, biases))
    h, c, states = None, None, []
    for index in range(s.tensor(0).shape[time]):
        sums = s("Gemm", s("Gather", x, index, axis=time), w, b, transB=1)
        sums = s("Add", sums, s("Gemm", h, r, transB=1)) if h else sums
        into, forget, new, out = s.several(4, "Split", sums, axis=1, num_outputs=4)
        fresh = s("Mul", s("Sigmoid", into), s("Tanh", new))
        c = s("Add", fresh, s("Mul", s("Sigmoid", forget), c)) if c else fresh
        c = s("Clip", c, -clip, clip) if (clip := s.options["cell_clip"]) > 0 else c
        h = s("Mul", s("Sigmoid", out), s("Tanh", c))
        states.append(s("Unsqueeze", h, [time]))
    return s("Concat", *states, axis=time)
