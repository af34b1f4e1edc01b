"""A node as its kernel sees it. The structs here mirror those of kernels/conformance.cuh, field by field."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance import Unsupported, nodes

OPERATORS: dict[type[nodes.Node], str] = {
    nodes.Add: "add",
    nodes.AveragePool: "average_pool",
    nodes.Clip: "clip",
    nodes.Conv2d: "conv2d",
    nodes.Dense: "dense",
    nodes.GlobalAveragePool: "global_average_pool",
    nodes.Harris: "harris",
    nodes.MaxPool: "max_pool",
    nodes.Mul: "mul",
    nodes.Pad: "pad",
    nodes.Relu: "relu",
    nodes.Reshape: "reshape",
    nodes.Softmax: "softmax",
    nodes.Sub: "sub",
}
_LARGEST = 2**29  # a size and two pads must add up within an int


def structs(node: nodes.Node) -> list[np.void]:
    """The operator's `Args`, and in int8 its `Scales`."""
    fields = _fields(node)
    if max(field for field in fields if isinstance(field, int)) > _LARGEST:
        raise Unsupported(f"the kernels index with 32 bits, and this {OPERATORS[type(node)]} has a size over 2^29")
    scales = [tensor.quantization for tensor in (node.inputs[0], node.inputs[-1], node.output) if tensor.quantization]
    scale_fields = [field for q in scales for field in (float(q.scale), int(q.zero_point))]
    return [_packed(fields), _packed(scale_fields)] if scales else [_packed(fields)]


def parameters(node: nodes.Node) -> dict[str, NDArray[Any]]:
    """The arrays that follow the node's inputs among the kernel's arguments."""
    if not isinstance(node, nodes.Weighted):
        return {}
    zeros = np.zeros(len(node.weights), np.float32 if node.weight_scales is None else np.int32)
    arrays = {"weights": node.weights, "bias": zeros if node.bias is None else node.bias}
    return arrays if node.weight_scales is None else {**arrays, "weight_scales": node.weight_scales}


def _packed(fields: Sequence[float]) -> np.void:
    return np.void(struct.pack("".join("f" if isinstance(field, float) else "i" for field in fields), *fields))


def _fields(node: nodes.Node) -> Sequence[float]:
    x, y = node.inputs[0].shape, node.output.shape
    match node:
        case nodes.Conv2d():
            window = (*x, *y[2:], *node.weights.shape[2:], *node.strides, *node.pads[:2])
            return (*window, y[1], *node.dilations, node.groups)
        case nodes.Pool():
            window = (*x, *y[2:], *node.kernel, *node.strides, *node.pads[:2])
            return (*window, node.count_include_pad) if isinstance(node, nodes.AveragePool) else window
        case nodes.Dense():
            return (*x, y[1])
        case nodes.GlobalAveragePool():
            return (x[0] * x[1], x[2] * x[3], 1)
        case nodes.Softmax():
            return (math.prod(x[: node.axis]), x[node.axis], math.prod(x[node.axis + 1 :]))
        case nodes.Binary():
            return (*_four_axes(y), *_steps(x), *_steps(node.inputs[1].shape))
        case nodes.Clip():
            return (node.output.size, float(node.low), float(node.high))
        case nodes.Pad():
            return (x[0] * x[1], *x[2:], *y[2:], *node.pads[:2], node.mode == "reflect", float(node.value))
        case nodes.Harris():
            return (x[0], *x[2:], node.block, float(node.k))
    return (node.output.size,)


def _four_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (1,) * (4 - len(shape)) + shape


def _steps(shape: tuple[int, ...]) -> list[int]:
    shape = _four_axes(shape)
    return [math.prod(shape[axis + 1 :]) if size > 1 else 0 for axis, size in enumerate(shape)]
