from dataclasses import replace

import numpy as np
import pytest

from conformance_vta._hardware import unpack_images
from vta_plugin.layers import DEFAULT

BUILDS = pytest.mark.parametrize("hardware", [DEFAULT, replace(DEFAULT, batch=2, block=8)], ids=["1x16", "2x8"])


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)


@BUILDS
def test_each_pixel_lands_in_its_block_and_the_rest_is_zero(hardware):
    images = counting(3, 19, 2, 5)
    packed = hardware.pack_images(images)
    batch, block = hardware.batch, hardware.block
    n, c, h, w = np.indices(images.shape)
    assert packed.shape == (-(-3 // batch), -(-19 // block), 2, 5, batch, block)
    assert np.array_equal(packed[n // batch, c // block, h, w, n % batch, c % block], images)
    assert np.count_nonzero(packed) == images.size
    assert packed.flags.c_contiguous


@BUILDS
def test_weights_have_filters_before_channels_within_a_block(hardware):
    weights = counting(17, 3, 2, 3)
    packed = hardware.pack_weights(weights, filter_blocks=4)
    block = hardware.block
    o, i, h, w = np.indices(weights.shape)
    assert packed.shape == (4, 1, 2, 3, block, block)
    assert np.array_equal(packed[o // block, i // block, h, w, o % block, i % block], weights)
    assert np.count_nonzero(packed) == weights.size


@BUILDS
def test_every_image_of_a_batch_gets_the_bias(hardware):
    packed = hardware.pack_bias(counting(17), filter_blocks=3)
    assert packed.shape == (1, 3, 1, 1, hardware.batch, hardware.block)
    for image in range(hardware.batch):
        assert packed[0, :, 0, 0, image].ravel().tolist() == [*range(1, 18)] + [0] * (3 * hardware.block - 17)


@BUILDS
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (1, 16, 3, 2), (3, 33, 2, 7)])
def test_unpacking_drops_the_filling(hardware, shape):
    images = counting(*shape)
    assert np.array_equal(unpack_images(hardware.pack_images(images), shape), images)
