"""A program as one Keras function, built from PlaidML's own operators.

Rank-4 tensors are channels-last, which is Keras's default and what PlaidML's kernels are tuned for. `plaidml.op` is
called directly where Keras has no word for four pads or for groups.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from plaidml import op
from plaidml.keras import backend

import conformance
from conformance import nodes


def translate(program: conformance.Program) -> conformance.Run:
    """PlaidML compiles the function when it is first called."""
    backend.set_floatx(program.profile.operand)
    values = {
        tensor.name: backend.placeholder([tensor.shape[axis] for axis in _stored_axes(len(tensor.shape))])
        for tensor in program.inputs
    }
    placeholders = list(values.values())
    for node in program.lowered().nodes:
        values[node.output.name] = _apply(node, *(values[tensor.name] for tensor in node.inputs))
    function = backend.function(placeholders, [values[tensor.name] for tensor in program.outputs])

    def run(inputs: conformance.Arrays) -> conformance.Arrays:
        results = function([_stored(inputs[tensor.name]) for tensor in program.inputs])
        return {
            tensor.name: result.transpose(_inverse(_stored_axes(result.ndim))).astype(np.float32, order="C")
            for tensor, result in zip(program.outputs, results, strict=True)
        }

    return run


def _apply(node: nodes.Node, x: Any = None, y: Any = None) -> Any:
    match node:
        case nodes.Constant():
            return backend.variable(_stored(node.value))
        case nodes.Conv2d():
            return _biased(node, _convolve(node, x))
        case nodes.Dense():
            return _biased(node, backend.dot(x, backend.variable(node.weights.T)))
        case nodes.MaxPool():
            return _pool(node, x, op.PoolMode.MAX, node.pads)
        case nodes.AveragePool() if node.count_include_pad and any(node.pads):  # PlaidML's average never counts pads
            return _pool(node, _zero_pad(x, node.pads), op.PoolMode.AVG, (0, 0, 0, 0))
        case nodes.AveragePool():
            return _pool(node, x, op.PoolMode.AVG, node.pads)
        case nodes.GlobalAveragePool():
            return backend.mean(x, axis=[1, 2], keepdims=True)
        case nodes.Softmax():
            return _softmax(node, x)
        case nodes.Add():
            return x + y
        case nodes.Sub():
            return x - y
        case nodes.Mul():
            return x * y
        case nodes.Relu():
            return backend.relu(x)
        case nodes.Clip():
            return op.clip(x, node.low, node.high)
        case nodes.Pad():
            return _pad(node, x)
        case nodes.Reshape():
            in_order = _permute(x, _inverse(_stored_axes(len(node.inputs[0].shape))))
            return _permute(backend.reshape(in_order, node.output.shape), _stored_axes(len(node.output.shape)))
    raise conformance.Unsupported(f"PlaidML has no {type(node).__name__}")


def _convolve(node: nodes.Conv2d, x: Any) -> Any:
    # A plain kernel is (height, width, in, out), and a grouped one (height, width, out, in / groups).
    kernel = node.weights.transpose((2, 3, 1, 0) if node.groups == 1 else (2, 3, 0, 1))
    return op.convolution(
        x,
        backend.variable(kernel),
        strides=node.strides,
        pads=node.pads,
        dilation_rate=node.dilations,
        group=node.groups,
        grouping=op.ConvolutionGrouping.EXPLICIT,
        group_format=op.GroupedChannelFormat.FullOutGroupIn,
        data_format=op.ConvolutionDataFormat.CHANNELS_LAST,
        kernel_format=op.ConvolutionKernelFormat.CHANNELS_LAST,
        winograd_allowed=False,  # as in the backend's default; it takes no explicit pads
    )


def _biased(node: nodes.Weighted, sums: Any) -> Any:
    return sums if node.bias is None else backend.bias_add(sums, backend.variable(node.bias), "channels_last")


def _pool(node: nodes.Pool, x: Any, mode: Any, pads: Sequence[int]) -> Any:
    return op.pool(x, mode, node.kernel, node.strides, pads, data_format=op.PoolDataFormat.NXC)


def _softmax(node: nodes.Softmax, x: Any) -> Any:
    """PlaidML's works on the last axis only."""
    rank = len(node.output.shape)
    stored_axis = _stored_axes(rank).index(node.axis)
    order = [axis for axis in range(rank) if axis != stored_axis] + [stored_axis]
    return _permute(backend.softmax(_permute(x, order)), _inverse(order))


def _pad(node: nodes.Pad, x: Any) -> Any:
    if node.mode == "reflect":
        return op.reflection_padding(x, [0, *_per_axis(node.pads), 0])
    padded = _zero_pad(x, node.pads)
    if node.value == 0:
        return padded
    frame = np.pad(np.zeros(node.inputs[0].shape[2:]), _per_axis(node.pads), constant_values=node.value)
    return padded + backend.variable(frame[None, :, :, None])  # PlaidML pads with zeros only


def _zero_pad(x: Any, pads: Sequence[int]) -> Any:
    return backend.spatial_2d_padding(x, _per_axis(pads), "channels_last")


def _per_axis(pads: Sequence[int]) -> list[tuple[int, int]]:
    top, left, bottom, right = pads
    return [(top, bottom), (left, right)]


def _stored_axes(rank: int) -> list[int]:
    return [0, 2, 3, 1] if rank == 4 else list(range(rank))


def _stored(array: NDArray[Any]) -> NDArray[Any]:
    return array.transpose(_stored_axes(array.ndim))


def _inverse(order: list[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _permute(x: Any, order: list[int]) -> Any:
    return x if order == sorted(order) else backend.permute_dimensions(x, order)
