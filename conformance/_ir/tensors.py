"""Tensors, and the arrays that stand for them in a run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Arrays = Mapping[str, NDArray[Any]]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Quantization:
    scale: float  # always a float32 value
    zero_point: int
    dtype: str = field(default="int8", kw_only=True, repr=False)
    """Of the stored values: "int8", "uint8" or "int16"."""

    def quantize(self, real: ArrayLike) -> NDArray[Any]:
        steps = np.asarray(np.divide(real, self.scale, dtype=np.float64))
        np.rint(steps, out=steps)
        steps += self.zero_point
        return steps.clip(*ends(self.dtype), out=steps).astype(self.dtype)

    def dequantize(self, stored: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(stored, np.float64) - self.zero_point) * self.scale


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: Shape
    quantization: Quantization | None = None
    element: str = field(default="float32", kw_only=True, repr=False)
    """NumPy's name for the type of its values, unless they are quantised."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.element if self.quantization is None else self.quantization.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@cache
def ends(integers: str) -> tuple[int, int]:
    """The lowest and the highest value of an integer type."""
    return (-8, 7) if integers == "int4" else (np.iinfo(integers).min, np.iinfo(integers).max)


def is_real(tensor: Tensor) -> bool:
    """Whether it holds real numbers, as floats or quantised. Integers and booleans are exact."""
    return tensor.element.startswith("float")


def quantization(tensor: Tensor) -> Quantization:
    assert tensor.quantization is not None
    return tensor.quantization
