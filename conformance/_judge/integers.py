"""Limits for integer programs of a few layers: the lowest and highest value that legal roundings give each element."""

import math

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays
from conformance._judge.expected import Expected
from conformance._judge.reference import (
    apply,
    roundings,
    rounds_twice,
    steps,
    stepwise,
    store,
    walk,
    widened,
)
from conformance._spec.spec import Range, spec_of

TO_A_NEIGHBOUR = 0.5 - 2.0**-30  # as a window around a tie; a whole number stays what it is
_MOST_PROBED = 8  # roundings in a chain; each costs one more run


def expect(program: Program, inputs: Arrays) -> dict[str, Expected]:
    runs = _with_ranges(program, inputs)
    chained = rounds_twice(program)
    extremes = extreme_runs(program, inputs) if chained else []
    if chained and len(roundings(program)) <= _MOST_PROBED:
        extremes += _aligned_runs(program, inputs, all_down=extremes[1])
    expected = {}
    for name, (golden, (low, high)) in runs.items():
        below, above = golden - low, high - golden
        bias = max(below.mean(), above.mean())
        if chained:  # ranges widen along a chain, until truncation would fit inside them
            bias = min(bias, mean_limit([run[name] - golden for run in extremes]))
        expected[name] = Expected(golden, below, above, mean_limit=float(bias))
    return expected


def expect_indices(program: Program, inputs: Arrays) -> dict[str, Expected]:
    """Integers that follow from quantised values are exact, as long as no legal rounding can change those."""
    window = TO_A_NEIGHBOUR if program.profile.rounding == "faithful" else 0.0
    return {name: Expected(y, 0.0, 0.0) for name, (y, _) in legal_ranges(program, inputs, window).items()}


def extreme_runs(program: Program, inputs: Arrays) -> list[dict[str, Floats]]:
    """The outputs when every rounding that may go up does, and when every one that may go down does."""
    return [rounded_run(program, inputs, upward=set(program.parts)), rounded_run(program, inputs, upward=set())]


def _aligned_runs(program: Program, inputs: Arrays, all_down: dict[str, Floats]) -> list[dict[str, Floats]]:
    """The same for the outputs' mean. Behind a subtraction or a negative factor, it is rounding down that raises it."""

    def total(outputs: dict[str, Floats]) -> float:
        return sum(output.sum() for output in outputs.values())

    rounding = set(roundings(program))
    reversing = {op for op in rounding if total(rounded_run(program, inputs, upward={op})) < total(all_down)}
    return (
        [rounded_run(program, inputs, reversing), rounded_run(program, inputs, rounding - reversing)]
        if reversing
        else []
    )


def rounded_run(program: Program, inputs: Arrays, upward: set[Operation]) -> dict[str, Floats]:
    """The outputs when these operations round up wherever they may, and the others down."""

    def rounded(op: Operation, exact: Floats, stored: list[Floats]) -> Floats:
        exact += (1 if op in upward else -1) * spec_of(op).window(op, exact, *stored)
        return np.rint(exact, out=exact)

    return stepwise(program, inputs, rounded)


def mean_limit(legal_errors: list[Floats], least: float = 0.25, independent: float | None = None) -> float:
    """Half of truncation's half step, or twice what legal roundings gave, plus four standard errors of a mean."""
    bias = max(abs(error.mean()) for error in legal_errors)
    scatter = max(0.5, *(math.sqrt(np.mean(error**2)) for error in legal_errors))
    return float(max(least, 2 * bias) + 4 * scatter / math.sqrt(independent or legal_errors[0].size))


def legal_ranges(program: Program, inputs: Arrays, least_window: float = 0.0) -> dict[str, Range]:
    return {name: ends for name, (_, ends) in _with_ranges(program, inputs, least_window).items()}


def _with_ranges(program: Program, inputs: Arrays, least_window: float = 0.0) -> dict[str, tuple[Floats, Range]]:
    """Each golden too, since up to the first doubtful rounding one computation gives both."""

    def step(op: Operation, operands: list[tuple[Floats, Range]]) -> tuple[Floats, Range]:
        spec, goldens, ranges = spec_of(op), [golden for golden, _ in operands], [ends for _, ends in operands]
        certain = all(low is high or np.array_equal(low, high) for low, high in ranges)
        if not op.output.quantization:
            if not certain:
                raise Unjudgeable(f"legal roundings may change the result of this {op.operator}")
            return (result := apply(op, goldens)), (result, result)
        exact = steps(op, goldens)
        least, most = (exact, exact) if certain else np.atleast_1d(*spec.extremes(op, *ranges))
        size = np.abs(exact) if certain else np.maximum(np.abs(least), np.abs(most))
        window = spec.window(op, size, *(low for low, _ in ranges))
        if spec.is_rounded(op) and least_window:
            window = np.maximum(window, least_window)
        golden = store(op.output, np.rint(exact))
        if certain and not np.any(window):
            return golden, (golden, golden)
        return golden, (store(op.output, np.rint(least - window)), store(op.output, np.rint(most + window)))

    return walk(program, {name: (x, (x, x)) for name, x in widened(program, inputs).items()}, step)
