"""Rounding to whole steps, where an error far below a step decides between two results."""

from dataclasses import replace

import numpy as np

from conformance._base.random import Random
from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._judge.ensemble.kernels import window_of
from conformance._judge.ensemble.noise import noises
from conformance._judge.ensemble.values import TAIL, Array, Kernel, Values
from conformance._judge.expected import Expected
from conformance._judge.faithful import of_one_rounding
from conformance._judge.integers import TO_A_NEIGHBOUR
from conformance._spec.quantisation import Quantize
from conformance._spec.spec import Arithmetic, Estimate
from conformance_golden.quantisation import stored

_LEAST_PUSH = 1 / 16  # steps
_FEW = 16  # elements


def quantised(
    spec: Quantize,
    op: Operation,
    arithmetic: Arithmetic,
    operands: list[Values],
    held: Floats,
    count: int,
    faithful: bool,
) -> Values:
    """The runs are pushed across every tie that a device could cross, since by chance they would cross too few."""

    def in_steps(index: int | None) -> tuple[Floats, Floats, Floats]:
        arrays = (x.golden if index is None else x.run(index) for x in operands)
        return spec.in_steps(op, arithmetic, *(Estimate(np.asarray(x, np.float64), np.zeros(x.shape)) for x in arrays))

    def store(steps: Floats, zero: Floats) -> Array:
        return stored(steps, zero, op.output.dtype)

    (steps, own, zero), runs = in_steps(None), [in_steps(index) for index in range(count)]
    golden, scale = store(steps, zero), float(np.abs(operands[1].golden).min())
    strict = own + window_of(op, operands[0], steps, scale)
    faithful &= operands[0].kernel != Kernel(scale)  # values that only move keep their steps
    own = np.maximum(strict, TO_A_NEIGHBOUR) if faithful else strict
    carried = TAIL * (Values(steps, [run for run, _, _ in runs]).sigma + held / scale)
    tipped = any(x.tipped for x in operands)

    zeros = [z for _, _, z in runs]
    lowest, highest = np.min([zero, *zeros], axis=0), np.max([zero, *zeros], axis=0)

    def ends(least: Floats) -> tuple[Array, Array]:
        window = np.maximum(least, strict + carried)
        return store(steps - window, lowest), store(steps + window, highest)

    legal = ends(own)
    constant = all(x.constant for x in operands)
    if np.array_equal(*legal):
        return Values(golden, constant=constant, graded=True)

    def judge(answer: Array) -> Expected:
        wide, nearest = (_between(golden, *ends(window)) for window in (own, strict))
        exact = np.clip(steps + zero, np.iinfo(golden.dtype).min, np.iinfo(golden.dtype).max)
        return of_one_rounding(wide, nearest, exact, zero)

    # Where the runs' own errors already tip many results, pushing them further would only add to those errors.
    push = np.minimum(carried, min(0.5, max(_LEAST_PUSH, _FEW / golden.size)))
    results = []
    for index, ((run, _, z), noise) in enumerate(
        zip(runs, noises(steps, count, Random("ties", op.output.name)), strict=True)
    ):
        coin = np.sign(noise)
        side = (1, -1)[index] if index < 2 else coin
        pushed = side * strict + coin * (own - strict) + (coin if tipped and golden.size > _FEW else side) * push
        results.append(store(run + pushed, z))
    is_sharp = not tipped or carried.max() <= 0.5
    values = Values(golden, results, constant=constant, tipped=True, graded=True, ends=legal if is_sharp else None)
    return replace(values, judge=judge) if faithful and is_sharp else values


def _between(golden: Array, low: Array, high: Array) -> Expected:
    below, above = golden.astype(np.float64) - low, high - golden.astype(np.float64)
    return Expected(golden.astype(np.float64), below, above, mean_limit=float(max(below.mean(), above.mean())))
