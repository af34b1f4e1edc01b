"""A subject of many independent instances, in portions whose goldens and limits fit in little memory."""

from collections.abc import Iterator

from conformance._ir.program import cut
from conformance._ir.tensors import Tensor
from conformance._run.trial import Subject

MOST_JUDGED = 12_000_000  # output elements over all samples; each takes 24 bytes
_PORTION = MOST_JUDGED // 3


def judged_size(subject: Subject) -> int:
    return sum(y.size for y in subject.program.outputs) * len(subject.samples)


def portions(subject: Subject) -> Iterator[Subject]:
    """The subject itself, unless it is too large. The outputs of one operation stay together."""
    if judged_size(subject) <= MOST_JUDGED:
        yield subject
        return
    makers = {y: op for op in subject.program.operations for y in op.outputs}
    outputs: list[Tensor] = []
    for y in subject.program.outputs:
        is_full = sum(x.size for x in (*outputs, y)) * len(subject.samples) > _PORTION
        if outputs and is_full and makers.get(y) is not makers.get(outputs[-1]):
            yield _giving(subject, outputs)
            outputs = []
        outputs.append(y)
    yield _giving(subject, outputs)


def _giving(subject: Subject, outputs: list[Tensor]) -> Subject:
    program = cut(subject.program, outputs)
    samples = [{x.name: sample[x.name] for x in program.inputs} for sample in subject.samples]
    return Subject(program, samples, subject.premises)
