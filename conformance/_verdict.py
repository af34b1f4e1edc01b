"""From the cases' outcomes to the verdicts and the exit status."""

from collections import Counter
from collections.abc import Sequence

from conformance._results import FAILURES, CaseName, CaseResult, Cell, Report, Verdict


def verdict(cases: Sequence[CaseResult], deselected: Sequence[CaseName], stopped: bool = False) -> Verdict:
    deciding = [case for case in cases if case.tier != "advisory"]
    if any(case.outcome in FAILURES for case in deciding):
        return "nonconformant"
    core_is_missing = any(case.tier == "core" for case in deselected) or any(
        case.tier == "core" and case.outcome in ("unsupported", "not-run") for case in cases
    )
    if stopped or core_is_missing or not any(case.outcome in ("passed", "waived") for case in deciding):
        return "incomplete"
    if any(case.outcome == "waived" or case.loosened for case in deciding):
        return "conformant-with-waivers"
    return "conformant"


def overall_verdict(cases: Sequence[CaseResult], deselected: Sequence[CaseName], stopped: bool = False) -> Verdict:
    """As `verdict`, but a run in which nothing passed is never conformant, whatever was waived."""
    found = verdict(cases, deselected, stopped)
    return "incomplete" if found != "nonconformant" and not _any_passed(cases) else found


def cells(cases: Sequence[CaseResult], deselected: Sequence[CaseName]) -> list[Cell]:
    table = []
    for profile, group in dict.fromkeys((case.profile, case.group) for case in (*cases, *deselected)):
        ran = [case for case in cases if (case.profile, case.group) == (profile, group)]
        left = [case for case in deselected if (case.profile, case.group) == (profile, group)]
        counts = dict(Counter(case.outcome for case in ran))
        table.append(
            Cell(profile=profile, group=group, verdict=verdict(ran, left), counts=counts, deselected=len(left))
        )
    return table


def objection(report: Report) -> str | None:
    """Why the exit status cannot be 0, if it cannot."""
    failures = sum(case.outcome in FAILURES for case in report.cases)
    declined = [case for case in report.cases if case.tier == "core" and case.outcome == "unsupported"]
    if report.stopped:
        return f"the run stopped early: {report.stopped}"
    if failures:
        return f"{failures} of {len(report.cases)} cases failed"
    if declined:
        return f"the device declined {len(declined)} of its core cases, first {declined[0].id}: {declined[0].message}"
    if not _any_passed(report.cases):
        return "no case passed on the device"
    gap = next((cell for cell in report.cells if cell.verdict == "incomplete"), None)
    if report.certification and gap:
        return f"the certification is incomplete: the device claims {gap.group} in {gap.profile}, but passed none of it"
    return None


def _any_passed(cases: Sequence[CaseResult]) -> bool:
    return any(case.outcome == "passed" and case.tier != "advisory" for case in cases)
