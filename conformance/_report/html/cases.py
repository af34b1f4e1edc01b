"""What a page says of each case."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from conformance._report.html.numbers import number
from conformance._run.clues import gist
from conformance._run.results import FAILURES, HEADLINE_METRICS, CaseResult, Report

ORDER = (*FAILURES, "waived", "differs", "unsupported", "not-run", "passed")
MEANINGS = {
    "max_abs_error": "The largest distance from the golden. Each element has a limit of its own.",
    "max_error": "The same, relative to the golden's size.",
    "fail_ratio": "The share of elements that are outside their own limit.",
    "worst_element": "The largest share of its own limit that one element uses.",
    "rms_sigmas": "The typical error, in units of what the profile's roundings should cause.",
    "mean_error": "The mean signed error, which shows rounding that leans one way.",
    "outward_error": "The mean error away from zero, which shows truncation.",
    "missed_corners": "Corners of the golden that the device lacks.",
    "spurious_corners": "Corners that only the device has.",
}

_WRONG_LAYER = re.compile(r"first wrong layer: (\d{1,3}) of (\d{1,3}),")


class Reason(NamedTuple):
    """Why some cases neither passed nor failed."""

    outcome: str
    text: str
    cases: list[str]


def reasons(report: Report) -> list[Reason]:
    """The most frequent first. Those that differ only in their numbers are one."""
    alike: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for case in report.cases:
        if case.outcome in ("unsupported", "not-run", "waived"):
            alike[case.outcome, case.waiver or gist(case.message)].append(case)
    found = (
        Reason(first.outcome, (first.waiver or first.message).partition("\n")[0], [c.id for c in (first, *rest)])
        for first, *rest in alike.values()
    )
    return sorted(found, key=lambda reason: -len(reason.cases))


def used_share(case: CaseResult) -> float | None:
    return math.inf if case.limit_used is None and case.limits else case.limit_used


def largest_error(case: CaseResult) -> float | None:
    return math.inf if case.max_abs_error is None and case.limits else case.max_abs_error


def is_legal_rounding(case: CaseResult) -> bool:
    """Among integers, an element that is off at all uses the whole of its limit."""
    return case.outcome == "passed" and case.limit_used == 1 and not case.user_limits


def measures(case: CaseResult) -> Iterator[tuple[str, str, str, bool]]:
    """Each with its value, its limit if it has one for the whole output, and whether it is over that."""
    values = {name: getattr(case, name) for name in HEADLINE_METRICS} | case.measured
    is_set = case.user_limits and case.user_limits.max_abs_error is not None
    for name, limit in case.limits.items():
        value = values.get(name)
        if name == "max_error" or (name == "max_abs_error" and not is_set):
            yield name, number(value), "–", False
        else:
            yield name, number(value), number(limit), value is None or (limit is not None and abs(value) > limit)


def wrong_layer(line: str) -> tuple[int, int] | None:
    found = _WRONG_LAYER.match(line)
    return (int(found[1]), int(found[2])) if found else None
