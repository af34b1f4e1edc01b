"""What is known of an operator without computing it: its operands, its outputs' shapes, and its opsets."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from conformance._base.families import import_families
from conformance._base.text import suggestion
from conformance._ir.operations import Initializer, Operation
from conformance._ir.program import DEFAULT_OPSET
from conformance._ir.tensors import Shape, Tensor

OLDEST_OPSET = 7

Infer = TypeVar("Infer", bound=Callable[..., Shape | list[Tensor]])
Since = int | Callable[[Operation], int]
Given = Tensor | ArrayLike | None
_OPERATORS: dict[str, "Operator"] = {}


@dataclass(frozen=True)
class Operator(ABC):
    """Its methods may get a draft: an operation whose outputs have their number, and no shapes or types yet."""

    name: str
    constants: Collection[str]
    """The roles of the operands that must be known before the run."""
    since: Since
    """The lowest opset in which an operation, as it is spelled, has its meaning."""

    @property
    @abstractmethod
    def roles(self) -> list[str]: ...

    @abstractmethod
    def roles_of(self, count: int) -> list[str]:
        """For so many operands. Raises ValueError for too many."""

    @abstractmethod
    def dtype_for(self, index: int, given: Sequence[Given]) -> str:
        """Of the operand at this index, which is a number or an array."""

    @abstractmethod
    def outputs(self, draft: Operation) -> list[Tensor]:
        """Without names. Raises ValueError."""

    def may_vary(self, role: str) -> bool:
        """Whether this operand may be a tensor."""
        return role not in self.constants

    def lowest_opset(self, operation: Operation) -> int:
        return self.since(operation) if callable(self.since) else self.since


@dataclass(frozen=True)
class _Written(Operator):
    """A function gives the shape of one output of its inputs' dtype, or else a list of all its outputs."""

    constants: Mapping[str, str | None]
    """Each with its dtype. None stands for that of the inputs."""
    infer: Callable[..., Shape | list[Tensor]]
    """Takes the operands by position and the attributes by keyword, with ONNX's defaults."""
    kinds: str
    """The kinds of dtype that its inputs may have, in NumPy's letters."""
    parameters: Collection[str]
    """The constants that may also be tensors."""

    def may_vary(self, role: str) -> bool:
        return role in self.parameters or super().may_vary(role)

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.infer)

    @cached_property
    def roles(self) -> list[str]:
        return [name for name, p in self._signature.parameters.items() if p.kind is not p.KEYWORD_ONLY]

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: p.default for name, p in self._signature.parameters.items() if p.kind is p.KEYWORD_ONLY}

    def roles_of(self, count: int) -> list[str]:
        require(count <= len(self.roles), f"{self.name} takes the operands {', '.join(self.roles)}")
        return self.roles[:count]

    def dtype_for(self, index: int, given: Sequence[Given]) -> str:
        element = next((operand.element for operand in given if isinstance(operand, Tensor)), "float32")
        return self.constants.get(self.roles[index]) or element

    def outputs(self, draft: Operation) -> list[Tensor]:
        dtypes = {x.element for x in draft.inputs}
        require(len(dtypes) <= 1, f"{self.name} takes inputs of one dtype, not {' and '.join(sorted(dtypes))}")
        require(all(dtype[0] in self.kinds for dtype in dtypes), f"{self.name} is not covered for {''.join(dtypes)}")
        values = [operand.value if isinstance(operand, Initializer) else operand for operand in draft.operands]
        try:
            self._signature.bind(*values, **draft.attributes)
        except TypeError as error:
            raise ValueError(f"{self.name} takes {', '.join(self._signature.parameters)}, but {error}") from None
        shape = self.infer(*values, **draft.attributes)
        if isinstance(shape, list):
            return shape
        return [Tensor("", shape, element=dtypes.pop())]


