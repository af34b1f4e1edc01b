"""Reading a program as the one thing that VTA's schedule runs: a convolution, a bias, shifts and a clamp."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conformance import Program, Unsupported, nodes

_WIDEST_PAD = 15  # a load instruction has four bits for each pad
_WIDEST_SHIFT = 15  # the FPGA's ALU reads five bits, with a sign; the simulator reads them all


@dataclass(frozen=True, eq=False)
class Layer:
    """output = clamp((conv + bias) >> sum(shifts), low, high)."""

    conv: nodes.Conv2d
    output: nodes.Tensor
    bias: NDArray[np.int32]
    shifts: tuple[int, ...]
    low: int
    high: int


def read_layer(program: Program) -> Layer:
    if not program.profile.power_of_two:
        raise Unsupported(f"VTA has only int8 products and shifts, so it cannot compute in {program.profile}")
    conv, activation = _operators(program)
    if conv.groups != 1:
        raise Unsupported(f"VTA's conv2d schedule has no groups, and this convolution has {conv.groups}")
    if any(dilation > 1 and size > 1 for dilation, size in zip(conv.dilations, conv.weights.shape[2:], strict=True)):
        raise Unsupported(f"VTA's conv2d schedule has no dilation, and this convolution has {conv.dilations}")
    if max(conv.pads) > _WIDEST_PAD:
        raise Unsupported(f"VTA's load unit pads by at most {_WIDEST_PAD}, not by {max(conv.pads)}")
    shift = _shift(conv)
    shifts = tuple(min(_WIDEST_SHIFT, shift - done) for done in range(0, shift, _WIDEST_SHIFT))
    return Layer(conv, program.outputs[0], _rounding_bias(conv, shift), shifts, *_bounds(activation))


def _operators(program: Program) -> tuple[nodes.Conv2d, nodes.Relu | nodes.Clip | None]:
    if program.outputs == (program.nodes[-1].output,):
        match program.nodes:
            case [nodes.Conv2d() as conv]:
                return conv, None
            case [nodes.Conv2d() as conv, nodes.Relu() | nodes.Clip() as activation]:
                return conv, activation
    operators = ", ".join(dict.fromkeys(type(node).__name__ for node in program.nodes))
    raise Unsupported(
        "VTA's conv2d schedule runs one Conv2d with an optional Relu or Clip, to one output. "
        f"This program has {len(program.nodes)} nodes ({operators}) and {len(program.outputs)} outputs"
    )


def _shift(conv: nodes.Conv2d) -> int:
    source, result = conv.inputs[0].quantization, conv.output.quantization
    assert source is not None
    assert result is not None
    assert conv.weight_scales is not None
    shift = round(math.log2(result.scale / (source.scale * float(conv.weight_scales[0]))))
    if not 1 <= shift < 32:
        raise Unsupported(f"VTA requantises its 32-bit sums by a right shift of 1 to 31 bits, not {shift}")
    return shift


def _rounding_bias(conv: nodes.Conv2d, shift: int) -> NDArray[np.int32]:
    """A shift rounds down. Half a step more makes it round to nearest, ties upwards."""
    bias = np.full(len(conv.weights), 2 ** (shift - 1), np.int64) + (0 if conv.bias is None else conv.bias)
    if bias.max() > np.iinfo(np.int32).max:
        raise Unsupported("the bias and half a step for rounding overflow VTA's 32-bit accumulator")
    return bias.astype(np.int32)


def _bounds(activation: nodes.Relu | nodes.Clip | None) -> tuple[int, int]:
    if isinstance(activation, nodes.Clip):
        assert activation.output.quantization is not None
        low, high = activation.output.quantization.quantize([activation.low, activation.high])
        return int(low), int(high)
    return (0 if activation else -128), 127
