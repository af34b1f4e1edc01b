"""Operators that move values by a tensor of indices."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.tensors import is_real
from conformance._spec._floats import Arithmetic, whole
from conformance._spec.formula import Array, Moving
from conformance._spec.spec import specify
from conformance_golden import indexing


class _Indexed(Moving):
    exact = ("depth",)

    def results(self, op: Operation, operands: Sequence[Array | None]) -> Any:
        try:
            return super().results(op, operands)
        except IndexError as error:
            raise Unjudgeable(f"ONNX defines no result for the indices of this {op.operator}: {error}") from None


class _Scatter(_Indexed):
    def is_rounded(self, op: Operation) -> bool:
        return self._combines(op) or super().is_rounded(op)

    def in_integers(self, op: Operation) -> bool:
        return not self._combines(op)

    def _combines(self, op: Operation) -> bool:
        return self.attribute(op, "reduction") in ("add", "mul")

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        x, indices, updates = operands
        reduction = self.attribute(op, "reduction")
        if reduction == "none" or indices.sigma.any():
            return super().sigma(op, arithmetic, value, *operands)

        def combine(how: str, first: Array, others: Array) -> Floats:
            changed = replace(op, attributes={**op.attributes, "reduction": how})
            return self.evaluate(changed, [first, indices.value, others])

        if reduction in ("max", "min"):
            return combine("max", x.sigma, updates.sigma)
        counts = combine("add", np.zeros(value.shape), np.ones(updates.value.shape))
        sizes = [np.abs(term.value.astype(np.float64)) for term in (x, updates)]
        if reduction == "add":
            sigma = combine("add", x.sigma, updates.sigma)
        else:
            sigma = combine("mul", sizes[0] + x.sigma, sizes[1] + updates.sigma) - combine("mul", *sizes)
        if not is_real(op.output):
            return sigma
        if reduction == "add":
            energy = combine("add", sizes[0] ** 2, sizes[1] ** 2)
            sigma += _summed_in_place(arithmetic, counts, np.abs(value), energy, whole(x.value, updates.value))
        else:
            sigma += counts * arithmetic.roundoff(arithmetic.result) / 2 * np.abs(value)
        return sigma


class _OneHot(_Indexed):
    stepped = False


def _summed_in_place(arithmetic: Arithmetic, counts: Floats, total: Floats, energy: Floats, integers: bool) -> Floats:
    """ONNX adds each update to the output itself, so the result's format is the accumulator."""
    in_place, sigma = copy(arithmetic), np.zeros(total.shape)
    in_place.accumulator = arithmetic.result
    for count in np.unique(counts[counts > 0]).astype(int).tolist():
        these, alike = counts == count, 1.0 if arithmetic.drawn else count
        sigma[these] = in_place.summed(count + 1, total[these], energy[these], integers=integers, alike=alike)
    return sigma


specify("Gather", _Indexed(indexing.gather, steering=[1]))
specify("GatherElements", _Indexed(indexing.gather_elements, steering=[1]))
specify("GatherND", _Indexed(indexing.gather_nd, steering=[1]))
specify("ScatterElements", _Scatter(indexing.scatter_elements, steering=[1]))
specify("ScatterND", _Scatter(indexing.scatter_nd, steering=[1]))
specify("OneHot", _OneHot(indexing.one_hot, steering=[0, 1]))
