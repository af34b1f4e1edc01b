"""Programs evaluated with the goldens."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import conformance_golden as golden
from conformance import nodes
from conformance._device import Arrays
from conformance._formats import Floats
from conformance._program import Program
from conformance.nodes import Quantization, Tensor

T = TypeVar("T")

# These only select or move values, so they add no rounding of their own.
SELECTING = (nodes.MaxPool, nodes.Relu, nodes.Clip, nodes.Pad, nodes.Reshape)


def walk(program: Program, inputs: Mapping[str, T], step: Callable[[nodes.Node, list[T]], T]) -> dict[str, T]:
    """Apply `step` to each node, keeping a value only while something still reads it."""
    last_reader = {tensor.name: node for node in program.nodes for tensor in node.inputs}
    for tensor in program.outputs:
        last_reader.pop(tensor.name, None)
    values = dict(inputs)
    for node in program.nodes:
        values[node.output.name] = step(node, [values[tensor.name] for tensor in node.inputs])
        for tensor in node.inputs:
            if last_reader.get(tensor.name) is node:
                values.pop(tensor.name, None)
    return {tensor.name: values[tensor.name] for tensor in program.outputs}


def golden_outputs(program: Program, inputs: Arrays) -> dict[str, Floats]:
    """The right answer: in float64, or for int8 from exact sums, with ties rounded to even."""
    values = {name: np.asarray(value, np.float64) for name, value in inputs.items()}
    if program.profile.quantized:
        return walk(program, values, lambda node, operands: store(node.output, np.rint(steps(node, operands))))
    return walk(program, values, apply)


def apply(node: nodes.Node, operands: Sequence[Floats]) -> Floats:
    """A node's formula."""
    match node:
        case nodes.Constant():
            return node.value.astype(np.float64)
        case nodes.Weighted():
            return weighted_sum(node, operands[0], node.weights, node.bias)
        case nodes.MaxPool():
            return golden.max_pool(operands[0], node.kernel, node.strides, node.pads)
        case nodes.AveragePool():
            return golden.average_pool(operands[0], node.kernel, node.strides, node.pads, node.count_include_pad)
        case nodes.GlobalAveragePool():
            return golden.global_average_pool(operands[0])
        case nodes.Softmax():
            return golden.softmax(operands[0], node.axis)
        case nodes.Add():
            return operands[0] + operands[1]
        case nodes.Sub():
            return operands[0] - operands[1]
        case nodes.Mul():
            return operands[0] * operands[1]
        case nodes.Relu():
            return np.maximum(operands[0], 0.0)
        case nodes.Clip():
            return np.clip(operands[0], node.low, node.high)
        case nodes.Pad():
            return golden.pad(operands[0], node.pads, node.mode, node.value)
        case nodes.Reshape():
            return operands[0].reshape(node.output.shape)
        case nodes.Harris():
            return golden.harris(operands[0], node.block, node.k)
    raise TypeError(f"no golden for {type(node).__name__}")


def weighted_sum(node: nodes.Weighted, x: Floats, weights: NDArray[Any], bias: NDArray[Any] | None = None) -> Floats:
    """A convolution or dense layer with the node's geometry and the given parameters."""
    if isinstance(node, nodes.Conv2d):
        return golden.conv2d(x, weights, bias, node.strides, node.pads, node.dilations, node.groups)
    return golden.dense(x, weights, bias)


def per_channel(node: nodes.Node, values: NDArray[Any]) -> Floats:
    """One value per output channel, shaped to broadcast over the node's output."""
    return values.astype(np.float64).reshape(-1, *[1] * (len(node.output.shape) - 2))


def terms(node: nodes.Node) -> int:
    """How many terms each output element sums."""
    match node:
        case nodes.Weighted():
            return int(node.weights[0].size)
        case nodes.AveragePool():
            return node.kernel[0] * node.kernel[1]
        case nodes.GlobalAveragePool():
            return node.inputs[0].size // node.output.size
        case nodes.Softmax():
            return node.output.shape[node.axis]
    return 1


def quantization(tensor: Tensor) -> Quantization:
    assert tensor.quantization is not None
    return tensor.quantization


def real_result(node: nodes.Node, stored: Sequence[Floats]) -> Floats:
    """An int8 node's real result, before it is rounded. Every sum is taken over integers, so no BLAS can change it."""
    if isinstance(node, nodes.Constant):
        return quantization(node.output).dequantize(node.value)
    sources = [quantization(tensor) for tensor in node.inputs]
    if isinstance(node, nodes.Weighted | nodes.AveragePool | nodes.GlobalAveragePool):
        sums = apply(node, [stored[0] - sources[0].zero_point])
        sums *= accumulator_scale(node)
        return sums
    return apply(node, [source.dequantize(value) for source, value in zip(sources, stored, strict=True)])


def accumulator_scale(node: nodes.Node) -> Floats:
    """The real value of one unit of an int8 node's sum."""
    scale = np.array(quantization(node.inputs[0]).scale)
    if isinstance(node, nodes.Weighted) and node.weight_scales is not None:
        return np.asarray(scale * per_channel(node, node.weight_scales))
    return scale


def steps(node: nodes.Node, stored: Sequence[Floats]) -> Floats:
    """An int8 node's result in steps of its output's scale, not yet rounded."""
    if isinstance(node, nodes.MaxPool | nodes.Relu | nodes.Reshape):  # the scale stays, and so cancels
        return apply(node, [stored[0] - quantization(node.output).zero_point])
    result = real_result(node, stored)
    result /= quantization(node.output).scale
    return result


def store(tensor: Tensor, whole_steps: Floats) -> Floats:
    """Add the zero point and saturate."""
    stored = whole_steps + quantization(tensor).zero_point
    return np.clip(stored, -128, 127, out=stored)
