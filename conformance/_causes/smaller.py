"""Smaller versions of a program and its data, for any operator.

A slot is one number in them: the length of an array's axis, or an entry of an attribute. Slots that must stay equal,
such as an input's channels and those of its weights, are found by trying which changes leave the program valid.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conformance._ir.operations import Initializer, Operation, upstream
from conformance._ir.program import Program
from conformance._ir.tensors import Tensor
from conformance._ops.operator import lookup
from conformance._run.trial import Subject

_LEAST = {"pads": 0, "output_padding": 0} | dict.fromkeys(
    (
        "strides",
        "dilations",
        "kernel_shape",
        "group",
        "num_groups",
        "hidden_size",
        "shape",
        "repeats",
        "sizes",
        "block",
    ),
    1,
)
_TINY = 256  # elements
_MOST_LINKED, _MOST_ALIKE = 5, 9


class Slot(NamedTuple):
    owner: str
    """A tensor, or the operation that makes it."""
    part: str
    """An operand's role or an attribute. Empty for the tensor itself."""
    place: int
    is_axis: bool

    @property
    def least(self) -> int:
        return 1 if self.is_axis else _LEAST[self.part]


def slots_of(program: Program) -> dict[Slot, int]:
    """With their values."""
    found = {Slot(x.name, "", axis, True): size for x in program.inputs for axis, size in enumerate(x.shape)}
    for op in program.operations:
        name = op.outputs[0].name
        for part, value in {**op.attributes, **{role: x.value for role, x in op.initializers.items()}}.items():
            if part in _LEAST and value is not None:
                found |= {Slot(name, part, place, False): int(n) for place, n in enumerate(np.ravel(value))}
            elif isinstance(value, np.ndarray):
                found |= {Slot(name, part, axis, True): size for axis, size in enumerate(value.shape)}
    return found


def resized(subject: Subject, slot: Slot, value: int, wrong: Mapping[int, int]) -> Subject | None:
    """With the fewest other slots that must follow. `wrong` is an index to keep, by the length of its axis."""
    values = slots_of(subject.program)
    alike = [other for other, size in values.items() if size == values[slot] and other != slot][:_MOST_ALIKE]
    start = min(wrong.get(values[slot], 0), values[slot] - value)
    for count in range(_MOST_LINKED):
        for linked in itertools.combinations(alike, count):
            if smaller := _changed(subject, {slot, *linked}, slice(start, start + value)):
                return smaller
    return None


def simplified(subject: Subject) -> Iterator[Subject]:
    """Each without one last operand that is optional, or without one attribute."""
    program = subject.program
    for op in program.operations:
        fewer = [replace(op, operands=op.operands[:-1])] if len(op.operands) > 2 else []
        names = [name for name in op.attributes if name not in _LEAST and op.operands and op.operator != "Harris"]
        bare = [replace(op, attributes={k: v for k, v in op.attributes.items() if k != name}) for name in names]
        for simpler in (*fewer, *bare):
            operations = upstream([simpler if other is op else other for other in program.operations], program.outputs)
            if smaller := _rebuilt(subject, operations, subject.samples[0]):
                yield smaller


def _changed(subject: Subject, slots: Collection[Slot], kept: slice) -> Subject | None:
    def changed(owner: str, part: str, value: Any) -> Any:
        for slot in (slot for slot in slots if (slot.owner, slot.part) == (owner, part)):
            if slot.is_axis:
                value = value[(slice(None),) * slot.place + (kept,)]
            else:
                numbers = np.array(value)
                numbers.flat[slot.place] = kept.stop - kept.start
                is_array = isinstance(value, np.ndarray)
                value = numbers if is_array else tuple(numbers.tolist()) if numbers.ndim else int(numbers)
        return value

    def operand(owner: str, x: Tensor | Initializer | None) -> Tensor | Initializer | None:
        if not isinstance(x, Initializer):
            return x
        has_scales = x.scales is not None and x.scales.size > 1 and Slot(owner, x.role, x.axis, True) in slots
        scales = x.scales[kept] if x.scales is not None and has_scales else x.scales
        return replace(x, value=changed(owner, x.role, x.value), scales=scales)

    operations = [
        replace(
            op,
            operands=tuple(operand(op.outputs[0].name, x) for x in op.operands),
            attributes={key: changed(op.outputs[0].name, key, value) for key, value in op.attributes.items()},
        )
        for op in subject.program.operations
    ]
    return _rebuilt(subject, operations, {name: changed(name, "", x) for name, x in subject.samples[0].items()})


def _rebuilt(subject: Subject, operations: list[Operation], inputs: Mapping[str, NDArray[Any]]) -> Subject | None:
    """With every shape inferred again. None if that is no valid program."""
    program, rebuilt = subject.program, []
    read = {x.name for op in operations for x in op.inputs}
    sources = [replace(x, shape=inputs[x.name].shape) for x in program.inputs if x.name in read]
    tensors = {x.name: x for x in sources}
    try:
        for op in operations:
            draft = replace(op, operands=tuple(tensors[x.name] if isinstance(x, Tensor) else x for x in op.operands))
            results = lookup(op.operator).outputs(_as_real(draft))[: len(op.outputs)]
            outputs = [replace(y, shape=result.shape) for y, result in zip(op.outputs, results, strict=True)]
            if any(0 in y.shape or y.element != result.element for y, result in zip(outputs, results, strict=True)):
                return None
            if any(new.size > max(old.size, _TINY) for old, new in zip(op.outputs, outputs, strict=True)):
                return None  # as with a shorter stride
            tensors |= {y.name: y for y in outputs}
            rebuilt.append(_contiguous(replace(draft, outputs=tuple(outputs))))
        smaller = Program.of(
            sources, rebuilt, [tensors[y.name] for y in program.outputs], program.profile, program.opset
        )
        found = Subject(smaller, [{x.name: inputs[x.name].copy() for x in sources}], subject.premises)
        with np.errstate(all="ignore"):
            goldens = {name: expected.golden for name, expected in found.expected(0).items()}
        smaller.to_onnx()
    except Exception:  # shapes that do not fit reach code which expects that they do
        return None
    return found if all(goldens[y.name].size == y.size for y in smaller.outputs) else None


def _as_real(op: Operation) -> Operation:
    """Shapes are inferred for the operator between the steps that quantise."""

    def real(x: Tensor | Initializer | None) -> Tensor | Initializer | None:
        if isinstance(x, Initializer) and x.scales is not None:
            return replace(x, value=np.broadcast_to(np.float32(0), x.value.shape))
        return replace(x, quantization=None) if isinstance(x, Tensor) else x

    return replace(op, operands=tuple(map(real, op.operands)))


def _contiguous(op: Operation) -> Operation:
    """Plugins may hand an array's memory to their runtime."""
    attributes = {key: x.copy() if isinstance(x, np.ndarray) else x for key, x in op.attributes.items()}
    operands = (replace(x, value=x.value.copy()) if isinstance(x, Initializer) else x for x in op.operands)
    return replace(op, operands=tuple(operands), attributes=attributes)
