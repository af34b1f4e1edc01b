"""Seeded errors of about 1, which lean together in the ways that a device's do."""

from collections.abc import Iterator

import numpy as np

from conformance._base.random import Random
from conformance._ir.formats import Floats

_COUNT = 65_537
_BITS = Random("ensemble noise")
# None is near 0, so that even one element in a few runs shows the size of its error.
_TABLE = _BITS.signed(_BITS.uniform([_COUNT], 0.5, 1.5)).astype(np.float64)
_TWICE = np.concatenate([_TABLE, _TABLE])
_BY_CHANNEL = 0.3


def noises(golden: Floats, count: int, random: Random) -> Iterator[Floats]:
    """One for each run.

    In every other run, equal values err equally. In all, a channel's elements share a part, as a rounded weight makes
    them do. No average that follows can cancel those.
    """
    places = golden.astype(np.float32).view(np.uint32) % np.uint32(_COUNT)
    for index, shifts in enumerate(random.integers([count, 3], 0, _COUNT - 1)):
        own, first, last = (_TWICE[shift : shift + _COUNT] for shift in shifts)
        noise = own.take(places) if index % 2 else np.resize(own[: golden.size], golden.shape)
        if golden.ndim > 1:
            by_first = np.resize(first[: golden.shape[1]], golden.shape[1]).reshape(-1, *[1] * (golden.ndim - 2))
            noise += _BY_CHANNEL * by_first
        if golden.ndim > 2:
            noise += _BY_CHANNEL * np.resize(last[: golden.shape[-1]], golden.shape[-1])
        yield noise
