"""Makes a trial of a case, and a result of its findings, with all that can be said of a failure."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from conformance._base.errors import CaseEnded, WrongAnswer
from conformance._base.text import storable
from conformance._ir.profile import Profile, looser_than
from conformance._run.baseline import worsening
from conformance._run.clues import Casebook, clue_for, reproducer_of
from conformance._run.conclusion import conclude
from conformance._run.diagnosis import is_within
from conformance._run.exam import end_case
from conformance._run.figures import corner_map, heat_maps
from conformance._run.results import FAILURES, CaseName, CaseResult, Figure, Waiver
from conformance._run.settings import Settings, ids_of
from conformance._run.trial import Attempt, Findings, Narrowed, Trial
from conformance._worker.claims import DeviceInfo
from conformance._worker.link import Link

Keep = Callable[[str, Attempt], str]
"""Saves a failed case's model and data, and says where."""

_FIGURE_BUDGET = 2**19  # bytes for the failures of each profile and group, so that a report stays fit to send


class Referee(ABC):
    def __init__(self, settings: Settings, keep: Keep | None = None) -> None:
        """Without `keep`, nobody will look at a failure, so it gets no diagnosis and no figures."""
        self.settings, self.keep = settings, keep
        self.casebook = Casebook()
        self._looser: dict[str, list[Profile]] = {}
        self._figure_bytes = Counter[tuple[str, str]]()

    @property
    @abstractmethod
    def device(self) -> DeviceInfo: ...

    def diagnose(self, trial: Trial) -> Iterable[str]:
        """What a device that can be asked again tells of its arithmetic, once an answer is outside its limits."""
        return ()

    def narrowed(self, trial: Trial, attempt: Attempt, error: BaseException | None) -> Narrowed:
        """For the same kind of device."""
        return Narrowed(attempt, [])

    def trial(self, name: CaseName, profile: Profile) -> Trial:
        """With what this run's settings and device have to say."""
        limits = self.settings.limits_for(*ids_of(name, self.device))
        return Trial(name, profile, self.settings.seed, self.device.reach, limits)

    def waivers(self, trial: Trial) -> list[Waiver]:
        return self.settings.waivers_for(*ids_of(trial.name, self.device))

    def decide(self, trial: Trial, findings: Findings, selection: Sequence[str], link: Link) -> CaseResult:
        """End a case. `selection` is what a command line needs to run it alone."""
        waivers = self.waivers(trial)
        result = conclude(trial, findings, waivers)
        extras: dict[str, object] = {}
        if self.keep and findings.attempt:
            self.casebook.passed.update(findings.passed)
            if result.outcome in FAILURES:
                extras = self._investigate(trial, result, findings.ending.error, findings.attempt, self.keep)
            extras["figures"] = self._figures(trial, result, findings.attempt)
        if late := end_case(link):
            result = conclude(trial, findings, waivers, late)
        result = result.model_copy(update=extras)
        return self._as_failure(result, selection) if result.outcome in FAILURES else result

    def _as_failure(self, result: CaseResult, selection: Sequence[str]) -> CaseResult:
        before = self.settings.baseline.failures.get(result.id) if self.settings.baseline else None
        worse = before and worsening(before, result)
        diagnosis = [*([f"worse than in the baseline: {worse}"] if worse else []), *result.diagnosis]
        return result.model_copy(
            update={
                "repeat": self.settings.repeat(*selection),
                "known": bool(before and not worse),
                "diagnosis": diagnosis,
            }
        )

    def _investigate(
        self, trial: Trial, result: CaseResult, error: BaseException | None, attempt: Attempt, keep: Keep
    ) -> dict[str, object]:
        """Whatever goes wrong in here, the failure stands and the run goes on."""
        narrowed = self.narrowed(trial, attempt, error)
        attempt = narrowed.attempt if trial.narrow else attempt  # a user's whole model is not ours to pass on
        artifacts, diagnosis, meets = None, list(narrowed.diagnosis), []
        try:
            artifacts = keep(trial.name.id, attempt)
        except Exception as problem:
            diagnosis.append(f"the model and its data could not be saved: {problem}")
        if isinstance(error, WrongAnswer) and attempt.comparison and not attempt.comparison.passed:
            diagnosis = [*self.diagnose(trial), *diagnosis] if not trial.narrow else [*diagnosis, *self.diagnose(trial)]
            try:
                # One that an earlier wrong answer has ruled out is not worth another golden.
                candidates = self._looser.setdefault(trial.profile, looser_than(trial.profile))
                meets = self._looser[trial.profile] = [p for p in candidates if is_within(attempt, p)]
            except Exception as problem:
                diagnosis.append(f"the answer could not be judged in looser profiles: {problem}")
        if isinstance(error, CaseEnded):
            self.casebook.clues[result.id] = clue_for(result, narrowed, reproducer_of(result.id, attempt, artifacts))
        return {"artifacts": artifacts, "diagnosis": list(map(storable, diagnosis)), "meets": [p.name for p in meets]}

    def _figures(self, trial: Trial, result: CaseResult, attempt: Attempt) -> list[Figure]:
        cell = (result.profile, result.group)
        if result.outcome == "passed":
            return [corner_map(attempt)] if trial.corners == "always" else []
        if not attempt.comparison or attempt.comparison.passed or self._figure_bytes[cell] >= _FIGURE_BUDGET:
            return []
        figures = ([] if trial.corners == "never" else [corner_map(attempt)]) + heat_maps(attempt.comparison)
        self._figure_bytes[cell] += sum(len(figure.png) for figure in figures)
        return figures
