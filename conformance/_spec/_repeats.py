"""Terms that a sum cannot tell apart. Each is rounded the same way, so their errors add up where others cancel."""

import math

import numpy as np
from numpy.typing import NDArray

from conformance._base.blocks import BLOCK, blockwise
from conformance._ir.formats import Floats, Format

_WIDER = 4
_FAR = 1 + 3 * _WIDER // 2  # keys: the reach of the wider window
_COARSEST = 1 / 32  # over wider windows, no spread of values looks smooth
_BEYOND_CHANCE = 25  # five standard errors, squared
_SAMPLED = 8

Keys = NDArray[np.int64]


def growth(sums: Floats, *factors: Floats) -> float:
    """The largest sum's size, in typical terms. Its last place is that much coarser than theirs."""
    sizes = [np.abs(factor[np.isfinite(factor) & (factor != 0)]) for factor in factors]
    typical = math.prod(float(np.median(size, overwrite_input=True)) if size.size else 1.0 for size in sizes)
    largest = float(np.abs(sums).max(where=np.isfinite(sums), initial=0.0))
    return max(largest / typical, 1.0)


def lookalikes(rows: Floats, resolution: float) -> Floats:
    """For each value, how many others in its row have its size, to within this share of it.

    Those that a smooth spread of values puts there anyway are left out, since they round both ways. So a single figure
    may be negative, and only a mean of them says something. A zero has none: adding it is exact.
    """
    live, found = np.isfinite(rows) & (rows != 0), np.zeros(rows.shape)
    if not live.any():
        return found
    per_fold = _WIDER / min(resolution, _COARSEST)
    keys = blockwise(lambda x: np.floor(np.log(np.abs(x)) * per_fold), rows[live]).astype(np.int64)
    keys -= keys.min()
    if len(rows) > 1:  # one row's keys stay apart from the next one's
        keys += np.repeat(np.arange(len(rows)) * (keys.max() + _FAR + 1), live.sum(axis=1))
    order, keys = _sorted(keys)
    gaps = np.diff(keys, prepend=keys[0] - _FAR - 1).clip(max=_FAR + 1)
    firsts = np.flatnonzero(gaps)
    counts, unsorted = np.diff(firsts, append=len(keys)), np.empty(len(keys))
    unsorted[order] = np.repeat(_beyond_smooth(gaps[firsts].cumsum(), counts), counts)
    found[live] = unsorted
    return found


def _sorted(keys: Keys) -> tuple[Keys, Keys]:
    """Their order, and the keys in it. Sorting them with their indices in the low bits is far quicker than argsort."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return (order := np.argsort(keys)), keys[order]
    both = keys << bits
    both |= np.arange(len(keys))
    both.sort()
    return both & (1 << bits) - 1, np.right_shift(both, bits, out=both)


def _beyond_smooth(places: Keys, counts: Keys) -> Floats:
    """For distinct places with small gaps: the others within 1 of each, less their share of those within `_FAR`."""
    share, found = 3 / (2 * _FAR + 1), np.empty(len(places))
    for start in range(0, len(places), BLOCK):
        own = places[start : start + BLOCK]
        first, last = np.searchsorted(places, [own[0] - _FAR, own[-1] + _FAR + 1])
        origin = own[0] - _FAR - 1
        up_to = np.bincount(places[first:last] - origin, counts[first:last], own[-1] - origin + _FAR + 1).cumsum()
        near, around = (up_to[own + (reach - origin)] - up_to[own - (reach + 1 + origin)] for reach in (1, _FAR))
        found[start : start + BLOCK] = ((near - 1) - share * (around - 1)) / (1 - share)
    return found


def leaning(terms: Floats, accumulator: Format) -> float:
    """How many terms round alike in the worst of these rows, by what each loses beside its row's largest partial sum.

    That finds terms which differ in size and share their low bits, such as integers plus a constant.
    """
    terms = np.where(np.isfinite(terms), terms, 0.0)
    last_place = accumulator.spacing(np.abs(terms.cumsum(axis=1)).max(axis=1, keepdims=True))
    lost = [
        (np.rint(terms / unit) - terms / unit).sum(axis=1) * share
        for unit, share in ((last_place, 1), (last_place / 2, 0.5))
    ]
    found = 12 * float(np.max(np.square(lost))) / terms.shape[1]  # 1 for errors that scatter
    return found if found > _BEYOND_CHANCE else 1.0


def sampled(count: int) -> list[int]:
    """A few indices, spread evenly."""
    return sorted({(count - 1) * step // (_SAMPLED - 1) for step in range(_SAMPLED)})


def alike(mean_lookalikes: Floats | float, terms: int, least: float = 1.0) -> Floats:
    """The mean size of a group of terms that round alike. Less than one lookalike each is chance."""
    return np.asarray(
        np.where(np.less(mean_lookalikes, 1), 1.0, np.add(1, mean_lookalikes)).clip(min(least, terms), terms)
    )
