"""Requantisation, and what the plugin declines."""

from dataclasses import replace

import numpy as np
import pytest

import conformance
from conformance_golden import conv2d
from conformance_vta._layer import read_layer
from vta_plugin.layers import convolution, ties_upwards, with_shift

SHAPE = (1, 5, 9, 8)


@pytest.mark.parametrize("bias", [True, False])
def test_bias_shifts_and_clamp_round_to_nearest_and_saturate(bias):
    program, inputs = convolution(SHAPE, 7, (3, 3), bias=bias, output_range=0.3)
    layer = read_layer(program)
    sums = conv2d(inputs["input0"], layer.conv.weights, layer.bias).astype(np.int32)
    result = np.clip(sums >> sum(layer.shifts), layer.low, layer.high)
    assert np.array_equal(result, ties_upwards(program, inputs))
    assert (result.min(), result.max()) == (-128, 127)


@pytest.mark.parametrize(("shift", "parts"), [(1, (1,)), (15, (15,)), (16, (15, 1)), (31, (15, 15, 1))])
def test_no_shift_is_wider_than_the_fpga_reads(shift, parts):
    layer = read_layer(with_shift(convolution(SHAPE, 2, (1, 1), bias=False)[0], shift))
    assert layer.shifts == parts
    assert layer.bias.tolist() == [2 ** (shift - 1)] * 2


@pytest.mark.parametrize("shift", [0, -1, 32])
def test_a_shift_out_of_range_is_declined(shift):
    with pytest.raises(conformance.Unsupported, match=f"1 to 31 bits, not {shift}"):
        read_layer(with_shift(convolution(SHAPE, 2, (1, 1))[0], shift))


def test_a_bias_that_rounding_would_overflow_is_declined():
    program, _ = convolution(SHAPE, 1, (1, 1))
    conv = replace(program.nodes[0], bias=np.array([2**31 - 1], np.int32))
    with pytest.raises(conformance.Unsupported, match="overflow"):
        read_layer(replace(program, nodes=(conv,)))


def test_an_activation_narrows_the_clamp():
    relu = read_layer(convolution(SHAPE, 2, (1, 1), then=lambda graph, y: [graph.relu(y)])[0])
    clip = read_layer(convolution(SHAPE, 2, (1, 1), then=lambda graph, y: [graph.clip(y, -1, 3)])[0])
    step = clip.output.quantization.scale
    assert (relu.low, relu.high) == (0, 127)
    assert (clip.low * step, clip.high * step) == (-1, 3)
    assert relu.output != relu.conv.output


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"profile": "fp32"}, "cannot compute in fp32"),
        ({"profile": "int8"}, "cannot compute in int8"),
        ({"groups": 5}, "no groups"),
        ({"dilations": (1, 2)}, "no dilation"),
        ({"pads": (0, 0, 16, 0)}, "at most 15, not by 16"),
        ({"then": lambda graph, y: [graph.max_pool(y, 2)]}, "Conv2d, MaxPool"),
        ({"then": lambda graph, y: [y, graph.relu(y)]}, "2 outputs"),
    ],
)
def test_what_the_hardware_lacks_is_declined_with_the_reason(changes, reason):
    with pytest.raises(conformance.Unsupported, match=reason):
        read_layer(convolution(SHAPE, 5, (3, 3), **changes)[0])
