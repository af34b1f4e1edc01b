"""All that a case asks of a device which answers rightly, with the goldens. Making one needs no device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, cast

from numpy.typing import NDArray

from conformance._ahead.packing import Packed, packed
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays
from conformance._run.exam import Body, Exam
from conformance._run.portions import MOST_JUDGED, judged_size
from conformance._run.trial import Ending, Subject, Trial
from conformance._worker.link import Link

Step = tuple[Literal["load", "run", "time", "unload", "restart"], int, int]
"""With the subject's place and the sample's."""


@dataclass(frozen=True)
class Script:
    subjects: Sequence[Packed]
    steps: Sequence[Step]
    ending: Ending | None

    def play(self, exam: Exam) -> Ending | None:
        """After an error it unloads nothing: what follows then is for the case itself to say."""
        loaded: dict[int, tuple[ExitStack, Callable[[int], Arrays]]] = {}
        for action, place, index in self.steps:
            if action == "load":
                loaded[place] = (stack := ExitStack()), stack.enter_context(exam.load(self.subjects[place]))
            elif action == "run":
                loaded[place][1](index)
            elif action == "time":
                exam.time(loaded[place][1], self.subjects[place].program)
            elif action == "unload":
                loaded.pop(place)[0].close()
            else:
                exam.restart()
        return self.ending


def rehearse(trial: Trial, body: Body) -> Script | None:
    """None for a case that looks at the device's answers itself, is too large, or does not simply run to its end."""
    rehearsal = _Rehearsal(trial, cast(Link, None))
    try:
        ending = body(rehearsal)
    except Exception:  # it happens again, and is reported, when the case runs
        return None
    is_whole = len(rehearsal.subjects) == rehearsal.begun and not (ending and ending.error)
    return Script([y for _, y in sorted(rehearsal.subjects.items())], rehearsal.steps, ending) if is_whole else None


class _NoScript(Exception):
    pass


class _NoAnswer(Mapping[str, NDArray[Any]]):
    def _refuse(self, *_: object) -> NoReturn:
        raise _NoScript

    __getitem__ = __iter__ = __len__ = _refuse


class _Rehearsal(Exam):
    def __init__(self, trial: Trial, device: Link) -> None:
        super().__init__(trial, device)
        self.steps: list[Step] = []
        self.subjects: dict[int, Packed] = {}
        self.begun = self._size = 0
        self._places: dict[Program, int] = {}

    @contextmanager
    def load(self, subject: Subject) -> Iterator[Callable[[int], Arrays]]:
        place = self._places[subject.program] = self.begun
        self.begun, self._size = self.begun + 1, self._size + judged_size(subject)
        if self._size > MOST_JUDGED:
            raise _NoScript
        self.trial.reach.admit(subject.program)
        self.steps.append(("load", place, 0))

        def run(index: int) -> Arrays:
            subject.prepare(index)
            self.steps.append(("run", place, index))
            return _NoAnswer()

        yield run
        del self._places[subject.program]
        self.steps.append(("unload", place, 0))
        self._doubts.append(subject.doubt(self.trial.limits))
        used = {index for action, at, index in self.steps if (action, at) == ("run", place)}
        self.subjects[place] = packed(subject, used, self.latest_doubt)

    def run_instances(self, subject: Subject) -> None:
        self.run_all(subject)  # a script holds all portions at once

    def time(self, run: Callable[[int], object], program: Program) -> None:
        self.steps.append(("time", self._places[program], 0))

    def restart(self) -> None:
        self.steps.append(("restart", 0, 0))

    def memory(self) -> NoReturn:
        raise _NoScript

    def record(self, name: str, measure: object) -> NoReturn:
        raise _NoScript
