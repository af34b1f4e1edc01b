"""Sliding windows over any number of axes. Pads are ONNX's: all that come before, then all that come after."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Array = NDArray[Any]
Ints = Sequence[int]


class Slide(NamedTuple):
    """Along one axis, window i has its tap p at the input's place i·stride + p·dilation − before."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    ceil: bool = False

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def positions(self) -> int:
        """`ceil` adds a last window that hangs over the padding, if that starts in the input."""
        room = self.before + self.size + self.after - self.span
        last = -(-room // self.stride) if self.ceil else room // self.stride
        return last if self.ceil and last * self.stride >= self.before + self.size else last + 1

    @property
    def places(self) -> NDArray[np.int64]:
        """By window and tap. Those outside the input are padding."""
        starts = np.arange(self.positions)[:, None] * self.stride - self.before
        return np.asarray(starts + np.arange(self.kernel) * self.dilation)


def slides(
    sizes: Ints,
    kernel_shape: Ints,
    strides: Ints | None = None,
    pads: Ints | None = None,
    dilations: Ints | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> list[Slide]:
    rank, found = len(sizes), []
    strides, dilations = ([1] * rank if given is None else given for given in (strides, dilations))
    for axis, (size, kernel, stride, dilation) in enumerate(zip(sizes, kernel_shape, strides, dilations, strict=True)):
        sides = (0, 0) if pads is None else (pads[axis], pads[rank + axis])
        if auto_pad.startswith("SAME"):  # for ceil(size / stride) windows
            sides = halves(max((size - 1) // stride * stride + (kernel - 1) * dilation + 1 - size, 0), auto_pad)
        found.append(Slide(size, kernel, stride, dilation, *sides, bool(ceil_mode) and auto_pad == "NOTSET"))
    return found


def halves(total: int, auto_pad: str) -> tuple[int, int]:
    """The padding before and after. An odd one out goes after for SAME_UPPER, and else before."""
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def padded(x: Array, along: Sequence[Slide], fill: float) -> Array:
    """Extended to wherever a window reaches."""
    lengths = [max(s.before + s.size, (s.positions - 1) * s.stride + s.span) for s in along]
    if lengths == [s.size for s in along]:
        return x
    y = np.full((*x.shape[:2], *lengths), fill, x.dtype)
    y[:, :, *(slice(s.before, s.before + s.size) for s in along)] = x
    return y


def taps(x: Array, axis: int, slide: Slide) -> Array:
    """A view of a padded array, with the windows along this axis, and their taps along a new last one."""
    assert (slide.positions - 1) * slide.stride + slide.span <= x.shape[axis]
    shape, steps = [*x.shape, slide.kernel], [*x.strides, x.strides[axis] * slide.dilation]
    shape[axis], steps[axis] = slide.positions, x.strides[axis] * slide.stride
    return as_strided(x, shape, steps, writeable=False)


def windows(x: Array, along: Sequence[Slide], fill: float) -> Array:
    """From (N, C, *sizes) to (N, C, *positions, *kernel)."""
    x = padded(x, along, fill)
    for axis, slide in enumerate(along, 2):
        x = taps(x, axis, slide)
    return x
