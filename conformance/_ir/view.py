"""The released node classes as a view of operations, in both directions. These tables never grow."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np

from conformance._ir import nodes
from conformance._ir.operations import Initializer, Operation

_Spelling = tuple[list[Initializer], dict[str, Any]]  # the operands after the node's inputs, and the attributes
_Fields = dict[str, Any]


def as_operation(node: nodes.Node) -> Operation:
    # A subclass that adds a field may well compute something else.
    kind = next((kind for kind in type(node).__mro__ if kind in _VIEWS), None)
    if kind is None or (kind is not type(node) and fields(kind) != fields(node)):
        raise TypeError(f"{type(node).__name__} is not a node of conformance.nodes, so it stands for no operator")
    operator, spell, _ = _VIEWS[kind]
    initializers, attributes = spell(node)
    return Operation(operator, (*node.inputs, *initializers), (node.output,), attributes)


def as_node(operation: Operation) -> nodes.Node | None:
    """The released node that says just what the operation says, if there is one."""
    tensors = (*operation.inputs, *operation.outputs)
    kind = _KINDS.get(operation.operator)
    if kind is None or operation.opset or len(operation.outputs) > 1:
        return None
    if not all(1 <= len(x.shape) <= 4 and x.element == "float32" for x in tensors):
        return None
    try:
        node = kind(inputs=operation.inputs, output=operation.output, **_VIEWS[kind][2](operation))
    except (KeyError, ValueError):  # it is spelled in another way
        return None
    return node if _same(as_operation(node), operation) else None


def _same(one: Operation, other: Operation) -> bool:
    def equal(a: Any, b: Any) -> bool:
        if isinstance(a, Initializer) and isinstance(b, Initializer):
            return a.role == b.role and equal(a.value, b.value) and equal(a.scales, b.scales)
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
            return a is b or (a.shape, a.tobytes()) == (b.shape, b.tobytes())
        return type(a) is type(b) and bool(a == b)

    return (
        len(one.operands) == len(other.operands)
        and all(map(equal, one.operands, other.operands))
        and one.attributes.keys() == other.attributes.keys()
        and all(equal(value, other.attributes[name]) for name, value in one.attributes.items())
    )


def _parameters(node: nodes.Weighted) -> list[Initializer]:
    source = node.inputs[0].quantization
    scales = None if source is None and node.input_scale is None else node.weight_scales
    units = None if source is None or scales is None else scales * np.float32(source.scale)
    bias = [] if node.bias is None else [Initializer("bias", node.bias, units)]
    return [Initializer("weights", node.weights, scales, input_scale=node.input_scale), *bias]


def _parameter_fields(operation: Operation) -> _Fields:
    weights = operation.initializers["weights"]
    bias = operation.value("bias")
    _require(bias is None or bias.shape == weights.value.shape[:1])
    scales = {"weight_scales": weights.scales, "input_scale": weights.input_scale}
    return {"weights": weights.value, "bias": bias, **scales}


def _fields(operation: Operation, **attributes: str) -> _Fields:
    return {name: operation.attributes[attribute] for name, attribute in attributes.items()}


def _spell_conv(node: nodes.Conv2d) -> _Spelling:
    window = {"kernel_shape": node.weights.shape[2:], "strides": node.strides, "pads": node.pads}
    return _parameters(node), window | {"dilations": node.dilations, "group": node.groups}


def _conv_fields(operation: Operation) -> _Fields:
    _require(len(operation.output.shape) == 4)
    window = _fields(operation, strides="strides", pads="pads", dilations="dilations", groups="group")
    return _parameter_fields(operation) | window


def _window(node: nodes.Pool) -> dict[str, Any]:
    return {"kernel_shape": node.kernel, "strides": node.strides, "pads": node.pads}


def _pool_fields(operation: Operation) -> _Fields:
    return _image_fields(operation) | _fields(operation, kernel="kernel_shape", strides="strides", pads="pads")


def _image_fields(operation: Operation) -> _Fields:
    _require(len(operation.output.shape) == 4)
    return {}


def _softmax_fields(operation: Operation) -> _Fields:
    _require(operation.attributes["axis"] >= 0)
    return _fields(operation, axis="axis")


def _binary_fields(operation: Operation) -> _Fields:
    _require(len({len(tensor.shape) for tensor in operation.inputs}) == 1)
    return {}


def _scalar(role: str, value: float, ignored: bool = False) -> Initializer:
    return Initializer(role, np.asarray(value, np.float32), ignored=ignored)


def _clip_fields(operation: Operation) -> _Fields:
    low, high = (float(operation.initializers[role].value) for role in ("low", "high"))
    _require(low <= high)
    return {"low": low, "high": high}


def _spell_pad(node: nodes.Pad) -> _Spelling:
    pads = Initializer("pads", np.array([0, 0, *node.pads[:2], 0, 0, *node.pads[2:]], np.int64))
    return [pads, _scalar("value", node.value, ignored=node.mode != "constant")], {"mode": node.mode}


def _pad_fields(operation: Operation) -> _Fields:
    _, _, top, left, _, _, bottom, right = operation.initializers["pads"].value.tolist()
    _require(min(top, left, bottom, right) >= 0 and operation.attributes["mode"] in ("constant", "reflect"))
    value = float(operation.initializers["value"].value)
    return {"pads": (top, left, bottom, right), "mode": operation.attributes["mode"], "value": value}


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _bare(node: nodes.Node) -> _Spelling:
    return [], {}


# class: its operator, how the operator spells a node, and the node's fields from that spelling
_VIEWS: dict[type[nodes.Node], tuple[str, Callable[[Any], _Spelling], Callable[[Operation], _Fields]]] = {
    nodes.Constant: ("Constant", lambda node: ([], {"value": node.value}), lambda op: _fields(op, value="value")),
    nodes.Conv2d: ("Conv", _spell_conv, _conv_fields),
    nodes.Dense: ("Gemm", lambda node: (_parameters(node), {"transB": 1}), _parameter_fields),
    nodes.MaxPool: ("MaxPool", lambda node: ([], _window(node)), _pool_fields),
    nodes.AveragePool: (
        "AveragePool",
        lambda node: ([], _window(node) | {"count_include_pad": int(node.count_include_pad)}),
        lambda op: _pool_fields(op) | {"count_include_pad": bool(op.attributes["count_include_pad"])},
    ),
    nodes.GlobalAveragePool: ("GlobalAveragePool", _bare, _image_fields),
    nodes.Softmax: ("Softmax", lambda node: ([], {"axis": node.axis}), _softmax_fields),
    nodes.Add: ("Add", _bare, _binary_fields),
    nodes.Sub: ("Sub", _bare, _binary_fields),
    nodes.Mul: ("Mul", _bare, _binary_fields),
    nodes.Relu: ("Relu", _bare, lambda op: {}),
    nodes.Clip: ("Clip", lambda node: ([_scalar("low", node.low), _scalar("high", node.high)], {}), _clip_fields),
    nodes.Pad: ("Pad", _spell_pad, _pad_fields),
    nodes.Reshape: (
        "Reshape",
        lambda node: ([Initializer("shape", np.array(node.output.shape, np.int64))], {}),
        lambda op: {},
    ),
    nodes.Harris: (
        "Harris",
        lambda node: ([], {"block": node.block, "k": node.k}),
        lambda op: _fields(op, block="block", k="k"),
    ),
}
_KINDS = {operator: kind for kind, (operator, _, _) in _VIEWS.items()}
RELEASED_OPERATORS = frozenset(_KINDS)
