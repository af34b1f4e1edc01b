"""A program: what a device is asked to compute."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from conformance._ir.harris import spell_out
from conformance._ir.nodes import Harris, Node
from conformance._ir.operations import Operation, upstream
from conformance._ir.profile import Profile
from conformance._ir.tensors import Tensor
from conformance._ir.view import as_node, as_operation

if TYPE_CHECKING:
    import onnx

    from conformance._ir.source import Source

DEFAULT_OPSET = 13


@dataclass(frozen=True, eq=False)
class Program:
    """An immutable graph with static shapes, built with `Graph`. Nodes come in an order in which they can run."""

    inputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]
    """The operations as released node classes. One that has none is an `Operation`, if the device sets `operators`."""
    outputs: tuple[Tensor, ...]
    profile: Profile
    opset: int = field(default=DEFAULT_OPSET, kw_only=True)
    _source: "Source | None" = field(default=None, kw_only=True, repr=False)
    """For a user's own model. The nodes are then the suite's reading of it, for the shapes at hand."""

    @classmethod
    def of(
        cls,
        inputs: Iterable[Tensor],
        operations: Iterable[Operation],
        outputs: Iterable[Tensor],
        profile: Profile,
        opset: int = DEFAULT_OPSET,
        source: "Source | None" = None,
    ) -> "Program":
        operations = tuple(operations)
        view = cast(tuple[Node, ...], tuple(as_node(operation) or operation for operation in operations))
        program = cls(tuple(inputs), view, tuple(outputs), profile, opset=opset, _source=source)
        vars(program)["operations"] = operations
        return program

    @cached_property
    def operations(self) -> tuple[Operation, ...]:
        """The graph itself. For a program that a plugin made from nodes, it is read back from them."""
        return tuple(node if isinstance(node, Operation) else as_operation(node) for node in self.nodes)

    @cached_property
    def parts(self) -> tuple[Operation, ...]:
        """The operations as the judge takes them: with one output each, and none that nothing reads."""
        used = {tensor.name for tensor in (*self.outputs, *(x for op in self.operations for x in op.inputs))}
        return tuple(p for op in self.operations for p in op.parts if p is op or p.output.name in used)

    def lowered(self) -> "Program":
        """The same program, with the same input and output names, and Harris spelled out in the other nodes."""
        if not any(isinstance(node, Harris) for node in self.nodes):
            return self
        steps = (spell_out(node) if isinstance(node, Harris) else [node] for node in self.nodes)
        return replace(self, nodes=tuple(node for step in steps for node in step))

    def to_onnx(self) -> "onnx.ModelProto":
        """Standard operators of the program's opset, with weights as initializers. Scales are in QDQ form.

        A user's own model comes as they wrote it, with its open dimensions fixed.
        """
        from conformance._ir.export import export

        if self._source:
            return self._source.to_onnx()
        return export(self.inputs, self.lowered().operations, self.outputs, self.opset, self.profile)

    def serialized(self) -> AbstractContextManager[bytes | str]:
        """The same as runtimes take it: as bytes, or for a large model of a user's as the path of a temporary file."""
        return self._source.serialized() if self._source else nullcontext(self.to_onnx().SerializeToString())

    def original(self, format: str) -> bytes | None:
        """The user's own file, if it has this format. Its inputs and outputs are the program's, in the same order."""
        return self._source.content if self._source and self._source.format == format else None

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("operations", "parts")}


def cut(program: Program, outputs: Iterable[Tensor]) -> Program:
    """The part of a program that computes these tensors."""
    outputs = tuple(outputs)
    kept = set(upstream(program.operations, outputs))
    read = {tensor.name for operation in kept for tensor in operation.inputs}
    nodes = tuple(node for node, operation in zip(program.nodes, program.operations, strict=True) if operation in kept)
    inputs = tuple(x for x in program.inputs if x.name in read)
    return replace(program, inputs=inputs, nodes=nodes, outputs=outputs, _source=None)


def operators_in(program: Program) -> set[str]:
    """Those of the nodes of its ONNX form, apart from the steps that quantise."""
    if program._source:
        return set(program._source.operators)
    return {operation.operator for operation in program.lowered().operations} - {"Constant"}
