"""Inputs that suit a model, for a user who has none at hand."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._base.random import Random
from conformance._ir.operations import Operation
from conformance._ir.tensors import Arrays, Shape, Tensor
from conformance._spec.spec import spec_of
from conformance_golden import photograph

Array = NDArray[Any]

_MASK = re.compile("mask", re.IGNORECASE)
_LENGTH = re.compile(r"len(gths?|s)?($|[^a-z])", re.IGNORECASE)
_RATE = re.compile(r"^sr$|sampl\w*_?rate", re.IGNORECASE)
_POSITION = re.compile("position", re.IGNORECASE)
_FEW = 8  # elements: as many as a shape has
_SAMPLE_RATE = 16_000


def _noise(random: Random, shape: Shape) -> Array:
    return random.uniform(shape)


def _picture(random: Random, shape: Shape, name: Any = "chelsea") -> Array:
    """From 0 to 1: a photograph along the two longest axes, or for one long axis a few tones."""
    rows, columns = sorted(np.argsort([0, 0, *shape], kind="stable")[-2:] - 2)
    grid = np.indices(shape, sparse=True)
    if rows < 0 or min(shape[rows], shape[columns]) < _FEW:
        time, pitches = np.arange(math.prod(shape)).reshape(shape), random.integers([3], 9, 90)
        return np.asarray(np.mean([np.abs(time % pitch / pitch * 2 - 1) for pitch in pitches], axis=0))
    pixels = photograph(name)[0]
    channel = sum(index for axis, index in enumerate(grid) if axis not in (rows, columns)) % len(pixels)
    y, x = (grid[axis] * size // shape[axis] for axis, size in zip((rows, columns), pixels.shape[1:], strict=True))
    return np.asarray(pixels[channel, y, x] / 255)


def _print(random: Random, shape: Shape) -> Array:
    """Lines of dark marks on white, to which detectors of text answer."""
    if len(shape) < 2:
        return np.sign(random.uniform(shape))
    rows, columns = sorted(np.argsort(shape, kind="stable")[-2:])
    grid = np.indices(shape, sparse=True)
    y, x = grid[rows], grid[columns]
    dots = random.integers([shape[rows] // 3 + 1, shape[columns] // 2 + 1], 0, 1)[y // 3, x // 2]
    return np.broadcast_to(1.0 - 2 * dots * (y % 32 >= 9) * (y % 32 < 24) * (x % 10 < 8), shape)


# Later kinds are tried where the first leave an output silent, or lie outside a function's domain.
_KINDS: list[Callable[[Random, Shape], Array]] = [
    _noise,
    lambda random, shape: 0.9 * _picture(random, shape) + random.uniform(shape, 0.01, 0.1),
    lambda random, shape: 3 * _noise(random, shape) - 1.5,
    _print,
    lambda random, shape: 255 * _picture(random, shape, "coffee") + random.uniform(shape, 0, 1),
    lambda random, shape: 4 * _picture(random, shape, "camera") - 2,
    lambda random, shape: random.uniform(shape, 0.1, 1),
    lambda random, shape: 30 * _noise(random, shape),
]
KINDS = len(_KINDS)


def is_guess(x: Tensor) -> bool:
    """Whether it could hold sizes, and nothing tells which."""
    return x.size <= _FEW and x.element != "bool" and not any(p.search(x.name) for p in (_MASK, _LENGTH, _RATE))


def generated(inputs: Sequence[Tensor], operations: Sequence[Operation], kind: int, seed: int) -> Arrays:
    """`operations` tell which integers are indices, and into what."""
    longest = max((size for x in inputs for size in x.shape[1:2]), default=1)
    return {
        x.name: np.array(_values(x, operations, kind, Random(seed, x.name, kind), longest), x.dtype, order="C")
        for x in inputs
    }


def _values(x: Tensor, operations: Sequence[Operation], kind: int, random: Random, longest: int) -> Array:
    if not x.size:
        return np.zeros(x.shape)
    if _MASK.search(x.name) and (x.dtype.kind != "f" or len(x.shape) <= 2):
        length = x.shape[-1] if x.shape else 1
        return np.broadcast_to(np.arange(length) < length - kind % 2 * (length // 4), x.shape or 1).reshape(x.shape)
    if x.dtype.kind == "f":
        return _KINDS[kind](random, x.shape)
    if x.dtype.kind == "b":
        return random.integers(x.shape, 0, 1) if x.size > 1 else np.full(x.shape, kind % 2)
    count = _table_size(x, operations)
    if count is None and x.size <= _FEW and (_RATE.search(x.name) or _LENGTH.search(x.name)):
        return np.full(x.shape, _SAMPLE_RATE if _RATE.search(x.name) else longest)
    if _POSITION.search(x.name) and x.shape:
        return np.broadcast_to(np.arange(x.shape[-1]) % (count or x.shape[-1]), x.shape)
    if count is None and x.dtype.itemsize <= 2:  # quantised values, or pixels
        values, ends = _KINDS[kind](random, x.shape), np.iinfo(x.dtype)
        share = (values - values.min()) / (np.ptp(values) or 1) if x.size > _FEW else random.uniform(x.shape, 0, 1)
        return np.rint(ends.min + share.astype(np.float64) * (ends.max - ends.min))
    if not operations or kind >= KINDS - 2:  # valid for nearly any use
        return random.integers(x.shape, 0, 1) if operations else np.ones(x.shape)
    return random.integers(x.shape, 0 if count else 1, min(count or 100, np.iinfo(x.dtype).max + 1) - 1)


def _table_size(x: Tensor, operations: Sequence[Operation]) -> int | None:
    """The least number of rows among the tables that it indexes."""
    copies, sizes = {x}, []
    for op in operations:
        if copies.isdisjoint(op.inputs):
            continue
        if op.operator in ("Gather", "GatherElements", "ScatterElements") and op.inputs[1] in copies:
            sizes.append(op.inputs[0].shape[op.attributes.get("axis", 0)])
        elif op.operator in ("GatherND", "ScatterND") and op.inputs[1] in copies:
            start = op.attributes.get("batch_dims", 0)
            sizes += op.inputs[0].shape[start : start + op.inputs[1].shape[-1]]
        elif op.operator == "OneHot":
            sizes.append(int(op.initializers["depth"].value.item()))
        elif op.operator == "Cast" or spec_of(op).selects(op.parts[0]):
            copies.update(op.outputs)
    return min(sizes, default=None)
