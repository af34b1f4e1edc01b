"""The side of a run that holds the device: collecting its cases, and running them."""

import signal
import socket
import sys
import threading
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from conformance import suite
from conformance._certify.recording import CertifyingRunner
from conformance._device import GROUPS
from conformance._errors import CaseEnded, Mistake, NotRun, SetupFailed
from conformance._profile import PROFILES, Profile
from conformance._pytest.items import RESULT, CaseItem, GroupCollector
from conformance._report import profiles_of
from conformance._results import FAILURES, HEADLINE_METRICS, CaseName, CaseResult, DeviceInfo, Record
from conformance._runner import Runner
from conformance._settings import Settings
from conformance._terminal import describe_case
from conformance._trial import Trial
from conformance._worker.bench import Bench
from conformance._worker.plugins import require_plugin

TRIAL = pytest.StashKey[Trial]()
EXECUTION = pytest.StashKey["Execution"]()
OWN_GROUP = "custom"


class Summary(Record):
    """What one executing process knows, beyond its cases' results."""

    device: DeviceInfo | None = None
    profiles: list[str] = []
    selected: list[CaseName] = []
    stopped: str | None = None
    notes: list[str] = []


class Execution:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self.config, self.settings = config, settings
        self.worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        run_id = self.worker["testrunuid"] if self.worker else None
        self.bench = Bench(
            settings.plugin, settings.options, settings.timeout, in_process=settings.in_process, say=_say, run_id=run_id
        )
        self.runner = (CertifyingRunner if settings.certify else Runner)(self.bench, settings)
        self.summary = Summary()
        self.profiles: list[Profile] = []
        self.groups: Sequence[str] = GROUPS

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Only an open device can say what it claims, and a missing one should not wait for collection."""
        try:
            require_plugin(self.settings.plugin)
            if self.config.option.collectonly:
                self.profiles = self._chosen(list(PROFILES.values()), "Built in are")
            elif not self.config.pluginmanager.has_plugin("dsession"):
                self._open()
        except (Mistake, SetupFailed) as error:
            if self.worker is None:
                raise pytest.UsageError(str(error)) from None
            self.summary.stopped = str(error)
        except KeyboardInterrupt:
            raise pytest.exit.Exception(
                "interrupted while setting the device up", pytest.ExitCode.INTERRUPTED
            ) from None

    def _open(self) -> None:
        if threading.current_thread() is threading.main_thread():
            # A cancelled CI job then ends like Ctrl-C: with teardown and a report.
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            self.config.add_cleanup(lambda: signal.signal(signal.SIGTERM, previous) and None)  # type: ignore[arg-type]
        self.config.add_cleanup(self._close)
        self.summary.device = device = self.bench.open()
        self.profiles, self.groups = self._chosen(profiles_of(device), f"{device.name} declares"), device.groups
        self.summary.profiles = [profile.name for profile in self.profiles]

    def _close(self) -> None:
        if problem := self.bench.close():
            self.summary.stopped = self.summary.stopped or problem

    def _chosen(self, offered: list[Profile], whose: str) -> list[Profile]:
        for name in self.settings.profiles:
            if name not in offered:
                raise Mistake(f"unknown profile {name!r} for this run. {whose}: {', '.join(offered)}")
        return [profile for profile in offered if profile in self.settings.profiles or not self.settings.profiles]

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        """With no paths, the session is the shipped suite, whatever the current folder holds."""
        if not isinstance(collector, pytest.Session):
            return None
        if self.summary.stopped:  # this is how a pytest-xdist worker tells its controller
            return pytest.CollectReport("device", "failed", self.summary.stopped, [])
        if self.config.args_source == pytest.Config.ArgsSource.ARGS:
            return None
        return pytest.CollectReport(collector.nodeid, "passed", None, [self._group(collector, g) for g in self.groups])

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        """`--pyargs conformance.suite` names the shipped suite beside a vendor's own tests."""
        in_suite = file_path.suffix == ".py" and file_path.parent == Path(suite.__file__).parent
        return (
            self._group(parent, file_path.stem, path=file_path) if in_suite and file_path.stem in self.groups else None
        )

    def _group(self, parent: pytest.Collector, name: str, **node: Any) -> pytest.Collector:
        level = self.settings.level
        return GroupCollector.from_parent(
            parent, name=name, profiles=self.profiles, level=level, runner=self.runner, **node
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.summary.selected = [name for item in session.items if (name := self.name_of(item))]
        if not self.config.option.collectonly:
            # Fetched here, because pytest would capture the progress bar during a case.
            for item in session.items:
                if isinstance(item, CaseItem) and item.case.weights:
                    with suppress(NotRun):
                        item.case.weights.fetch()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        if isinstance(self.runner, CertifyingRunner) and self.summary.device:
            try:
                self.runner.begin(self.summary.device, self.summary.profiles, self.summary.selected)
            except Mistake as mistake:
                raise pytest.UsageError(str(mistake)) from None
            if self.runner.kept:
                _say(f"resuming the certification: {len(self.runner.kept):,} cases keep their results")
        return (yield)

    def name_of(self, item: pytest.Item) -> CaseName | None:
        """The case that an item stands for, if it has to do with the device."""
        if isinstance(item, CaseItem):
            return item.case_name
        if "_conformance_trial" not in getattr(item, "fixturenames", ()):
            return None
        return CaseName(id=item.nodeid, group=OWN_GROUP, profile=self.profile_of(item).name, tier="extended")

    def profile_of(self, item: pytest.Item) -> Profile:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        profile = parameters.get("_conformance_profile")
        return profile if isinstance(profile, Profile) else self.profiles[0]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (call.when == "call" or not report.passed) and (name := self.name_of(item)):
            if RESULT not in item.stash or (call.when == "teardown" and item.stash[RESULT].outcome not in FAILURES):
                item.stash[RESULT] = self._own_result(name, item, call, report)
            self._attach(item.stash[RESULT], item, report)
            if self.runner.stopped:
                self.summary.stopped = item.session.shouldfail = self.runner.stopped
        if call.when == "teardown" and TRIAL in item.stash:
            del item.stash[TRIAL]  # items live to the end of the run, and a trial holds its case's tensors
        return report

    def _own_result(
        self, name: CaseName, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> CaseResult:
        """The result of a vendor's own test, or of a case that ended in a way that the runner does not know."""
        trial = item.stash.get(TRIAL, None) or self.runner.new_trial(name, self.profile_of(item))
        error = call.excinfo.value if call.excinfo else trial.swallowed
        if report.skipped and (error is None or not isinstance(error, CaseEnded)):
            error = NotRun(str(error))
        result = self.runner.finish(name, trial, error, *(("-k", name.id) if isinstance(item, CaseItem) else [name.id]))
        if result.outcome in FAILURES and (report.passed or isinstance(error, CaseEnded)):
            report.longrepr = describe_case(result)
        return result

    def _attach(self, result: CaseResult, item: pytest.Item, report: pytest.TestReport) -> None:
        if self.worker and self.summary.device:
            options = "".join(f", {key}={value}" for key, value in self.settings.options.items())
            result.ran_on = f"{self.summary.device.name} on {socket.gethostname()} ({self.worker['workerid']}{options})"
        properties = result.model_dump(
            include={"outcome", *HEADLINE_METRICS, "compile_seconds", "latency_seconds", "gops"}
        )
        properties |= {f"{name}_limit": limit for name, limit in result.limits.items() if name in HEADLINE_METRICS}
        item.user_properties += [(name, value) for name, value in properties.items() if value is not None]
        # Attributes of a report travel from pytest-xdist's workers to its controller.
        vars(report).update(conformance_result=result.model_dump_json(), conformance_outcome=result.outcome)
        if result.outcome in FAILURES:
            report.outcome = "failed"
            vars(report).pop("wasxfail", None)  # only a waiver, with its reason, excuses a failure
        elif result.outcome != "passed":
            reason = result.waiver or result.message.partition("\n")[0]
            report.outcome, report.longrepr = "skipped", (item.location[0], 0, f"{result.outcome}: {reason}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._close()
        self.summary.notes = self.bench.notes
        if self.worker is not None:
            self.config.workeroutput["conformance"] = self.summary.model_dump_json()  # type: ignore[attr-defined]


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
