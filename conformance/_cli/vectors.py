"""`conformance export` and `conformance judge`."""

import argparse
import shlex
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import onnx.defs
import pytest

from conformance._base.errors import Mistake
from conformance._base.text import printable, storable
from conformance._ir.profile import PROFILES
from conformance._ops.operator import OLDEST_OPSET, operators
from conformance._report.assembly import assemble
from conformance._report.causes import count_causes, describe_causes, few_failures
from conformance._report.folder import ReportFolder, read_baseline
from conformance._report.pace import Pace
from conformance._report.terminal import describe_case, summarize
from conformance._run.results import CaseResult, Report
from conformance._run.settings import ConfigFile, Settings, read_config
from conformance._run.verdict import objection
from conformance._vectors import exporting
from conformance._vectors.formats import suffix_of, writer_of
from conformance._vectors.instructions import README
from conformance._vectors.judging import FileReferee
from conformance._vectors.manifest import (
    FILE_GROUPS,
    LIVE_GROUPS,
    Chosen,
    Manifest,
    matching,
    read_manifest,
    require_among,
)
from conformance._worker.claims import Operators, groups_with_cases

_LEFT_OUT = f"vectors leave out {', '.join(LIVE_GROUPS)}, which needs a live device"


def export(arguments: argparse.Namespace) -> int:
    require_among("profile", arguments.profile, list(PROFILES), "Built in are")
    require_among("group", arguments.group, FILE_GROUPS, "Vectors can have")
    require_among("operator", arguments.operator, ["all", *sorted(operators())], "The suite has")
    if arguments.opset is not None and arguments.opset < OLDEST_OPSET:
        raise Mistake(f"--opset must be {OLDEST_OPSET} or more")
    named = arguments.operator or ["all"] * bool(arguments.case)
    write = writer_of(arguments.format)
    claimed: Operators = "all" if "all" in named else sorted(set(named)) or None
    if not (groups := groups_with_cases(arguments.group or FILE_GROUPS, claimed)):
        raise Mistake(f"the group {arguments.group[0]} needs --operator, such as --operator all")
    plan = Manifest(
        version=1,
        suite_version=version("accel-conformance"),
        format=suffix_of(arguments.format),
        seed=arguments.seed,
        level=arguments.level,
        opset=arguments.opset or onnx.defs.onnx_opset_version(),
        operators=claimed,
        profiles=list(dict.fromkeys(arguments.profile or ["fp32"])),
        groups=groups,
        patterns=arguments.case,
        cases={},
    )
    if idle := _idle_choice(plan.chosen(), plan.patterns):
        raise Mistake(f"{idle} at level {plan.level}")
    _say([f"exporting {len(plan.chosen()):,} cases: level {plan.level}; profiles {', '.join(plan.profiles)}"])
    manifest, size = exporting.export(arguments.folder, plan, write)
    models = [model for entry in manifest.cases.values() for model in entry.models]
    written, sets = sum(model.declined is None for model in models), sum(len(model.inputs) for model in models)
    lines = [f"wrote {written:,} models and {sets:,} data sets to {arguments.folder}: {size / 1e6:,.1f} MB"]
    if written < len(models):
        lines.append(f"note: {len(models) - written:,} more have no {manifest.format} form, and count as unsupported")
    if bare := [name for name, entry in manifest.cases.items() if not entry.models and not entry.skipped]:
        lines.append(f"note: {len(bare):,} cases have no model for this profile and opset, first {bare[0]}")
    lines += [f"note: {name} is skipped: {entry.skipped}" for name, entry in manifest.cases.items() if entry.skipped]
    command = shlex.join(["conformance", "judge", _as_argument(arguments.folder)])
    _say([*lines, f"note: {_LEFT_OUT}", f"{arguments.folder / README} says how to answer them. Then run: {command}"])
    return 0


def judge(arguments: argparse.Namespace) -> int:
    """The exit status is a run's."""
    folder = ReportFolder(arguments.report)
    try:
        manifest = read_manifest(arguments.folder)
        require_among("profile", arguments.profile, manifest.profiles, "The vectors have")
        require_among("group", arguments.group, manifest.groups, "The vectors have")
        settings = _settings(arguments, manifest)
        groups = arguments.group or manifest.groups
        offered = [(case, p) for case, p in manifest.chosen() if p in settings.profiles and case.group in groups]
        if idle := _idle_choice(offered, arguments.case):
            _say([f"{idle} among the vectors"])
            return pytest.ExitCode.NO_TESTS_COLLECTED
        folder.open(may_resume=False)
        referee = FileReferee(arguments.folder, manifest, storable(arguments.name), settings)
        return _conclude(_judged(referee, matching(offered, arguments.case)), folder)
    except Mistake as mistake:
        print(printable(f"conformance: {mistake}"), file=sys.stderr)
        return pytest.ExitCode.USAGE_ERROR
    finally:
        folder.close()


def _settings(arguments: argparse.Namespace, manifest: Manifest) -> Settings:
    config = read_config(arguments.config) if arguments.config else ConfigFile()
    return Settings(
        plugin=manifest.device().plugin,
        profiles=tuple(name for name in manifest.profiles if name in arguments.profile or not arguments.profile),
        level=manifest.level,
        seed=manifest.seed,
        limits=tuple(config.limits),
        waivers=config.single_waivers,
        baseline=arguments.baseline and read_baseline(arguments.baseline, arguments.report),
        folder=arguments.report,
        command=(
            *("conformance", "judge", _as_argument(arguments.folder)),
            *([f"--config={arguments.config}"] if arguments.config else []),
        ),
    )


def _judged(referee: FileReferee, chosen: Chosen) -> Report:
    started, stopped, settings = datetime.now(UTC), None, referee.settings
    results: dict[str, CaseResult] = {}
    try:
        _say([f"judging {len(chosen):,} cases"])
        pace = Pace(len(chosen))
        for case, profile in chosen:
            result = referee.judge(case, profile)
            results[result.id] = result
            if line := pace.step():
                _say([line])
    except KeyboardInterrupt:
        stopped = "it was interrupted"
    names = [case.named_for(profile) for case, profile in chosen]
    return assemble(
        settings, [referee.device], settings.profiles, names, results, started, stopped, [_LEFT_OUT], referee.casebook
    )


def _conclude(report: Report, folder: ReportFolder) -> pytest.ExitCode:
    problem, places = objection(report), [f"report: {folder.path}"]
    try:
        folder.write(report)
        folder.prune(report)
    except OSError as error:
        problem, places = f"the report could not be written to {folder.path}: {error.strerror}", []
    if folder.previous:
        places.append(f"the run before it: {folder.previous}")
    if report.causes:
        _say(["", count_causes(report), *describe_causes(report, in_full=False)])
    for result in few_failures(report):
        _say(["", result.id, *describe_case(result).splitlines()])
    _say(["", *summarize(report), *filter(None, [problem]), *places])
    if report.stopped:
        return pytest.ExitCode.INTERRUPTED
    return pytest.ExitCode.TESTS_FAILED if problem else pytest.ExitCode.OK


def _idle_choice(cases: Chosen, patterns: Sequence[str]) -> str | None:
    idle = (f"{pattern!r} matches no case" for pattern in patterns if not matching(cases, [pattern]))
    return next(idle, None if cases else "these profiles and groups have no case")


def _as_argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _say(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)), flush=True)
