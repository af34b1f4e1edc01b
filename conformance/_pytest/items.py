"""The shared cases as pytest items. They use no fixture, so nothing in a user's project can displace their device."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from conformance._ir.profile import Profile
from conformance._pytest.ids import as_node_id
from conformance._report.terminal import describe_case
from conformance._run.results import FAILURES, CaseResult
from conformance._run.runner import Runner
from conformance._run.trial import Trial
from conformance.suite._catalog import Case

RESULT = pytest.StashKey[CaseResult]()


def has_failed(item: pytest.Item) -> bool:
    """Then it stays failed, though a plugin such as pytest-rerunfailures runs it again."""
    return RESULT in item.stash and item.stash[RESULT].outcome in FAILURES


class GroupCollector(pytest.Collector):
    def __init__(self, *, cases: Sequence[tuple[Case, Profile]], runner: Runner, name: str, **node: Any) -> None:
        super().__init__(name=name, nodeid=name, **node)
        self.cases, self.runner = cases, runner

    def collect(self) -> Iterator[pytest.Item]:
        for case, profile in self.cases:
            yield CaseItem.from_parent(self, case=case, profile=profile, runner=self.runner)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, profile: Profile, runner: Runner, **node: Any) -> None:
        self.case, self.profile, self.runner = case, profile, runner
        self.case_name = case.named_for(profile)
        super().__init__(name=self.case_name.id, nodeid=as_node_id(self.case_name.id), **node)
        self.extra_keyword_matches.add(self.nodeid)

    @property
    def trial(self) -> Trial:
        return self.case.trial(self.runner.trial(self.case_name, self.profile))

    def runtest(self) -> None:
        if not has_failed(self):
            self.stash[RESULT] = self.runner.run(self.trial, self.case.body)
        if has_failed(self) and not self.stash[RESULT].known:
            pytest.fail(describe_case(self.stash[RESULT]), pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        """Without pytest's own word for it."""
        return (
            str(excinfo.value) if excinfo.errisinstance(pytest.fail.Exception) else super().repr_failure(excinfo, style)
        )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / self.case.group, 0, self.name
