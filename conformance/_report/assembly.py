"""Putting a run's results together."""

import platform
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from importlib.metadata import version

from conformance import suite
from conformance._base.text import listed, storable
from conformance._causes.wording import causes
from conformance._ops.operator import operators
from conformance._run.clues import Casebook
from conformance._run.results import CaseName, CaseResult, Level, Report, Scope
from conformance._run.settings import Settings, ids_of, matches
from conformance._run.verdict import cells, covered_groups, overall_verdict
from conformance._worker.claims import DeviceInfo

_GRAVE = {"crashed": "a crash", "timeout": "a hang"}


def claimed_names(device: DeviceInfo, profiles: Sequence[str], level: Level) -> list[CaseName]:
    return [case.named_for(profile) for case, profile in suite.claimed_cases(device, profiles, level)]


def assemble(
    settings: Settings,
    devices: Sequence[DeviceInfo],
    profiles: Sequence[str],
    selected: Sequence[CaseName],
    results: Mapping[str, CaseResult],
    started: datetime,
    stopped: str | None,
    notes: Sequence[str],
    casebook: Casebook,
) -> Report:
    """With several devices, the one that is furthest from hardware stands for all."""
    device = min(devices, key=lambda device: ("unseen", "simulator", "cpu", "hardware").index(device.kind))
    if len(devices) > 1:
        shared = {
            key: value for key, value in device.options.items() if all(d.options.get(key) == value for d in devices)
        }
        device = device.model_copy(update={"name": ", ".join(sorted({d.name for d in devices})), "options": shared})
    cases = [
        results.get(name.id) or CaseResult(**name.model_dump(), outcome="not-run", message=stopped or "")
        for name in selected
    ]
    cases = [_amended(case, casebook) for case in cases]
    chosen = {name.id for name in selected}
    claimed = [] if settings.models else claimed_names(device, profiles, settings.level)
    deselected = [name for name in claimed if name.id not in chosen]
    everything = claimed_names(device, [profile.name for profile in device.profiles], "full")
    tried = [profile for profile in profiles if any(case.profile == profile for case in cases)]
    notes = [*notes, *_idle_rules(settings, device, cases, everything), *_waived_crashes(settings, device, cases)]
    notes += [
        *_unchecked_operators(device),
        *(settings.baseline.notes(settings.seed, cases) if settings.baseline else ()),
    ]
    return Report(
        verdict=overall_verdict(cases, deselected, stopped=stopped is not None),
        seed=settings.seed,
        device=device,
        scope=Scope(
            level=settings.level, profiles=tried if settings.models else list(profiles), groups=covered_groups(cases)
        ),
        started=started.isoformat(timespec="seconds"),
        suite_version=version("accel-conformance"),
        host=describe_host(),
        stopped=stopped,
        notes=list(map(storable, notes)),
        waivers=list(settings.waivers),
        baseline=settings.baseline.name if settings.baseline else None,
        causes=causes(cases, casebook),
        cells=cells(cases, deselected),
        cases=cases,
        deselected=deselected,
    )


def _amended(case: CaseResult, casebook: Casebook) -> CaseResult:
    amended = casebook.amended.get(case.id)
    return case.model_copy(update={"repeat": amended.repeat, "diagnosis": amended.diagnosis}) if amended else case


def describe_host() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "onnx", "hypothesis")}
    return {"system": platform.platform(), "python": platform.python_version(), **libraries}


def _idle_rules(
    settings: Settings, device: DeviceInfo, cases: Sequence[CaseResult], claimed: Sequence[CaseName]
) -> Iterator[str]:
    """A rule for cases that this run left out is not idle: it is judged when they run."""
    patterns = [("waiver", waiver.cases) for waiver in settings.waivers] + [("limit", r.cases) for r in settings.limits]
    named = [(ids_of(case, device), case.outcome) for case in cases] if patterns else []
    exact = {case_id: outcome for ids, outcome in named for case_id in ids}
    for kind, pattern in patterns:
        if pattern in exact:  # a cause's waiver may name hundreds
            outcomes = {exact[pattern]}
        else:
            outcomes = {outcome for ids, outcome in named if matches(pattern, *ids)}
        if not outcomes and pattern.startswith("model/") and not settings.models:
            continue
        if not outcomes and not any(matches(pattern, *ids_of(name, device)) for name in claimed):
            yield f"the {kind} for {pattern!r} matches no case"
        elif kind == "waiver" and "passed" in outcomes and "waived" not in outcomes:
            yield f"the waiver for {pattern!r} is stale: no case that it matches fails in this run"


def _waived_crashes(settings: Settings, device: DeviceInfo, cases: Sequence[CaseResult]) -> Iterator[str]:
    """A waiver that names no outcome may have been written for a wrong answer."""
    covered: dict[tuple[str, str], list[str]] = defaultdict(list)
    for case in cases:
        if case.waived_outcome in _GRAVE:
            waivers = settings.waivers_for(*ids_of(case, device))
            if not any(case.waived_outcome in (waiver.outcomes or ()) for waiver in waivers):
                pattern = next((waiver.cases for waiver in waivers if not waiver.outcomes), case.id)
                covered[pattern, _GRAVE[case.waived_outcome]].append(case.id)
    for (pattern, what), ids in covered.items():
        yield (
            f"the waiver for {pattern!r} covers {what} in {listed(ids, 3)}. "
            'If it is meant for wrong answers only, give it outcomes = ["failed"].'
        )


def _unchecked_operators(device: DeviceInfo) -> Iterator[str]:
    if isinstance(device.operators, list) and (left := sorted(set(device.operators) - set(operators()))):
        yield f"the verdict does not cover {', '.join(left)}, which the device claims: the suite has no cases yet"
