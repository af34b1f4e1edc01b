"""The operations that a model comes to for one set of shapes, with its shape arithmetic worked out."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance._ir.operations import Initializer, Operation
from conformance._ir.tensors import Arrays, Tensor, is_real
from conformance._judge.reference import evaluate, needed
from conformance._models.released import as_released
from conformance._ops.graph import MAX_ELEMENTS
from conformance._ops.operator import lookup, require
from conformance._spec.quantisation import Quantize
from conformance._spec.spec import spec_of

_FOLDED = 2**16  # elements. A larger constant is computed when it is needed, and not kept.


class Builder:
    def __init__(self, sample: Arrays) -> None:
        self.operations: list[Operation] = []
        self.constants: dict[str, NDArray[Any]] = {}
        self.fixed: set[str] = set()
        """The tensors that no input changes."""
        self.steering: dict[Tensor, NDArray[Any]] = {}
        """Those that inputs do change, and whose values chose a shape or a branch."""
        self.read: set[str] = set()
        """The inputs behind them."""
        self.shaping: set[str] = set()
        """Of those, the ones behind a shape."""
        self._sample = sample
        self._numbers = itertools.count()

    def fresh(self, stem: str = "") -> str:
        return f"{stem}~{next(self._numbers)}"

    def constant(self, value: ArrayLike, name: str = "") -> Tensor:
        value = np.asanyarray(value)
        tensor = Tensor(name or self.fresh(), value.shape, element=value.dtype.name)
        self.operations.append(Operation("Constant", (), (tensor,), {"value": value}))
        self.constants[tensor.name] = value
        self.fixed.add(tensor.name)
        return tensor

    def value(self, tensor: Tensor, shaping: bool = False) -> NDArray[Any]:
        """For this sample."""
        if tensor.name in self.constants:
            return self.constants[tensor.name]
        known = {**self._sample, **{x.name: value for x, value in self.steering.items()}}
        value = known[tensor.name] if tensor.name in known else evaluate(self.operations, known, [tensor])[tensor.name]
        if tensor.name not in self.fixed:
            self.steering[tensor] = value
            behind = {x.name for op in needed(self.operations, [tensor], ()) for x in op.inputs} | {tensor.name}
            self.read |= behind & self._sample.keys()
            self.shaping |= behind & self._sample.keys() if shaping else set()
        return value

    def named(self, tensor: Tensor, name: str) -> Tensor:
        if tensor.name == name:
            return tensor
        if tensor.name in self.constants:
            return self.constant(self.constants[tensor.name], name)
        return self.one("Identity", tensor, name=name)

    def one(self, operator: str, /, *operands: Tensor | ArrayLike | None, name: str = "", **attributes: Any) -> Tensor:
        """In the newest opset. An array is a constant."""
        tensors = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in operands]
        return self.add(operator, tensors, attributes, [name])[0]

    def add(
        self,
        operator: str,
        operands: Sequence[Tensor | None],
        attributes: Mapping[str, Any],
        names: Sequence[str],
        opset: int | None = None,
    ) -> list[Tensor]:
        described, given = lookup(operator), list(operands)
        while given and given[-1] is None:
            given.pop()
        bound = [
            x and self._operand(operator, role, x)
            for role, x in zip(described.roles_of(len(given)), given, strict=True)
        ]
        _require_plain(operator, [x for x in given if x])
        draft = Operation(operator, tuple(bound), (Tensor("", ()),) * len(names), dict(attributes), opset)
        try:
            results = described.outputs(draft)
        except ValueError:  # exporters write negative axes, say, into opsets that had none, and runtimes take them
            results = described.outputs(draft := replace(draft, opset=None))
        require(len(names) <= len(results), f"this {operator} does not have {len(names)} outputs")
        outputs = [replace(y, name=name or self.fresh()) for y, name in zip(results, names, strict=False)]
        _require_plain(operator, outputs)
        require(
            max(y.size for y in outputs) <= MAX_ELEMENTS, f"its result is over the limit of {MAX_ELEMENTS:,} elements"
        )
        return self._placed(replace(draft, outputs=tuple(outputs)))

    def _operand(self, operator: str, role: str, x: Tensor) -> Tensor | Initializer:
        described = lookup(operator)
        if role not in described.constants or (described.may_vary(role) and x.name not in self.constants):
            return x
        return Initializer(role, self.value(x, shaping=True))

    def _placed(self, op: Operation) -> list[Tensor]:
        if not any(y.size for y in op.outputs):
            return [self.constant(np.zeros(y.shape, y.dtype), y.name) for y in op.outputs]
        require(all(x.size for x in op.inputs) or not any(map(is_real, op.outputs)), "an operand has no elements")
        if all(x.name in self.fixed for x in op.inputs):
            self.fixed.update(y.name for y in op.outputs)
            if self._folds(op):
                values = evaluate([op], {x.name: self.value(x) for x in op.inputs}, op.outputs)
                return [self.constant(values[y.name], y.name) for y in op.outputs]
        self.operations.append(as_released(op, self.constants, self.constant))
        return list(op.outputs)

    def _folds(self, op: Operation) -> bool:
        """Not where the device may round otherwise than the golden."""
        spec = spec_of(op)
        if isinstance(spec, Quantize) or any(x.size > _FOLDED for x in (*op.inputs, *op.outputs)):
            return False
        is_moved = spec.selects(op.parts[0]) and all(x.name in self.constants for x in op.inputs)
        return is_moved or not any(map(is_real, op.outputs))


def _require_plain(operator: str, tensors: Sequence[Tensor]) -> None:
    for x in tensors:
        require(x.dtype.isbuiltin == 1 and x.dtype.kind in "biuf", f"{operator} has no golden for {x.dtype}")
