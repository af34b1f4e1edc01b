"""Makes a trial of a case, and a result of its findings, with all that can be said of a failure."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from conformance._base.errors import WrongAnswer
from conformance._base.text import storable
from conformance._ir.profile import Profile, looser_than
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
        self.settings, self._keep = settings, keep
        self._looser: dict[str, list[Profile]] = {}
        self._figure_bytes = Counter[tuple[str, str]]()

    @property
    @abstractmethod
    def device(self) -> DeviceInfo: ...

    def diagnose(self, trial: Trial, attempt: Attempt) -> Iterable[str]:
        """What a device that can be asked again tells of an answer that is outside its limits."""
        return ()

    def narrowed(self, trial: Trial, attempt: Attempt, error: BaseException | None) -> Narrowed:
        """For the same kind of device."""
        return Narrowed(attempt, [])

    def trial(self, name: CaseName, profile: Profile) -> Trial:
        """With what this run's settings and device have to say."""
        limits = self.settings.limits_for(*ids_of(name, self.device))
        return Trial(name, profile, self.settings.seed, self.device.reach, limits)

    def waiver(self, trial: Trial) -> Waiver | None:
        return self.settings.waiver_for(*ids_of(trial.name, self.device))

    def decide(self, trial: Trial, findings: Findings, selection: Sequence[str], link: Link) -> CaseResult:
        """End a case. `selection` is what a command line needs to run it alone."""
        waiver = self.waiver(trial)
        result = conclude(trial, findings, waiver)
        extras: dict[str, object] = {}
        if self._keep and findings.attempt:
            if result.outcome in FAILURES:
                extras = self._investigate(trial, findings, findings.attempt, self._keep)
            extras["figures"] = self._figures(trial, result, findings.attempt)
        if late := end_case(link):
            result = conclude(trial, findings, waiver, late)
        if result.outcome in FAILURES:
            extras["repeat"] = self.settings.repeat(*selection)
        return result.model_copy(update=extras)

    def _investigate(self, trial: Trial, findings: Findings, attempt: Attempt, keep: Keep) -> dict[str, object]:
        """Whatever goes wrong in here, the failure stands and the run goes on."""
        narrowed = self.narrowed(trial, attempt, findings.ending.error)
        attempt, artifacts, diagnosis, meets = narrowed.attempt, None, list(narrowed.diagnosis), []
        try:
            artifacts = keep(trial.name.id, attempt)
        except Exception as problem:
            diagnosis.append(f"the model and its data could not be saved: {problem}")
        if isinstance(findings.ending.error, WrongAnswer) and attempt.comparison and not attempt.comparison.passed:
            diagnosis += self.diagnose(trial, attempt)
            try:
                # One that an earlier wrong answer has ruled out is not worth another golden.
                candidates = self._looser.setdefault(trial.profile, looser_than(trial.profile))
                meets = self._looser[trial.profile] = [p for p in candidates if is_within(attempt, p)]
            except Exception as problem:
                diagnosis.append(f"the answer could not be judged in looser profiles: {problem}")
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
