"""Runs trials on a bench, and asks it more about those that fail."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from conformance._base.errors import Crashed, DeviceError, SetupFailed, WrongAnswer
from conformance._base.text import storable
from conformance._run.clues import size_of
from conformance._run.diagnosis import Probe, locate
from conformance._run.exam import Body, perform
from conformance._run.probes import probe_precision
from conformance._run.referee import Keep, Referee
from conformance._run.results import CaseResult
from conformance._run.settings import Settings
from conformance._run.trial import Attempt, Findings, Narrowed, Subject, Trial
from conformance._worker.bench import Bench
from conformance._worker.claims import DeviceInfo
from conformance._worker.link import Link

_MOST_DEATHS_IN_A_ROW = 10
_FREE_SECONDS = 60.0
_SMALL, _MOST_KEPT = 2**14, 2**25  # elements: of a suspect that is always kept, and of all the others


@dataclass(frozen=True)
class Played:
    trial: Trial
    body: Body
    place: int
    life: int
    """Cases with one number ran in one worker."""
    marks: frozenset[object]
    """Two cases that share many of these had like programs."""


@dataclass(frozen=True)
class Suspect:
    """The part of a case that fails, kept for questions after the run."""

    subject: Subject
    probe: Probe


class Allowance:
    """Optional questions may take a minute, and as long again as the rest of the run."""

    def __init__(self) -> None:
        self._start, self._spent = time.monotonic(), 0.0
        self._since: float | None = None

    def __bool__(self) -> bool:
        now = time.monotonic()
        spent = self._spent + (now - (self._since or now))
        return spent < _FREE_SECONDS + (now - self._start - spent)

    @contextmanager
    def spending(self) -> Iterator[None]:
        self._since = since = time.monotonic()
        try:
            yield
        finally:
            self._spent, self._since = self._spent + time.monotonic() - since, None


class Runner(Referee):
    def __init__(self, bench: Bench, settings: Settings, keep: Keep | None = None) -> None:
        super().__init__(settings, keep)
        self.bench = bench
        self.stopped: str | None = None
        """Why no more cases can run."""
        self.history: dict[str, Played] = {}
        self.suspects: dict[str, Suspect] = {}
        self.allowance = Allowance()
        self._deaths_seen = self._deaths_in_a_row = self._kept = 0
        self._precision: dict[str, list[str]] = {}

    @cached_property
    def device(self) -> DeviceInfo:
        """Its claims, and the further profiles that the user holds it to."""
        return self.bench.device.held_to([*self.settings.profiles, *self.settings.mentioned_profiles])

    def run(self, trial: Trial, body: Body, link: Link | None = None) -> CaseResult:
        """`link` stands between the case and the bench."""
        life = self.bench.deaths
        findings = self.perform(trial, body, link or self.bench)
        if self.keep and not trial.narrow:
            self.history[trial.name.id] = Played(trial, body, len(self.history), life, _marks(trial, findings))
        return self.finish(trial, findings, ["-k", trial.name.id], link)

    def perform(self, trial: Trial, body: Body, device: Link) -> Findings:
        return perform(trial, body, device)

    def finish(
        self, trial: Trial, findings: Findings, selection: Sequence[str], link: Link | None = None
    ) -> CaseResult:
        result = self.decide(trial, findings, selection, link or self.bench)
        self._consider_stopping(result, findings.ending.error)
        return result

    def amend(self, result: CaseResult, repeat: str, remark: str) -> None:
        """With what was learnt of a failure after the run."""
        update = {"repeat": repeat, "diagnosis": [remark, *result.diagnosis]}
        self.casebook.amended[result.id] = result.model_copy(update=update)

    def narrowed(self, trial: Trial, attempt: Attempt, error: BaseException | None) -> Narrowed:
        is_own_finding = isinstance(error, WrongAnswer) and attempt.comparison and attempt.comparison.passed
        if is_own_finding or not isinstance(error, WrongAnswer | DeviceError | Crashed):  # a hang would take too long
            return Narrowed(attempt, [])
        probe = Probe(trial, self.bench, error)
        try:
            if trial.narrow:
                return trial.narrow(attempt, probe.attempt)
            if isinstance(error, WrongAnswer):
                found = locate(attempt, probe)
            else:
                with self.allowance.spending():
                    found = locate(attempt, probe) if self.allowance else Narrowed(attempt, [])
        except Exception as problem:
            return Narrowed(attempt, [f"the first wrong layer was not found, since a cut gave no verdict: {problem}"])
        self._keep_suspect(found.attempt, probe)
        return found

    def diagnose(self, trial: Trial) -> list[str]:
        if trial.profile not in self._precision:
            self._precision[trial.profile] = probe_precision(self.bench, trial.profile, trial.reach)
        return self._precision[trial.profile]

    def _keep_suspect(self, attempt: Attempt, probe: Probe) -> None:
        subject = attempt.subject
        if (size := size_of(subject)) <= _SMALL or self._kept + size <= _MOST_KEPT:
            self._kept += size
            without_goldens = Subject(
                subject.program, [subject.samples[attempt.index]], subject.premises, subject.tighten
            )
            self.suspects[probe.trial.name.id] = Suspect(without_goldens, probe)

    def _consider_stopping(self, result: CaseResult, error: BaseException | None) -> None:
        announced = result.outcome == "waived" or result.known
        died = self.bench.deaths > self._deaths_seen and not announced
        self._deaths_seen, self._deaths_in_a_row = self.bench.deaths, self._deaths_in_a_row + 1 if died else 0
        if isinstance(error, SetupFailed):
            self.stopped = storable(error)
        elif self._deaths_in_a_row >= _MOST_DEATHS_IN_A_ROW:
            self.stopped = f"{_MOST_DEATHS_IN_A_ROW} cases in a row killed the worker"


def _marks(trial: Trial, findings: Findings) -> frozenset[object]:
    program = findings.attempt.subject.program if findings.attempt else None
    shapes = [x.shape for x in (*program.inputs, *program.outputs)] if program else []
    operators = findings.operators
    marks = {trial.name.profile, trial.name.id.partition("[")[0], tuple(operators), *operators[:4], *shapes[:4]}
    return frozenset({*marks, (tuple(operators), tuple(shapes))})
