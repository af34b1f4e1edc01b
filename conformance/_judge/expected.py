"""What one output may be."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from conformance._base.blocks import blocks
from conformance._base.records import Record
from conformance._ir.formats import FLOAT32, Floats
from conformance._spec.spec import ELEMENT_SIGMAS

RMS_SIGMAS = 2.0
RELATIVE_FLOOR = 1e-3  # of the golden's peak: the least divisor in max_error


class Limits(Record):
    """Limits that a user set in place of the derived ones."""

    max_abs_error: float | None = Field(None, ge=0, allow_inf_nan=False)
    fail_ratio: float | None = Field(None, ge=0, le=1)


class Outline(NamedTuple):
    """What every comparison needs to know of a whole output."""

    floor: float
    """The least divisor of a relative error."""
    widest: float
    widest_relative: float
    uncertain: int
    """How many elements have a σ."""


@dataclass(frozen=True)
class Expected:
    golden: NDArray[Any]
    """In float64, unless the output holds integers or booleans. It has at least one axis."""
    below: Floats | float
    """How far under the golden each element may lie."""
    above: Floats | float
    sigma: Floats | float | None = None
    """Each element's standard error on the least accurate correct device. The RMS error is judged in these units."""
    mean_limit: float | None = None
    """The bound on the mean signed error."""
    has_corners: bool = False
    independent: float | None = None
    """How many independent errors its elements amount to, where that may be fewer than their count."""
    outward: tuple[Floats, float] | None = None
    """The sign of each element's real value, and the bound on the mean error away from zero."""

    @classmethod
    def around(cls, golden: Floats, sigma: Floats, independent: float | None = None) -> "Expected":
        limit = ELEMENT_SIGMAS * sigma
        return cls(golden, limit, limit, sigma, independent=independent)

    @cached_property
    def outline(self) -> Outline:
        peak = max(-float(self.golden.min()), float(self.golden.max()))
        if not np.isfinite(peak):
            peak = float(np.abs(self.golden).max(where=np.isfinite(self.golden), initial=0.0))
        floor, widest, relative = RELATIVE_FLOOR * peak or 1.0, 0.0, 0.0
        for golden, below, above in blocks(self.golden, self.below, self.above):
            limit = above if self.above is self.below else np.maximum(above, below)
            if limit.any():
                widest = np.maximum(widest, limit.max())
                relative = np.maximum(relative, (limit / divisors(golden, floor)).max())
        positive = np.greater(0.0 if self.sigma is None else self.sigma, 0)
        uncertain = int(np.count_nonzero(positive)) * (self.golden.size // positive.size)
        return Outline(floor, float(widest), float(relative), uncertain)


def divisors(golden: NDArray[Any], floor: float) -> Floats:
    """Of relative errors."""
    size: Floats = np.abs(golden, dtype=np.float64)
    if not size.max() < np.inf:
        size[~np.isfinite(size)] = 0
    return np.maximum(size, floor, out=size)


def independent_errors(golden: Floats) -> float:
    """Elements with one golden may well have one error, so they count as one: Kish's effective sample size."""
    counts = np.unique(FLOAT32.round(golden[np.isfinite(golden)]), return_counts=True)[1].astype(np.float64)
    return float(counts.sum() ** 2 / (counts**2).sum()) if counts.size else 1.0
