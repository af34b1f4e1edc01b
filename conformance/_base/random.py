"""Random numbers that are the same everywhere.

NumPy promises a stable stream only for its bit generators, not for the distributions on top of them. So these are made
from raw bits with exact arithmetic.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Shape = Sequence[int]


class Random:
    def __init__(self, *key: object) -> None:
        self._bits = np.random.PCG64(int.from_bytes(hashlib.sha256("\0".join(map(str, key)).encode()).digest()))

    def _words(self, shape: Shape) -> NDArray[np.uint32]:
        count = math.prod(shape)
        return self._bits.random_raw((count + 1) // 2).astype("<u8", copy=False).view("<u4")[:count].reshape(shape)

    def uniform(self, shape: Shape, low: float = -1.0, high: float = 1.0) -> NDArray[np.float32]:
        """Evenly spread over [low, high), with every significand bit in use."""
        values = self._words(shape) * ((high - low) / 2**32)
        values += low
        return values.astype(np.float32)

    def integers(self, shape: Shape, low: int, high: int) -> NDArray[np.int64]:
        """From low to high, both included."""
        return (self._words(shape).astype(np.int64) * (high - low + 1) >> 32) + low

    def signed(self, magnitudes: NDArray[Any]) -> NDArray[np.float32]:
        """The magnitudes, each with a random sign."""
        signs = (self._words(magnitudes.shape) & 1).astype(np.int8) * np.int8(2) - np.int8(1)
        return np.asarray(magnitudes * signs, np.float32)
