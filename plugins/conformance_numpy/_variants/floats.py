"""Freedoms that a float profile leaves to the device."""

import math

import numpy as np

from conformance import nodes
from conformance_numpy._catalogue import FLOAT, VARIANTS, Register
from conformance_numpy._float import FloatKernels
from conformance_numpy._kernels import Kernels, pad_widths
from conformance_numpy._rounding import Array, smallest_normal

variant = Register(VARIANTS, "arithmetic")


@variant("float64", FLOAT)
class Float64(FloatKernels):
    """Everything is computed in float64, and only the program's outputs are rounded, to float32."""

    def round(self, format: str, values: Array) -> Array:
        return np.asarray(values, np.float64)

    def dot(self, weights: Array, columns: Array) -> Array:
        return Kernels.dot(self, weights, columns)


@variant("flush-to-zero", FLOAT)
class FlushToZero(FloatKernels):
    """Subnormal operands, sums and results become zero."""

    def round(self, format: str, values: Array) -> Array:
        rounded = super().round(format, values)
        return np.asarray(rounded * (np.abs(rounded) >= smallest_normal(format)))


@variant("reciprocals", FLOAT)
class Reciprocals(FloatKernels):
    """Divisions multiply by a float32 reciprocal, and the exponential is a power of two."""

    def mean(self, node: nodes.Node, sums: Array, counts: Array) -> Array:
        return self.write(node, sums * (1 / counts).astype(np.float32))

    def normalize(self, node: nodes.Softmax, powers: Array, sums: Array) -> Array:
        return self.write(node, powers * (1 / sums))

    def exp(self, node: nodes.Softmax, x: Array) -> Array:
        return np.asarray(np.exp2(x * math.log2(math.e)))


@variant("fused-harris", FLOAT)
class FusedHarris(FloatKernels):
    """Harris is one kernel with separable filters, and keeps its intermediate values in float32."""

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        x = np.pad(self.read(node, image), pad_widths((1, 1, 1, 1)), "reflect") * (1 / (4 * node.block))
        smoothed_down = x[:, :, :-2] + x[:, :, 2:] + 2 * x[:, :, 1:-1]
        smoothed_across = x[..., :-2] + x[..., 2:] + 2 * x[..., 1:-1]
        dx = smoothed_down[..., 2:] - smoothed_down[..., :-2]
        dy = smoothed_across[:, :, 2:] - smoothed_across[:, :, :-2]
        xx, xy, yy = (_box_sum(product, node.block) for product in (dx * dx, dx * dy, dy * dy))
        return self.write(node, xx * yy - xy * xy - node.k * (xx + yy) * (xx + yy))


def _box_sum(x: Array, block: int) -> Array:
    height, width = x.shape[2:]
    before = block // 2
    x = np.pad(x, pad_widths((before, before, block - 1 - before, block - 1 - before)), "reflect")
    rows = np.asarray(sum(x[..., shift : shift + width] for shift in range(block)))
    return np.asarray(sum(rows[:, :, shift : shift + height] for shift in range(block)))
