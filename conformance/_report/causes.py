"""A report's causes as lines of text."""

from collections.abc import Iterator

from conformance._base.text import counted
from conformance._run.results import CaseResult, Report

_MOST_CAUSES = 12
_FEW = 3  # failures in full, and cases in a waiver


def count_causes(report: Report) -> str:
    failures = sum(len(cause.cases) for cause in report.causes)
    return f"{counted(len(report.causes), 'cause')} of {counted(failures, 'failure')}"


def describe_causes(report: Report, in_full: bool) -> Iterator[str]:
    results = {case.id: case for case in report.cases}
    shown = report.causes if in_full else report.causes[:_MOST_CAUSES]
    for number, cause in enumerate(shown, 1):
        known = sum(results[case_id].known for case_id in cause.cases)
        tally = counted(len(cause.cases), "case") + (f", {len(cause.cases) - known:,} new" if report.baseline else "")
        yield f"{number}. {cause.summary} ({tally})"
        if known == len(cause.cases) and not in_full:
            continue
        for smallest in cause.reproducers[:1]:
            yield f"   {'shrunk on the device to' if smallest.confirmed else 'smallest'}: {smallest.program}"
            yield from [f"   model and data: {smallest.artifacts}, in the report's folder"] * bool(smallest.artifacts)
        yield f"   repeat: {results[cause.cases[0]].repeat}"
        if in_full or (len(cause.cases) <= _FEW and len(shown) <= _FEW):
            yield from (
                "   to waive it, add to the config file:",
                *(f"     {line}" for line in cause.waiver.splitlines()),
            )
    if more := len(report.causes) - len(shown):
        yield f"and {counted(more, 'more cause')}"
    if not in_full:
        yield "   report.html has each cause's cases and a waiver to paste. -v prints them here."


def few_failures(report: Report) -> list[CaseResult]:
    """The smallest of the first causes that the baseline does not have."""
    new = {case.id: case for case in report.cases if not case.known}
    places = (
        (place, case_id)
        for cause in report.causes
        for place, case_id in enumerate(case_id for case_id in cause.cases if case_id in new)
    )
    return [new[case_id] for _, case_id in sorted(places, key=lambda found: found[0])[:_FEW]]
