"""Large arrays, a block at a time, so that what is computed on the way stays in the processor's cache."""

from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

BLOCK = 2**14  # elements


def blocks(*arrays: ArrayLike) -> Iterable[tuple[NDArray[Any], ...]]:
    """Flat pieces of two or more arrays, broadcast together. Each lasts only until the next is taken."""
    pieces = np.nditer(arrays, ["external_loop", "buffered", "zerosize_ok"], order="C", buffersize=BLOCK)
    return cast(Iterable[tuple[NDArray[Any], ...]], pieces)


def blockwise(function: Callable[..., Any], *arrays: Any) -> NDArray[np.float64]:
    """For a function that works element by element. Single numbers among the arrays reach it as they are."""
    together = np.broadcast(*arrays)
    if together.size <= 2 * BLOCK:
        return np.asarray(function(*arrays))
    result = np.empty(together.shape)
    flat, start = result.reshape(-1), 0
    varying = [place for place, array in enumerate(arrays) if np.ndim(array)]
    given = list(arrays)
    for kept, *pieces in blocks(result, *(arrays[place] for place in varying)):
        for place, piece in zip(varying, pieces, strict=True):
            given[place] = piece
        flat[start : (start := start + kept.size)] = function(*given)
    return result


def spread(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """As `np.broadcast_to`, which takes longer than a small array's arithmetic even if the shape is right already."""
    return array if array.shape == shape else np.broadcast_to(array, shape)
