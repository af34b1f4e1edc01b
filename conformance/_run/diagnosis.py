"""Finding the first wrong layer, and the profile that a wrong answer would have been right in."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from conformance._base.errors import CaseEnded, Declined, Unjudgeable, WrongAnswer
from conformance._base.text import product
from conformance._ir.operations import Operation, upstream
from conformance._ir.profile import Profile
from conformance._ir.program import Program, cut
from conformance._ir.tensors import Arrays
from conformance._ir.view import as_node
from conformance._judge import trivial
from conformance._judge.compare import compare
from conformance._judge.reference import golden_outputs
from conformance._run.clues import gist
from conformance._run.exam import Exam
from conformance._run.facts import computing
from conformance._run.trial import Attempt, Narrowed, Subject, Trial
from conformance._worker.link import Link

_DEEPEST_FUSION = 4  # layers


class Probe:
    """Tries further programs on the device, to see whether they end as a case did."""

    def __init__(self, trial: Trial, device: Link, error: CaseEnded) -> None:
        self.trial, self.device = trial, device
        self._kind, self._gist = type(error), None if isinstance(error, WrongAnswer) else gist(str(error))

    def is_alike(self, error: BaseException | None) -> bool:
        return isinstance(error, self._kind) and self._gist in (None, gist(str(error)))

    def fails(self, subject: Subject) -> Narrowed | None:
        """Raises `Declined` or `Unjudgeable` if it gets no verdict."""
        exam = Exam(self.trial, self.device)
        try:
            exam.run_all(subject)
        except Declined:
            raise
        except CaseEnded as error:
            if self.is_alike(error) and exam.latest:
                return Narrowed(exam.latest, [], "node", str(error))
        return None

    def attempt(self, subject: Subject) -> Attempt | None:
        with suppress(Declined, Unjudgeable):
            if found := self.fails(subject):
                return found.attempt
        return None


def locate(attempt: Attempt, probe: Probe) -> Narrowed:
    """The fewest layers that go wrong as this call did."""
    alone = attempt.subject.only(attempt.index)
    if not (found := probe.fails(alone)):
        return Narrowed(attempt, ["it is right when loaded afresh and run once: look at state"], "calls")
    if len(computing(alone.program)) > 1:
        return _first_wrong_layer(found, probe)
    if (lowered := alone.program.lowered()) is not alone.program:
        with suppress(Declined, Unjudgeable):
            if inner := probe.fails(Subject(lowered, alone.samples, alone.premises)):
                return replace(_first_wrong_layer(inner, probe), diagnosis=[])
    return found


def _first_wrong_layer(whole: Narrowed, probe: Probe) -> Narrowed:
    """Bisect the graph by cutting it short. Exposing all layers at once would undo the fusion that may be at fault."""
    subject = whole.attempt.subject
    program, (inputs,) = subject.program, subject.samples
    layers = [op for op in program.parts if op.inputs]

    def failure(op: Operation) -> Narrowed | None:
        if op.outputs == program.outputs:
            return whole
        return probe.fails(_on(cut(program, op.outputs), inputs, subject))

    ends = sorted((op for op in layers if op.output in program.outputs), key=lambda op: op.output.name != whole.wrong)
    wrong, how = next(((op, found) for op in ends if (found := failure(op))), (None, whole))
    if wrong is None:
        alone = "each output is right when it is computed alone: look at tensors with several readers"
        return replace(whole, diagnosis=[alone], scope="together")
    suspects = upstream(layers, wrong.inputs)
    while suspects:
        middle = suspects[len(suspects) // 2]
        before = set(upstream(layers, middle.outputs))
        if found := failure(middle):
            wrong, how = middle, found
            suspects = [op for op in suspects if op in before and op is not middle]
        else:
            suspects = [op for op in suspects if op not in before]
    place = "".join(f"; {line}" for line in how.message.splitlines() if line.startswith("where: "))
    line = f"first wrong layer: {layers.index(wrong) + 1} of {len(layers)}, {_describe(wrong)}{place}"
    return replace(_fewest_layers(how, probe), diagnosis=[line])


def _fewest_layers(found: Narrowed, probe: Probe) -> Narrowed:
    """The last layer alone, on the goldens of its operands, and then with ever more of those before it."""
    subject = found.attempt.subject
    program, (inputs,) = subject.program, subject.samples
    steps = computing(program)
    makers = {y.name: op for op in steps for y in op.outputs}
    kept = {steps[-1]}
    tails: list[Program] = []
    while len(kept) < len(steps) and len(tails) < _DEEPEST_FUSION:
        tails.append(_tail(program, [op for op in steps if op not in kept]))
        kept |= {makers[x.name] for op in kept for x in op.inputs if x.name in makers}
    computed = list(dict.fromkeys(x for tail in tails for x in tail.inputs if x.name in makers))
    with np.errstate(all="ignore"), suppress(Declined, Unjudgeable):
        goldens = golden_outputs(before := cut(program, computed), inputs) if computed else {}
        values = {
            x.name: goldens[x.name].astype(x.dtype).reshape(x.shape) for x in (before.outputs if computed else ())
        }
        for tail in tails:
            if smaller := probe.fails(_on(tail, {**inputs, **values}, subject)):
                return smaller
    return found if len(kept) == len(steps) else replace(found, scope="somewhere")


def _tail(program: Program, dropped: Sequence[Operation]) -> Program:
    operations = upstream([op for op in program.operations if op not in dropped], program.outputs)
    made = {y.name for op in operations for y in op.outputs}
    inputs = dict.fromkeys(x for op in operations for x in op.inputs if x.name not in made)
    return Program.of(inputs, operations, program.outputs, program.profile, program.opset)


def _on(program: Program, values: Arrays, like: Subject) -> Subject:
    return Subject(program, [{x.name: values[x.name] for x in program.inputs}], like.premises)


def is_within(attempt: Attempt, profile: Profile) -> bool:
    """Whether the same answer to the same program would pass in this profile, with limits that say something."""
    assert attempt.outputs is not None
    subject, inputs = attempt.subject.in_profile(profile), attempt.subject.samples[attempt.index]
    tensors = {y.name: y for y in subject.program.outputs}
    try:
        return all(
            compare(attempt.outputs[name], expected).passed
            and not trivial.admitted(tensors[name], [expected], [inputs])
            for name, expected in subject.expectations(attempt.index, attempt.outputs)
        )
    except Unjudgeable:
        return False


def _describe(op: Operation) -> str:
    node, window = as_node(op), ""
    if {"kernel_shape", "strides"} <= op.attributes.keys():
        window = f" {product(op.attributes['kernel_shape'])}, stride {product(op.attributes['strides'])},"
    shapes = f"{product(op.inputs[0].shape)} → {product(op.output.shape)}"
    return f"{op.output.name} = {type(node).__name__ if node else op.operator}{window} {shapes}"
