"""A TFLite model while it is written: its tensors and operators, and the moves that many translations need.

Constants are rearranged here and now, as a converter does with weights.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance import nodes
from conformance_tflite._flatbuffer import Op, Operator, Tensor, serialize
from conformance_tflite._versions import lowest_version

Shape = tuple[int, ...]
Sides = Sequence[Sequence[int]]
"""For each axis, what is added before and after."""

MOST_SLICES = 10_000  # each takes several tables, and the runtime refuses a file that has a million


def layout(rank: int) -> Shape:
    """The program's axes, in the order in which the model stores them."""
    return (0, 2, 3, 1) if rank == 4 else tuple(range(rank))


def as_stored(rank: int) -> Shape:
    """The same for a user's own file, whose program has the file's layout."""
    return tuple(range(rank))


def laid_out(values: Sequence[Any]) -> tuple[Any, ...]:
    """One value for each of the program's axes, in the model's order."""
    return tuple(values[axis] for axis in layout(len(values)))


def stored_axis(x: Tensor, axis: int) -> int:
    return layout(len(x.shape)).index(axis % len(x.shape))


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def widened(shape: Shape, sides: Sides) -> Shape:
    return tuple(size + sum(side) for size, side in zip(shape, sides, strict=True))


class Model:
    def __init__(self, basic: bool) -> None:
        self.basic = basic
        self.operators: list[Operator] = []
        self._unnamed: list[Tensor] = []

    def serialize(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bytes:
        used = {tensor for step in self.operators for tensor in (*step.inputs, *step.outputs)}
        for number, tensor in enumerate(tensor for tensor in self._unnamed if tensor in used):
            tensor.name = f"step{number}"
        return serialize(self.operators, inputs, outputs)

    def emit(
        self, op: Op, inputs: Sequence[Tensor | None], y: Tensor, options: Sequence[Any] = (), version: int = 1
    ) -> Tensor:
        """`version` is what the options need."""
        return self.emit_several(op, inputs, [y], options, version)[0]

    def emit_several(
        self, op: Op, inputs: Sequence[Tensor | None], ys: list[Tensor], options: Sequence[Any], version: int = 1
    ) -> list[Tensor]:
        version = max(version, lowest_version(op, [x for x in inputs if x], ys[0]))
        self.operators.append(Operator(op, version, inputs, ys, options))
        return ys

    def new(self, tensor: Tensor, **changes: Any) -> Tensor:
        self._unnamed.append(replace(tensor, name="", **changes))
        return self._unnamed[-1]

    def like(self, tensor: Tensor, shape: Shape | None = None) -> Tensor:
        """A result with this one's type and quantisation."""
        return self.new(tensor, shape=tensor.shape if shape is None else shape, data=None)

    def constant(self, data: NDArray[Any], scales: Sequence[float] = ()) -> Tensor:
        return self.new(Tensor("", data.shape, data.dtype, scales, data=data))

    def integers(self, values: ArrayLike) -> Tensor:
        return self.constant(np.array(values, np.int32))

    def scalar(self, value: float, like: Tensor) -> Tensor:
        """A real value, or an infinity for the end of an integer type."""
        stored: ArrayLike = value
        if like.scales:
            stored = nodes.Quantization(like.scales[0], like.zero_point, dtype=like.dtype.name).quantize(value)
        elif like.dtype.kind in "iu":
            stored = min(max(value, np.iinfo(like.dtype).min), np.iinfo(like.dtype).max)
        return self.new(like, shape=(), data=np.array(stored, like.dtype))

    def on_grid(self, x: Tensor, like: Tensor) -> Tensor:
        return x if x.grid == like.grid else self.emit(Op.QUANTIZE, [x], self.like(like, x.shape))

    def transposed(self, x: Tensor, order: Sequence[int]) -> Tensor:
        shape = tuple(x.shape[axis] for axis in order)
        if list(order) == sorted(order):
            return x
        if x.data is not None:
            return self.new(x, shape=shape, data=x.data.transpose(order), channel_axis=order.index(x.channel_axis))
        if not _moves_data(x.shape, order):
            return self.reshaped(x, shape)
        return self.emit(Op.TRANSPOSE, [x, self.integers(order)], self.like(x, shape))

    def arranged(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """From the model's layout to this order of the program's axes."""
        return self.transposed(x, [stored_axis(x, axis) for axis in axes])

    def stored(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """From this order of the program's axes to the model's layout."""
        return self.transposed(x, [axes.index(axis) for axis in layout(len(axes))])

    def reshaped(self, x: Tensor, shape: Shape) -> Tensor:
        if x.data is not None:
            axis = x.channel_axis and len(shape) - 1  # weights have their scales along the first axis or the last
            return self.new(x, shape=shape, data=x.data.reshape(shape), channel_axis=axis)
        return self.emit(Op.RESHAPE, [x, self.integers(shape)], self.like(x, shape), [np.array(shape, np.int32)])

    def in_shape(self, x: Tensor, shape: Shape) -> Tensor:
        """The program reshapes in NCHW order, so NHWC tensors are transposed on the way, where that moves anything."""
        to_program, to_model = np.argsort(layout(len(x.shape))).tolist(), layout(len(shape))
        if _moves_data(x.shape, to_program):
            x = self.transposed(x, to_program)
        if _moves_data(shape, to_model):
            return self.transposed(self.reshaped(x, shape), to_model)
        return self.reshaped(x, laid_out(shape))

    def sliced(self, x: Tensor, begin: Shape, shape: Shape) -> Tensor:
        return self.emit(Op.SLICE, [x, self.integers(begin), self.integers(shape)], self.like(x, shape))

    def strided(self, x: Tensor, begin: Shape, steps: Shape, shape: Shape) -> Tensor:
        steps = tuple(step if size > 1 else 1 for step, size in zip(steps, shape, strict=True))
        if set(steps) <= {1}:
            return self.sliced(x, begin, shape)
        ends = np.add(begin, np.multiply(steps, np.subtract(shape, 1))) + np.sign(steps)
        to_the_start = sum(1 << axis for axis, end in enumerate(ends) if end < 0)  # −1 would count from the back
        bounds = [self.integers(values) for values in (begin, ends, steps)]
        return self.emit(Op.STRIDED_SLICE, [x, *bounds], self.like(x, shape), [np.int32(0), np.int32(to_the_start)])

    def cut(self, x: Tensor, axis: int, start: int, size: int) -> Tensor:
        shape = resized(x.shape, axis, size)
        if x.data is None:
            return self.sliced(x, resized((0,) * len(shape), axis, start), shape)
        scales = x.scales[start : start + size] if axis == x.channel_axis and len(x.scales) > 1 else x.scales
        return self.new(x, shape=shape, data=x.data.take(range(start, start + size), axis), scales=scales)

    def concatenated(self, parts: Sequence[Tensor], axis: int, y: Tensor | None = None) -> Tensor:
        y = y or self.like(parts[0], resized(parts[0].shape, axis, sum(part.shape[axis] for part in parts)))
        return self.emit(Op.CONCATENATION, parts, y, [np.int32(axis)])


def _moves_data(shape: Sequence[int], order: Sequence[int]) -> bool:
    longer = [axis for axis in order if shape[axis] > 1]
    return longer != sorted(longer)
