"""From a trial's findings to its result."""

import math
from collections.abc import Sequence
from dataclasses import replace

from conformance._base.errors import CaseEnded, NotRun, Outcome, SetupFailed, Unclaimed, Unjudgeable
from conformance._base.text import storable
from conformance._run.results import FAILURES, HEADLINE_METRICS, CaseResult, Waiver
from conformance._run.trial import Findings, Trial


def conclude(trial: Trial, findings: Findings, waivers: Sequence[Waiver], late: Exception | None = None) -> CaseResult:
    """`waivers` match the case. `late` is an error from ending it, which counts unless it has failed already."""
    ending = findings.ending
    error = ending.error
    if error is None and findings.doubt:
        error = Unjudgeable(findings.doubt)
    elif error is None and not findings.calls and not ending.asserted:
        error = NotRun("the case judged no answer from the device")
    outcome = _outcome(error, findings)
    waiver = next((waiver for waiver in waivers if outcome in (waiver.outcomes or FAILURES)), None)
    if late and (outcome not in FAILURES or waiver or trial.name.tier == "advisory"):
        return conclude(trial, replace(findings, ending=replace(ending, error=late)), waivers)

    excuse: dict[str, object] = {"outcome": outcome}
    if outcome in FAILURES and trial.name.tier == "advisory":
        excuse = {"outcome": "differs"}
    elif outcome in FAILURES and waiver:
        excuse = {"outcome": "waived", "waived_outcome": outcome, "waiver": waiver.reason}
    values = {name: _finite(measure.value) for name, measure in findings.measures.items()}
    used = [measure.used for name, measure in findings.measures.items() if name not in HEADLINE_METRICS]
    inconclusive = isinstance(error, Unjudgeable)
    return CaseResult(
        **trial.name.model_dump(),
        **excuse,  # type: ignore[arg-type]
        **{metric: values.pop(metric, None) for metric in HEADLINE_METRICS},  # type: ignore[arg-type]
        message=ending.remark if error is None else "inconclusive: " * inconclusive + storable(error),
        inconclusive=inconclusive,
        unclaimed=isinstance(error, Unclaimed),
        measured=values,
        limits={name: _finite(measure.limit) for name, measure in findings.measures.items()},
        limit_used=_finite(max(used, default=math.nan)),
        user_limits=trial.limits,
        loosened=findings.loosened,
        calls=findings.calls,
        operators=list(findings.operators),
        compile_seconds=findings.compile_seconds,
        latency_seconds=findings.latency_seconds,
        gops=findings.gops,
        examples=list(ending.examples),
        programs=ending.programs,
    )


def _outcome(error: BaseException | None, findings: Findings) -> Outcome:
    if error is None:
        return "passed"
    if isinstance(error, CaseEnded):
        return error.outcome
    if isinstance(error, AssertionError):
        return "failed"
    lost_earlier = isinstance(error, SetupFailed) and findings.attempt is None and not findings.ending.asserted
    return "not-run" if lost_earlier or isinstance(error, Unjudgeable) else "error"


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
