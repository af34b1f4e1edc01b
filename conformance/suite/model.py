"""The cases of a user's own model. The whole model shows what fusions do; its segments show what depth would hide."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from conformance._base.errors import Declined, Unjudgeable
from conformance._ir.profile import Profile
from conformance._models.model import Model, Sample
from conformance._models.narrowing import narrow
from conformance._models.profiles import fitting
from conformance._models.segments import cuts
from conformance._models.subject import ModelSubject, Testimony, in_segments, whole
from conformance._models.tracing import Trace
from conformance._run.exam import Body, Exam
from conformance._run.trial import Ending
from conformance.suite._catalog import Case, any_profile

GROUP = "model"

_DRAWN_FOR_WHOLE, _DRAWN_FOR_SEGMENTS = 3, 2  # samples, unless more are needed for a verdict


def cases(models: Mapping[str, Model | Declined], profiles: Sequence[Profile]) -> Iterator[tuple[Case, Profile]]:
    for name, model in models.items():
        if isinstance(model, Declined):
            yield _case(name, partial(_declined, str(model))), profiles[0]
        elif not (chosen := fitting(model.trace, profiles)):
            reason = f"the model runs unchanged, and {', '.join(profiles)} does not describe its arithmetic"
            yield _case(name, partial(_declined, reason)), profiles[0]
        else:
            has_segments = bool(cuts(model.source, model.trace))
            for profile in chosen:
                yield _case(name, partial(_whole, model)), profile
                if has_segments:
                    yield _case(f"{name}/segments", partial(_segments, model)), profile


def _case(name: str, body: Body) -> Case:
    return Case(GROUP, name, "extended", quick=True, applies=any_profile, body=body, narrow=narrow)


def _declined(reason: str, exam: Exam) -> None:
    raise Declined(reason)


def _whole(model: Model, exam: Exam) -> None:
    hearing = _Hearing(model, exam, _DRAWN_FOR_WHOLE, lambda testimony: not testimony.silent)
    for trace, samples in hearing.batches():
        subject = whole(model.source, trace, [sample.inputs for sample in samples], exam.profile)
        hearing.judge(subject, samples, timed=not hearing.judged)
    if doubt := hearing.concluded().doubt():
        raise Unjudgeable(f"{doubt}. Give inputs that it answers to with --device-model-data")


def _segments(model: Model, exam: Exam) -> Ending:
    hearing = _Hearing(model, exam, _DRAWN_FOR_SEGMENTS, lambda testimony: bool(testimony.telling))
    for trace, samples in hearing.batches():
        for subject in in_segments(model.source, trace, [sample.inputs for sample in samples], exam.profile):
            hearing.judge(subject, samples)
    if not (testimony := hearing.concluded()).telling:
        raise Unjudgeable(testimony.doubt())
    silent = f"; {len(testimony.silent):,} more say nothing on these inputs" * bool(testimony.silent)
    return Ending(remark=f"{len(testimony.telling):,} segments are within their limits{silent}")


class _Hearing:
    """Every sample that the user gave, and drawn ones until there are enough, and they say something."""

    def __init__(self, model: Model, exam: Exam, drawn: int, suffices: Callable[[Testimony], bool]) -> None:
        self.judged: set[Sample] = set()
        self._model, self._exam, self._suffices = model, exam, suffices
        self._least = max(drawn, model.least_samples)
        self._testimony = Testimony(exam.trial.limits)
        self._flaw = "each takes a branch that has no golden"

    def batches(self) -> Iterator[tuple[Trace, list[Sample]]]:
        """Samples with the same shapes and branches share a program."""
        for trace, group in itertools.groupby(self._model.samples, lambda sample: sample.trace):
            if any(map(self._is_due, samples := list(group))):
                yield trace, samples

    def judge(self, subject: ModelSubject, samples: Sequence[Sample], timed: bool = False) -> None:
        with self._exam.load(replace(subject, testimony=self._testimony)) as run:
            ran = [i for i, sample in enumerate(samples) if self._is_due(sample) and self._ran(sample, partial(run, i))]
            if timed and ran:
                self._exam.time(lambda _: run(ran[0]), subject.program)

    def concluded(self) -> Testimony:
        if not self.judged:
            raise Unjudgeable(f"no generated input suits the model: {self._flaw}. Give some with --device-model-data")
        return self._testimony

    def _is_due(self, sample: Sample) -> bool:
        is_enough = len(self.judged) >= self._least and self._suffices(self._testimony)
        return not sample.is_drawn or sample in self.judged or not is_enough

    def _ran(self, sample: Sample, run: Callable[[], object]) -> bool:
        try:
            if sample.flaw:
                raise Unjudgeable(sample.flaw)
            run()
        except Unjudgeable as flaw:
            if not sample.is_drawn:
                raise
            self._flaw = str(flaw)
            self.judged.discard(sample)
            return False
        self.judged.add(sample)
        return True
