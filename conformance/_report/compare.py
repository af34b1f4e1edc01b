"""Several reports side by side. The first is the baseline."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance._base.text import printable
from conformance._report.html import render
from conformance._report.html.cases import is_legal_rounding, used_share
from conformance._report.html.numbers import duration, share
from conformance._report.terminal import describe_cell, describe_device, describe_verdict, table
from conformance._run.baseline import worsening
from conformance._run.results import FAILURES, CaseResult, Cell, Report

NEW_FAILURE, WORSE, LOST, GONE, LOOSENED, SHRUNK, SLOWER, MENDED, OTHER = SECTIONS = (
    "New failures",
    "Worse failures",
    "No longer passing",
    "Disappeared",
    "Loosened limits",
    "Shrinking margins",
    "Slower",
    "Newly passing",
    "Other differences",
)
_GROWTH, _STEP = 1.5, 0.1  # the share of its limit that a case uses must grow by both to be worth a line
_SLOWDOWN, _JITTER = 1.5, 1e-4  # a latency must grow by that factor, and by so many seconds
_LONGEST_MESSAGE = 100  # characters, except in HTML
_MOST_LINES = 30  # in each section, except in HTML


@dataclass(frozen=True)
class Change:
    case_id: str
    cases: Sequence[CaseResult | None]
    """The case in each report."""
    section: str

    @property
    def texts(self) -> list[str]:
        return [self._describe(case) for case in self.cases]

    def _describe(self, case: CaseResult | None) -> str:
        before = self.cases[0]
        if case is None:
            return "-"
        if self.section == SLOWER and case.latency_seconds:
            ratio = case.latency_seconds / before.latency_seconds if before and before.latency_seconds else 1
            return duration(case.latency_seconds) + f", {ratio:.1f}×" * (case is not before)
        if self.section == WORSE and before and _has_failed(case) and (worse := worsening(before, case)):
            return f"{case.outcome}: {worse}"
        parts: list[str] = [case.outcome]
        if is_legal_rounding(case):
            parts.append("legal rounding")
        elif (used := used_share(case)) is not None:
            parts.append(f"{share(used)} of {'loosened ' * case.loosened}limit")
        if self.section == LOOSENED and case.user_limits:
            parts += [f"{name} {value:g}" for name, value in case.user_limits if value is not None]
        return ", ".join(parts)

    @property
    def message(self) -> str:
        """The start of the last report's."""
        line = next((case.message for case in reversed(self.cases[1:]) if case and case.message), "").partition("\n")[0]
        return line[:_LONGEST_MESSAGE] + "..." * (len(line) > _LONGEST_MESSAGE)


def labelled(paths: Sequence[Path]) -> dict[str, Path]:
    """Each path under the shortest of its names that tells all apart."""
    for names in ([path.name for path in paths], list(map(str, paths))):
        if all(names) and len(set(names)) == len(paths):
            return dict(zip(names, paths, strict=True))
    return {f"{path} ({number})": path for number, path in enumerate(paths, 1)}


