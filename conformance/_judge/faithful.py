"""Limits for integers with faithful rounding: each result may be either neighbour of its exact value, without bias.

They are never tighter than those for rounding to nearest, which are given.
"""

import math
from dataclasses import replace

import numpy as np

from conformance._base.random import Random
from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays, quantization
from conformance._judge import integers, networks
from conformance._judge.expected import Expected, independent_errors
from conformance._judge.reference import rounds_twice, stepwise
from conformance._spec.spec import spec_of

_BIAS = 0.125  # steps; truncation has four times that
_STANDARD_ERRORS = 5.0
_COIN_ERROR = math.sqrt(1 / 3)  # steps, as an RMS
_COINS = 65_537
_CHAIN_RUNS, _DEEP_RUNS = 6, 2  # at least; where few values fill a tensor, a run's mean error is one draw
_LEAST_SIGMA = 0.5  # steps


def expect_shallow(program: Program, inputs: Arrays, nearest: dict[str, Expected]) -> dict[str, Expected]:
    ranges = integers.legal_ranges(program, inputs, integers.TO_A_NEIGHBOUR)
    wider = {
        name: replace(e, below=e.golden - ranges[name][0], above=ranges[name][1] - e.golden)
        for name, e in nearest.items()
    }
    if rounds_twice(program):
        errors = _errors_by_chance(program, inputs, nearest, _CHAIN_RUNS)
        # In 16 bits, a short multiplier or a table may cost more than the coin does.
        ties = integers.extreme_runs(program, inputs) if program.outputs[0].dtype.itemsize > 1 else []
        return {name: _of_chain(e, errors[name], [run[name] - e.golden for run in ties]) for name, e in wider.items()}
    exact = stepwise(program, inputs, lambda op, unrounded, stored: unrounded)
    zeros = {y.name: quantization(y).zero_point for y in program.outputs}
    return {name: of_one_rounding(e, nearest[name], exact[name], zeros[name]) for name, e in wider.items()}


def expect_deep(program: Program, inputs: Arrays, nearest: dict[str, Expected]) -> dict[str, Expected]:
    errors = _errors_by_chance(program, inputs, nearest, _DEEP_RUNS)
    expected = {}
    for name, strict in nearest.items():
        assert strict.sigma is not None
        sigma = np.maximum(strict.sigma, networks.rms_by_plane(np.mean(np.square(errors[name]), axis=0)))
        limit = np.maximum(strict.above, networks.integer_limit(program, sigma, errors[name]))
        expected[name] = Expected(strict.golden, limit, limit, sigma, _mean_limit(strict, errors[name]))
    return expected


def of_one_rounding(wide: Expected, nearest: Expected, exact: Floats, zero_point: Floats | int) -> Expected:
    """Rounding down shows in the mean error. Rounding toward zero shows once each error takes its result's sign."""
    free = np.add(wide.below, wide.above) > 0
    signs = np.sign(exact - zero_point)
    allowed = free.mean() * (_BIAS + _STANDARD_ERRORS * _COIN_ERROR / math.sqrt(independent_errors(exact[free])))
    # What the golden's own rounding leans by on this data, for a device that is exact and for one that tosses a coin.
    offsets = (exact - wide.golden, np.subtract(wide.above, wide.below) / 2)
    ties = np.mean(np.add(nearest.below, nearest.above))
    return replace(
        wide,
        mean_limit=float(allowed + max(nearest.mean_limit or 0, *(abs(offset.mean()) for offset in offsets))),
        outward=(signs, float(allowed + max(ties, *(abs((signs * offset).mean()) for offset in offsets)))),
    )


def _of_chain(wide: Expected, errors: list[Floats], by_ties: list[Floats]) -> Expected:
    """The ranges of a chain are far wider than any unbiased device needs, so the RMS error is bounded too."""
    squares = np.max([np.mean(np.square(errors), axis=0), *map(np.square, by_ties)], axis=0)
    sigma = np.maximum(_LEAST_SIGMA, networks.rms_by_plane(squares))
    return replace(wide, sigma=sigma, mean_limit=_mean_limit(wide, errors))


def _mean_limit(nearest: Expected, errors: list[Floats]) -> float | None:
    if nearest.mean_limit is None:
        return None
    # Elements that agree in the golden and in every run share their coins, as all those of a flat plane do.
    history = nearest.golden + sum(error * math.pi ** -(index + 1) for index, error in enumerate(errors))
    return nearest.mean_limit + integers.mean_limit(errors, _BIAS, independent_errors(history))


def _errors_by_chance(
    program: Program, inputs: Arrays, nearest: dict[str, Expected], least: int
) -> dict[str, list[Floats]]:
    """Of runs in which a coin picks each result's neighbour, which is the least accurate way to have no bias.

    As on a real device, equal results get the same one.
    """

    def run(random: Random) -> dict[str, Floats]:
        def rounded(op: Operation, exact: Floats, stored: list[Floats]) -> Floats:
            if spec_of(op).is_rounded(op):
                pushes = (2 * random.integers([_COINS], 0, 1) - 1) * integers.TO_A_NEIGHBOUR
                exact += pushes[exact.astype(np.float32).view(np.uint32) % _COINS]
            return np.rint(exact, out=exact)

        return stepwise(program, inputs, rounded)

    count = max(least, networks.runs_for(min(expected.golden.size for expected in nearest.values())))
    runs = [run(Random("faithful run", index)) for index in range(count)]
    return {name: [outputs[name] - expected.golden for outputs in runs] for name, expected in nearest.items()}
