"""The steps of a program. An operation means what ONNX says of the operator with its name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._ir.tensors import Tensor


@dataclass(frozen=True, eq=False)
class Initializer:
    """An operand that is known before the run: weights, a bound, a shape."""

    role: str
    value: NDArray[Any]
    scales: NDArray[np.float32] | None = None
    """Where the values are quantised, one for each index along `axis`."""
    ignored: bool = False
    """Whether the operator makes no use of it, so that the export leaves it out."""
    input_scale: float | None = None
    """For weights that are E4M3 numbers: the scale with which the input that they multiply is rounded to E4M3."""
    axis: int = 0


@dataclass(frozen=True, eq=False)
class Operation:
    """With quantised tensors, it stands for the operator between DequantizeLinear and QuantizeLinear."""

    operator: str
    operands: tuple[Tensor | Initializer | None, ...]
    """In ONNX's order. None is an optional one that is left out."""
    outputs: tuple[Tensor, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    opset: int | None = None
    """The only one in which it may be written. Without one, it has its operator's newest meaning."""
    among: tuple[Tensor, ...] = ()
    """For a part that stands for one output of an operation with several: all of those."""

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """The operands that are known only in a run."""
        return tuple([operand for operand in self.operands if isinstance(operand, Tensor)])

    @property
    def output(self) -> Tensor:
        (only,) = self.outputs
        return only

    @property
    def position(self) -> int:
        """Of its output, among the operator's."""
        return [y.name for y in self.among].index(self.output.name) if self.among else 0

    @property
    def parts(self) -> list["Operation"]:
        """One for each output."""
        if len(self.outputs) == 1:
            return [self]
        return [replace(self, outputs=(y,), among=self.outputs) for y in self.outputs]

    @property
    def initializers(self) -> dict[str, Initializer]:
        return {operand.role: operand for operand in self.operands if isinstance(operand, Initializer)}

    def value(self, role: str) -> NDArray[Any] | None:
        found = self.initializers.get(role)
        return None if found is None else found.value

    def with_initializers(self, *changed: Initializer) -> "Operation":
        """These take the place of those with their roles."""
        by_role = {initializer.role: initializer for initializer in changed}
        operands = (by_role.get(x.role, x) if isinstance(x, Initializer) else x for x in self.operands)
        return replace(self, operands=tuple(operands))


def upstream(operations: Sequence[Operation], tensors: Iterable[Tensor]) -> list[Operation]:
    """Those that are needed to compute the tensors, in their order."""
    needed = {tensor.name for tensor in tensors}
    kept = []
    for operation in reversed(operations):
        if any(tensor.name in needed for tensor in operation.outputs):
            kept.append(operation)
            needed.update(tensor.name for tensor in operation.inputs)
    return kept[::-1]
