"""Finding the first wrong layer, and the profile that a wrong answer would have been right in."""

from collections.abc import Sequence
from contextlib import suppress

from conformance._base.errors import CaseEnded, Declined, Unjudgeable
from conformance._ir.operations import Operation, upstream
from conformance._ir.profile import Profile
from conformance._ir.program import cut
from conformance._ir.view import as_node
from conformance._judge import trivial
from conformance._judge.compare import compare
from conformance._run.exam import Exam
from conformance._run.trial import Attempt, Subject, Trial
from conformance._worker.link import Link


def first_wrong_layer(trial: Trial, device: Link, attempt: Attempt) -> list[str]:
    """Bisect the graph by cutting it short. Exposing all layers at once would undo the fusion that may be at fault."""
    program, inputs = attempt.subject.program, attempt.subject.samples[attempt.index]
    layers = [op for op in program.parts if op.inputs]
    if len(layers) < 2:
        return []

    def failure(op: Operation) -> str | None:
        part = cut(program, op.outputs)
        try:
            Exam(trial, device).run_all(Subject(part, [{x.name: inputs[x.name] for x in part.inputs}], trial.premises))
        except Declined:
            raise
        except CaseEnded as error:
            return str(error)
        return None

    ends = (op for op in layers if op.output in program.outputs)
    wrong, how = next(((op, found) for op in ends if (found := failure(op))), (None, ""))
    if wrong is None:
        return ["each output is right when loaded afresh and alone: look at state, or at tensors with several readers"]
    suspects = upstream(layers, wrong.inputs)
    while suspects:
        middle = suspects[len(suspects) // 2]
        before = set(upstream(layers, middle.outputs))
        if found := failure(middle):
            wrong, how = middle, found
            suspects = [op for op in suspects if op in before and op is not middle]
        else:
            suspects = [op for op in suspects if op not in before]
    place = "".join(f"; {line}" for line in how.splitlines() if line.startswith("where: "))
    return [f"first wrong layer: {layers.index(wrong) + 1} of {len(layers)}, {_describe(wrong)}{place}"]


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


def failing(trial: Trial, device: Link, error: CaseEnded, subject: Subject) -> Attempt | None:
    """The call in which this subject ends as a case did, if it does."""
    exam = Exam(trial, device)
    with suppress(CaseEnded, Unjudgeable):
        try:
            exam.run_all(subject)
        except type(error):
            return exam.latest
    return None


def _describe(op: Operation) -> str:
    def dimensions(shape: Sequence[int]) -> str:
        return "×".join(map(str, shape)) or "a scalar"

    node, window = as_node(op), ""
    if {"kernel_shape", "strides"} <= op.attributes.keys():
        window = f" {dimensions(op.attributes['kernel_shape'])}, stride {dimensions(op.attributes['strides'])},"
    shapes = f"{dimensions(op.inputs[0].shape)} → {dimensions(op.output.shape)}"
    return f"{op.output.name} = {type(node).__name__ if node else op.operator}{window} {shapes}"