class SideBySide:
    def __init__(self, reports: Mapping[str, Report]) -> None:
        """Each report under its label."""
        self.reports = reports
        baseline, *others = reports.values()
        by_id = [{case.id: case for case in report.cases} for report in reports.values()]
        self.sections: dict[str, list[Change]] = {section: [] for section in SECTIONS}
        for case_id in dict.fromkeys(case_id for cases in by_id for case_id in cases):
            before, *afters = row = [cases.get(case_id) for cases in by_id]
            pairs = list(zip(afters, others, strict=True))
            found = {_section(before, after, baseline, other) for after, other in pairs}
            if section := next((section for section in SECTIONS if section in found), None):
                self.sections[section].append(Change(case_id, row, section))
            if any(
                _is_slower(before, after) for after, other in pairs if other.device.plugin == baseline.device.plugin
            ):
                self.sections[SLOWER].append(Change(case_id, row, SLOWER))
        self.sections[SHRUNK].sort(key=lambda change: -max(c.limit_used or 0 for c in change.cases[1:] if c))
        self.sections = {section: changes for section, changes in self.sections.items() if changes}
        self.notes = list(self._notes(by_id))

    @property
    def regressions(self) -> int:
        return sum(len(self.sections.get(section, ())) for section in (NEW_FAILURE, WORSE, LOST))

    @property
    def conclusion(self) -> str:
        count = self.regressions
        return f"{count or 'no'} regression{'s' * (count != 1)} against {next(iter(self.reports))}"

    @property
    def cells(self) -> dict[str, list[Cell | None]]:
        rows: dict[str, list[Cell | None]] = {}
        for column, report in enumerate(self.reports.values()):
            for cell in report.cells:
                rows.setdefault(f"{cell.group} [{cell.profile}]", [None] * len(self.reports))[column] = cell
        return rows

    def _notes(self, by_id: Sequence[Mapping[str, CaseResult]]) -> Iterator[str]:
        (_, baseline), *others = self.reports.items()
        for (label, report), cases in zip(others, by_id[1:], strict=True):
            if absent := len(by_id[0].keys() - cases.keys()):
                yield f"{label} lacks {absent:,} of the baseline's cases"
            if report.seed != baseline.seed:
                yield f"{label} has another seed, so its data and margins differ by chance too"
            if report.suite_version != baseline.suite_version:
                yield f"{label} comes from release {report.suite_version}, the baseline from {baseline.suite_version}"
            if report.device.plugin == baseline.device.plugin:
                old, new = baseline.device.versions, report.device.versions
                for name in sorted(name for name in old | new if old.get(name) != new.get(name)):
                    yield f"{label} has {name} {new.get(name, 'none')}, the baseline {old.get(name, 'none')}"

    def terminal(self) -> str:
        lines = []
        for label, report in self.reports.items():
            lines += [f"{label}: {describe_verdict(report)}", f"  {describe_device(report.device)}"]
        for title, rows in self._tables():
            lines += ["", title, *table(rows)]
        lines += ["", *(f"note: {note}" for note in self.notes), self.conclusion]
        return "\n".join(map(printable, lines))

    def markdown(self) -> str:
        verdicts = [["report", "device", "verdict"]] + [
            [label, describe_device(report.device).removeprefix("device: "), describe_verdict(report)]
            for label, report in self.reports.items()
        ]
        lines = [f"## Conformance: {_escaped(self.conclusion)}"]
        for title, (head, *rows) in [("Verdicts", verdicts), *self._tables()]:
            lines += ["", f"### {title}", "", _row(head), "|" + " --- |" * len(head), *map(_row, rows)]
        return "\n".join([*lines, "", *(f"- {_escaped(note)}" for note in self.notes)]).rstrip()

    def html(self) -> str:
        return render("compare.html", sides=self)

    def _tables(self) -> Iterator[tuple[str, list[list[str]]]]:
        for section, changes in self.sections.items():
            head = ["case", *self.reports, *["message"] * (section in (NEW_FAILURE, WORSE, LOST))]
            rows = [[change.case_id, *change.texts, change.message][: len(head)] for change in changes[:_MOST_LINES]]
            if more := len(changes) - len(rows):
                rows.append([f"and {more:,} more, which --format html lists", *[""] * (len(head) - 1)])
            yield f"{section} ({len(changes):,})", [head, *rows]
        totals = [[name, *map(describe_cell, cells)] for name, cells in self.cells.items()]
        yield "Cases passed", [["group [profile]", *self.reports], *totals]


def _section(before: CaseResult | None, after: CaseResult | None, baseline: Report, report: Report) -> str | None:
    # Another device may decline what this one computes. The same device must go on computing it.
    same_device = report.device.plugin == baseline.device.plugin
    if after is None:
        claims = {*report.device.groups, *(profile.name for profile in report.device.profiles)}
        shared = before is not None and before.outcome == "passed" and before.group in baseline.device.groups
        if same_device and before and shared and not {before.group, before.profile} <= claims:
            return LOST
        return GONE if same_device and before else None
    if after.outcome in FAILURES and (before is None or before.outcome not in FAILURES):
        return NEW_FAILURE
    if before is None:
        return None
    if _has_failed(before) and _has_failed(after) and worsening(before, after):
        return WORSE
    if _is_loosened(before, after):
        return LOOSENED
    if before.outcome == after.outcome == "passed":
        old, new = before.limit_used or 0.0, after.limit_used or 0.0
        return SHRUNK if new >= max(_GROWTH * old, old + _STEP) else None
    if before.outcome == "passed" and same_device and after.tier != "advisory":
        return LOST
    return None if before.outcome == after.outcome else MENDED if after.outcome == "passed" else OTHER


def _has_failed(case: CaseResult) -> bool:
    return case.outcome in (*FAILURES, "waived")


def _is_loosened(before: CaseResult, after: CaseResult) -> bool:
    if not (before.loosened and after.loosened and before.user_limits and after.user_limits):
        return after.loosened
    return any((value or 0) > (getattr(before.user_limits, name) or 0) for name, value in after.user_limits)


def _is_slower(before: CaseResult | None, after: CaseResult | None) -> bool:
    old, new = (case.latency_seconds if case else None for case in (before, after))
    return bool(old and new and new >= max(_SLOWDOWN * old, old + _JITTER))


def _row(texts: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escaped, texts))} |"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~#!$@])", r"\\\1", printable(text))
