"""Operators on quantised integers, in float profiles. See docs/limits/quantisation.md."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import FLOAT32, Floats, parse_format
from conformance._ir.operations import Operation
from conformance._spec import _integers
from conformance._spec._floats import ELEMENT_SIGMAS, Arithmetic, Estimate
from conformance._spec.formula import Array, Formula
from conformance._spec.spec import specify
from conformance_golden import quantisation
from conformance_golden.products import conv
from conformance_golden.quantisation import by_column, by_row, spread, stored

_PRECISIONS = {10: "float16", 16: "bfloat16"}  # by ONNX's number for the type
_ABSENT = Estimate(np.zeros(()), np.zeros(()))


class _OnGrid(Formula):
    def _grid(self, op: Operation, scale: Estimate, zero: Estimate | None = None) -> list[Estimate]:
        """The scale and the zero point of each element."""
        layout = op.output.shape, self.attribute(op, "axis"), self.attribute(op, "block_size")
        return [Estimate(spread(x.value, *layout), spread(x.sigma, *layout)) for x in (scale, zero or _ABSENT)]


class Quantize(_OnGrid):
    def in_steps(self, op: Operation, arithmetic: Arithmetic, /, *operands: Estimate) -> tuple[Floats, Floats, Floats]:
        """Its result before it is rounded, how far the quotient's own roundings may move that, and the zero point."""
        x, (scale, zero) = operands[0], self._grid(op, *operands[1:])
        steps, size = _steps(x, scale)
        lost = _mapping(size, zero, np.zeros(0, op.output.dtype), self._roundoff(op, arithmetic))
        return steps, _integers.EXACT_TIE + lost, zero.value

    def _roundoff(self, op: Operation, arithmetic: Arithmetic) -> float:
        division = _PRECISIONS.get(self.attribute(op, "precision"), op.inputs[1].element)
        return max(_roundoff(arithmetic), parse_format(division).roundoff)

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats:
        x, (scale, zero) = operands[0], self._grid(op, *operands[1:])
        return _quantised(x, scale, zero, value, self._roundoff(op, arithmetic))


class _Dequantize(_OnGrid):
    decodes = True

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats:
        x, (scale, zero) = operands[0], self._grid(op, *operands[1:])
        q = x.value.astype(np.float64)
        tipped = (x.sigma + zero.sigma) / 2  # so that 2σ covers it where all of them go the other way
        multiplied_out = _roundoff(arithmetic) / 2 * (np.abs(q) + np.abs(zero.value))  # as in q·s − z·s
        if (stored_as := op.inputs[0].dtype).itemsize <= 2:  # or counted from the low end of the real range
            multiplied_out = multiplied_out + FLOAT32.roundoff / 2 * (q + zero.value - 2 * np.iinfo(stored_as).min)
        return np.asarray(np.abs(q - zero.value) * scale.sigma + (tipped + multiplied_out) * np.abs(scale.value))


class _DynamicQuantize(Formula):
    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats:
        (x,), roundoff = operands, _roundoff(arithmetic)
        _, step, zero_point = self.function(x.value)
        scale = Estimate(step, np.asarray(2 * x.sigma.max() / 255))
        if not np.isfinite(step) or (not x.value.any() and x.sigma.any()):
            raise Unjudgeable("the range that this DynamicQuantizeLinear covers is infinite, or may be empty")
        if op.position == 1:  # the range is rounded, and the divisor may be a rounded reciprocal
            return np.asarray(scale.sigma + roundoff * step)
        if arithmetic.profile.flush_to_zero and step < arithmetic.operand.smallest_normal:
            raise Unjudgeable(f"a scale of {step:.3g} may be flushed to zero in {arithmetic.profile}: scale the data")
        roundoff *= 2  # for the scale's own roundings
        lowest = Estimate(-np.minimum(x.value.min(), 0), x.sigma.max())
        zero = Estimate(zero_point.astype(np.float64), _quantised(lowest, scale, _ABSENT, zero_point, roundoff))
        return zero.sigma if op.position == 2 else _quantised(x, scale, zero, value, roundoff)


