"""Runs cases on a bench, and turns each one's end into a result."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from conformance._diagnosis import first_wrong_layer, save_failure
from conformance._errors import CaseEnded, Mistake, NotRun, SetupFailed, Unjudgeable, WrongAnswer
from conformance._figures import corner_map, heat_maps
from conformance._probes import probe_precision
from conformance._profile import Profile
from conformance._results import FAILURES, HEADLINE_METRICS, CaseName, CaseResult
from conformance._settings import Settings
from conformance._trial import Trial
from conformance._worker.bench import Bench

_MOST_DEATHS_IN_A_ROW = 10
_FIGURE_BUDGET = 2**19  # bytes for the failures of each profile and group, so that a report stays fit to send
_SHOWN_WHEN_RIGHT = "harris/camera-unit-block3["


class Runner:
    def __init__(self, bench: Bench, settings: Settings) -> None:
        self.bench = bench
        self.settings = settings
        self.stopped: str | None = None
        """Why no more cases can run."""
        self._deaths_before = self._deaths_in_a_row = 0
        self._precision: dict[str, list[str]] = {}
        self._figure_bytes = Counter[tuple[str, str]]()

    def run(self, name: CaseName, profile: Profile, body: Callable[[Trial], None]) -> CaseResult:
        return self.run_trial(name, self.new_trial(name, profile), body)

    def run_trial(self, name: CaseName, trial: Trial, body: Callable[[Trial], None]) -> CaseResult:
        return self.finish(name, trial, perform(trial, body), "-k", name.id)

    def new_trial(self, name: CaseName, profile: Profile) -> Trial:
        self._deaths_before = self.bench.deaths
        return Trial(self.bench, profile, self.settings.seed, name.id, self.settings.limits_for(name.id))

    def finish(self, name: CaseName, trial: Trial, error: BaseException | None, *selection: str) -> CaseResult:
        """End a case. `selection` is what a command line needs to run it alone."""
        result = conclude(name, trial, error, self.settings)
        if result.outcome in FAILURES:
            result.repeat = self.settings.repeat(*selection)
            self._investigate(result, trial, error)
        if self.settings.folder is not None:
            self._illustrate(result, trial)
        result = end_case(result, trial, self.settings)
        died = self.bench.deaths > self._deaths_before and result.outcome != "waived"  # that crash was announced
        self._deaths_in_a_row = self._deaths_in_a_row + 1 if died else 0
        if isinstance(error, SetupFailed):
            self.stopped = str(error)
        elif self._deaths_in_a_row >= _MOST_DEATHS_IN_A_ROW:
            self.stopped = f"{_MOST_DEATHS_IN_A_ROW} cases in a row killed the worker"
        return result

    def _investigate(self, result: CaseResult, trial: Trial, error: BaseException | None) -> None:
        attempt = trial.latest
        if attempt is None or self.settings.folder is None:
            return
        try:
            result.artifacts = save_failure(self.settings.folder, result.id, attempt)
        except OSError as problem:
            result.diagnosis.append(f"the model and its data could not be saved: {problem}")
        if not isinstance(error, WrongAnswer) or attempt.comparison is None or attempt.comparison.passed:
            return
        if not trial.profile.quantized:
            if trial.profile not in self._precision:
                self._precision[trial.profile] = []
                with suppress(CaseEnded, SetupFailed):
                    self._precision[trial.profile] = probe_precision(self.bench, trial.profile)
            result.diagnosis += self._precision[trial.profile]
        unrecorded = Trial(self.bench, trial.profile, *trial.key, trial.limits)
        try:
            result.diagnosis += first_wrong_layer(unrecorded, attempt)
        except (CaseEnded, SetupFailed) as problem:
            result.diagnosis.append(f"the first wrong layer was not found, since a cut graph did not run: {problem}")

    def _illustrate(self, result: CaseResult, trial: Trial) -> None:
        attempt, cell = trial.latest, (result.profile, result.group)
        if attempt is None:
            return
        if result.outcome == "passed" and result.id.startswith(_SHOWN_WHEN_RIGHT):
            result.figures = [corner_map(attempt)]
        elif attempt.comparison and not attempt.comparison.passed and self._figure_bytes[cell] < _FIGURE_BUDGET:
            result.figures = [corner_map(attempt)] if result.group == "harris" else []
            result.figures += heat_maps(attempt.comparison)
            self._figure_bytes[cell] += sum(len(figure.png) for figure in result.figures)


def perform(trial: Trial, body: Callable[[Trial], None]) -> Exception | None:
    """Begin a case and run its body. Returns the error that ended it, if any."""
    try:
        trial.device.call("begin_case", trial.key[1])
        body(trial)
    except (CaseEnded, Mistake, SetupFailed, Unjudgeable) as error:
        return error
    return None


def end_case(result: CaseResult, trial: Trial, settings: Settings) -> CaseResult:
    """The final result, since the plugin's teardown of a case can still fail it."""
    try:
        trial.device.call("end_case")
    except (CaseEnded, Mistake) as late:
        if result.outcome not in FAILURES:
            name = CaseName(**result.model_dump(include=set(CaseName.model_fields)))
            return conclude(name, trial, late, settings)
    return result


def conclude(name: CaseName, trial: Trial, error: BaseException | None, settings: Settings) -> CaseResult:
    """The result of a trial that ended with this error, or with none."""
    if error is None and not trial.calls and not trial.touched:
        error = NotRun("the case judged no answer from the device")
    outcome = "passed" if error is None else error.outcome if isinstance(error, CaseEnded) else "error"
    if isinstance(error, AssertionError):
        outcome = "failed"
    elif isinstance(error, SetupFailed) and trial.latest is None and not trial.touched:
        outcome = "not-run"  # an earlier case lost the device
    values = {measured: _finite(measure.value) for measured, measure in trial.measures.items()}
    used = [measure.used for measured, measure in trial.measures.items() if measured not in HEADLINE_METRICS]
    result = CaseResult(
        **name.model_dump(),
        **{metric: values.pop(metric, None) for metric in HEADLINE_METRICS},  # type: ignore[arg-type]
        outcome=outcome,
        message=trial.remark if error is None else str(error).encode(errors="replace").decode(),
        measured=values,
        limits={measured: _finite(measure.limit) for measured, measure in trial.measures.items()},
        limit_used=_finite(max(used, default=math.nan)),
        user_limits=trial.limits,
        loosened=trial.loosened,
        calls=trial.calls,
        compile_seconds=trial.compile_seconds,
        latency_seconds=trial.latency_seconds,
        gops=trial.gops,
        examples=trial.examples,
    )
    return excuse(result, settings)


def excuse(result: CaseResult, settings: Settings) -> CaseResult:
    """A failure of an advisory or a waived case does not decide."""
    if result.outcome in FAILURES and result.tier == "advisory":
        result.outcome = "differs"
    elif result.outcome in FAILURES and (waiver := settings.waiver_for(result.id)):
        result.outcome, result.waived_outcome, result.waiver = "waived", result.outcome, waiver.reason
    return result


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
