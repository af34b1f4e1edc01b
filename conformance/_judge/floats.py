"""Limits for float programs of a few layers: a standard error σ for each element, carried through the graph."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import conformance_golden as golden
from conformance import nodes
from conformance._device import Arrays
from conformance._errors import Unjudgeable
from conformance._formats import FLOAT32, Floats, Format, parse_format
from conformance._judge.expected import ELEMENT_SIGMAS, Expected
from conformance._program import Program
from conformance._reference import SELECTING, apply, golden_outputs, per_channel, terms, walk, weighted_sum

_TRANSFORM_ROUNDOFFS = 4.0  # what Winograd and FFT convolutions may lose, relative to the sum of magnitudes
# Harris's sums are short, so in a narrow format σ is mostly roundings' worst cases, added up. 16σ would admit zeros.
_NARROW_HARRIS_SIGMAS = 4.0
# Winograd F(4, 3) errs most at one corner of its tile. Over few channels, nothing averages that long tail out.
_THIN_WINOGRAD_SIGMAS = 24.0
_VANISHED = 1e-30  # exp() clamps its argument in most libraries, somewhere below this


@dataclass(frozen=True)
class _Estimate:
    value: Floats
    sigma: Floats


def expect(program: Program, inputs: Arrays) -> dict[str, Expected]:
    lowered = program.lowered()
    model = _ErrorModel(lowered)
    harris = {node.output.name for node in program.nodes if isinstance(node, nodes.Harris)}
    with np.errstate(invalid="ignore", over="ignore"):  # NaN and infinity are legal inputs
        estimates = walk(lowered, {name: model.given(value) for name, value in inputs.items()}, model.step)
        # The spelled-out Harris gives the limits, but its own golden gives the answer.
        goldens = golden_outputs(program, inputs) if harris else {name: e.value for name, e in estimates.items()}
    expected = {}
    for name, estimate in estimates.items():
        sigma = np.where(np.isfinite(estimate.sigma), estimate.sigma, 0.0)
        if model.operand == FLOAT32:
            limit = sigma * (_THIN_WINOGRAD_SIGMAS if any(map(_thin_3x3, program.nodes)) else ELEMENT_SIGMAS)
        else:
            limit = sigma * (_NARROW_HARRIS_SIGMAS if name in harris else ELEMENT_SIGMAS)
        expected[name] = Expected(goldens[name], limit, limit, sigma, has_corners=name in harris)
    return expected


def _thin_3x3(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Conv2d) and node.weights.shape[2:] == (3, 3) and node.weights.shape[1] < 4


def require_fit(values: Floats, number: Format, program: Program) -> None:
    if max(values.max(), -values.min()) <= number.largest:
        return
    peak = float(np.abs(values).max(where=np.isfinite(values), initial=0.0))
    if peak > number.largest:
        raise Unjudgeable(
            f"values reach {peak:.3g}, but {program.profile} ends at {number.largest:.5g}: scale the data"
        )


class _ErrorModel:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.profile = program.profile
        self.accumulator = parse_format(self.profile.accumulator)
        self.result = parse_format(self.profile.result).narrowed_to(self.accumulator)
        self.operand = parse_format(self.profile.operand).narrowed_to(self.result)
        self.truncates = self.profile.rounding == "toward-zero"
        self.alone = sum(not isinstance(node, (*SELECTING, nodes.Constant)) for node in program.nodes) <= 1
        self.computed = {node.output for node in program.nodes if not isinstance(node, (*SELECTING, nodes.Constant))}

    def given(self, values: NDArray[Any]) -> _Estimate:
        """An input or a constant, which the device may store in its narrowest format."""
        value = np.asarray(values, np.float64)
        if self.operand == FLOAT32:  # nothing to round, and most of the suite's data is of this kind
            size = np.abs(value)
            return _Estimate(value, size * (size < FLOAT32.smallest_normal * self.profile.flush_to_zero))
        return self._rounded(_Estimate(value, np.zeros(value.shape)), self.operand)

    def step(self, node: nodes.Node, operands: list[_Estimate]) -> _Estimate:
        if isinstance(node, nodes.Constant):
            return self.given(node.value)
        if self.operand != self.result:
            operands = [
                self._rounded(operand, self.operand) if tensor in self.computed else operand
                for tensor, operand in zip(node.inputs, operands, strict=True)
            ]
        value = apply(node, [operand.value for operand in operands])
        if isinstance(node, SELECTING):
            return _Estimate(value, self._selected(node, operands[0]))
        if isinstance(node, nodes.Binary):
            sigma = self._elementwise(node, *operands)
        elif isinstance(node, nodes.Weighted):
            sigma = self._weighted(node, operands[0], value)
        elif isinstance(node, nodes.Softmax):
            sigma = self._softmax(node, operands[0], value)
        else:
            sigma = self._average(node, operands[0], value)
        return self._rounded(_Estimate(value, sigma), self.result)

    def _rounded(self, x: _Estimate, number: Format) -> _Estimate:
        require_fit(x.value, number, self.program)
        size = np.abs(x.value)
        reach = size + x.sigma
        spacing = number.spacing(reach)
        if self.truncates:
            exact = (x.sigma == 0) & (number.round(x.value) == x.value)
            added = np.where(exact, 0.0, spacing)
        elif self.alone or _whole(x.value):
            # Rounding to nearest moves a value no further than to the nearest number. In a longer program that is
            # known only for integers: a compiler may regroup the arithmetic, and so round other values.
            added = np.minimum(spacing / 2, np.abs(number.round(x.value) - x.value) + x.sigma)
        else:
            added = np.minimum(spacing / 2, reach)
        if self.profile.flush_to_zero:
            subnormal = np.nonzero(size - ELEMENT_SIGMAS * x.sigma < number.smallest_normal)
            added[subnormal] = np.maximum(added[subnormal], np.minimum(size[subnormal], number.smallest_normal))
        return _Estimate(x.value, x.sigma + added)

    def _selected(self, node: nodes.Node, x: _Estimate) -> Floats:
        def error_of(constant: float) -> float:
            return float(self.given(np.array([constant])).sigma[0])

        reach = ELEMENT_SIGMAS * x.sigma
        match node:
            case nodes.Relu():
                return np.where(x.value + reach > 0, x.sigma, 0.0)
            case nodes.Clip():
                sigma = np.where((x.value + reach > node.low) & (x.value - reach < node.high), x.sigma, 0.0)
                sigma = np.maximum(sigma, (x.value - reach <= node.low) * error_of(node.low))
                return np.asarray(np.maximum(sigma, (x.value + reach >= node.high) * error_of(node.high)))
            case nodes.Pad():
                node = replace(node, value=error_of(node.value))
        return apply(node, [x.sigma])

    def _elementwise(self, node: nodes.Binary, a: _Estimate, b: _Estimate) -> Floats:
        if isinstance(node, nodes.Mul):
            return np.abs(a.value) * b.sigma + np.abs(b.value) * a.sigma + ELEMENT_SIGMAS * a.sigma * b.sigma
        if self.alone:
            return a.sigma + b.sigma
        # A compiler may turn (a + b) · c into a · c + b · c, which rounds the operands before they cancel.
        roundoff = FLOAT32.roundoff if _whole(a.value, b.value) else self._roundoff(self.result)
        return np.asarray(a.sigma + b.sigma + roundoff / 2 * (np.abs(a.value) + np.abs(b.value)))

    def _weighted(self, node: nodes.Weighted, x: _Estimate, value: Floats) -> Floats:
        weights = node.weights.astype(np.float64)
        squared = weights**2
        bias = self.given(per_channel(node, np.zeros(1) if node.bias is None else node.bias))
        products = np.abs(value - bias.value)
        energy = weighted_sum(node, x.value**2, squared)

        live_channels = int(np.sum(x.value.any(axis=(0, *range(2, x.value.ndim)))))
        count = min(terms(node), live_channels * math.prod(weights.shape[2:]))
        partial = np.maximum(products, _drift(node, x.value, weights)) + np.abs(bias.value)
        # Terms of both signs keep the sum near their own size, so they do not vanish beside it.
        growth = np.minimum(count, partial / np.sqrt(energy / max(count, 1) + np.finfo(float).tiny))
        sigma = bias.sigma + self._summed(count, partial, energy, _whole(x.value, weights, bias.value), growth)
        if node.bias is not None:  # the sum may be stored before the bias is added
            sigma = self._rounded(_Estimate(products, sigma), self.result).sigma
        if math.prod(weights.shape[2:]) > 1:
            sigma = sigma + _TRANSFORM_ROUNDOFFS * FLOAT32.roundoff * _plane_magnitude(node, x.value, weights)

        # Operands' errors are counted twice: as independent of each other, and as all leaning one way.
        variance = np.zeros(value.shape)
        if x.sigma.any():
            variance += weighted_sum(node, x.sigma**2, squared) + weighted_sum(node, x.sigma, weights) ** 2
        if self.operand != FLOAT32 and (errors := self.given(weights).sigma).any():
            variance += weighted_sum(node, x.value**2, errors**2)
            variance += weighted_sum(node, x.value, np.copysign(errors, weights)) ** 2
        return np.asarray(sigma + np.sqrt(variance))

    def _summed(self, count: int, partial: Floats, energy: Floats, whole: bool, growth: Floats | None = None) -> Floats:
        """The error of adding terms one by one, given the size of the partial sums and the terms' sum of squares.

        `growth` is the sum's size in terms, where that is known to be less than their count.
        """
        require_fit(partial, self.accumulator, self.program)
        roundoff: Floats | float = self.accumulator.roundoff
        if count == 1:  # nothing is added, and the product's rounding is the result's
            roundoff = FLOAT32.roundoff
        elif whole:  # integers add exactly while they stay in range
            in_range = partial + 6 * np.sqrt(energy) <= 2**self.accumulator.significand_bits
            roundoff = np.where(in_range, FLOAT32.roundoff, roundoff)
        scattered = roundoff / 2 * (np.sqrt((count + 2) * (partial**2 / 3 + energy / 6)) + np.sqrt(energy))
        if self.truncates:
            return np.asarray(2 * scattered + count * roundoff * (partial + np.sqrt(energy)))
        vanishing = ((count if growth is None else growth) * roundoff) ** 2 / 8 * partial
        return np.asarray(scattered + vanishing)

    def _average(self, node: nodes.Node, x: _Estimate, value: Floats) -> Floats:
        count = terms(node)
        if isinstance(node, nodes.AveragePool) and not node.count_include_pad:
            count = math.prod(map(min, node.kernel, x.value.shape[2:]))
        if isinstance(node, nodes.GlobalAveragePool):
            running = np.cumsum(x.value.reshape(*x.value.shape[:2], 1, -1), axis=-1)
            partial = np.abs(running).max(axis=-1, keepdims=True)
        else:
            partial = count * apply(node, [np.abs(x.value)])
        energy = count * apply(node, [x.value**2])
        summed = self._summed(count, partial, energy, _whole(x.value)) / count
        # The divisor may be a rounded reciprocal, applied to the sum or to each term.
        divided = self._roundoff(self.operand) * (2 * np.abs(value) + np.sqrt(energy) / count)
        return np.asarray(apply(node, [x.sigma]) + summed + divided)

    def _softmax(self, node: nodes.Softmax, x: _Estimate, value: Floats) -> Floats:
        distance = x.value.max(node.axis, keepdims=True) - x.value
        exponent = x.sigma + self._roundoff(self.result) * (4 + distance) + FLOAT32.roundoff * np.abs(x.value)
        total = (value * exponent).sum(node.axis, keepdims=True)
        energy = (value**2).sum(node.axis, keepdims=True)
        summed = self._summed(terms(node), np.ones(1), energy, whole=False, growth=1 / energy)
        summed *= 1 + 3 / math.sqrt(summed.size)  # a row shares its sum, so the RMS averages over rows alone
        # Terms this small may all vanish beside the sum, and the RMS may be 2σ.
        summed += value.sum(node.axis, keepdims=True, where=value < self._roundoff(self.accumulator)) / 2
        spread = np.expm1(np.minimum(ELEMENT_SIGMAS * (exponent + total + summed), 50.0)) / ELEMENT_SIGMAS
        return np.asarray(value * spread + _VANISHED)

    def _roundoff(self, number: Format) -> float:
        return number.roundoff * (2 if self.truncates else 1)


def _whole(*arrays: Floats) -> bool:
    samples = [array.flat[:64] for array in arrays]  # these settle it at once for most data
    return all(np.array_equal(np.rint(array), array) for array in (*samples, *arrays))


def _drift(node: nodes.Weighted, x: Floats, weights: Floats) -> Floats:
    """How far a partial sum strays on average, channel by channel or tap by tap, though the total may be small."""
    filters, channels = weights.shape[:2]
    means = np.mean(np.where(np.isfinite(x), x, 0.0), axis=(0, *range(2, x.ndim))).reshape(-1, 1, channels, 1)
    mean_terms = (weights.reshape(len(means), -1, channels, weights[0, 0].size) * means).reshape(filters, channels, -1)
    by_channel, by_tap = (np.abs(mean_terms.sum(axis).cumsum(1)).max(1) for axis in (2, 1))
    return per_channel(node, np.maximum(by_channel, by_tap))


def _plane_magnitude(node: nodes.Weighted, x: Floats, weights: Floats) -> Floats:
    """The largest Σ|x|·|w| in each output plane, since a transform spreads its error over a whole tile."""
    assert isinstance(node, nodes.Conv2d)
    magnitudes = golden.conv2d(np.abs(x), np.abs(weights).sum(axis=(2, 3), keepdims=True), groups=node.groups)
    return np.asarray(magnitudes.max(axis=(2, 3), keepdims=True, where=np.isfinite(magnitudes), initial=0.0))
