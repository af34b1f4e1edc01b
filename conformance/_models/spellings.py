"""Nodes that the goldens take in another form: older spellings, and operators that are made of simpler ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conformance._ir.operations import Operation
from conformance._ir.spelling import ATTRIBUTE_NAMES
from conformance._ir.tensors import Tensor
from conformance._models.building import Builder
from conformance._ops.constants import constant_value
from conformance._ops.operator import lookup

ROLES = {attribute: role for role, attribute in ATTRIBUTE_NAMES.items()}
_BLOCK = 2**22  # elements of weights that are held in float64 at once
_UNPACKED = {"int4": "int8", "uint4": "uint8", "bfloat16": "float32"}


@dataclass(frozen=True)
class Call:
    """A node, with its operands found and its attributes as Python's values."""

    operator: str
    operands: list[Any]
    """Tensors, lists of them for sequences, or None."""
    attributes: dict[str, Any]
    names: list[str]
    opset: int

    def padded(self, count: int) -> list[Any]:
        return [*self.operands, *[None] * (count - len(self.operands))]


def plain(b: Builder, call: Call) -> list[Tensor]:
    """What older opsets have as attributes becomes an operand."""
    described, operands, attributes = lookup(call.operator), list(call.operands), dict(call.attributes)
    for name in [name for name in attributes if ROLES.get(name, name) in described.constants]:
        place = described.roles.index(role := ROLES.get(name, name))
        given = attributes.pop(name)
        with np.errstate(over="ignore"):
            value = np.asarray(given, operands[0].dtype if isinstance(given, float) else np.int64)
        operands += [None] * (place + 1 - len(operands))
        operands[place] = b.constant(value.reshape(1) if role == "K" else value)
    return b.add(call.operator, operands, attributes, call.names, call.opset)


def _constant(b: Builder, call: Call) -> list[Tensor]:
    lookup("Constant").outputs(Operation("Constant", (), (), call.attributes))
    return [b.constant(call.attributes.get("value", constant_value(call.attributes)), *call.names)]


def _measured(b: Builder, call: Call) -> list[Tensor]:
    """Shape and Size need no values."""
    (x,), given = call.operands, call.attributes
    sizes = x.size if call.operator == "Size" else x.shape[given.get("start") : given.get("end")]
    return [b.constant(np.array(sizes, np.int64), *call.names)]


def _viewed(b: Builder, call: Call) -> list[Any]:
    """Weights that are only renamed or transposed stay in their file."""
    (x,) = call.operands
    if isinstance(x, list):
        return [x]
    if x.name not in b.constants:
        return plain(b, call)
    value = b.constants[x.name]
    return [
        b.constant(value.transpose(call.attributes.get("perm")) if call.operator == "Transpose" else value, *call.names)
    ]


def _unpacked(b: Builder, call: Call) -> list[Tensor]:
    """Constants of types that NumPy lacks, where a wider type gives the same result."""

    def widened(x: Tensor | None) -> Tensor | None:
        is_packed = x is not None and x.name in b.constants and x.element in _UNPACKED
        return b.constant(b.constants[x.name].astype(_UNPACKED[x.element])) if x and is_packed else x

    return plain(b, replace(call, operands=list(map(widened, call.operands))))


def _cast_like(b: Builder, call: Call) -> list[Tensor]:
    """The second operand's values do not count, so a constant stays one."""
    x, like = call.operands
    return plain(b, replace(call, operands=[x, b.constant(np.zeros((), like.dtype))]))


def _concat(b: Builder, call: Call) -> list[Tensor]:
    """A cache starts empty."""
    return plain(b, replace(call, operands=[x for x in call.operands if x.size] or call.operands))


def _clip(b: Builder, call: Call) -> list[Tensor]:
    x, low, high = call.padded(3)
    if all(bound is None or (bound.name in b.constants and not bound.shape) for bound in (low, high)):
        return plain(b, call)
    low, high = _scalar(b, low), _scalar(b, high)
    x = b.one("Max", x, low, name="" if high else call.names[0]) if low else x
    return [b.one("Min", x, high, name=call.names[0]) if high else x]


def _pad(b: Builder, call: Call) -> list[Tensor]:
    x, pads, value, axes = call.padded(4)
    return plain(b, replace(call, operands=[x, pads, _scalar(b, value), axes]))


def _scalar(b: Builder, x: Tensor | None) -> Tensor | None:
    """Runtimes take a list of one for a number, and an empty one for none."""
    return b.one("Reshape", x, np.zeros(0, np.int64)) if x and x.size and x.shape else x if x and x.size else None


def _upsample(b: Builder, call: Call) -> list[Tensor]:
    x, scales = call.padded(2)
    scales = scales or b.constant(np.array(call.attributes["scales"], np.float32))
    mode = call.attributes.get("mode", "nearest").replace("bilinear", "linear")
    return b.add("Resize", [x, scales], {"mode": mode}, call.names, opset=10)


def _non_zero(b: Builder, call: Call) -> list[Tensor]:
    found = b.value(b.one("Cast", call.operands[0], to=9))
    return [b.constant(np.argwhere(found).T.astype(np.int64), *call.names)]


