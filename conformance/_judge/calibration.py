"""Turning a float program into one with scales.

They are calibrated layer by layer on the new program itself. The sums of an integer one are exact, so the result is
the same on every machine, BLAS and NumPy version.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import Floats
from conformance._ir.operations import Operation, upstream
from conformance._ir.profile import Profile, profile_opset
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays, Quantization, Tensor, is_real
from conformance._judge.reference import apply, flow, walk, widened
from conformance._spec.spec import covering, spec_of

Batch = list[NDArray[Any]]  # a tensor's value in each sample; a constant has one for all


def for_profile(
    program: Program, samples: Sequence[Arrays], profile: Profile, output_range: float = 1.0
) -> tuple[Program, list[Arrays]]:
    """A float program and its inputs, as a device with this profile gets them.

    Quantised outputs, or else scaled operands, get `output_range` of their calibrated range: less than 1 makes them
    saturate.
    """
    if not (profile.quantized or profile.scaled):
        return replace(program, profile=profile), [_stored(program.inputs, sample) for sample in samples]
    if any(op.output.element in ("float16", "float64") for op in program.parts):
        raise Unjudgeable(f"only float32 programs are quantised for {profile}")
    if any((op.opset or math.inf) < profile_opset(profile) for op in program.operations):
        raise Unjudgeable(f"{profile} needs opset {profile_opset(profile)}, and this graph is for {program.opset}")
    program = replace(program, opset=max(program.opset, profile_opset(profile)))
    if profile.scaled:
        stored = [_stored(program.inputs, sample) for sample in samples]
        return _with_scaled_operands(program, stored, profile, output_range), stored
    for op in program.parts:
        if not spec_of(op).in_integers(op) and any(map(is_real, (*op.inputs, op.output))):
            raise Unjudgeable(f"this {op.operator} is covered in float profiles only")
    calibrator = _Calibrator(_with_weights(program.lowered()), profile, output_range)
    inputs = [calibrator.input(tensor, [sample[tensor.name] for sample in samples]) for tensor in program.inputs]
    stored = [_stored(inputs, sample) for sample in samples]
    values = [widened(program, sample) for sample in stored]
    batches = {x.name: [sample[x.name] for sample in values] for x in inputs}
    list(flow(calibrator.program.parts, batches, calibrator.step, wanted=()))
    outputs = [calibrator.tensors.get(tensor.name, tensor) for tensor in program.outputs]
    operations = map(calibrator.quantized, calibrator.program.operations)
    return Program.of(inputs, operations, outputs, profile, program.opset), stored


def _with_weights(program: Program) -> Program:
    constants = {op.output: apply(op, []) for op in program.parts if not op.operands}
    operations = [spec_of(op).with_weights(op, constants) for op in program.operations]
    needed = upstream(operations, program.outputs)
    return Program.of(program.inputs, needed, program.outputs, program.profile, program.opset)


def _with_scaled_operands(program: Program, samples: Sequence[Arrays], profile: Profile, reach: float) -> Program:
    scaled = {}

    def step(original: Operation, batches: list[Batch]) -> Batch:
        op = scaled[original] = spec_of(original).scaled(original, reach, *batches)
        return [apply(op, sample) for sample in _by_sample(batches)]

    values = [widened(program, sample) for sample in samples]
    with np.errstate(invalid="ignore", over="ignore"):  # NaN and infinity are legal inputs
        walk(program, {x.name: [sample[x.name] for sample in values] for x in program.inputs}, step)
    operations = [scaled.get(op, op) for op in program.operations]
    return Program.of(program.inputs, operations, program.outputs, profile, program.opset)


def _by_sample(batches: list[Batch]) -> list[list[NDArray[Any]]]:
    return [[batch[index % len(batch)] for batch in batches] for index in range(max(map(len, batches), default=1))]


def _stored(inputs: Sequence[Tensor], sample: Arrays) -> Arrays:
    return {
        x.name: x.quantization.quantize(sample[x.name])
        if x.quantization
        else np.array(sample[x.name], x.dtype, order="C")
        for x in inputs
    }


class _Calibrator:
    def __init__(self, program: Program, profile: Profile, output_range: float) -> None:
        self.program, self.profile, self.output_range = program, profile, output_range
        self.tensors: dict[str, Tensor] = {}
        self.operations: dict[Operation, Operation] = {}

    def input(self, tensor: Tensor, values: Sequence[ArrayLike]) -> Tensor:
        if not is_real(tensor):
            return tensor
        return self._quantized(tensor, covering(*_extent(values), self.profile))

    def step(self, original: Operation, batches: list[Batch]) -> Batch:
        """Quantise one operation, and return its stored output for each sample."""
        samples = _by_sample(batches)
        if not is_real(original.output):
            return [apply(original, sample) for sample in samples]
        if not all(np.isfinite(constant.value).all() for constant in original.initializers.values()):
            raise Unjudgeable(f"{self.profile.operand} cannot hold NaN or infinity")
        spec = spec_of(original)
        op = self._reading(original)
        computed = (
            None if x in self.program.inputs else batch for x, batch in zip(original.inputs, batches, strict=True)
        )
        op = spec.quantized(op, self.profile, *computed)
        results = [np.atleast_1d(spec.real(op, *sample)) for sample in samples]
        chosen = spec.fixed_quantization(op, self.profile) or self._calibrated(op, results)
        self.operations[original] = replace(op, outputs=(self._quantized(op.output, chosen),))
        return [chosen.quantize(result).astype(np.float64) for result in results]

    def quantized(self, original: Operation) -> Operation:
        """After all steps. An output that nothing reads gets a scale too, or no compiler would take the operation."""
        if original in self.operations:
            return self.operations[original]
        op = self._reading(original)
        kept = next((x.quantization for x in op.inputs), None)
        unread = (replace(y, quantization=kept) if is_real(y) else y for y in op.outputs)
        return replace(op, outputs=tuple(self.tensors.get(y.name, y) for y in unread))

    def _reading(self, op: Operation) -> Operation:
        operands = (self.tensors.get(x.name, x) if isinstance(x, Tensor) else x for x in op.operands)
        return replace(op, operands=tuple(operands))

    def _calibrated(self, op: Operation, results: list[Floats]) -> Quantization:
        low, high = _extent(results)
        readers = [reader for reader in self.program.parts if op.output in reader.inputs]
        if op.output in self.program.outputs:
            low, high = low * self.output_range, high * self.output_range
        elif len(readers) == 1:  # as converters do, spend no steps on values that an activation discards
            low, high = spec_of(readers[0]).passes(readers[0], low, high)
        return covering(low, high, self.profile, spec_of(op).finest_scale(op))

    def _quantized(self, tensor: Tensor, chosen: Quantization) -> Tensor:
        self.tensors[tensor.name] = replace(tensor, quantization=chosen)
        return self.tensors[tensor.name]


def _extent(values: Sequence[ArrayLike]) -> tuple[float, float]:
    return float(np.min([np.min(value) for value in values])), float(np.max([np.max(value) for value in values]))
