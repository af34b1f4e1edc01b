"""Limits for deep graphs: how far a reference run in the profile's own arithmetic lands from the golden."""

import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance import nodes
from conformance._device import Arrays
from conformance._formats import FLOAT32, Floats, Format, parse_format
from conformance._judge import int8
from conformance._judge.expected import Expected
from conformance._judge.floats import require_fit
from conformance._program import Program
from conformance._random import Random
from conformance._reference import SELECTING, apply, golden_outputs, terms, walk

_FLOAT_MARGIN = 2.0  # σ over the reference run's error
_INT8_ELEMENT_SIGMAS = 8.0
_LEAST_INT8_SIGMA = 0.5  # steps
_ENOUGH_ERRORS = 64  # a smaller output takes several reference runs
_MOST_RUNS = 16
_MORE_INT8_RUNS = 4

_NOISE = Random("accumulation noise").uniform([65_537], -math.sqrt(3), math.sqrt(3)).astype(np.float64)


def expect(program: Program, inputs: Arrays) -> dict[str, Expected]:
    goldens = golden_outputs(program, inputs)
    if program.profile.quantized:
        return _expect_int8(program, inputs, goldens)
    count = min(_MOST_RUNS, math.ceil(_ENOUGH_ERRORS / min(tensor.size for tensor in program.outputs)))
    runs = [_FloatRun(program.lowered(), index).outputs(inputs) for index in range(count)]
    return {
        name: Expected.around(golden, _FLOAT_MARGIN * _spread(golden, [run[name] - golden for run in runs]))
        for name, golden in goldens.items()
    }


def _expect_int8(program: Program, inputs: Arrays, goldens: dict[str, Floats]) -> dict[str, Expected]:
    runs = int8.extreme_runs(program, inputs)
    # A trained network's logits move together. Their mean error is then one draw, and two runs say little of its size.
    together = any(_leans(run[name] - golden) for run in runs for name, golden in goldens.items())
    for index in range(_MORE_INT8_RUNS if together else 0):
        upward = Random("reference run", index).integers([len(program.nodes)], 0, 1)
        runs.append(int8.rounded_run(program, inputs, set(compress(program.nodes, upward))))
    expected = {}
    for name, golden in goldens.items():
        errors = [run[name] - golden for run in runs]
        sigma = np.maximum(_LEAST_INT8_SIGMA, np.max([_rms_by_plane(error**2) for error in errors], axis=0))
        limit = np.ceil(_INT8_ELEMENT_SIGMAS * sigma)
        expected[name] = Expected(golden, limit, limit, sigma, None if together else int8.mean_limit(errors))
    return expected


def _leans(error: Floats) -> bool:
    return bool(abs(error.mean()) > 4 * error.std() / math.sqrt(error.size))


def _spread(golden: Floats, errors: list[Floats]) -> Floats:
    """The RMS error, and more in proportion for elements that are larger than the RMS value."""
    rms = _rms_by_plane(np.mean(np.square(errors), axis=0))
    return np.asarray(rms * np.maximum(1.0, np.abs(golden) / (_rms_by_plane(golden**2) + np.finfo(float).tiny)))


def _rms_by_plane(squares: Floats) -> Floats:
    """The whole tensor's RMS, or a feature map's own where that is larger."""
    own = squares.mean(axis=(2, 3), keepdims=True) if squares.ndim == 4 else 0.0
    return np.asarray(np.sqrt(np.maximum(own, squares.mean())))


class _FloatRun:
    """Rounds operands and results as the profile does. Accumulation is added as noise, so that no BLAS decides it."""

    def __init__(self, program: Program, index: int) -> None:
        self.program = program
        self.accumulator = parse_format(program.profile.accumulator)
        self.result = parse_format(program.profile.result).narrowed_to(self.accumulator)
        self.operand = parse_format(program.profile.operand).narrowed_to(self.result)
        self.truncates = program.profile.rounding == "toward-zero"
        self.grid = 1 + index / (_MOST_RUNS + 1)  # moves the grid, so that each run rounds differently
        self.random = Random("reference run", index)

    def outputs(self, inputs: Arrays) -> dict[str, Floats]:
        return walk(self.program, {name: self._round(x, self.operand) for name, x in inputs.items()}, self._step)

    def _step(self, node: nodes.Node, operands: list[Floats]) -> Floats:
        if isinstance(node, SELECTING):
            return apply(node, operands)
        if self.operand != self.result:
            operands = [self._round(operand, self.operand) for operand in operands]
        if isinstance(node, nodes.Weighted) and self.operand != FLOAT32:
            bias = None if node.bias is None else self._round(node.bias, self.operand)
            node = replace(node, weights=self._round(node.weights, self.operand), bias=bias)
        value = apply(node, operands)
        if terms(node) > 1:
            value = self._accumulated(node, value)
        return self._round(value, self.result)

    def _accumulated(self, node: nodes.Node, value: Floats) -> Floats:
        roundoff = 0.3 * self.accumulator.roundoff * (2 if self.truncates else 1)
        if isinstance(node, nodes.Conv2d) and node.weights[0, 0].size > 1:
            roundoff += 0.6 * FLOAT32.roundoff  # a Winograd transform
        size = np.sqrt(np.mean(value**2, axis=(2, 3), keepdims=True)) if value.ndim == 4 else np.abs(value)
        noise = np.resize(np.roll(_NOISE, self.random.integers([1], 0, len(_NOISE))[0]), value.shape)
        noise *= roundoff * math.sqrt(terms(node)) * size
        if self.truncates:
            noise -= value * min(1.0, terms(node) * self.accumulator.roundoff / 3)
        return value + noise

    def _round(self, values: NDArray[Any], number: Format) -> Floats:
        values = np.asarray(values, np.float64)
        if number == FLOAT32 and self.grid == 1:
            return values.astype(np.float32).astype(np.float64)
        require_fit(values, number, self.program)
        rounded = number.round(values * self.grid, self.truncates) / self.grid
        if self.program.profile.flush_to_zero:
            rounded[np.abs(rounded) < number.smallest_normal] = 0
        return rounded