def _in_blocks(b: Builder, call: Call) -> list[Tensor]:
    """Large weights, a few columns at a time."""
    x, weights, bias = call.padded(3)
    if weights.size <= _BLOCK or len(weights.shape) != 2 or weights.name not in b.constants:
        return plain(b, call)
    transposed = call.attributes.get("transB")
    columns = b.constants[weights.name].T if transposed else b.constants[weights.name]
    width, parts = max(1, _BLOCK // len(columns)), []
    for start in range(0, columns.shape[1], width):
        block, own = columns[:, start : start + width], bias
        if bias and bias.shape[-1:] == columns.shape[1:]:
            own = b.one("Slice", bias, [start], [start + width], [-1])
        parts += plain(b, replace(call, operands=[x, b.constant(block.T if transposed else block), own], names=[""]))
    return [b.one("Concat", *parts, axis=-1, name=call.names[0])]


def _dynamic_quantize(b: Builder, call: Call) -> list[Tensor]:
    (x,), names, zero = call.operands, [*call.names, "", ""], np.float32(0)
    low, high = (b.one(kind, b.one(f"Reduce{kind}", x, keepdims=0), zero) for kind in ("Min", "Max"))
    step = b.one("Div", b.one("Sub", high, low), np.float32(255))
    scale = b.one("Where", b.one("Greater", step, zero), step, np.float32(1), name=names[1])
    zero_point = b.one("QuantizeLinear", b.one("Neg", low), scale, np.uint8(0), name=names[2])
    return [b.one("QuantizeLinear", x, scale, zero_point, name=names[0]), scale, zero_point]


def _between_grids(b: Builder, call: Call) -> list[Tensor]:
    """QLinearConv and QLinearMatMul, as the real operator between DequantizeLinear and QuantizeLinear."""
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias = call.padded(9)
    is_conv = call.operator == "QLinearConv"
    x_scale, w_scale, y_scale = (b.one("Cast", scale, to=1) for scale in (x_scale, w_scale, y_scale))
    reals = [
        b.one("DequantizeLinear", x, x_scale, x_zero, axis=-2),
        b.one("DequantizeLinear", w, w_scale, w_zero, axis=0 if is_conv else -1),
        bias and b.one("DequantizeLinear", bias, b.one("Mul", x_scale, w_scale), axis=0),
    ]
    y = b.one(call.operator.removeprefix("QLinear"), *reals, **call.attributes)
    return [b.one("QuantizeLinear", y, y_scale, y_zero, name=call.names[0])]


def _split_to_sequence(b: Builder, call: Call) -> list[Any]:
    (x, split), axis = call.padded(2), call.attributes.get("axis", 0)
    sizes = b.value(split, shaping=True) if split else np.array(1)
    starts = np.cumsum([0, *sizes[:-1]]) if sizes.ndim else np.arange(0, x.shape[axis], int(sizes))
    parts = [
        b.one("Slice", x, [start], [end], [axis])
        for start, end in zip(starts, [*starts[1:], x.shape[axis]], strict=True)
    ]
    return [
        parts if split or call.attributes.get("keepdims", 1) else [b.one("Squeeze", part, [axis]) for part in parts]
    ]


def _sequence_insert(b: Builder, call: Call) -> list[Any]:
    items, item, position = call.padded(3)
    place = b.value(position).item() if position else len(items)
    return [[*items[:place], item, *items[place:]]]


def _concat_from_sequence(b: Builder, call: Call) -> list[Tensor]:
    (items,), axis = call.operands, call.attributes["axis"]
    items = [b.one("Unsqueeze", x, [axis]) for x in items] if call.attributes.get("new_axis") else items
    return [b.one("Concat", *items, axis=axis, name=call.names[0])]


SPELLINGS: dict[str, Callable[[Builder, Call], list[Any]]] = {
    "Constant": _constant,
    "Shape": _measured,
    "Size": _measured,
    "Identity": _viewed,
    "Transpose": _viewed,
    "Cast": _unpacked,
    "DequantizeLinear": _unpacked,
    "CastLike": _cast_like,
    "Concat": _concat,
    "Clip": _clip,
    "Pad": _pad,
    "Range": lambda b, call: plain(b, replace(call, operands=[_scalar(b, x) for x in call.operands])),
    "Upsample": _upsample,
    "Scatter": lambda b, call: plain(b, replace(call, operator="ScatterElements", opset=11)),
    "NonZero": _non_zero,
    "MatMul": _in_blocks,
    "Gemm": _in_blocks,
    "DynamicQuantizeLinear": _dynamic_quantize,
    "QLinearConv": _between_grids,
    "QLinearMatMul": _between_grids,
    "SplitToSequence": _split_to_sequence,
    "SequenceConstruct": lambda b, call: [call.operands],
    "SequenceEmpty": lambda b, call: [[]],
    "SequenceAt": lambda b, call: [call.operands[0][b.value(call.operands[1]).item()]],
    "SequenceInsert": _sequence_insert,
    "SequenceLength": lambda b, call: [b.constant(np.int64(len(call.operands[0])))],
    "ConcatFromSequence": _concat_from_sequence,
}