@dataclass(frozen=True)
class _Standard(Operator):
    """ONNX's schema and shape inference say the rest. They load on first use, since that takes a while."""

    results: Callable[[Operation], list[Tensor]] | None

    @cached_property
    def _formals(self) -> list[Any]:
        from conformance._ops._schemas import schema_of

        return list(schema_of(self.name).inputs)

    @property
    def roles(self) -> list[str]:
        return [formal.name for formal in self._formals]

    def roles_of(self, count: int) -> list[str]:
        repeats = self._formals[-1].option.name == "Variadic"
        require(repeats or count <= len(self.roles), f"{self.name} takes the operands {', '.join(self.roles)}")
        return [self._formal(index).name for index in range(count)]

    def dtype_for(self, index: int, given: Sequence[Given]) -> str:
        """That of a tensor which must have the same, or else its own. Python's floats are float32."""
        for other, operand in enumerate(given):
            if isinstance(operand, Tensor) and self._formal(other).type_str == self._formal(index).type_str:
                return operand.element
        own = np.asarray(given[index]).dtype.name
        return "float32" if own == "float64" else own

    def outputs(self, draft: Operation) -> list[Tensor]:
        from conformance._ops._schemas import inferred

        opset = self._first_opset(draft, draft.opset or DEFAULT_OPSET)
        require(draft.opset in (None, opset), f"this {self.name} needs opset {opset}")
        if self.results:
            return self.results(draft)
        return inferred(self.name, opset, draft.operands, draft.attributes, len(draft.outputs))

    def lowest_opset(self, operation: Operation) -> int:
        return self._first_opset(operation, OLDEST_OPSET)

    def _first_opset(self, op: Operation, least: int) -> int:
        from conformance._ops._schemas import first_opset

        since = max(least, super().lowest_opset(op))
        return first_opset(self.name, op.operands, op.attributes, len(op.among or op.outputs), since)

    def _formal(self, index: int) -> Any:
        return self._formals[min(index, len(self._formals) - 1)]


def operator(
    name: str,
    *,
    kinds: str = "f",
    constants: Mapping[str, str | None] | None = None,
    since: Since = OLDEST_OPSET,
    parameters: Collection[str] = (),
) -> Callable[[Infer], Infer]:
    """For an operator whose shape is worked out here, by the function that this decorates."""

    def register(infer: Infer) -> Infer:
        _register(_Written(name, constants or {}, since, infer, kinds, parameters))
        return infer

    return register


def standard(
    *names: str,
    constants: Collection[str] = (),
    since: Since = OLDEST_OPSET,
    results: Callable[[Operation], list[Tensor]] | None = None,
) -> None:
    """For operators that ONNX's schemas describe, with its names for their operands.

    `since` is for a change of meaning that a schema does not show, and `results` for outputs that ONNX infers wrongly.
    """
    for name in names:
        _register(_Standard(name, constants, since, results))


def _register(described: Operator) -> None:
    assert described.name not in _OPERATORS
    _OPERATORS[described.name] = described


def operators() -> Mapping[str, Operator]:
    import_families("conformance._ops")
    return _OPERATORS


def lookup(name: str) -> Operator:
    if name not in operators():
        raise ValueError(f"the suite has no operator {name!r}.{suggestion(name, operators())}")
    return _OPERATORS[name]


def attributes_of(operation: Operation) -> dict[str, Any]:
    """All of them, with the defaults that the operator's own function gives for those that it leaves out."""
    return defaults_of(operation.operator) | dict(operation.attributes)


def defaults_of(name: str) -> dict[str, Any]:
    described = lookup(name)
    return described.defaults if isinstance(described, _Written) else {}


def lowest_opset(operation: Operation) -> int:
    return operation.opset or lookup(operation.operator).lowest_opset(operation)


def like(tensor: Tensor, **changes: Any) -> Tensor:
    """An output with this one's shape and type, unless `shape` or `element` say otherwise."""
    return replace(tensor, name="", **changes)


def require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)
