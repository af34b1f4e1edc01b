"""Whether a failure is one that an earlier report has too."""

import math
from collections.abc import Iterator, Sequence

from conformance._base.records import Record
from conformance._base.text import counted, listed
from conformance._run.results import FAILURES, CaseResult, Report

_GROWTH = 1.5
_FEW_ELEMENTS = 0.01  # as a share: elements at the edge of their limit come and go


class Baseline(Record):
    name: str
    seed: int
    failures: dict[str, CaseResult]
    """With what `worsening` reads, and no more."""
    is_replaced: bool
    """Whether this run's report takes its place."""

    @classmethod
    def of(cls, report: Report, name: str, is_replaced: bool) -> "Baseline":
        failed = (case for case in report.cases if case.outcome in (*FAILURES, "waived"))
        bare = {case.id: case.model_copy(update={"figures": [], "message": "", "diagnosis": []}) for case in failed}
        return cls(name=name, seed=report.seed, failures=bare, is_replaced=is_replaced)

    def notes(self, seed: int, cases: Sequence[CaseResult]) -> Iterator[str]:
        if mended := [case.id for case in cases if case.outcome == "passed" and case.id in self.failures]:
            yield f"renew the baseline: {counted(len(mended), 'failure')} of it passed, {listed(mended, 3)}"
        if seed != self.seed:
            yield f"the baseline has seed {self.seed}, so its failures had other data"
        if self.is_replaced:
            yield "this report has replaced the baseline, and its failures will be known. Keep a baseline elsewhere."


def worsening(before: CaseResult, after: CaseResult) -> str | None:
    """How one failure of a case is worse than another, if it is. A failure of another kind is another failure."""
    then, now = (case.waived_outcome or case.outcome for case in (before, after))
    if then != now:
        return f"it ended in {then}, and now in {now}"
    if now != "failed":
        return None
    if after.calls < before.calls and not after.examples:
        return f"it failed at call {before.calls:,}, and now at call {after.calls:,}"
    if before.limits and not after.limits:
        return "its answer can no longer be compared"
    for name, least in (("max_abs_error", 0.0), ("fail_ratio", _FEW_ELEMENTS)):
        old, new = (math.inf if (value := getattr(case, name)) is None else value for case in (before, after))
        if new > old + least and new >= _GROWTH * old:
            return f"{name} grew from {old:.3g} to {new:.3g}"
    return None
