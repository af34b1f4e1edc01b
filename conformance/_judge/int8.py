"""Limits for int8 programs of a few layers: the lowest and highest value that legal roundings give each element."""

import itertools
import math
from dataclasses import replace

import numpy as np

from conformance import nodes
from conformance._device import Arrays
from conformance._formats import FLOAT32, Floats
from conformance._judge.expected import Expected
from conformance._program import Program
from conformance._reference import (
    SELECTING,
    accumulator_scale,
    apply,
    golden_outputs,
    per_channel,
    quantization,
    steps,
    store,
    terms,
    walk,
    weighted_sum,
)

_MULTIPLIER_ERROR = 2.0**-14  # of the shortest fixed-point multipliers in use, which have 15 bits
_ADDEND_UNIT = 2.0**-20  # of the larger scale: TFLite and XNNPACK both align addends in 20 bits
_EXACT_TIE = 2.0**-20
_MOST_PROBED = 8  # roundings in a chain; each costs one more run
_SOFTMAX_WINDOW = 0.5  # exp() comes from a table or a fixed-point series

Range = tuple[Floats, Floats]


def expect(program: Program, inputs: Arrays) -> dict[str, Expected]:
    goldens = golden_outputs(program, inputs)
    exact = {name: np.asarray(value, np.float64) for name, value in inputs.items()}
    ranges = walk(program, {name: (value, value) for name, value in exact.items()}, _legal_range)
    roundings = sum(map(_rounds, program.nodes))
    chained = roundings > 1
    extremes = extreme_runs(program, inputs) if chained else []
    if chained and roundings <= _MOST_PROBED:
        extremes += _aligned_runs(program, inputs, all_down=extremes[1])
    expected = {}
    for name, (low, high) in ranges.items():
        below, above = goldens[name] - low, high - goldens[name]
        bias = max(below.mean(), above.mean())
        if chained:  # ranges widen along a chain, until truncation would fit inside them
            bias = min(bias, mean_limit([run[name] - goldens[name] for run in extremes]))
        expected[name] = Expected(goldens[name], below, above, mean_limit=float(bias))
    return expected


def extreme_runs(program: Program, inputs: Arrays) -> list[dict[str, Floats]]:
    """The outputs when every rounding that may go up does, and when every one that may go down does."""
    return [rounded_run(program, inputs, upward=set(program.nodes)), rounded_run(program, inputs, upward=set())]


def _aligned_runs(program: Program, inputs: Arrays, all_down: dict[str, Floats]) -> list[dict[str, Floats]]:
    """The same for the outputs' mean. Behind a subtraction or a negative factor, it is rounding down that raises it."""

    def total(outputs: dict[str, Floats]) -> float:
        return sum(output.sum() for output in outputs.values())

    rounding = set(filter(_rounds, program.nodes))
    reversing = {node for node in rounding if total(rounded_run(program, inputs, upward={node})) < total(all_down)}
    return (
        [rounded_run(program, inputs, reversing), rounded_run(program, inputs, rounding - reversing)]
        if reversing
        else []
    )


def rounded_run(program: Program, inputs: Arrays, upward: set[nodes.Node]) -> dict[str, Floats]:
    """The outputs when these nodes round up wherever they may, and the others down."""

    def step(node: nodes.Node, operands: list[Floats]) -> Floats:
        exact = steps(node, operands)
        exact += (1 if node in upward else -1) * tie_window(node, operands, exact)
        return store(node.output, np.rint(exact, out=exact))

    return walk(program, {name: np.asarray(value, np.float64) for name, value in inputs.items()}, step)


def mean_limit(legal_errors: list[Floats]) -> float:
    """Half of truncation's half step, or twice what legal roundings gave, plus four standard errors of a mean."""
    bias = max(abs(error.mean()) for error in legal_errors)
    scatter = max(0.5, *(math.sqrt(np.mean(error**2)) for error in legal_errors))
    return float(max(0.25, 2 * bias) + 4 * scatter / math.sqrt(legal_errors[0].size))


