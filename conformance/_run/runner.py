"""Runs trials on a bench, and asks it more about those that fail."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from conformance._base.errors import Crashed, DeviceError, SetupFailed, WrongAnswer
from conformance._base.text import storable
from conformance._run.diagnosis import failing, first_wrong_layer
from conformance._run.exam import Body, perform
from conformance._run.probes import probe_precision
from conformance._run.referee import Keep, Referee
from conformance._run.results import CaseResult
from conformance._run.settings import Settings
from conformance._run.trial import Attempt, Findings, Narrowed, Trial
from conformance._worker.bench import Bench
from conformance._worker.claims import DeviceInfo
from conformance._worker.link import Link

_MOST_DEATHS_IN_A_ROW = 10


class Runner(Referee):
    def __init__(self, bench: Bench, settings: Settings, keep: Keep | None = None) -> None:
        super().__init__(settings, keep)
        self.bench = bench
        self.stopped: str | None = None
        """Why no more cases can run."""
        self._deaths_seen = self._deaths_in_a_row = 0
        self._precision: dict[str, list[str]] = {}

    @cached_property
    def device(self) -> DeviceInfo:
        """Its claims, and the further profiles that the user holds it to."""
        return self.bench.device.held_to([*self.settings.profiles, *self.settings.mentioned_profiles])

    def run(self, trial: Trial, body: Body, link: Link | None = None) -> CaseResult:
        """`link` stands between the case and the bench."""
        return self.finish(trial, perform(trial, body, link or self.bench), ["-k", trial.name.id], link)

    def finish(
        self, trial: Trial, findings: Findings, selection: Sequence[str], link: Link | None = None
    ) -> CaseResult:
        result = self.decide(trial, findings, selection, link or self.bench)
        self._consider_stopping(result, findings.ending.error)
        return result

    def narrowed(self, trial: Trial, attempt: Attempt, error: BaseException | None) -> Narrowed:
        if not trial.narrow or not isinstance(error, WrongAnswer | DeviceError | Crashed):  # a hang would take too long
            return Narrowed(attempt, [])
        try:
            return trial.narrow(attempt, partial(failing, trial, self.bench, error))
        except Exception as problem:
            return Narrowed(attempt, [f"the first wrong node was not found: {problem}"])

    def diagnose(self, trial: Trial, attempt: Attempt) -> Iterator[str]:
        if trial.profile not in self._precision:
            self._precision[trial.profile] = probe_precision(self.bench, trial.profile, trial.reach)
        yield from self._precision[trial.profile]
        try:
            yield from () if trial.narrow else first_wrong_layer(trial, self.bench, attempt)
        except Exception as problem:
            yield f"the first wrong layer was not found, since a cut graph gave no verdict: {problem}"

    def _consider_stopping(self, result: CaseResult, error: BaseException | None) -> None:
        died = self.bench.deaths > self._deaths_seen and result.outcome != "waived"  # that crash was announced
        self._deaths_seen, self._deaths_in_a_row = self.bench.deaths, self._deaths_in_a_row + 1 if died else 0
        if isinstance(error, SetupFailed):
            self.stopped = storable(error)
        elif self._deaths_in_a_row >= _MOST_DEATHS_IN_A_ROW:
            self.stopped = f"{_MOST_DEATHS_IN_A_ROW} cases in a row killed the worker"
