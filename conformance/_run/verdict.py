"""From the cases' outcomes to the verdicts and the exit status."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from conformance._run.results import FAILURES, CaseName, CaseResult, Cell, Report, Verdict
from conformance._worker.device import GROUPS

Named = TypeVar("Named", bound=CaseName)


def verdict(cases: Sequence[CaseResult], deselected: Sequence[CaseName], stopped: bool = False) -> Verdict:
    """For one profile and group."""
    deciding = [case for case in cases if case.tier != "advisory"]
    if any(case.outcome in FAILURES for case in deciding):
        return "nonconformant"
    core_is_missing = any(case.tier == "core" for case in deselected) or _open_core_cases(cases)
    unanswered = any(case.unanswered for case in cases)
    if stopped or core_is_missing or unanswered or not any(map(_shows_something, deciding)):
        return "incomplete"
    if any(case.outcome == "waived" or case.loosened for case in deciding):
        return "conformant-with-waivers"
    return "conformant"


def overall_verdict(
    cases: Sequence[CaseResult], deselected: Sequence[CaseName], stopped: bool = False, gaps_count: bool = True
) -> Verdict:
    """A run in which nothing passed is never conformant, whatever was waived. Nor is one that has a gap."""
    found = verdict(cases, deselected, stopped)
    unshown = not _any_passed(cases) or (gaps_count and gaps(cases))
    return "incomplete" if found != "nonconformant" and unshown else found


def gaps(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """The first case of each shared group and profile that was tried, and of which the device showed nothing.

    A group that lies wholly outside the operators that the device claims is no gap, unless all of its profile does.
    """
    deciding = [case for case in cases if case.tier != "advisory" and case.group in GROUPS]
    claimed = {case.profile for case in deciding if not case.unclaimed}
    tried = _by_cell(case for case in deciding if not case.unclaimed or case.profile not in claimed)
    return [cell[0] for cell in tried.values() if not any(map(_shows_something, cell))]


def covered_groups(cases: Sequence[CaseResult]) -> list[str]:
    return list(dict.fromkeys(case.group for case in cases if not case.unclaimed))


def cells(cases: Sequence[CaseResult], deselected: Sequence[CaseName]) -> list[Cell]:
    ran, left = _by_cell(cases), _by_cell(deselected)
    return [
        Cell(
            profile=key[0],
            group=key[1],
            verdict=verdict(ran[key], left[key]),
            counts=dict(Counter(case.outcome for case in ran[key])),
            deselected=len(left[key]),
        )
        for key in [*ran | left]
    ]


def objection(report: Report) -> str | None:
    """Why the exit status cannot be 0, if it cannot."""
    if report.stopped:
        return f"the run stopped early: {report.stopped}"
    if failures := sum(case.outcome in FAILURES and not case.known for case in report.cases):
        return f"{failures} of {len(report.cases)} cases failed" + ", which the baseline does not excuse" * bool(
            report.baseline
        )
    if unanswered := sum(case.unanswered for case in report.cases):
        return f"{unanswered} of {len(report.cases)} cases have no answer that can be judged"
    open_cases = _open_core_cases(report.cases)
    if lacking := [case for case in open_cases if case.outcome == "unsupported"]:
        are = "is" if len(lacking) == 1 else "are"
        return f"{len(lacking)} of the core cases {are} unsupported, first {lacking[0].id}: {lacking[0].message}"
    if empty := [case for case in open_cases if case.inconclusive]:
        return f"nothing can be told from {len(empty)} of the core cases, first {empty[0].id}: {empty[0].message}"
    if not _any_passed(report.cases):
        return "no case passed on the device"
    narrowed = {(case.profile, case.group) for case in report.deselected}
    if gap := next((case for case in gaps(report.cases) if (case.profile, case.group) not in narrowed), None):
        whole = "certification" if report.certification else "run"
        return f"the {whole} is incomplete: the device claims {gap.group} in {gap.profile}, but passed none of it"
    return None


def _open_core_cases(cases: Sequence[CaseResult]) -> list[CaseResult]:
    return [c for c in cases if c.tier == "core" and c.outcome in ("unsupported", "not-run") and not c.unclaimed]


def _shows_something(case: CaseResult) -> bool:
    """A search that had some of its programs declined is no pass, but those that did pass count for its group."""
    return case.outcome in ("passed", "waived", *FAILURES) or bool(case.programs and case.programs.passed)


def _any_passed(cases: Sequence[CaseResult]) -> bool:
    return any(case.outcome == "passed" and case.tier != "advisory" for case in cases)


def _by_cell(cases: Iterable[Named]) -> defaultdict[tuple[str, str], list[Named]]:
    table = defaultdict(list)
    for case in cases:
        table[case.profile, case.group].append(case)
    return table
