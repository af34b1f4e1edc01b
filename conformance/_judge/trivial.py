"""A check must be able to fail: whether an output's limits would admit an answer that took no computing."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._base.blocks import blocks
from conformance._ir.tensors import Arrays, Tensor
from conformance._judge.compare import compare
from conformance._judge.expected import RELATIVE_FLOOR, Expected, Limits

# A golden that is this small, beside both its limit and its inputs, is a zero that float64 missed.
_DUST_OF_LIMIT, _DUST_OF_INPUT = 1e-6, 1e-12


def admitted(
    tensor: Tensor,
    runs: Sequence[Expected],
    inputs: Sequence[Arrays],
    user: Limits | None = None,
    even_if_right: bool = False,
) -> str | None:
    """An answer that is wrong, takes no look at the input, and would pass in all of these runs.

    A user's limit can refuse it. One that is looser changes nothing here: the verdict shows that as a waiver.
    With `even_if_right`, a golden that is itself flat says nothing either, as a detector's on noise.
    """
    flat = {"zeros", *["one constant"] * (tensor.size * len(runs) > 1)} if even_if_right else set()
    with np.errstate(invalid="ignore", over="ignore"):
        for name, answer in _trivial_answers(tensor, runs):
            others = [run for run in runs if run.golden is not answer]
            if (
                all(_is_near(answer, run, tensor) for run in others)  # seldom, and much quicker to see than the rest
                and (name in flat or _differs(answer, runs, inputs, tensor))
                and all(_passes(answer, run, tensor, user) for run in runs)
            ):
                return name
    return None


def _trivial_answers(tensor: Tensor, runs: Sequence[Expected]) -> Iterator[tuple[str, NDArray[Any]]]:
    yield "zeros", np.zeros(1)
    if tensor.quantization:
        yield "zeros", np.array([tensor.quantization.zero_point])
    if common := _common_range(runs):
        level = np.clip(np.mean([run.golden.mean() for run in runs], keepdims=True), *common)
        yield "one constant", level if tensor.dtype.kind == "f" else np.rint(level)
    for run in (runs[0], runs[-1]) if len(runs) > 1 else ():
        yield "the answer to another input", run.golden


def _common_range(runs: Sequence[Expected]) -> tuple[float, float] | None:
    """The values that every element may have."""
    lowest, highest = -np.inf, np.inf
    for run in runs:
        for golden, below, above in blocks(run.golden, run.below, run.above):
            lowest, highest = np.maximum(lowest, (golden - below).max()), np.minimum(highest, (golden + above).min())
            if not lowest <= highest:
                return None
    return lowest, highest


def _is_near(answer: NDArray[Any], run: Expected, tensor: Tensor) -> bool:
    return not any(
        (np.abs(np.subtract(value.astype(tensor.dtype), golden, dtype=np.float64)) > np.maximum(above, below)).any()
        for value, golden, below, above in blocks(answer, run.golden, run.below, run.above)
    )


def _passes(answer: NDArray[Any], run: Expected, tensor: Tensor, user: Limits | None) -> bool:
    output = np.broadcast_to(answer.astype(tensor.dtype), run.golden.shape)
    return compare(output, run).passed and compare(output, run, user).passed


def _differs(answer: NDArray[Any], runs: Sequence[Expected], inputs: Sequence[Arrays], tensor: Tensor) -> bool:
    """A flat golden does not make its own value a wrong answer."""

    def peak(values: NDArray[Any] | float) -> float:
        return float(np.max(np.abs(values), where=np.isfinite(values), initial=0.0))

    distance = max(peak(np.subtract(answer, run.golden, dtype=np.float64)) for run in runs)
    if tensor.dtype.kind != "f":
        return distance > 0
    largest_input = max((peak(x.astype(np.float64)) for sample in inputs for x in sample.values()), default=0.0)
    dust = min(_DUST_OF_LIMIT * max(peak(run.above) for run in runs), _DUST_OF_INPUT * largest_input)
    return distance > max(dust, *(RELATIVE_FLOOR * peak(run.golden) for run in runs))
