"""For a failure that depends on what ran before it: the cases that it needs."""

from collections.abc import Sequence

from conformance._run.conclusion import conclude
from conformance._run.exam import end_case, perform
from conformance._run.results import CaseResult
from conformance._run.runner import Played, Runner

_MOST_NAMED = 16  # cases in a command


def earlier_than(case_id: str, runner: Runner) -> list[Played]:
    """Those that ran in the same worker."""
    played = runner.history[case_id]
    before = list(runner.history.values())[: played.place]
    return [other for other in before if other.life == played.life]


def needed_by(result: CaseResult, runner: Runner) -> list[str] | None:
    """The ids of a few cases after which it fails in a new worker: none if it fails alone. None if none were found."""
    last = runner.history[result.id]

    def fails_after(before: Sequence[Played]) -> bool:
        if not runner.allowance:
            return False
        runner.bench.renew()
        for played in (*sorted(before, key=lambda played: played.place), last):
            findings = perform(played.trial, played.body, runner.bench)
            late = end_case(runner.bench)
        return conclude(last.trial, findings, [], late).outcome == result.outcome

    # What a program leaves behind is most often found by one like it, or by the next.
    likely = sorted(earlier_than(result.id, runner), key=lambda other: (-_likeness(other, last), -other.place))
    counts = sorted({min(count, len(likely)) for count in (0, 1, 4, _MOST_NAMED, 8 * _MOST_NAMED)})
    needed = next((likely[:count] for count in counts if fails_after(likely[:count])), None)
    while needed and len(needed) > 1:
        halves = needed[: len(needed) // 2], needed[len(needed) // 2 :]
        if (half := next(filter(fails_after, halves), None)) is None:
            break
        needed = half
    if needed is None or len(needed) > _MOST_NAMED:
        return None
    return [played.trial.name.id for played in sorted(needed, key=lambda played: played.place)]


def _likeness(one: Played, other: Played) -> int:
    return len(one.marks & other.marks)
