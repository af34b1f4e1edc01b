"""Arithmetic on single elements."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._base.blocks import blockwise
from conformance._ir.formats import FLOAT32, Floats
from conformance._ir.operations import Operation
from conformance._ir.tensors import ends, is_real, quantization
from conformance._spec import _integers
from conformance._spec._floats import ELEMENT_SIGMAS, Arithmetic, Estimate, whole
from conformance._spec.spec import Monotonic, Selecting, specifies

_ADDEND_UNIT = 2.0**-20  # of the larger scale: TFLite and XNNPACK both align addends in 20 bits


@specifies("Add")
class _Add(Monotonic):
    def golden(self, op: Operation, /, *values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(values[0] + values[1])

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        a, b = operands
        if arithmetic.alone:
            return a.sigma + b.sigma
        # A compiler may turn (a + b) · c into a · c + b · c, which rounds the operands before they cancel.
        roundoff = FLOAT32.roundoff if whole(a.value, b.value) else arithmetic.roundoff(arithmetic.result)
        return blockwise(lambda x, s, y, t: s + t + roundoff / 2 * (np.abs(x) + np.abs(y)), *_parts(a, b))

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats:
        """Each operand has a multiplier of its own, but they share a shift, which the larger one decides."""
        step, sources = quantization(op.output).scale, [quantization(x) for x in op.inputs]
        unit = _ADDEND_UNIT * max(source.scale for source in sources) / step
        first, second = (
            np.abs(x - source.zero_point) * (_integers.MULTIPLIER_ERROR * source.scale / step + unit)
            for source, x in zip(sources, stored, strict=True)
        )
        return np.asarray(_integers.EXACT_TIE + 4 * unit + first + second)

    def kernel_error(self, op: Operation, units: Sequence[float], peaks: Sequence[float]) -> float:
        return _integers.MULTIPLIER_ERROR * sum(peaks) + _ADDEND_UNIT * max(units) * sum(np.divide(peaks, units) + 2)


@specifies("Sub")
class _Sub(_Add):
    def golden(self, op: Operation, /, *values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(values[0] - values[1])


@specifies("Mul")
class _Mul(Monotonic):
    def golden(self, op: Operation, /, *values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(values[0] * values[1])

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        return blockwise(lambda x, s, y, t: np.abs(x) * t + np.abs(y) * s + ELEMENT_SIGMAS * s * t, *_parts(*operands))

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats:
        return _integers.window(np.array(_unit(op) / quantization(op.output).scale), steps)

    def finest_scale(self, op: Operation) -> float:
        return 2 * _unit(op)

    def kernel_error(self, op: Operation, units: Sequence[float], peaks: Sequence[float]) -> float:
        return _integers.lost_to_a_shift(units)


@specifies("Clip")
class _Clip(Selecting):
    def golden(self, op: Operation, /, *values: Floats) -> Floats:
        return np.asarray(np.clip(values[0], *_bounds(op)))

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        (x,), (low, high) = operands, _bounds(op)
        at_low, at_high = (arithmetic.given(bound).sigma for bound in (low, high))
        reach = ELEMENT_SIGMAS * x.sigma
        sigma = np.where((x.value + reach > low) & (x.value - reach < high), x.sigma, 0.0)
        sigma = np.maximum(sigma, (x.value - reach <= low) * at_low)
        return np.asarray(np.maximum(sigma, (x.value + reach >= high) * at_high))

    def passes(self, op: Operation, low: float, high: float) -> tuple[float, float]:
        least, most = map(float, _bounds(op))
        return min(max(low, least), most), min(max(high, least), most)


def _parts(a: Estimate, b: Estimate) -> tuple[Floats, Floats, Floats, Floats]:
    return a.value, a.sigma, b.value, b.sigma


def _unit(mul: Operation) -> float:
    return math.prod(quantization(x).scale for x in mul.inputs)


def _bounds(clip: Operation) -> list[NDArray[Any]]:
    """One that is left out holds nothing back."""
    dtype = clip.output.element
    widest = (-math.inf, math.inf) if is_real(clip.output) else ends(dtype)
    given = (clip.value("low"), clip.value("high"))
    return [np.asarray(end, dtype) if bound is None else bound for bound, end in zip(given, widest, strict=True)]
