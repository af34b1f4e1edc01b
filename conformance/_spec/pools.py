"""Maxima and means over all axes but batch and channels."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._ir.formats import Floats, Format
from conformance._ir.operations import Operation
from conformance._ir.profile import Profile
from conformance._ir.tensors import Quantization, is_real, quantization
from conformance._ops.operator import attributes_of
from conformance._spec import _integers
from conformance._spec._floats import ELEMENT_SIGMAS, Arithmetic, Estimate, whole
from conformance._spec._repeats import alike, growth, leaning, lookalikes
from conformance._spec.formula import Moving
from conformance._spec.spec import Monotonic, Selecting, specifies, specify
from conformance_golden import pools
from conformance_golden._windows import Slide, slides, windows

specify("GlobalMaxPool", Moving(pools.global_max_pool))


@specifies("MaxPool")
class _MaxPool(Selecting):
    def selects(self, op: Operation) -> bool:
        return op.position == 0

    def golden(self, op: Operation, /, *values: NDArray[Any]) -> NDArray[Any]:
        return pools.max_pool(values[0], **op.attributes, outputs=op.position + 1)[op.position]

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        """An index may be that of any element which can come out largest.

        ONNX does not say which of equals it is. The suite's own data has exact ties only in an advisory case.
        """
        (x,) = operands
        if op.position == 0:
            return self.golden(op, x.sigma)
        reach = x.sigma * (ELEMENT_SIGMAS if is_real(op.inputs[0]) else 1)
        numbered = pools.flat_indices(x.value.shape, attributes_of(op)["storage_order"])
        low, high, indices = (
            windows(z, _slides(op), fill).reshape(*value.shape, -1)
            for z, fill in ((x.value - reach, -np.inf), (x.value + reach, -np.inf), (numbered, -1))
        )
        contends = (indices >= 0) & ~(high < low.max(axis=-1, keepdims=True))
        if arithmetic.drawn:
            contends &= (contends & (low < high)).any(axis=-1, keepdims=True)
        return np.asarray(np.abs(indices - value[..., None]).max(axis=-1, where=contends, initial=0), np.float64)

    def in_integers(self, op: Operation) -> bool:
        return not op.among


class _Average(Monotonic):
    @abstractmethod
    def partial_sums(self, op: Operation, x: Floats) -> tuple[int, Floats]:
        """How many terms a sum really has, and the size that it reaches."""

    @abstractmethod
    def window_of_multiplier(self, op: Operation, steps: Floats, multiplier: Floats, lost: float) -> Floats:
        """`multiplier` does not hold the divisor yet. `lost` is what the sum may lose in float32."""

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        (x,) = operands
        count, partial = self.partial_sums(op, x.value)
        energy = count * self.golden(op, x.value**2)
        same = 1.0 if arithmetic.drawn else self.alike(op, arithmetic.accumulator, value, x.value)
        summed = arithmetic.summed(count, partial, energy, integers=whole(x.value), alike=same) / count
        # The divisor may be a rounded reciprocal, applied to the sum or to each term.
        divided = arithmetic.roundoff(arithmetic.operand) * (2 * np.abs(value) + np.sqrt(energy) / count)
        return np.asarray(self.golden(op, x.sigma) + summed + divided)

    def total(self, op: Operation, value: Floats) -> Floats:
        return value * self.terms(op)

    def kernel_error(self, op: Operation, units: Sequence[float], peaks: Sequence[float]) -> float:
        return _integers.lost_to_a_shift(units, self.terms(op))

    def alike(self, op: Operation, accumulator: Format, value: Floats, /, *values: Floats) -> Floats:
        (x,), terms = values, self.terms(op)
        resolution = accumulator.roundoff * growth(self.total(op, value), x)
        in_plane = lookalikes(x.reshape(math.prod(x.shape[:2]), -1), resolution).clip(-terms, terms)
        first = [slice(0, s.span, s.dilation) for s in _slides(op)]
        least = leaning(x[:, :, *first].reshape(len(in_plane), -1), accumulator)
        return alike(self.golden(op, in_plane.reshape(x.shape)), terms, least)

    def real(self, op: Operation, /, *stored: Floats) -> Floats:
        source = quantization(op.inputs[0])
        return np.asarray(self.golden(op, stored[0] - source.zero_point) * source.scale)

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats:
        source, terms = quantization(op.inputs[0]), self.terms(op)
        lost = _integers.float32_roundoff(terms) * _integers.largest_offset(stored[0], source) * terms
        return self.window_of_multiplier(op, steps, np.array(source.scale / quantization(op.output).scale), lost)


@specifies("AveragePool")
class _AveragePool(_Average):
    def golden(self, op: Operation, /, *values: Floats) -> Floats:
        return pools.average_pool(values[0], **op.attributes)

    def terms(self, op: Operation) -> int:
        return int(math.prod(op.attributes["kernel_shape"]))

    def partial_sums(self, op: Operation, x: Floats) -> tuple[int, Floats]:
        count = self.terms(op)
        if not attributes_of(op)["count_include_pad"]:
            count = math.prod(map(min, op.attributes["kernel_shape"], x.shape[2:]))
        return count, count * self.golden(op, np.abs(x))

    def window_of_multiplier(self, op: Operation, steps: Floats, multiplier: Floats, lost: float) -> Floats:
        """One that leaves its padding out of the count has a larger multiplier at the border."""
        divisor = np.array(float(self.terms(op)))
        if not attributes_of(op)["count_include_pad"] or attributes_of(op)["ceil_mode"]:
            inside = windows(np.ones((1, 1, *op.inputs[0].shape[2:])), _slides(op), 0.0)
            divisor = np.maximum(inside.reshape(1, 1, *op.output.shape[2:], -1).sum(axis=-1), 1)
        return _integers.window(multiplier / divisor, steps, lost)

    def fixed_quantization(self, op: Operation, profile: Profile) -> Quantization:
        return quantization(op.inputs[0])


@specifies("GlobalAveragePool")
class _GlobalAveragePool(_Average):
    def golden(self, op: Operation, /, *values: Floats) -> Floats:
        return pools.global_average_pool(values[0])

    def terms(self, op: Operation) -> int:
        return op.inputs[0].size // op.output.size

    def partial_sums(self, op: Operation, x: Floats) -> tuple[int, Floats]:
        running = np.cumsum(x.reshape(*op.output.shape[:-1], -1), axis=-1)
        return self.terms(op), np.abs(running).max(axis=-1, keepdims=True)

    def window_of_multiplier(self, op: Operation, steps: Floats, multiplier: Floats, lost: float) -> Floats:
        """TFLite's reference divides its multiplier, which loses a bit."""
        return _integers.window(multiplier / self.terms(op), steps, lost, shorter_shift=True)


def _slides(pool: Operation) -> list[Slide]:
    sizes = pool.inputs[0].shape[2:]
    given = {name: x for name, x in pool.attributes.items() if name not in ("count_include_pad", "storage_order")}
    return slides(sizes, **{"kernel_shape": sizes, **given})
