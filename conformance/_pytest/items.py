"""The shared cases as pytest items. They use no fixture, so nothing in a user's project can displace their device."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from conformance import suite
from conformance._profile import Profile
from conformance._results import FAILURES, CaseResult, Level
from conformance._runner import Runner
from conformance._terminal import describe_case
from conformance.suite._catalog import Case

RESULT = pytest.StashKey[CaseResult]()


class GroupCollector(pytest.Collector):
    def __init__(self, *, profiles: Sequence[Profile], level: Level, runner: Runner, name: str, **node: Any) -> None:
        super().__init__(name=name, nodeid=name, **node)
        self.profiles, self.level, self.runner = profiles, level, runner

    def collect(self) -> Iterator[pytest.Item]:
        for profile in self.profiles:
            for case in suite.cases(profile, self.level, [self.name]):
                yield CaseItem.from_parent(self, case=case, profile=profile, runner=self.runner)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, profile: Profile, runner: Runner, **node: Any) -> None:
        self.case, self.profile, self.runner = case, profile, runner
        self.case_name = case.named_for(profile)
        super().__init__(name=self.case_name.id, nodeid=self.case_name.id.replace("/", "::", 1), **node)

    def runtest(self) -> None:
        self.stash[RESULT] = result = self.runner.run(self.case_name, self.profile, self.case.body)
        if result.outcome in FAILURES:
            pytest.fail(describe_case(result), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / self.case.group, 0, self.name
