"""One output against what was expected of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._base.blocks import blocks
from conformance._ir.formats import Floats
from conformance._judge.expected import RMS_SIGMAS, Expected, Limits, divisors
from conformance._spec.spec import ELEMENT_SIGMAS
from conformance_golden import corners

_SPARSE = 1 / 8  # where fewer elements differ, picking them out pays
_CORNER_SHARE = 0.01


@dataclass(frozen=True)
class Measure:
    value: float
    limit: float
    decides: bool = True
    """False for those that only summarise the limits of the single elements."""

    @property
    def used(self) -> float:
        """The share of the limit that the value takes up."""
        if self.value == 0:
            return 0.0
        return abs(self.value) / self.limit if self.limit > 0 and math.isfinite(self.value) else math.inf

    @property
    def fails(self) -> bool:
        return self.decides and not abs(self.value) <= self.limit


@dataclass(frozen=True)
class Comparison:
    output: NDArray[Any]
    expected: Expected
    own_limit: float | None
    """A user's, in place of the derived ones."""
    measures: dict[str, Measure]
    loosened: bool

    @property
    def passed(self) -> bool:
        return not any(measure.fails for measure in self.measures.values())

    @cached_property
    def error(self) -> Floats:
        """Output minus golden; infinite where only one of them is NaN."""
        return _error(self.output, self.expected.golden)

    @cached_property
    def limit(self) -> Floats:
        """Each element's limit, on the side where it lies."""
        below, above = self.expected.below, self.expected.above
        derived = above if above is below else np.where(self.error > 0, above, below)
        return np.broadcast_to(derived if self.own_limit is None else self.own_limit, self.output.shape)

    @property
    def outside(self) -> NDArray[np.bool_]:
        return np.greater(np.abs(self.error), self.limit)


@dataclass
class _Totals:
    largest: float = 0.0
    largest_relative: float = 0.0
    largest_share: float = 0.0
    outside: int = 0
    errors: float = 0.0
    outward: float = 0.0
    squared_sigmas: float = 0.0


def compare(output: NDArray[Any], expected: Expected, user: Limits | None = None) -> Comparison:
    """The output must have the golden's shape."""
    output, outline = np.atleast_1d(output), expected.outline
    allowed_share, own = (user.fail_ratio or 0.0, user.max_abs_error) if user else (0.0, None)
    widest, widest_relative, wider = outline.widest, outline.widest_relative, False
    if own is not None:
        tightest = min(np.min(expected.above), np.min(expected.below))
        wider = bool((own if output.dtype.kind == "f" else math.floor(own)) > tightest)
        widest, widest_relative = own, own / float(divisors(expected.golden, outline.floor).min())

    totals = _totals(output, expected, own)
    measures = {
        "max_abs_error": Measure(float(totals.largest), widest, decides=False),
        "max_error": Measure(float(totals.largest_relative), widest_relative, decides=False),
        "fail_ratio": Measure(totals.outside / output.size, allowed_share),
        "worst_element": Measure(float(totals.largest_share), 1.0, decides=False),
    }
    comparison = Comparison(output, expected, own, measures, loosened=wider or allowed_share > 0)
    if not wider:  # a user who widens the limit asks for errors that the statistics would refuse
        measures |= _statistics(comparison, totals, allowed_share)
    if expected.has_corners:
        measures |= _corner_counts(output, expected.golden, comparison.limit, allowed_share)
    return comparison


def shares(size: Floats, limit: Floats) -> Floats:
    """Each error as a share of its limit."""
    with np.errstate(divide="ignore"):
        return np.asarray(size / (limit if limit.min() > 0 else np.where(size > 0, limit, 1.0)))


