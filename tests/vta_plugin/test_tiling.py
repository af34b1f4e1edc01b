"""That the chosen tilings also compute the right answers is tested in tests/vta_simulator."""

from dataclasses import replace

import numpy as np
import pytest

import conformance
from conformance_vta._tiling import choose_tiling
from vta_plugin.layers import DEFAULT

SMALL = replace(DEFAULT, input_depth=256, weight_depth=128, accumulator_depth=256)


def conv(shape, filters, kernel, **attributes):
    graph = conformance.Graph()
    result = graph.conv2d(graph.input(shape), np.zeros((filters, shape[1], *kernel)), **attributes)
    return graph.program(result).nodes[0]


@pytest.mark.parametrize("hardware", [DEFAULT, SMALL], ids=["default", "small"])
@pytest.mark.parametrize(
    ("size", "channels", "filters", "kernel", "stride"),
    [(224, 3, 64, 7, 2), (56, 64, 64, 3, 1), (56, 64, 128, 1, 2), (14, 256, 512, 3, 2), (7, 512, 512, 3, 1)],
)
def test_resnet_layers_fit_the_buffers(hardware, size, channels, filters, kernel, stride):
    layer = conv((1, channels, size, size), filters, (kernel, kernel), strides=stride, pads=kernel // 2)
    tile = choose_tiling(layer, hardware)
    copies = 2 if tile.threaded else 1
    window = ((tile.height - 1) * stride + kernel) * ((tile.width - 1) * stride + kernel)
    assert (filters // 16 % tile.filters, size // stride % tile.height, size // stride % tile.width) == (0, 0, 0)
    assert copies * window <= hardware.input_depth
    assert copies * tile.filters * kernel**2 <= hardware.weight_depth
    assert copies * tile.filters * (tile.height * tile.width + 1) <= hardware.accumulator_depth


def test_one_row_of_one_block_gets_filters_of_zeros_to_fill_the_pipeline():
    tile = choose_tiling(conv((1, 16, 3, 9), 16, (3, 3)), DEFAULT)
    assert (tile.filter_blocks, tile.filters) == (3, 3)


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (conv((1, 1, 1, 65536), 1, (1, 1)), "not 65,536"),
        (conv((1, 1, 40, 40), 1, (33, 33)), "33×33 kernel"),
        (conv((1, 1, 1, 9), 1, (1, 3), pads=(0, 1, 0, 1)), "cannot make pads"),
        (conv((300_000, 1, 1, 1), 1, (1, 1)), "instructions"),
    ],
    ids=["row", "kernel", "pads", "queue"],
)
def test_a_layer_that_no_tiling_suits_is_declined_with_the_reason(layer, reason):
    with pytest.raises(conformance.Unsupported, match=reason):
        choose_tiling(layer, DEFAULT)
