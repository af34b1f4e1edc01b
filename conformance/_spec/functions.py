"""Functions of single elements. `own` is in roundoffs, of which two are about one ulp."""

from typing import Any

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.tensors import is_real
from conformance._spec._elementwise import VANISHED, Elementwise, Picking, Unstepped, distance, ends, may_meet
from conformance._spec.formula import Array
from conformance._spec.spec import ELEMENT_SIGMAS, Arithmetic, Estimate, specify
from conformance_golden import arithmetic as golden


class _Exp(Elementwise):
    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        return super().sigma(op, arithmetic, value, *operands) + VANISHED


class _Wave(Elementwise):
    def carried(self, op: Operation, value: Array, operands: Any) -> Floats:
        """Probes could be a period apart. The slope changes by no more than the operand does."""
        (x,) = operands
        slope = np.sqrt(np.abs(1 - value**2)) + ELEMENT_SIGMAS / 2 * x.sigma
        return np.asarray(np.minimum(np.minimum(slope, 1) * x.sigma, 1))


class _Sum(Elementwise):
    def terms(self, op: Operation) -> int:
        return len(op.inputs)

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        if not arithmetic.drawn:
            arithmetic.require_fit(_size(*(x.value for x in operands)), arithmetic.result)
        return super().sigma(op, arithmetic, value, *operands)


class _Div(Elementwise):
    def golden(self, op: Operation, /, *values: Array) -> Array:
        if not is_real(op.output) and not values[1].all():
            raise Unjudgeable(f"ONNX leaves {op.operator} of an integer by 0 undefined")
        return super().golden(op, *values)


class _Mod(Unstepped, _Div):
    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        """It may be a − b · trunc(a / b) in rounded steps, and a quotient near a whole number may tip."""
        a, b = operands
        unsure = a.sigma + b.sigma > 0
        if not is_real(op.output):
            return np.where(unsure, 2 * (np.abs(b.value.astype(np.float64)) + b.sigma), 0.0)
        size, divisor, rest = np.abs(a.value), np.abs(b.value), np.abs(value)
        small = (size <= 2**arithmetic.result.significand_bits / 4) & ~unsure
        exact = small & (np.rint(size) == size) & (np.rint(divisor) == divisor)
        steps = np.where(exact, 0.0, arithmetic.roundoff(arithmetic.result) * size)
        sigma = a.sigma + np.floor(size / divisor) * b.sigma + steps
        margin = np.minimum(np.where(size < divisor, np.inf, rest), divisor - rest)
        tips = (sigma > 0) & (margin <= ELEMENT_SIGMAS * (sigma + b.sigma))
        return np.asarray(sigma + np.where(tips, divisor / 2, 0.0))


class _Pow(Elementwise):
    def golden(self, op: Operation, /, *values: Array) -> Array:
        if not is_real(op.output):
            with np.errstate(all="ignore"):
                _require_held(op, golden.power(values[0].astype(np.float64), values[1]))
        return super().golden(op, *values)

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        sigma, (x, y) = super().sigma(op, arithmetic, value, *operands), operands
        if is_real(op.output):
            return sigma + VANISHED
        real = x.value.astype(np.float64) ** y.value
        reach = ELEMENT_SIGMAS * arithmetic.roundoff(arithmetic.result) * _power_steps(real, x.value, y.value)
        tipped = np.maximum(*(distance(np.trunc(real + side * reach), np.trunc(real)) for side in (-1, 1)))
        return sigma + np.where(np.rint(y.value) == y.value, 0.0, np.nan_to_num(tipped))


class _Cast(Unstepped):
    jumps = False

    def golden(self, op: Operation, /, *values: Array) -> Array:
        if is_real(op.inputs[0]) and op.output.dtype.kind in "iu":
            _require_held(op, values[0])
        return super().golden(op, *values)

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        x = operands[0]
        if op.output.dtype.kind == "b":
            return may_meet(x, Estimate(np.zeros((), x.value.dtype), np.zeros(())))
        if is_real(op.output):
            exact = Estimate(np.atleast_1d(x.value.astype(np.float64)), np.atleast_1d(x.sigma))
            held = exact if is_real(op.inputs[0]) else arithmetic.rounded(exact, arithmetic.operand)
            # Its own rounding is in the golden, but a device may be more accurate.
            return np.where(np.isfinite(value), held.sigma + np.abs(value - exact.value), 0.0).reshape(value.shape)
        if not is_real(op.inputs[0]):
            return self.carried(op, value, [x])
        return np.asarray(np.max([np.abs(np.trunc(end) - np.trunc(x.value)) for end in ends(x, ELEMENT_SIGMAS)], 0))


def _require_held(op: Operation, real: Floats) -> None:
    limits = np.iinfo(op.output.dtype)
    if not np.all((np.trunc(real) >= limits.min) & (real < float(limits.max + 1))):
        raise Unjudgeable(f"ONNX leaves {op.operator} undefined for results that {op.output.element} cannot hold")


def _size(*terms: Floats) -> Floats:
    return golden.total(*map(np.abs, terms))


def _power_steps(result: Floats, x: Array, y: Array) -> Floats:
    """It may be exp(y · log x), whose argument is rounded twice."""
    return np.asarray(2 * np.abs(result) * (1 + np.abs(y * np.log(np.abs(x.astype(np.float64))))))


specify("Neg", Elementwise(np.negative))
specify("Abs", Elementwise(np.abs))
specify("Sign", Unstepped(np.sign))
specify("Floor", Unstepped(np.floor))
specify("Ceil", Unstepped(np.ceil))
specify("Round", Unstepped(np.rint))
specify("Min", Picking(golden.minimum, rising=True))
specify("Max", Picking(golden.maximum, rising=True))
specify("Cast", _Cast(golden.cast))
specify("CastLike", _Cast(golden.cast))
specify("Sum", _Sum(golden.total, lambda y, *terms: len(terms) / 4 * _size(*terms), rising=True))
specify("Mean", _Sum(golden.mean, lambda y, *terms: _size(*terms) / 4 + np.abs(y), rising=True))
specify("Div", _Div(golden.div, lambda y, a, b: 2 * np.abs(y), pole=lambda a, b: [False, True]))
specify("Mod", _Mod(golden.mod, lambda y, a, b, fmod: np.abs(a)))
specify("Pow", _Pow(golden.power, _power_steps, pole=lambda x, y: [y < 0, False]))
specify("Reciprocal", Elementwise(golden.reciprocal, lambda y, x: 2 * np.abs(y), pole=lambda x: [True]))
specify("Sqrt", Elementwise(np.sqrt, lambda y, x: 2 * y))
specify("Exp", _Exp(np.exp, lambda y, x: y * (2 + np.abs(x))))
specify("Log", Elementwise(np.log, lambda y, x: 1 + 2 * np.abs(y), pole=lambda x: [True]))
specify("Sin", _Wave(np.sin, lambda y, x: 1 + np.abs(y) + np.abs(x)))
specify("Cos", _Wave(np.cos, lambda y, x: 1 + np.abs(y) + np.abs(x)))
specify("Erf", Elementwise(golden.erf, lambda y, x: 1 + 2 * np.abs(y)))
