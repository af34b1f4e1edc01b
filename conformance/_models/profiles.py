"""The profiles in which a model can be judged. It runs unchanged, so a float model has no case in an integer one."""

from collections.abc import Sequence

import numpy as np

from conformance._ir.profile import Profile
from conformance._ir.tensors import Tensor
from conformance._judge.reference import evaluate
from conformance._models.tracing import Trace
from conformance._spec.quantisation import Quantize
from conformance._spec.spec import spec_of


def fitting(trace: Trace, offered: Sequence[Profile]) -> list[Profile]:
    floats = [profile for profile in offered if not profile.quantized and not profile.scaled]
    grids = [op for op in trace.operations if spec_of(op).decodes or isinstance(spec_of(op), Quantize)]
    varying = [op for op in grids if op.output.name not in trace.fixed]
    looked_up = {op.outputs[0] for op in trace.operations if op.inputs and op.inputs[0].name in trace.fixed}
    static = [op for op in varying if op.inputs[1].name in trace.fixed and op.inputs[0] not in looked_up]
    stored = (op.inputs[0] if spec_of(op).decodes else op.output for op in (static if floats else varying))
    widths = {x.dtype.itemsize for x in stored}
    integers = [p for p in offered if p.quantized and np.dtype(p.operand).itemsize in widths]
    usual = [p for p in integers if not p.power_of_two and p.weights == "int8"]
    integers = usual or [
        p for p in integers if not p.power_of_two or _are_powers_of_two(trace, [op.inputs[1] for op in grids])
    ]
    # A device that promises only faithful integers is not held to more by its float profile.
    if integers and all(profile.rounding == "faithful" for profile in integers):
        return integers
    return [profile for profile in offered if profile in (*floats, *integers)]


def _are_powers_of_two(trace: Trace, scales: list[Tensor]) -> bool:
    if not all(x.name in trace.fixed for x in scales):
        return False
    return all((np.frexp(value)[0] == 0.5).all() for value in evaluate(trace.operations, {}, scales).values())
