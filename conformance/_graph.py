"""Building programs."""

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance import nodes
from conformance._profile import as_profile
from conformance._program import Program, cut
from conformance.nodes import Tensor

MAX_ELEMENTS = 2**28  # per tensor: 2 GiB as a float64 golden

Ints = int | Sequence[int]


class Graph:
    """Builds a float program, one node per call. Tensors are named by position, never by content.

    Strides, dilations and kernels are one number or (height, width). Pads are one number or (top, left, bottom, right).
    """

    def __init__(self) -> None:
        self._inputs: list[Tensor] = []
        self._nodes: list[nodes.Node] = []
        self._tensors: dict[str, Tensor] = {}

    def input(self, shape: Sequence[int]) -> Tensor:
        self._inputs.append(self._tensor(f"input{len(self._inputs)}", shape))
        return self._inputs[-1]

    def program(self, *outputs: Tensor, profile: str = "fp32") -> Program:
        """The program that computes these outputs. The `check` fixture quantises it for an int8 profile."""
        declared = as_profile(profile)
        _require(not declared.quantized, "a Graph builds float programs; `check` quantises them for int8 profiles")
        _require(0 < len(outputs) == len(set(outputs)), "a program needs outputs, each named once")
        self._require_own(outputs)
        _require(not set(outputs) & set(self._inputs), "an input cannot be an output")
        program = cut(Program(tuple(self._inputs), tuple(self._nodes), outputs, declared), outputs)
        _require(len(program.inputs) == len(self._inputs), "every input must lead to an output")
        return program

    def conv2d(
        self,
        x: Tensor,
        weights: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        strides: Ints = 1,
        pads: Ints = 0,
        dilations: Ints = 1,
        groups: int = 1,
    ) -> Tensor:
        """Weights are (out channels, in channels / groups, height, width)."""
        parameters = _parameters(x, weights, bias, rank=4, groups=groups)
        filters, _, *kernel = parameters["weights"].shape
        dilations = _ints("dilations", dilations, 2)
        window = _window(strides, pads)
        span = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
        shape = (x.shape[0], filters, *_positions(x, span, **window))
        return self._node(nodes.Conv2d, [x], shape, **parameters, **window, dilations=dilations, groups=groups)

    def dense(self, x: Tensor, weights: ArrayLike, bias: ArrayLike | None = None) -> Tensor:
        """Weights are (out, in)."""
        parameters = _parameters(x, weights, bias, rank=2, groups=1)
        return self._node(nodes.Dense, [x], (x.shape[0], len(parameters["weights"])), **parameters)

    def max_pool(self, x: Tensor, kernel: Ints, *, strides: Ints = 1, pads: Ints = 0) -> Tensor:
        return self._pool(nodes.MaxPool, x, kernel, _window(strides, pads))

    def average_pool(
        self, x: Tensor, kernel: Ints, *, strides: Ints = 1, pads: Ints = 0, count_include_pad: bool = False
    ) -> Tensor:
        return self._pool(nodes.AveragePool, x, kernel, _window(strides, pads), count_include_pad=count_include_pad)

    def global_average_pool(self, x: Tensor) -> Tensor:
        _require_image(x)
        return self._node(nodes.GlobalAveragePool, [x], (*x.shape[:2], 1, 1))

    def softmax(self, x: Tensor, axis: int = -1) -> Tensor:
        _require(-len(x.shape) <= axis < len(x.shape), f"shape {x.shape} has no axis {axis}")
        return self._node(nodes.Softmax, [x], x.shape, axis=axis % len(x.shape))

    def add(self, a: Tensor | ArrayLike, b: Tensor | ArrayLike) -> Tensor:
        """a + b. One of the two may be a number or an array, here and in `sub` and `mul`."""
        return self._binary(nodes.Add, a, b)

    def sub(self, a: Tensor | ArrayLike, b: Tensor | ArrayLike) -> Tensor:
        return self._binary(nodes.Sub, a, b)

    def mul(self, a: Tensor | ArrayLike, b: Tensor | ArrayLike) -> Tensor:
        return self._binary(nodes.Mul, a, b)

    def relu(self, x: Tensor) -> Tensor:
        return self._node(nodes.Relu, [x], x.shape)

    def clip(self, x: Tensor, low: float, high: float) -> Tensor:
        _require(-math.inf < low <= high < math.inf, f"clip needs finite bounds in order, not {low} and {high}")
        return self._node(nodes.Clip, [x], x.shape, low=float(np.float32(low)), high=float(np.float32(high)))

    def pad(
        self, x: Tensor, pads: Ints, *, mode: Literal["constant", "reflect"] = "constant", value: float = 0.0
    ) -> Tensor:
        _require_image(x)
        _require(mode in ("constant", "reflect"), f"mode is 'constant' or 'reflect', not {mode!r}")
        pads = _ints("pads", pads, 4, least=0)
        _require(mode == "constant" or _within(pads, x.shape[2:]), f"pads {pads} are too wide to reflect {x.shape}")
        shape = (*x.shape[:2], *_positions(x, (1, 1), (1, 1), pads))
        return self._node(nodes.Pad, [x], shape, pads=pads, mode=mode, value=float(np.float32(value)))

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """One size may be −1."""
        return self._node(nodes.Reshape, [x], np.broadcast_to(0, x.size).reshape(shape).shape)

    def harris(self, image: Tensor, block: int = 2, k: float = 0.04) -> Tensor:
        _require_image(image)
        _require(image.shape[1] == 1, f"Harris takes one channel, not {image.shape[1]}")
        _require(block >= 2 and min(image.shape[2:]) > block // 2, f"block {block} does not fit {image.shape}")
        return self._node(nodes.Harris, [image], image.shape, block=block, k=float(np.float32(k)))

    def _pool(self, kind: type[nodes.Pool], x: Tensor, kernel: Ints, window: dict[str, Any], **more: Any) -> Tensor:
        _require_image(x)
        kernel = _ints("kernel", kernel, 2)
        _require(_within(window["pads"], kernel), f"pads {window['pads']} must be smaller than the kernel {kernel}")
        return self._node(kind, [x], (*x.shape[:2], *_positions(x, kernel, **window)), kernel=kernel, **window, **more)

    def _binary(self, kind: type[nodes.Binary], *operands: Tensor | ArrayLike) -> Tensor:
        ranks = {len(operand.shape) for operand in operands if isinstance(operand, Tensor)}
        _require(len(ranks) == 1, "give two tensors of equal rank, or a tensor and a constant")
        (rank,) = ranks
        a, b = (operand if isinstance(operand, Tensor) else self._constant(operand, rank) for operand in operands)
        return self._node(kind, [a, b], np.broadcast_shapes(a.shape, b.shape))

    def _constant(self, value: ArrayLike, rank: int) -> Tensor:
        value = _frozen(value)
        _require(value.ndim <= rank, f"a constant of shape {value.shape} does not fit a tensor of rank {rank}")
        value = value.reshape((1,) * (rank - value.ndim) + value.shape)
        return self._node(nodes.Constant, [], value.shape, value=value)

    def _node(self, kind: type[nodes.Node], inputs: Sequence[Tensor], shape: Sequence[int], /, **fields: Any) -> Tensor:
        self._require_own(inputs)
        output = self._tensor(f"t{len(self._nodes)}", shape)
        self._nodes.append(kind(inputs=tuple(inputs), output=output, **fields))
        return output

    def _tensor(self, name: str, shape: Sequence[int]) -> Tensor:
        tensor = Tensor(name, tuple(map(operator.index, shape)))
        _require(1 <= len(shape) <= 4 and min(shape) >= 1, f"a shape is one to four positive sizes, not {tensor.shape}")
        _require(tensor.size <= MAX_ELEMENTS, f"shape {tensor.shape} is over the limit of {MAX_ELEMENTS:,} elements")
        self._tensors[name] = tensor
        return tensor

    def _require_own(self, tensors: Sequence[Tensor]) -> None:
        _require(all(self._tensors.get(tensor.name) is tensor for tensor in tensors), "a tensor is from another Graph")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _require_image(x: Tensor) -> None:
    _require(len(x.shape) == 4, f"expected an N×C×H×W tensor, not {x.shape}")


def _frozen(values: ArrayLike) -> NDArray[np.float32]:
    array = np.array(values, np.float32, order="C")
    array.flags.writeable = False
    return array


def _ints(name: str, given: Ints, count: int, least: int = 1) -> tuple[int, ...]:
    values = tuple(map(operator.index, given if isinstance(given, Sequence) else [given] * count))
    _require(len(values) == count and min(values) >= least, f"{name} is 1 or {count} numbers from {least}, not {given}")
    return values


def _window(strides: Ints, pads: Ints) -> dict[str, Any]:
    return {"strides": _ints("strides", strides, 2), "pads": _ints("pads", pads, 4, least=0)}


def _within(pads: Sequence[int], sizes: Sequence[int]) -> bool:
    return max(pads[0::2]) < sizes[0] and max(pads[1::2]) < sizes[1]


def _positions(x: Tensor, span: Sequence[int], strides: Sequence[int], pads: Sequence[int]) -> list[int]:
    room = [x.shape[2 + axis] + pads[axis] + pads[2 + axis] - span[axis] for axis in (0, 1)]
    _require(min(room) >= 0, f"a window of {tuple(span)} does not fit {x.shape} with pads {pads}")
    return [room[axis] // strides[axis] + 1 for axis in (0, 1)]


def _parameters(x: Tensor, weights: ArrayLike, bias: ArrayLike | None, rank: int, groups: int) -> dict[str, Any]:
    weights = _frozen(weights)
    fits = len(x.shape) == weights.ndim == rank and weights.shape[1] * groups == x.shape[1]
    _require(fits and len(weights) % groups == 0, f"weights {weights.shape} do not fit {x.shape} with groups={groups}")
    bias = None if bias is None else _frozen(bias)
    _require(bias is None or bias.shape == weights.shape[:1], f"the bias needs shape {weights.shape[:1]}")
    return {"weights": weights, "bias": bias}