class _Sums(Formula):
    """Exact sums of products, which it may then scale and round."""

    is_layer = True

    @abstractmethod
    def _summed(self, op: Operation, a: Floats, b: Floats) -> Floats: ...

    @abstractmethod
    def _laid_out(self, op: Operation, of_a: Array, of_b: Array, *, result: bool) -> tuple[Floats, Floats]:
        """Scales or zero points, so that they broadcast to their factors, or else to the result."""

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats:
        given = [x or _ABSENT for x in (*operands, None, None)]
        if not _is_scaled(op):
            return self._sums(op, *given[:4])[2]
        a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero, bias = given[:9]
        sums, magnitude, tipped = self._sums(op, a, b, a_zero, b_zero)
        offset, offset_tipped = (spread(x, value.shape, 1) for x in (bias.value, bias.sigma))
        scales = self._laid_out(op, a_scale.value, b_scale.value, result=True)
        doubts = self._laid_out(op, _relative(a_scale), _relative(b_scale), result=True)
        multiplier = scales[0] * scales[1] / y_scale.value.reshape(())
        steps = (sums + offset) * multiplier
        lost = tipped + offset_tipped + _integers.float32_roundoff(self.terms(op)) * (magnitude + np.abs(offset))
        doubt = ELEMENT_SIGMAS * (doubts[0] + doubts[1] + _relative(y_scale).reshape(()))
        if op.inputs[1].element == "float16":  # the multiplier may be worked out in the scales' type
            doubt = doubt + 2 * parse_format("float16").roundoff
        zero = Estimate(by_column(y_zero.value), by_column(y_zero.sigma))
        window = _integers.window(np.abs(multiplier), steps, lost) + doubt * np.abs(steps)
        if arithmetic.operand != FLOAT32:  # the same in the profile's own arithmetic: dequantise, sum and quantise
            unit = np.abs(scales[0] * scales[1])
            squares = self._summed(op, *(x**2 for x in self._centred(op, a, b, a_zero, b_zero)))
            sizes = np.abs(sums + offset) * unit, magnitude * unit, squares * unit**2
            window += _narrow_sum(arithmetic, self.terms(op), *sizes) / np.abs(y_scale.value.reshape(()))
            window += _mapping(np.abs(steps), zero, value, _roundoff(arithmetic))
        return _off_by(steps, window, zero, value)

    def _centred(self, op: Operation, a: Estimate, b: Estimate, a_zero: Estimate, b_zero: Estimate) -> list[Floats]:
        zeros = self._laid_out(op, a_zero.value, b_zero.value, result=False)
        return [a.value - zeros[0], b.value - zeros[1]]

    def _sums(self, op: Operation, a: Estimate, b: Estimate, a_zero: Estimate, b_zero: Estimate) -> list[Floats]:
        """The sums, those of their terms' magnitudes, and how far earlier ties may move them."""
        doubts = self._laid_out(op, a_zero.sigma, b_zero.sigma, result=False)
        left, right = self._centred(op, a, b, a_zero, b_zero)
        magnitude = farthest = self._summed(op, np.abs(left), np.abs(right))
        if any(x.sigma.any() for x in (a, b, a_zero, b_zero)):
            farthest = self._summed(op, np.abs(left) + a.sigma + doubts[0], np.abs(right) + b.sigma + doubts[1])
        return [self._summed(op, left, right), magnitude, farthest - magnitude]


class _Product(_Sums):
    def terms(self, op: Operation) -> int:
        return op.inputs[0].shape[-1]

    def _summed(self, op: Operation, a: Floats, b: Floats) -> Floats:
        return np.asarray(a @ b)

    def _laid_out(self, op: Operation, of_a: Array, of_b: Array, *, result: bool) -> tuple[Floats, Floats]:
        return by_row(of_a, len(op.inputs[0].shape)), by_column(of_b)


