"""Floating-point arithmetic in a profile's operand, accumulator and result formats."""

from collections.abc import Iterable, Iterator

import numpy as np

from conformance import nodes
from conformance_numpy._kernels import Kernels, per_channel
from conformance_numpy._rounding import Array, round_to

_MATRIX_UNIT_DEPTH = 16


class FloatKernels(Kernels):
    def round(self, format: str, values: Array) -> Array:
        return round_to(format, values, toward_zero=self.profile.rounding == "toward-zero")

    def read(self, node: nodes.Node, stored: Array, operand: int = 0) -> Array:
        return self.round(self.profile.operand, stored)

    def weights(self, node: nodes.Weighted) -> Array:
        return self.read(node, node.weights, operand=1)

    def dot(self, weights: Array, columns: Array) -> Array:
        if self.profile.accumulator == "float32":
            return super().dot(weights, columns)
        # As in a matrix unit, each step adds a short dot product to the narrow accumulator.
        return self.accumulate(partial_sums(weights, columns, _MATRIX_UNIT_DEPTH))

    def accumulate(self, terms: Iterable[Array]) -> Array:
        """Add fresh arrays in the order given, and round to the accumulator's format after each."""
        total = np.zeros(1, np.float32)
        for term in terms:
            term += total
            total = self.round(self.profile.accumulator, term)
        return total

    def add_bias(self, node: nodes.Weighted, sums: Array) -> Array:
        if node.bias is None:
            return sums
        bias = self.round(self.profile.accumulator, per_channel(node, node.bias))
        return self.round(self.profile.accumulator, sums + bias)

    def write(self, node: nodes.Node, values: Array) -> Array:
        return self.round(self.profile.result, values)

    def move(self, node: nodes.Node, stored: Array) -> Array:
        return self.write(node, stored)


def partial_sums(weights: Array, columns: Array, depth: int) -> Iterator[Array]:
    """A matrix product in pieces of `depth` terms each."""
    product = np.multiply if depth == 1 else np.matmul
    for start in range(0, weights.shape[-1], depth):
        yield product(weights[..., start : start + depth], columns[..., start : start + depth, :])
