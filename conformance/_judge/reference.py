"""Programs evaluated with the goldens. A value of rank 0 is held as one of rank 1."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays, Tensor, ends, is_real, quantization
from conformance._ops.constants import constant_value
from conformance._spec.spec import spec_of

T = TypeVar("T")


def walk(program: Program, inputs: Mapping[str, T], step: Callable[[Operation, list[T]], T]) -> dict[str, T]:
    """Apply `step` to each operation, keeping a value only while something still reads it."""
    names = [tensor.name for tensor in program.outputs]
    values = dict(inputs) | dict(flow(program.parts, inputs, step, set(names)))
    return {name: values[name] for name in names}


def flow(
    parts: Sequence[Operation], known: Mapping[str, T], step: Callable[[Operation, list[T]], T], wanted: Container[str]
) -> Iterator[tuple[str, T]]:
    """Gives each wanted result as it comes. Where one is also known, its readers get the known value."""
    reads = {op: [tensor.name for tensor in op.inputs] for op in parts}
    last_reader = {name: op for op, names in reads.items() for name in names}
    values = dict(known)
    for op, names in reads.items():
        result = step(op, [values[name] for name in names])
        for name in names:
            if last_reader[name] is op:
                values.pop(name, None)
        if op.output.name in last_reader:
            values.setdefault(op.output.name, result)
        if op.output.name in wanted:
            yield op.output.name, result


def widened(program: Program, inputs: Arrays) -> dict[str, NDArray[Any]]:
    """Inputs as the goldens take them."""
    return {
        x.name: np.atleast_1d(np.asarray(inputs[x.name], np.float64 if is_real(x) else None)) for x in program.inputs
    }


def golden_outputs(program: Program, inputs: Arrays) -> dict[str, NDArray[Any]]:
    """The right answer: in float64, or for quantised outputs from exact sums, with ties rounded to even."""
    return stepwise(program, inputs, lambda op, exact, stored: np.rint(exact))


def stepwise(
    program: Program, inputs: Arrays, rounded: Callable[[Operation, Floats, list[Floats]], Floats]
) -> dict[str, NDArray[Any]]:
    """The outputs, when `rounded` makes each quantised result of its exact steps and its stored operands."""

    def step(op: Operation, operands: list[NDArray[Any]]) -> NDArray[Any]:
        if not op.output.quantization:
            return apply(op, operands)
        return store(op.output, rounded(op, steps(op, operands), operands))

    return walk(program, widened(program, inputs), step)


def apply(op: Operation, operands: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.atleast_1d(spec_of(op).golden(op, *operands))


def constant_of(op: Operation) -> NDArray[Any]:
    """The result of an operation with no operands, as it is stored: in float64, large weights would not fit."""
    return np.atleast_1d(constant_value(op.attributes))


def operands_for(op: Operation, stored: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Reals in float64, unless it only selects some, as from a table of embeddings."""
    narrow = spec_of(op).selects(op)
    return [np.asarray(x, np.float64 if x.dtype.kind == "f" and not narrow else None) for x in stored]


def evaluate(operations: Sequence[Operation], known: Arrays, wanted: Sequence[Tensor]) -> dict[str, NDArray[Any]]:
    """These tensors, when each result is rounded to its own dtype. `known` has the values to start from."""

    def step(op: Operation, operands: list[NDArray[Any]]) -> NDArray[Any]:
        found = apply(op, operands_for(op, operands)) if op.operands else constant_of(op)
        return found.astype(op.output.dtype, copy=False)

    start = {name: np.atleast_1d(x) for name, x in known.items()}
    with np.errstate(all="ignore"):
        found = dict(flow(needed(operations, wanted, known), start, step, {y.name for y in wanted}))
    return {y.name: (start | found)[y.name].reshape(y.shape) for y in wanted}


def needed(operations: Sequence[Operation], wanted: Iterable[Tensor], known: Container[str]) -> list[Operation]:
    """The parts that lead from known tensors to these. Constants come as late as they can, so that few are alive."""
    makers = {part.output.name: part for op in operations for part in op.parts}
    ordered: dict[Operation, None] = {}
    kept = {y.name for y in wanted}
    for part in reversed(makers.values()):
        if part.output.name in kept:
            kept.update(x.name for x in part.inputs if x.name not in known)
    constant: set[str] = set()

    def place(part: Operation) -> None:
        for x in part.inputs:
            if x.name in constant and x.name in kept and makers[x.name] not in ordered:
                place(makers[x.name])
        ordered[part] = None

    for name, part in makers.items():
        if all(x.name in constant and x.name not in known for x in part.inputs):
            constant.add(name)
        elif name in kept:
            place(part)
    for y in wanted:
        if y.name in constant:
            place(makers[y.name])
    return list(ordered)


def steps(op: Operation, stored: Sequence[Floats]) -> Floats:
    """A quantised operation's result in steps of its output's scale, not yet rounded."""
    return np.atleast_1d(spec_of(op).steps(op, *stored))


def store(tensor: Tensor, whole_steps: Floats) -> Floats:
    """Add the zero point and saturate."""
    stored = whole_steps + quantization(tensor).zero_point
    return stored.clip(*ends(quantization(tensor).dtype), out=stored)


def roundings(program: Program) -> list[Operation]:
    return [op for op in program.parts if spec_of(op).is_rounded(op) and is_real(op.output)]


def rounds_twice(program: Program) -> bool:
    """Whether any output goes through more than one rounding."""
    rounding = set(roundings(program))
    unrounded = {x.name: 0 for x in program.inputs}
    return max(walk(program, unrounded, lambda op, before: max(before, default=0) + (op in rounding)).values()) > 1


def terms(op: Operation) -> int:
    """How many all of its outputs sum together."""
    return op.output.size * spec_of(op).terms(op)


def multiply_adds(program: Program) -> int:
    return sum(terms(op) for op in program.parts if spec_of(op).is_layer)
