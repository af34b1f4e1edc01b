"""Sums of integers, or of their products, that are scaled once. See docs/limits/integers.md."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.tensors import quantization
from conformance._spec import _integers
from conformance._spec.formula import Formula


class Summing(Formula):
    """Its function is homogeneous, and no smaller for the magnitudes of its operands."""

    stepped = True

    def unit(self, op: Operation) -> Floats | float:
        """The real value of a result of 1, for operands in their own steps."""
        return math.prod(quantization(x).scale for x in op.inputs)

    def divisor(self, op: Operation) -> int:
        return 1

    def real(self, op: Operation, /, *stored: Floats) -> Floats:
        """The sum is taken over integers, so no BLAS can change it."""
        return np.asarray(self.golden(op, *_centred(op, *stored)) * self.unit(op))

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats:
        divisor = self.divisor(op)
        multiplier = np.asarray(self.unit(op) / quantization(op.output).scale / divisor)
        lost = self._roundoff(op) * divisor * self._size(op, *_centred(op, *stored))
        return _integers.window(multiplier, steps, lost, shorter_shift=divisor > 1)

    def extremes(self, op: Operation, /, *ranges: _integers.Range) -> _integers.Range:
        middles = [(low + high) / 2 for low, high in ranges]
        centred = _centred(op, *middles)
        widest = [np.abs(x) + (high - low) / 2 for x, (low, high) in zip(centred, ranges, strict=True)]
        radius = (self._size(op, *widest) - self._size(op, *centred)) * self.unit(op) / quantization(op.output).scale
        middle = self.steps(op, *middles)
        return middle - radius, middle + radius

    def finest_scale(self, op: Operation) -> float:
        return 2 * float(np.max(self.unit(op))) / self.divisor(op)  # so that the sum is shifted to the right

    def kernel_error(self, op: Operation, units: Sequence[float], peaks: Sequence[float]) -> float:
        return _integers.lost_to_a_shift(units, self.divisor(op))

    def _roundoff(self, op: Operation) -> float:
        """Stored values repeat, as products do not, and float32 rounds equal terms the same way."""
        terms, (x, *others) = self.terms(op), op.inputs
        repeats = 1 if others or "weights" in op.initializers else terms / 2 ** (8 * x.dtype.itemsize - 2)
        return _integers.float32_roundoff(round(terms * max(1, repeats)))

    def _size(self, op: Operation, *operands: Floats) -> Floats:
        if weights := op.initializers.get("weights"):
            op = op.with_initializers(replace(weights, value=np.abs(weights.value)))
        return self.golden(op, *map(np.abs, operands))


def _centred(op: Operation, *stored: Floats) -> list[Floats]:
    return [q - quantization(x).zero_point for x, q in zip(op.inputs, stored, strict=True)]
