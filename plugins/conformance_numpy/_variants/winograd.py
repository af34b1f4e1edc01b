"""Winograd's minimal filtering for 3×3 convolutions, with Lavin and Gray's interpolation points."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conformance import nodes
from conformance_numpy._catalogue import VARIANTS, Register
from conformance_numpy._float import FloatKernels
from conformance_numpy._kernels import framed
from conformance_numpy._rounding import Array

variant = Register(VARIANTS, "algorithm")

Matrix = Sequence[Sequence[float]]
_FLOAT32_ACCUMULATOR = ("fp32", "tf32", "bf16", "fp16")


class Winograd(FloatKernels):
    input_transform: Matrix
    filter_transform: Matrix
    output_transform: Matrix

    def convolve(self, node: nodes.Conv2d, x: Array, weights: Array) -> Array:
        if (weights.shape[2:], node.strides, node.dilations) != ((3, 3), (1, 1), (1, 1)):
            return super().convolve(node, x, weights)
        batch, filters, height, width = node.output.shape
        step, span = len(self.output_transform), len(self.input_transform)
        x = framed(self.frame(node, x, 0), (0, 0, -height % step, -width % step), 0)
        tiles = sliding_window_view(x, (span, span), axis=(2, 3))[:, :, ::step, ::step]
        down, across = tiles.shape[2:4]
        data = _transform(self.input_transform, tiles.transpose(4, 5, 0, 1, 2, 3))
        taps = _transform(self.filter_transform, weights.transpose(2, 3, 0, 1))
        products = self.dot(
            taps.reshape(span, span, 1, node.groups, filters // node.groups, -1),
            data.reshape(span, span, batch, node.groups, -1, down * across),
        )
        sums = _transform(self.output_transform, products).reshape(step, step, batch, filters, down, across)
        return sums.transpose(2, 3, 4, 0, 5, 1).reshape(batch, filters, down * step, -1)[:, :, :height, :width]


def _transform(matrix: Matrix, tiles: Array) -> Array:
    """matrix · tile · matrixᵀ in float32, over the first two axes."""
    factors = np.array(matrix, np.float32)
    rows = (factors @ tiles.reshape(len(tiles), -1)).reshape(len(factors), len(tiles), -1)
    return np.asarray(factors @ rows)


@variant("winograd-2", _FLOAT32_ACCUMULATOR)
class Winograd2(Winograd):
    """3×3 convolutions use Winograd F(2, 3), with float32 transforms."""

    input_transform = ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, 1, 0, -1))
    filter_transform = ((1, 0, 0), (1 / 2, 1 / 2, 1 / 2), (1 / 2, -1 / 2, 1 / 2), (0, 0, 1))
    output_transform = ((1, 1, 1, 0), (0, 1, -1, -1))


@variant("winograd-4", _FLOAT32_ACCUMULATOR)
class Winograd4(Winograd):
    """3×3 convolutions use Winograd F(4, 3), with float32 transforms."""

    input_transform = (
        (4, 0, -5, 0, 1, 0),
        (0, -4, -4, 1, 1, 0),
        (0, 4, -4, -1, 1, 0),
        (0, -2, -1, 2, 1, 0),
        (0, 2, -1, -2, 1, 0),
        (0, 4, 0, -5, 0, 1),
    )
    filter_transform = (
        (1 / 4, 0, 0),
        (-1 / 6, -1 / 6, -1 / 6),
        (-1 / 6, 1 / 6, -1 / 6),
        (1 / 24, 1 / 12, 1 / 6),
        (1 / 24, -1 / 12, 1 / 6),
        (0, 0, 1),
    )
    output_transform = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))
