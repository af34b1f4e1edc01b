"""What can be said of an operation without its data. Causes are told in these words."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from conformance._base.text import product
from conformance._ir.operations import Initializer, Operation
from conformance._ir.program import Program
from conformance._ir.tensors import Tensor
from conformance._ops.operator import attributes_of, lookup
from conformance._spec.spec import spec_of

_IMAGE = ("batch", "channel count", "height", "width")
_LONGEST_LIST = 12
_NEUTRAL = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}


class Facts(NamedTuple):
    operator: str
    profile: str
    traits: tuple[str, ...]
    """Clauses that are true of it."""
    sizes: tuple[tuple[str, int], ...]
    behind: tuple[str, ...] = ()
    """The operators whose results it reads."""


def computing(program: Program) -> list[Operation]:
    """Without constants, and what follows from them alone."""
    live, found = {x.name for x in program.inputs}, []
    for op in program.operations:
        if any(x.name in live for x in op.inputs):
            live.update(y.name for y in op.outputs)
            found.append(op)
    return found or list(program.operations)


def facts_of(program: Program) -> list[Facts]:
    """For each computing operation. They include those of the operation before it, with which it may be fused."""
    made: dict[str, Facts] = {}
    given, found = {x.name for x in program.inputs}, []
    for op in computing(program):
        constant = {x.name for x in op.inputs if x.name not in made and x.name not in given}
        traits, sizes = list(_traits(op, constant)), list(_sizes(op))
        before = [made[x.name] for x in op.inputs if x.name in made]
        made |= dict.fromkeys(
            (y.name for y in op.outputs), Facts(op.operator, program.profile.name, tuple(traits), tuple(sizes))
        )
        for other in before[:1]:
            traits += [f"in the {other.operator}, {trait}" for trait in other.traits]
            sizes += [(f"in the {other.operator}, {name}", size) for name, size in other.sizes]
        found.append(
            Facts(
                op.operator,
                program.profile.name,
                tuple(map(sys.intern, dict.fromkeys(traits))),
                tuple((sys.intern(name), size) for name, size in sizes),
                tuple(dict.fromkeys(other.operator for other in before)),
            )
        )
    return found


def settings_of(op: Operation) -> dict[str, Any]:
    """Its attributes, and the operands that act like them: a few constant numbers."""
    small = {
        role: x.value.tolist()
        for role, x in op.initializers.items()
        if x.value.size <= _LONGEST_LIST and x.value.ndim <= 1 and not x.ignored and x.scales is None
        if x.value.dtype == np.int64 or not x.value.ndim
    }
    return {name: value for name, value in (attributes_of(op) | small).items() if not isinstance(value, np.ndarray)}


def spelled(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(spelled, value))}]"
    return format(value, ".4g") if isinstance(value, float) else str(value)


def _traits(op: Operation, constant: set[str]) -> Iterator[str]:
    x, y, settings = next(iter(op.inputs), op.outputs[0]), op.outputs[0], settings_of(op)
    yield f"the input is {x.dtype}"
    yield f"the input is {'quantised' if x.quantization else 'real' if x.dtype.kind == 'f' else 'whole numbers'}"
    yield f"the input has rank {len(x.shape)}"
    if y.dtype != x.dtype:
        yield f"the output is {y.dtype}"
    if x.quantization:
        yield f"the input's zero point is {'not ' * bool(x.quantization.zero_point)}0"
    if len(op.outputs) > 1:
        yield f"it has {len(op.outputs)} outputs"
    if op.opset:
        yield f"the opset is {op.opset}"
    if len(op.inputs) > 1:
        yield f"the operands {'have one shape' if len({x.shape for x in op.inputs}) == 1 else 'differ in shape'}"
    if (groups := settings.get("group", 1)) > 1:
        yield "it is depthwise" if groups == x.shape[1] else "it is grouped but not depthwise"
    if isinstance(axis := settings.get("axis"), int) and x.shape:
        yield f"the axis is {'not ' * (axis % len(x.shape) != len(x.shape) - 1)}the last"
    yield from _operands(op, constant)
    yield from _of_settings(settings)


def _operands(op: Operation, constant: set[str]) -> Iterator[str]:
    described = lookup(op.operator)
    roles = described.roles if op.operands else []
    for place, role in enumerate(roles):
        operand = op.operands[place] if place < len(op.operands) else None
        if place:
            yield f"{role} is {'absent' if operand is None else 'given'}"
        if operand is not None and len(roles) > 1 and described.may_vary(role):
            is_constant = isinstance(operand, Initializer) or operand.name in constant
            yield f"{role} is {'not ' * (not is_constant)}a constant"


def _of_settings(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if value is None:
            continue
        numbers = _numbers(value)
        if name in _NEUTRAL and set(numbers) <= {_NEUTRAL[name]}:
            yield f"it has no {name}"
            continue
        yield f"{name} is {spelled(value)}"
        if name in _NEUTRAL:
            yield f"it has {name}"
        if len(set(numbers)) > 1:
            yield f"{name} is uneven"
        if isinstance(value, float) and value:
            yield f"{name} is not 0"
        if numbers and min(numbers) < 0:
            yield f"{name} is negative"


def _sizes(op: Operation) -> Iterator[tuple[str, int]]:
    x, y, settings = next(iter(op.inputs), op.outputs[0]), op.outputs[0], settings_of(op)
    if isinstance(axis := settings.get("axis"), int) and -len(x.shape) <= axis < len(x.shape):
        yield "the length along the axis", x.shape[axis]
    for name, value in settings.items():
        if (numbers := _numbers(value)) and name not in ("axis", "axes", "perm", "to"):
            yield name if isinstance(value, int) else f"the largest value in {name}", min(max(numbers), 2**62)
    yield from _dimensions("input", x)
    yield from _dimensions("output", y)
    if op.operands and (terms := spec_of(op).terms(op.parts[0])) > 1:
        yield "the number of terms in a sum", int(terms)
    if len(op.inputs) > 2:
        yield "the number of inputs", len(op.inputs)


def _dimensions(whose: str, x: Tensor) -> Iterator[tuple[str, int]]:
    if len(x.shape) == len(_IMAGE):
        yield from ((f"the {whose}'s {name}", size) for name, size in zip(_IMAGE, x.shape, strict=True))
    if x.shape:
        yield f"the {whose}'s first axis", x.shape[0]
        yield f"the {whose}'s last axis", x.shape[-1]
    yield f"the {whose}'s size", x.size


def _numbers(value: object) -> Sequence[int]:
    values = value if isinstance(value, list | tuple) else [value]
    return [int(number) for number in values if isinstance(number, int)]


def describe_program(program: Program) -> str:
    """A small one in a line, with all that is needed to build it but its values."""

    def described(op: Operation) -> str:
        settings = settings_of(op)
        parts = [product(x.shape) for x in op.inputs]
        parts += [f"{role} {product(x.value.shape)}" for role, x in op.initializers.items() if x.value.ndim]
        parts = [part for part in parts if part.partition(" ")[0] not in settings]
        for name, value in settings.items():
            is_neutral = name in _NEUTRAL and set(_numbers(value)) <= {_NEUTRAL[name]}
            is_usual = value is None or is_neutral or (name, value) in (("group", 1), ("auto_pad", "NOTSET"))
            if (name in op.attributes or name in op.initializers) and not is_usual and name != "kernel_shape":
                parts.append(f"{name}={spelled(value)}")
            elif name == "kernel_shape" and value and not op.initializers:
                parts.append(f"kernel {product(value)}")
        return f"{op.operator}({', '.join(parts)})"

    steps = computing(program)
    if len(steps) > 5:
        return f"{len(steps):,} nodes that end in {described(steps[-1])}"
    dtypes = sorted({x.dtype.name for x in program.inputs} - {"float32"})
    return " → ".join(map(described, steps)) + f" on {' and '.join(dtypes)}" * bool(dtypes)
