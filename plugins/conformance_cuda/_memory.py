"""GPU buffers that show a write outside them."""

import math
from contextlib import ExitStack
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance import Unsupported

BAND = 16384  # bytes on each side: a multiple of 256, so that a tensor is aligned like a plain allocation
_NAN = 0x7FE50000
_INT8_POISON = 0x5A


class Buffer:
    """A tensor between two guard bands, all filled with poison until something is written."""

    def __init__(self, driver: Any, base: int, shape: tuple[int, ...], dtype: np.dtype[Any], poison: int) -> None:
        self.shape, self.dtype, self.poison = shape, dtype, poison
        self.size = math.prod(shape)
        self.pointer = np.uintp(base + BAND)
        self._driver = driver
        self._base = base
        self._bits = np.dtype(f"u{dtype.itemsize}")
        self.spoil()

    def spoil(self) -> None:
        fill = self._driver.memset_d8 if self.dtype.itemsize == 1 else self._driver.memset_d32
        fill(self._base, self.poison, self.size + 2 * BAND // self.dtype.itemsize)

    def write(self, values: NDArray[Any]) -> None:
        if (values.shape, values.dtype) != (self.shape, self.dtype):
            raise TypeError(f"the kernels take {self.dtype} {self.shape} here, not {values.dtype} {values.shape}")
        self._driver.memcpy_htod(int(self.pointer), np.ascontiguousarray(values))

    def read(self) -> NDArray[Any]:
        return self._copy(int(self.pointer), np.empty(self.shape, self.dtype))

    def trespasses(self) -> NDArray[np.intp]:
        """The flat indices, negative or past the end, at which the guard bands were changed."""
        length = BAND // self.dtype.itemsize
        before, after = (
            np.flatnonzero(self._copy(start, np.empty(length, self._bits)) != self.poison)
            for start in (self._base, int(self.pointer) + self.size * self.dtype.itemsize)
        )
        return np.concatenate([before - length, after + self.size])

    def _copy(self, address: int, into: NDArray[Any]) -> NDArray[Any]:
        self._driver.memcpy_dtoh(into, address)
        return into


class Memory(ExitStack):
    """Allocates one program's buffers, and frees them all on exit."""

    def __init__(self, driver: Any) -> None:
        super().__init__()
        self._driver = driver
        self._serials = count()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        # Each float buffer has a NaN of its own, or copying one's guard band over another's would not show.
        return self._allocate(shape, dtype, _INT8_POISON if dtype.itemsize == 1 else _NAN + next(self._serials))

    def twin(self, buffer: Buffer) -> Buffer:
        """An int8 buffer like this one, with the opposite poison."""
        return self._allocate(buffer.shape, buffer.dtype, buffer.poison ^ 0xFF)

    def holding(self, values: NDArray[Any]) -> Buffer:
        buffer = self.empty(values.shape, values.dtype)
        buffer.write(values)
        return buffer

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any], poison: int) -> Buffer:
        try:
            allocation = self._driver.mem_alloc(math.prod(shape) * dtype.itemsize + 2 * BAND)
        except self._driver.MemoryError:
            raise Unsupported(f"the GPU has no memory left for a tensor of shape {shape}") from None
        self.callback(allocation.free)
        return Buffer(self._driver, int(allocation), shape, dtype, poison)
