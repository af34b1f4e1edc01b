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
    """For a function that works element by element."""
    together = np.broadcast(*arrays)
    if together.size <= 2 * BLOCK:
        return np.asarray(function(*arrays))
    result = np.empty(together.shape)
    flat, start = result.reshape(-1), 0
    for kept, *pieces in blocks(result, *arrays):
        flat[start : (start := start + kept.size)] = function(*pieces)
    return result
