"""Operators that work element by element. See docs/limits/elementwise.md."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.tensors import is_real
from conformance._spec import _integers
from conformance._spec.formula import Array, Choosing, Formula
from conformance._spec.spec import ELEMENT_SIGMAS, Arithmetic, Estimate

VANISHED = 1e-30  # exp() clamps its argument in most libraries, somewhere below this
_PROBES = (1.0, 4.0, ELEMENT_SIGMAS)  # the nearer ones are for functions that level off, or jump
_CLEARANCE = 4.0  # σ between an operand and a pole
_NEAREST = 1 / 64  # of that distance: where a probe stops


class Elementwise(Formula):
    """σ is how far the function moves when its operands do, and what its own steps add."""

    stepped = True

    def __init__(
        self,
        function: Callable[..., Any],
        own: Callable[..., Any] | None = None,
        *,
        pole: Callable[..., Sequence[Any]] | None = None,
        rising: bool = False,
    ) -> None:
        """`own` takes the result, the operands and the attributes, and gives its steps' error in roundoffs. Without it,
        the function is exact.

        `pole` takes the operands, and says for each of them where a value of 0 would make the result infinite.
        A `rising` function grows with every operand.
        """
        super().__init__(function if not isinstance(function, np.ufunc) else lambda *operands: function(*operands))
        self.own, self.pole, self.rising = own, pole, rising
        self.rounds = own is not None

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        carried = self.carried(op, value, operands)
        if self.own is None or not is_real(op.output):
            return carried
        attributes = {name: self.attribute(op, name) for name in self.attribute_names}
        steps = np.where(np.isfinite(value), self.own(value, *(x.value for x in operands), **attributes), 0.0)
        return np.asarray(carried + arithmetic.roundoff(arithmetic.result) * np.nan_to_num(steps, posinf=0.0))

    def carried(self, op: Operation, value: Array, operands: Sequence[Estimate]) -> Floats:
        """What comes of the operands' errors. For integers and booleans it is the most that they may be off."""
        sigma = np.zeros(value.shape)
        if not any(x.sigma.any() for x in operands):
            return sigma
        poles = self.pole(*(x.value for x in operands)) if self.pole else [False] * len(operands)
        for x, pole in zip(operands, poles, strict=True):
            if np.any(pole) and np.any(pole & (x.sigma > 0) & (np.abs(x.value) <= _clearance(x))):
                raise Unjudgeable(f"rounding may carry an operand of this {op.operator} to 0, where it has no limit")
        for reach in _PROBES if is_real(op.output) else [ELEMENT_SIGMAS]:
            for corner in self._corners([ends(x, reach, pole) for x, pole in zip(operands, poles, strict=True)]):
                moved = distance(self.evaluate(op, corner), value)  # NaN outside the domain, which fmax passes over
                sigma = np.fmax(sigma, moved / reach if is_real(op.output) else moved)
        return sigma

    def is_rounded(self, op: Operation) -> bool:
        return self.rounds or op.output.quantization is not None

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats | float:
        """For 16 bits, a table has straight segments between entries that are themselves rounded."""
        window = super().window(op, steps, *stored)
        if len(stored) > 1 or op.output.dtype.itemsize == 1 or not op.inputs[0].quantization:
            return window
        half = 2**16 / _integers.TABLE_SEGMENTS / 2
        with np.errstate(all="ignore"):
            near = np.array([self.steps(op, stored[0] + offset * half) for offset in range(-2, 3)])
            bends = np.abs((near[:-2] + near[2:]) / 2 - near[1:-1])
        return np.asarray(window + 1 + np.nan_to_num(bends, nan=np.inf).max(axis=0))

    def _corners(self, ranges: Sequence[Sequence[Array]]) -> Iterator[Sequence[Array]]:
        return ([r[end] for r in ranges] for end in (0, -1)) if self.rising else itertools.product(*ranges)


class Unstepped(Elementwise):
    """Its results are truths or whole numbers, so that no integer profile has a use for it."""

    stepped = False
    jumps = True


class Picking(Choosing, Elementwise):
    """It takes each element from one of its operands."""


def ends(x: Estimate, reach: float, pole: Any = False) -> list[Array]:
    """Its lowest and highest value within so many σ, or its only one. For integers and booleans σ is a bound."""
    if not x.sigma.any():
        return [x.value]
    if x.value.dtype.kind == "b":
        return [np.logical_and(x.value, x.sigma == 0), np.logical_or(x.value, x.sigma > 0)]
    if x.value.dtype.kind != "f":
        limits, step = np.iinfo(x.value.dtype.name), np.floor(x.sigma).astype(x.value.dtype)
        return [np.maximum(x.value, limits.min + step) - step, np.minimum(x.value, limits.max - step) + step]
    low, high = x.value - reach * x.sigma, x.value + reach * x.sigma
    if np.any(pole):
        low = np.where(pole & (x.value > 0), np.maximum(low, _NEAREST * x.value), low)
        high = np.where(pole & (x.value < 0), np.minimum(high, _NEAREST * x.value), high)
    return [low, high]


def distance(a: Array, b: Array) -> Floats:
    apart = np.abs(np.subtract(a, b, dtype=np.float64))
    # Beyond 2**53, float64 cannot tell neighbouring integers apart.
    return np.asarray(apart) if b.dtype.kind == "f" else np.where(a == b, 0.0, np.maximum(apart, 1))


def may_meet(a: Estimate, b: Estimate) -> Floats:
    """1 where rounding decides whether they are equal."""
    first, second = ends(a, ELEMENT_SIGMAS), ends(b, ELEMENT_SIGMAS)
    return np.asarray((first[0] <= second[-1]) & (second[0] <= first[-1]) & (a.sigma + b.sigma > 0), np.float64)


def _clearance(x: Estimate) -> Floats:
    return _CLEARANCE * x.sigma if x.value.dtype.kind == "f" else x.sigma
