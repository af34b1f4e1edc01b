"""A program: what a device is asked to compute."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from conformance._profile import Profile
from conformance.nodes import Harris, Node, Tensor

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True, eq=False)
class Program:
    """An immutable graph with static shapes, built with `Graph`. Nodes come in an order in which they can run."""

    inputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Tensor, ...]
    profile: Profile

    def lowered(self) -> "Program":
        """The same program, with the same input and output names, and Harris spelled out in the other nodes."""
        from conformance._lowering import spell_out_harris

        steps = (spell_out_harris(node) if isinstance(node, Harris) else [node] for node in self.nodes)
        return replace(self, nodes=tuple(node for step in steps for node in step))

    def to_onnx(self) -> "onnx.ModelProto":
        """Opset 13, IR version 8, standard operators, weights as initializers. int8 is in QDQ form."""
        from conformance._onnx import export

        return export(self.lowered())


def cut(program: Program, outputs: Iterable[Tensor]) -> Program:
    """The part of a program that computes these tensors."""
    outputs = tuple(outputs)
    needed = {tensor.name for tensor in outputs}
    kept = []
    for node in reversed(program.nodes):
        if node.output.name in needed:
            kept.append(node)
            needed.update(tensor.name for tensor in node.inputs)
    inputs = tuple(tensor for tensor in program.inputs if tensor.name in needed)
    return Program(inputs, tuple(reversed(kept)), outputs, program.profile)