class _Convolution(_Sums):
    def terms(self, op: Operation) -> int:
        return math.prod(op.inputs[3 if _is_scaled(op) else 1].shape[1:])

    def _summed(self, op: Operation, a: Floats, b: Floats) -> Floats:
        return conv(a, b, **op.attributes)

    def _laid_out(self, op: Operation, of_a: Array, of_b: Array, *, result: bool) -> tuple[Floats, Floats]:
        return by_column(of_a), spread(of_b, op.output.shape, 1 if result else 0)


def _is_scaled(op: Operation) -> bool:
    return op.output.element != "int32"


def _roundoff(arithmetic: Arithmetic) -> float:
    return arithmetic.roundoff(arithmetic.operand)


def _relative(scale: Estimate) -> Floats:
    return np.asarray(scale.sigma / np.abs(scale.value))


def _steps(x: Estimate, scale: Estimate) -> tuple[Floats, Floats]:
    """With their sizes, of which an infinity has none: it saturates whatever the roundings."""
    steps = x.value / scale.value
    if np.isnan(steps).any():
        raise Unjudgeable("ONNX does not say which integer stands for NaN")
    return steps, np.where(np.isinf(steps), 0.0, np.abs(steps))


def _quantised(x: Estimate, scale: Estimate, zero: Estimate, golden: Array, roundoff: float) -> Floats:
    steps, size = _steps(x, scale)
    carried = x.sigma / np.abs(scale.value) + size * np.nan_to_num(_relative(scale))
    window = _integers.EXACT_TIE + ELEMENT_SIGMAS * carried + _mapping(size, zero, golden, roundoff)
    return _off_by(steps, window, zero, golden)


def _mapping(size: Floats, zero: Estimate, golden: Array, roundoff: float) -> Floats:
    """A device may work out the real range that the integers cover, and map that onto them in six rounded steps."""
    return np.asarray(6 * roundoff * (size + zero.value - np.iinfo(golden.dtype).min))


def _narrow_sum(arithmetic: Arithmetic, count: int, total: Floats, magnitude: Floats, energy: Floats) -> Floats:
    """How far a sum of products may be off, if their factors are rounded to the profile's operands."""
    worst = 2 * _roundoff(arithmetic) * magnitude
    if not arithmetic.drawn:  # its terms may all be equal
        return worst + ELEMENT_SIGMAS * arithmetic.summed(count, total, energy, integers=False, alike=count)
    growth = np.minimum(count, total / np.sqrt(energy / count + np.finfo(float).tiny))
    scattered = _roundoff(arithmetic) * (ELEMENT_SIGMAS / 2 * np.sqrt(energy) + total)
    summed = arithmetic.summed(count, total, energy, integers=False, growth=growth)
    return np.asarray(np.minimum(worst, scattered) + ELEMENT_SIGMAS * summed)


def _off_by(steps: Floats, window: Floats, zero: Estimate, golden: Array) -> Floats:
    """How far a stored value may lie from the golden, if its steps may be anywhere in the window."""
    low, high = (stored(steps + side * window, zero.value + side * zero.sigma, golden.dtype) for side in (-1, 1))
    return np.asarray(np.maximum(high - golden.astype(np.float64), golden.astype(np.float64) - low))


specify("QuantizeLinear", Quantize(quantisation.quantize_linear))
specify("DequantizeLinear", _Dequantize(quantisation.dequantize_linear))
specify("DynamicQuantizeLinear", _DynamicQuantize(quantisation.dynamic_quantize_linear))
specify("MatMulInteger", _Product(quantisation.matmul_integer))
specify("QLinearMatMul", _Product(quantisation.qlinear_matmul))
specify("ConvInteger", _Convolution(quantisation.conv_integer))
specify("QLinearConv", _Convolution(quantisation.qlinear_conv))
