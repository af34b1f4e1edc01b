"""One tensor in the golden and in each run, and the limits that follow from how far they lie apart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import Floats
from conformance._judge.expected import Expected
from conformance._spec.spec import ELEMENT_SIGMAS

Array = NDArray[Any]

_MARGIN = 1.5  # σ over the runs' RMS error
TAIL = 2 * ELEMENT_SIGMAS  # σ for one element, whose own σ is itself an estimate from a few runs
_LEAST_LINE = 8  # elements that err
_VANISHED = 1e-30  # subnormal weights may be flushed, whatever they are multiplied by
_TOGETHER = 64  # elements
_LEAST_STEP_SIGMA = 0.5


@dataclass(frozen=True)
class Kernel:
    """What an integer kernel that a device may use for these values has done to them."""

    unit: float
    """The real size of one of their steps."""
    lost: float | None = None
    """As a real value, and infinite for a table. None while they are still the stored integers."""


@dataclass(frozen=True, eq=False)
class Values:
    golden: Array
    runs: Sequence[Array] = ()
    """None where every correct device has the golden."""
    given: bool = False
    """Whether it holds reals that the device has yet to round to its own format."""
    constant: bool = False
    observed: bool = False
    """Whether they are a device's answer. It may have gone on with more bits than it showed."""
    tipped: bool = False
    """Whether a rounding to whole steps on the way here may have gone either way."""
    graded: bool = False
    """For integers: whether they stand for reals, unlike indices and truths."""
    ends: tuple[Array, Array] | None = None
    """The lowest and highest legal value of each element, where ties alone decide."""
    kernel: Kernel | None = None
    judge: Callable[[Array], Expected] | None = None
    """Sharper limits for a device's answer, from the operation that made these values."""

    def run(self, index: int) -> Array:
        return self.runs[index] if self.runs else self.golden

    @cached_property
    def squares(self) -> Floats:
        """Each element's mean square error."""
        total = np.zeros(self.golden.shape)
        for run in self.runs:
            total += np.square(self._error(run))
        if not np.isfinite(total).all():
            raise Unjudgeable("rounding may turn finite values of this model into NaN or infinity")
        return total / max(len(self.runs), 1)

    @cached_property
    def sigma(self) -> Floats:
        """A few runs say little of one element, so none gets less than the quietest line through it."""
        squares = self.squares
        erring = squares > 0
        if not erring.any():
            return squares
        floor: Floats = np.full(1, np.inf)
        for axis in (axis for axis, size in enumerate(squares.shape) if size >= _LEAST_LINE):
            counts = erring.sum(axis, keepdims=True)
            means = squares.sum(axis, keepdims=True) / np.maximum(counts, 1)
            floor = np.minimum(floor, np.where(counts >= _LEAST_LINE, means, np.inf))
        floor[np.isinf(floor)] = squares.sum() / erring.sum()
        margin = 1.0 if self.tipped else _MARGIN  # pushed runs stray as far as any device
        return np.asarray(margin * np.sqrt(np.maximum(squares, floor)) + _VANISHED)

    def expected(self, held: Floats) -> Expected:
        """`held` is what rounding `given` values adds to σ."""
        golden, is_real = self.golden, self.golden.dtype.kind == "f"
        golden = np.asarray(golden, np.float64 if is_real else None)
        if self.ends is not None:
            below, above = (np.abs(self._error(end)) + ELEMENT_SIGMAS * held for end in self.ends)
            return Expected(golden, below, above)
        if is_real:
            sigma = self.sigma + held
            return Expected(golden, limit := TAIL * sigma, limit, sigma, independent=self._independent())
        if self.graded and self.tipped:
            return Expected.around(golden, np.maximum(self.sigma, _LEAST_STEP_SIGMA), self._independent())
        farthest = np.max([np.abs(self._error(run)) for run in self.runs or [golden]], axis=0)
        return Expected(golden, farthest, farthest)

    def reach(self) -> Floats:
        """For integers: how far off each may be."""
        expected = self.expected(np.zeros(1))
        return np.floor(np.maximum(expected.below, expected.above) / (1 if expected.sigma is None else 2))

    def _error(self, run: Array) -> Floats:
        error: Floats = np.subtract(run, self.golden, dtype=np.float64)
        if not math.isfinite(error.sum()):
            error[~np.isfinite(self.golden)] = 0
        return error

    def _independent(self) -> float | None:
        """How many independent errors the elements amount to. With few, the runs' RMS errors differ."""
        erring = self.sigma > 0
        if not erring.any():
            return None
        means = np.array([np.mean(np.square(self._error(run) / self.sigma)) for run in self.runs])
        least = self.golden.size / _TOGETHER if self.tipped else 1.0  # such runs differ because they are pushed
        return float(max(1.0, least, means.mean() ** 2 / 2 / (means.var() + np.finfo(float).tiny)))
