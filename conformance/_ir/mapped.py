"""Weights that stay in their file. Another process gets the place, and maps the same pages."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from conformance._ir.tensors import Shape


class _Mapped(np.ndarray[Any, Any]):
    def __reduce_ex__(self, protocol: Any) -> Any:
        root: Any = self
        while isinstance(root.base, np.ndarray):
            root = root.base
        if not isinstance(root, np.memmap):  # a copy, which has only inherited the class
            return np.asarray(self).__reduce_ex__(protocol)
        return mapped, (root.filename, self.ctypes.data - root.ctypes.data, self.dtype, self.shape, self.strides)


def mapped(path: str | Path, offset: int, dtype: DTypeLike, shape: Shape, strides: Shape | None = None) -> NDArray[Any]:
    status = Path(path).stat()
    whole = _whole(str(path), status.st_ino, status.st_size, status.st_mtime_ns)
    return _Mapped(shape, dtype, whole, offset, strides)


@lru_cache(maxsize=8)
def _whole(path: str, *version: int) -> NDArray[np.uint8]:
    """One map for all of a file's tensors, since each map holds a descriptor."""
    return np.memmap(path, np.uint8, "r")
