"""Layers with constant weights, in the profiles that have scales. See docs/limits.md."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._ir.formats import Floats
from conformance._ir.operations import Initializer, Operation
from conformance._ir.profile import Profile
from conformance._ir.tensors import ends, is_real, quantization
from conformance._spec import _e4m3, _integers
from conformance._spec.spec import Spec

_LARGEST_BIAS = {
    1: 2**22,
    2: 2**30,
}  # by an input's bytes; leaves the accumulator room, also where a channel's weights are nearly zero
_SCALE_SPREAD = 2**-10  # runtimes refuse multipliers that are vanishingly small


class QuantizedLayer(Spec):
    """It works with the input as (N, channels, ...), and the weights as (filters, channels, *kernel)."""

    is_layer = True

    @abstractmethod
    def sums(self, op: Operation, x: Floats, weights: NDArray[Any]) -> Floats:
        """With the operation's geometry, and operands of those shapes."""

    def by_channel(self, op: Operation, x: Floats) -> Floats:
        return x

    def by_filter(self, op: Operation, weights: Floats) -> Floats:
        return weights

    def filter_axis(self, op: Operation) -> int:
        """Of the weights as ONNX has them."""
        return 0

    def in_integers(self, op: Operation) -> bool:
        return len(op.inputs) == 1

    def scaled(self, op: Operation, reach: float, /, *samples: Sequence[Floats]) -> Operation:
        if not self.in_integers(op) or self.filter_axis(op) or not is_real(op.output):
            return op
        return op.with_initializers(_e4m3.weights_for(constant_weights(op), samples[0], reach))

    def real(self, op: Operation, /, *stored: Floats) -> Floats:
        """The sum is taken over integers, so no BLAS can change it."""
        sums = self.golden(op, stored[0] - quantization(op.inputs[0]).zero_point)
        sums *= _unit(op)
        return sums

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats:
        multiplier, weights = _unit(op) / quantization(op.output).scale, self.by_filter(op, constant_weights(op))
        largest = _integers.largest_offset(stored[0], quantization(op.inputs[0]))
        magnitude = largest * np.abs(weights).reshape(len(weights), -1).sum(axis=1, dtype=np.float64)
        if (bias := op.value("bias")) is not None:
            magnitude += np.abs(bias)
        return _integers.window(
            multiplier, steps, _integers.float32_roundoff(self.terms(op)) * per_channel(op, magnitude)
        )

    def extremes(self, op: Operation, /, *ranges: _integers.Range) -> _integers.Range:
        ((low, high),) = ranges
        middle = self.steps(op, (low + high) / 2)
        radius = self.sums(op, self.by_channel(op, (high - low) / 2), self.by_filter(op, np.abs(constant_weights(op))))
        radius *= _unit(op) / quantization(op.output).scale
        return middle - radius, middle + radius

    def quantized(self, op: Operation, profile: Profile, /, *samples: Sequence[Floats] | None) -> Operation:
        real, bias, input_scale = constant_weights(op), op.value("bias"), quantization(op.inputs[0]).scale
        axis = self.filter_axis(op)
        if bias is None:
            return op.with_initializers(quantized_weights(real, axis, profile))
        largest_bias = np.abs(bias.astype(np.float64)).reshape(-1, real.shape[axis]).max(axis=0)
        least = largest_bias / (input_scale * _LARGEST_BIAS[op.inputs[0].dtype.itemsize])
        weights = quantized_weights(real, axis, profile, least)
        scales = _scales(op, weights)
        units = np.rint(bias / (scales.astype(np.float64) * input_scale)).astype(np.int32)
        if profile.power_of_two and samples[0] is not None:
            zero = quantization(op.inputs[0]).zero_point
            lost = self.by_filter(op, real / scales[0] - weights.value)
            units += _lost_in_rounding(lost, [self.by_channel(op, x - zero) for x in samples[0]])
        return op.with_initializers(weights, Initializer("bias", units, scales * np.float32(input_scale)))

    def finest_scale(self, op: Operation) -> float:
        return 2 * float(_unit(op).max())  # so that the sum is shifted to the right

    def kernel_error(self, op: Operation, units: Sequence[float], peaks: Sequence[float]) -> float:
        return 1.5 * _integers.lost_to_a_shift(units)  # the half is for a real bias, which becomes an integer


def quantized_weights(real: Floats, axis: int, profile: Profile, least: Floats | float = 0.0) -> Initializer:
    """With a scale of at least `least` for each index along the axis."""
    moved = np.moveaxis(real, axis, 0)
    rows = moved.reshape(len(moved), -1)
    lowest, highest = ends(profile.weights)
    lowest = max(lowest, -127)  # as converters keep int8 weights symmetric
    wanted = np.maximum(rows.min(axis=1).astype(np.float64) / lowest, rows.max(axis=1).astype(np.float64) / highest)
    wanted = np.maximum(wanted, least)
    largest = float(wanted.max()) or 1.0
    floor = _integers.power_of_two_from(largest) if profile.power_of_two else largest * _SCALE_SPREAD
    scales = np.maximum(wanted, floor).astype(np.float32)
    stored = np.rint(rows / scales[:, None]).astype(np.int8).reshape(moved.shape)
    return Initializer("weights", np.ascontiguousarray(np.moveaxis(stored, 0, axis)), scales, axis=axis)


def constant_weights(op: Operation) -> NDArray[Any]:
    """As they enter the sums: integers stay so, and E4M3 numbers get their scales."""
    weights = op.initializers["weights"]
    if weights.input_scale is None or weights.scales is None:
        return weights.value
    return np.asarray((weights.value.T * weights.scales.astype(np.float64)).T)


def per_channel(op: Operation, values: NDArray[Any]) -> NDArray[Any]:
    """One value per output channel, shaped to broadcast over the output."""
    return values.reshape(-1, *[1] * (len(op.output.shape) - 2))


def _unit(op: Operation) -> Floats:
    """The real value of 1 in an integer sum."""
    scales = _scales(op, op.initializers["weights"])
    return np.asarray(quantization(op.inputs[0]).scale * per_channel(op, scales.astype(np.float64)))


def _scales(op: Operation, weights: Initializer) -> NDArray[np.float32]:
    """One for each filter. The groups of a transposed convolution share theirs."""
    assert weights.scales is not None
    return np.resize(weights.scales, op.output.shape[1])


def _lost_in_rounding(lost: NDArray[Any], inputs: Sequence[Floats]) -> NDArray[np.int32]:
    """One scale for all channels rounds weights so coarsely that the sums shift, and ResNet-50 misses its answers."""
    filters, channels = lost.shape[:2]
    means = np.mean([x.mean(axis=(0, *range(2, x.ndim))) for x in inputs], axis=0).reshape(-1, 1, channels)
    by_channel = lost.reshape(filters, channels, -1).sum(axis=2, dtype=np.float64).reshape(len(means), -1, channels)
    return np.asarray(np.rint((by_channel * means).sum(axis=2)), np.int32).reshape(filters)
