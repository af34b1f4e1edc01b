"""A model's operations as the first release spelled them, so that a plugin which writes kernels knows them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._ir.operations import Initializer, Operation
from conformance._ir.tensors import Tensor
from conformance._ir.view import RELEASED_OPERATORS
from conformance._ops._windows import explicit_pads, spans
from conformance._ops.operator import attributes_of


def as_released(
    op: Operation, constants: Mapping[str, NDArray[Any]], constant: Callable[[NDArray[Any]], Tensor]
) -> Operation:
    """With the same meaning. `constant` adds one to the graph."""
    if op.operator not in RELEASED_OPERATORS or len(op.outputs) > 1:
        return op
    plain, rank = replace(op, opset=None), len(op.output.shape)
    if op.operator in ("Add", "Sub", "Mul"):
        short = [x for x in op.inputs if len(x.shape) < rank and x.name in constants]
        raised = {x: constant(constants[x.name].reshape((1,) * (rank - len(x.shape)) + x.shape)) for x in short}
        plain = replace(plain, operands=tuple(raised.get(x, x) for x in op.inputs))
    elif op.operator in _RESPELLED:
        plain = _RESPELLED[op.operator](op, plain)
    return plain


def _window(op: Operation, plain: Operation) -> Operation:
    given, x = attributes_of(op), op.inputs[0]
    weights = op.value("weights")
    kernel, ones = given["kernel_shape"] if weights is None else weights.shape[2:], (1,) * (len(x.shape) - 2)
    if not kernel or given.get("ceil_mode"):
        return plain
    strides, dilations = given["strides"] or ones, given["dilations"] or ones
    pads = tuple(explicit_pads(x, spans(kernel, dilations), strides, given["pads"], given["auto_pad"]))
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": pads}
    attributes |= {name: given[name] for name in ("group", "count_include_pad") if name in given}
    return replace(
        plain, attributes=attributes | ({"dilations": dilations} if "group" in given or dilations != ones else {})
    )


def _gemm(op: Operation, plain: Operation) -> Operation:
    weights, given = op.value("weights"), attributes_of(op)
    if weights is None or (given["alpha"], given["beta"], given["transA"]) != (1, 1, 0):
        return plain
    by_filter = Initializer("weights", weights if given["transB"] else weights.T)
    return replace(plain.with_initializers(by_filter), attributes={"transB": 1})


def _reshape(op: Operation, plain: Operation) -> Operation:
    return replace(plain.with_initializers(Initializer("shape", np.array(op.output.shape, np.int64))), attributes={})


def _softmax(op: Operation, plain: Operation) -> Operation:
    is_old, rank = (op.opset or 13) < 13, len(op.output.shape)
    axis = op.attributes.get("axis", 1 if is_old else -1) % rank
    return op if is_old and axis != rank - 1 else replace(plain, attributes={"axis": axis})


def _pad(op: Operation, plain: Operation) -> Operation:
    if len(op.operands) == 2:
        plain = replace(plain, operands=(*op.operands, Initializer("value", np.zeros((), op.output.dtype))))
    return replace(plain, attributes=attributes_of(op))


_RESPELLED = {
    "Conv": _window,
    "MaxPool": _window,
    "AveragePool": _window,
    "Gemm": _gemm,
    "Reshape": _reshape,
    "Softmax": _softmax,
    "Pad": _pad,
}