def _totals(output: NDArray[Any], expected: Expected, own: float | None) -> _Totals:
    totals, floor = _Totals(), expected.outline.floor
    limits = (expected.below, expected.above) if own is None else (own, own)
    symmetric, has_sigma = limits[0] is limits[1], expected.outline.uncertain > 0
    more = [expected.sigma if has_sigma else 0.0, expected.outward[0] if expected.outward else 0.0]
    with np.errstate(invalid="ignore", over="ignore"):
        for block in blocks(output, expected.golden, *limits, *more):  # type: ignore[arg-type]
            differing = block[0] != block[1]
            if not (count := np.count_nonzero(differing)):
                continue
            places = differing.nonzero() if count < differing.size * _SPARSE else ...
            found, golden, below, above, sigma, signs = (values[places] for values in block)
            error = _error(found, golden)
            size, limit = np.abs(error), above if symmetric else np.where(error > 0, above, below)
            totals.largest = max(totals.largest, size.max())
            totals.largest_relative = max(totals.largest_relative, (size / divisors(golden, floor)).max())
            totals.largest_share = np.maximum(totals.largest_share, shares(size, limit).max())
            totals.outside += int(np.count_nonzero(size > limit))
            totals.errors += error.sum()
            totals.outward += (error * signs).sum() if expected.outward else 0.0
            totals.squared_sigmas += np.square(_in_sigmas(error, sigma)).sum() if has_sigma else 0.0
    return totals


def _in_sigmas(error: Floats, sigma: Floats) -> Floats:
    return error / sigma if sigma.min() > 0 else error[sigma > 0] / sigma[sigma > 0]


def _error(output: NDArray[Any], golden: NDArray[Any]) -> Floats:
    with np.errstate(invalid="ignore"):
        error: Floats = np.subtract(output, golden, dtype=np.float64)
    if golden.dtype.kind != "f" and golden.itemsize == 8:  # beyond 2**53, float64 cannot tell neighbours apart
        distance = np.maximum(np.abs(error), 1)
        return np.where(output == golden, 0.0, np.where(output > golden, distance, -distance))
    if np.isfinite(error).all():
        return error
    same = (output == golden) | (np.isnan(output) & np.isnan(golden))
    return np.where(same, 0.0, np.where(np.isnan(error), np.inf, error))


def _statistics(comparison: Comparison, totals: _Totals, allowed_share: float) -> dict[str, Measure]:
    """These find an error that is small in each element but present in all."""
    measures, expected, size = {}, comparison.expected, comparison.output.size
    excused = int(allowed_share * size)
    if expected.sigma is not None and (count := expected.outline.uncertain - excused) > 0:
        squares = totals.squared_sigmas
        if excused:
            scaled = _in_sigmas(comparison.error, np.broadcast_to(expected.sigma, comparison.output.shape))
            with np.errstate(over="ignore"):
                squares = np.sort(np.square(scaled), axis=None)[:count].sum()
        limit = RMS_SIGMAS * (1 + 3 / math.sqrt(min(count, expected.independent or math.inf)))
        measures["rms_sigmas"] = Measure(math.sqrt(squares / count), min(ELEMENT_SIGMAS, limit))
    if expected.mean_limit is not None and not allowed_share:
        measures["mean_error"] = Measure(float(totals.errors / size), expected.mean_limit)
    if expected.outward is not None and not allowed_share:
        measures["outward_error"] = Measure(float(totals.outward / size), expected.outward[1])
    return measures


def _corner_counts(output: NDArray[Any], golden: Floats, limit: Floats, allowed_share: float) -> dict[str, Measure]:
    """A pixel whose limit reaches across the threshold may fall on either side, and is not counted."""
    threshold = _CORNER_SHARE * golden.max(axis=(-2, -1), keepdims=True)
    decided = np.abs(golden - threshold) > limit
    true, found = corners(golden, _CORNER_SHARE), output > threshold
    allowed = math.floor(allowed_share * golden.size)
    return {
        "missed_corners": Measure(int(np.sum(decided & true & ~found)), allowed),
        "spurious_corners": Measure(int(np.sum(decided & ~true & found)), allowed),
    }