def tie_window(node: nodes.Node, operands: list[Floats], exact: Floats) -> Floats | float:
    """How near to a tie, in output steps, a result must be for a correct device to round it either way."""
    if not _rounds(node):
        return 0.0
    if isinstance(node, nodes.Softmax):
        return _SOFTMAX_WINDOW
    step = quantization(node.output).scale
    sources = [quantization(tensor) for tensor in node.inputs]
    if isinstance(node, nodes.Add | nodes.Sub):
        # Each operand has a multiplier of its own, but they share a shift, which the larger one decides.
        unit = _ADDEND_UNIT * max(source.scale for source in sources) / step
        first, second = (
            np.abs(x - source.zero_point) * (_MULTIPLIER_ERROR * source.scale / step + unit)
            for source, x in zip(sources, operands, strict=True)
        )
        return np.asarray(_EXACT_TIE + 4 * unit + first + second)
    if isinstance(node, nodes.Mul):
        multiplier = np.array(sources[0].scale * sources[1].scale / step)
    else:
        multiplier = accumulator_scale(node) / step / _divisor(node)
    # Double rounding rounds once before a shift by -exponent bits, which moves a value by up to half of 2**exponent.
    exponent = np.frexp(multiplier)[1]
    if isinstance(node, nodes.GlobalAveragePool):  # TFLite's reference divides its multiplier, which loses a bit
        exponent = exponent + (exponent < -1)
    window = _EXACT_TIE + np.where(exponent < 0, np.ldexp(0.5, exponent), 0.0)
    if not isinstance(node, nodes.Mul):
        window = window + multiplier * _float32_error(node, operands[0])
    return np.asarray(window + _MULTIPLIER_ERROR * np.abs(exact))


def _divisor(node: nodes.Node) -> Floats | int:
    """An average that leaves its padding out of the count has a larger multiplier at the border."""
    if isinstance(node, nodes.AveragePool) and not node.count_include_pad:
        inside = apply(replace(node, count_include_pad=True), [np.ones((1, 1, *node.inputs[0].shape[2:]))])
        return np.asarray(np.rint(inside * terms(node)))
    return 1 if isinstance(node, nodes.Weighted) else terms(node)


def _float32_error(node: nodes.Node, x: Floats) -> Floats | float:
    """What the sum may lose in float32, in its own units. ONNX defines QDQ graphs by that arithmetic."""
    zero_point = quantization(node.inputs[0]).zero_point
    largest = max(x.max() - zero_point, zero_point - x.min())
    roundoffs = max(16.0, math.sqrt(terms(node)) / 2)
    if not isinstance(node, nodes.Weighted):
        return float(roundoffs * FLOAT32.roundoff * largest * terms(node))
    magnitude = largest * np.abs(node.weights).reshape(len(node.weights), -1).sum(axis=1, dtype=np.float64)
    if node.bias is not None:
        magnitude += np.abs(node.bias)
    return roundoffs * FLOAT32.roundoff * per_channel(node, magnitude)


def _rounds(node: nodes.Node) -> bool:
    return not isinstance(node, (*SELECTING, nodes.Constant))


def _legal_range(node: nodes.Node, operands: list[Range]) -> Range:
    lows = [low for low, _ in operands]
    if all(np.array_equal(low, high) for low, high in operands):
        least = most = steps(node, lows)
    else:
        least, most = _unrounded_range(node, operands)
    window = tie_window(node, lows, np.maximum(np.abs(least), np.abs(most)))
    return store(node.output, np.rint(least - window)), store(node.output, np.rint(most + window))


def _unrounded_range(node: nodes.Node, operands: list[Range]) -> Range:
    low, high = operands[0]
    if isinstance(node, nodes.Weighted):
        middle = steps(node, [(low + high) / 2])
        multiplier = accumulator_scale(node) / quantization(node.output).scale
        radius = weighted_sum(node, (high - low) / 2, np.abs(node.weights)) * multiplier
        return middle - radius, middle + radius
    if isinstance(node, nodes.Softmax):
        middle = steps(node, [(low + high) / 2])
        factor = np.exp((high - low).max(node.axis, keepdims=True) * quantization(node.inputs[0]).scale)
        return middle / factor, middle * factor
    # The rest are monotonic or linear in each operand, so their extremes lie at the ends of the operands' ranges.
    ends = [steps(node, list(corner)) for corner in itertools.product(*operands)]
    return np.min(ends, axis=0), np.max(ends, axis=0)
