"""What the device is asked after the last case, to confirm the causes. No answer changes an outcome."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from conformance._base.errors import CaseEnded, Mistake, SetupFailed
from conformance._causes.grouping import Failure, Group, group
from conformance._causes.order import earlier_than, needed_by
from conformance._causes.shrinking import Shrinking
from conformance._run.clues import SLIGHT, reproducer_of, size_of
from conformance._run.exam import end_case
from conformance._run.results import CaseResult
from conformance._run.runner import Runner
from conformance._run.trial import Attempt

_SHRUNK_OPERATORS = 3  # of one cause
_LARGEST_SHRUNK = 5  # nodes


def inquire(runner: Runner, cases: Sequence[CaseResult]) -> None:
    """What it finds goes into the runner's casebook."""
    inquiry = _Inquiry(runner, cases)
    with runner.allowance.spending(), suppress(CaseEnded, Mistake, SetupFailed):
        try:
            inquiry.find_those_that_need_others()
            inquiry.shrink()
        finally:
            inquiry.find_repeats()


class _Inquiry:
    def __init__(self, runner: Runner, cases: Sequence[CaseResult]) -> None:
        self.runner, self.cases = runner, cases
        self._has_passed = {case.id for case in cases if case.outcome == "passed"}

    def find_those_that_need_others(self) -> None:
        """A few of each cause run in a new worker. If one passes there, so may the rest."""
        groups = {members: self._open_to_question(members) for members in self._groups() if members.kind != "calls"}
        if any(self._follows_a_pass(failure) for failures in groups.values() for failure in failures):
            self.runner.bench.renew()
        else:
            return
        for failures in groups.values():
            samples = dict.fromkeys([*failures[:1], *failures[len(failures) // 2 :][:1], *failures[-1:]])
            if self.runner.allowance and not all(map(self._fails, samples)):
                self._try_each_afresh(failures)

    def shrink(self) -> None:
        for members in self._groups():
            if members.kind in ("operator", "fusion"):
                core = [failure for failure in self._open_to_question(members) if failure in members.core]
                smallest = {failure.steps[-1].operator: failure for failure in core[::-1]}
                for operator in [name for name in members.operators if name in smallest][:_SHRUNK_OPERATORS]:
                    self._shrink(smallest[operator])

    def find_repeats(self) -> None:
        """Where the search gives out, the whole run's command stands in."""
        runner, settings = self.runner, self.runner.settings
        stateful = (members for members in self._groups() if members.kind in ("programs", "calls"))
        for failure in (failure for members in stateful for failure in members.failures):
            if not self._may_be_asked(failure) or not earlier_than(case_id := failure.result.id, runner):
                continue
            needed = None
            with suppress(CaseEnded, Mistake, SetupFailed):
                needed = needed_by(failure.result, runner)
            if needed is None:
                remark = "it may need cases that ran before it, so the command to repeat it is the whole run's"
                runner.amend(failure.result, settings.repeat(*settings.selection), remark)
            elif needed:
                remark = f"it passes alone, and fails after {', '.join(needed)}"
                runner.amend(failure.result, settings.repeat("-k", " or ".join([*needed, case_id])), remark)

    def _groups(self) -> list[Group]:
        return group(self.cases, self.runner.casebook)

    def _may_be_asked(self, failure: Failure) -> bool:
        result = failure.result
        return result.id in self.runner.history and not result.known and result.outcome != "timeout"

    def _open_to_question(self, members: Group) -> list[Failure]:
        return [f for f in members.failures if f.result.id in self.runner.suspects and not f.result.known]

    def _follows_a_pass(self, failure: Failure) -> bool:
        earlier = earlier_than(failure.result.id, self.runner) if self._may_be_asked(failure) else []
        return failure.result.calls > 1 or any(played.trial.name.id in self._has_passed for played in earlier)

    def _try_each_afresh(self, failures: Sequence[Failure]) -> None:
        """Until a few in a row agree: the rest are then taken to be like them."""
        verdicts: list[bool] = []
        for failure in failures:
            if self.runner.allowance and verdicts[-3:] != [False] * 3:
                self.runner.bench.renew()
                verdicts.append(self._fails(failure) is not None)
            if not verdicts or not verdicts[-1]:
                failure.clue.scope = "programs"

    def _fails(self, failure: Failure) -> Attempt | None:
        suspect = self.runner.suspects[failure.result.id]
        with self._case(failure):
            return suspect.probe.attempt(suspect.subject.only(0))

    def _shrink(self, failure: Failure) -> None:
        runner, clue, case_id = self.runner, failure.clue, failure.result.id
        if len(clue.suspects) > _LARGEST_SHRUNK or not runner.allowance or not (attempt := self._fails(failure)):
            return
        with self._case(failure):
            found = Shrinking(attempt, runner.suspects[case_id].probe, lambda: bool(runner.allowance)).run()
        assert runner.keep is not None
        artifacts = None
        with suppress(OSError):
            artifacts = runner.keep(f"{case_id} shrunk", found.smallest)
        clue.reproducer = reproducer_of(case_id, found.smallest, artifacts, confirmed=True)
        clue.size, clue.smaller = size_of(found.smallest.subject), found.failed
        # A slight or a rare error needs many elements to show, whatever its cause.
        if clue.symptom not in SLIGHT and clue.remark not in ("scattered everywhere", "one element"):
            runner.casebook.near_misses.update(found.passed)

    @contextmanager
    def _case(self, failure: Failure) -> Iterator[None]:
        """Plugins may do their setup for each case."""
        self.runner.bench.begin_case(failure.result.id)
        try:
            yield
        finally:
            end_case(self.runner.bench)
