"""Putting a run's results together, and writing them down."""

import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from conformance import suite
from conformance._diagnosis import FAILURES_FOLDER
from conformance._errors import Mistake
from conformance._files import write_atomically
from conformance._html import render_report
from conformance._profile import Profile
from conformance._results import CaseName, CaseResult, DeviceInfo, Level, Report, Scope
from conformance._settings import Settings, matches
from conformance._verdict import cells, overall_verdict

LARGEST_REPORT = 2**28  # bytes


def profiles_of(device: DeviceInfo) -> list[Profile]:
    return [Profile(**profile.model_dump(exclude={"built_in"})) for profile in device.profiles]


def claimed_cases(device: DeviceInfo, profiles: Sequence[str], level: Level) -> list[CaseName]:
    """What a run that deselects nothing holds."""
    chosen = [profile for profile in profiles_of(device) if profile in profiles]
    return [case.named_for(p) for group in device.groups for p in chosen for case in suite.cases(p, level, [group])]


def assemble(
    settings: Settings,
    devices: Sequence[DeviceInfo],
    profiles: Sequence[str],
    selected: Sequence[CaseName],
    results: Mapping[str, CaseResult],
    started: datetime,
    stopped: str | None,
    notes: Sequence[str],
) -> Report:
    """With several devices, the one that is furthest from hardware stands for all."""
    device = min(devices, key=lambda device: ("simulator", "cpu", "hardware").index(device.kind))
    if len(devices) > 1:
        shared = {
            key: value for key, value in device.options.items() if all(d.options.get(key) == value for d in devices)
        }
        device = device.model_copy(update={"name": ", ".join(sorted({d.name for d in devices})), "options": shared})
    cases = [
        results.get(name.id) or CaseResult(**name.model_dump(), outcome="not-run", message=stopped or "")
        for name in selected
    ]
    chosen = {name.id for name in selected}
    deselected = [name for name in claimed_cases(device, profiles, settings.level) if name.id not in chosen]
    return Report(
        verdict=overall_verdict(cases, deselected, stopped=stopped is not None),
        seed=settings.seed,
        device=device,
        scope=Scope(level=settings.level, profiles=list(profiles), groups=list(dict.fromkeys(c.group for c in cases))),
        started=started.isoformat(timespec="seconds"),
        suite_version=version("accel-conformance"),
        host=describe_host(),
        stopped=stopped,
        notes=[*notes, *_idle_rules(settings, cases, claimed_cases(device, [p.name for p in device.profiles], "full"))],
        waivers=list(settings.waivers),
        cells=cells(cases, deselected),
        cases=cases,
        deselected=deselected,
    )


def describe_host() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "onnx", "hypothesis")}
    return {"system": platform.platform(), "python": platform.python_version(), **libraries}


def _idle_rules(settings: Settings, cases: Sequence[CaseResult], claimed: Sequence[CaseName]) -> Iterator[str]:
    """A rule for cases that this run left out is not idle: it is judged when they run."""
    patterns = [("waiver", waiver.cases) for waiver in settings.waivers] + [("limit", r.cases) for r in settings.limits]
    for kind, pattern in patterns:
        outcomes = {case.outcome for case in cases if matches(pattern, case.id)}
        if not outcomes and not any(matches(pattern, name.id) for name in claimed):
            yield f"the {kind} for {pattern!r} matches no case"
        elif kind == "waiver" and "passed" in outcomes and "waived" not in outcomes:
            yield f"the waiver for {pattern!r} is stale: no case that it matches fails in this run"


def write_report(folder: Path, report: Report) -> None:
    write_atomically(folder / "report.json", report.model_dump_json(indent=1, by_alias=True).encode())
    write_atomically(folder / "report.html", render_report(report).encode())
    kept = {folder / case.artifacts for case in report.cases if case.artifacts}
    for model in folder.glob(f"{FAILURES_FOLDER}/*/model.onnx"):
        if model.parent not in kept:  # an earlier run's
            shutil.rmtree(model.parent)


def read_report(path: Path) -> Report:
    """From a report's folder, or from the file itself."""
    file = path / "report.json" if path.is_dir() else path
    try:
        if not file.is_file():
            raise Mistake(f"there is no report at {file}. Name a folder that `pytest --device` wrote.")
        if file.stat().st_size > LARGEST_REPORT:
            raise Mistake(f"{file} is over the limit of {LARGEST_REPORT:,} bytes for a report")
        return Report.model_validate_json(file.read_bytes())
    except OSError as error:
        raise Mistake(f"{file} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        raise Mistake(f"{file} is not a report that this release can read: {first_problem(error)}") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
