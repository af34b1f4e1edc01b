"""The side of a run that holds the device: collecting its cases, and running them."""

import socket
import sys
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pytest

from conformance import suite
from conformance._ahead.runner import AheadRunner
from conformance._base.errors import CaseEnded, Declined, Mistake, NotRun, SetupFailed, Unjudgeable
from conformance._base.records import Record
from conformance._base.text import storable, suggestion
from conformance._causes.inquiry import inquire
from conformance._certify.recording import CertifyingRunner
from conformance._ir.profile import PROFILES, Profile
from conformance._models.model import Model, load_models
from conformance._pytest.ids import is_chosen
from conformance._pytest.items import RESULT, CaseItem, GroupCollector, has_failed
from conformance._pytest.own import OwnTest
from conformance._pytest.signals import Signals
from conformance._report.failures import save_failure
from conformance._report.terminal import describe_case
from conformance._run.clues import Casebook
from conformance._run.exam import end_case
from conformance._run.results import FAILURES, HEADLINE_METRICS, CaseName, CaseResult
from conformance._run.runner import Runner
from conformance._run.settings import Settings
from conformance._worker.bench import Bench
from conformance._worker.cache import Shelf
from conformance._worker.claims import DeviceInfo
from conformance._worker.device import GROUPS
from conformance._worker.plugins import require_plugin
from conformance.suite import model
from conformance.suite._catalog import Case

OWN_TEST = pytest.StashKey[OwnTest]()
EXECUTION = pytest.StashKey["Execution"]()
OWN_GROUP = "custom"


class Summary(Record):
    """What one executing process knows, beyond its cases' results."""

    device: DeviceInfo | None = None
    profiles: list[str] = []
    selected: list[CaseName] = []
    stopped: str | None = None
    notes: list[str] = []
    casebook: Casebook = Casebook()


class Execution:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self.config, self.settings = config, settings
        self.worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        run_id = self.worker["testrunuid"] if self.worker else None
        self.bench = Bench(
            settings.plugin, settings.options, settings.timeout, in_process=settings.in_process, say=_say, run_id=run_id
        )
        self.runner = _runner(self.bench, settings)
        self.signals = Signals()
        self.summary = Summary()
        self.profiles: list[Profile] = []
        self._models: dict[str, Model | Declined] = {}
        self._results: dict[str, CaseResult] = {}
        self._announced = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Only an open device can say what it claims, and a missing one should not wait for collection."""
        self.signals.install()
        self.config.add_cleanup(self.signals.uninstall)
        try:
            require_plugin(self.settings.plugin)
            if self.settings.models:
                self._load_models()
            if self.config.option.collectonly:
                self.profiles = self._chosen(list(PROFILES.values()), "Built in are")
            elif not self.config.pluginmanager.has_plugin("dsession"):
                self._open()
        except (Mistake, SetupFailed) as error:
            if self.worker is None:
                raise pytest.UsageError(str(error)) from None
            self.summary.stopped = storable(error)
        except KeyboardInterrupt:
            raise pytest.exit.Exception(
                "interrupted while setting the device up", pytest.ExitCode.INTERRUPTED
            ) from None

    def _load_models(self) -> None:
        """Before the device is opened, so that a typing error does not wait for it."""
        settings = self.settings
        self._models = load_models(settings.models, settings.model_shapes, settings.model_data, settings.seed)

    def _open(self) -> None:
        self.config.add_cleanup(self._close)
        self.summary.device = device = self.runner.device
        more = [profile.name for profile in self.bench.device.on_request]
        self.profiles = self._chosen(device.declared, f"{device.name} declares", more)
        self.summary.profiles = [profile.name for profile in self.profiles]

    def _close(self) -> None:
        try:
            problem = self.bench.close()
        except KeyboardInterrupt:
            problem = "it was interrupted during teardown"
        self.summary.stopped = self.summary.stopped or problem

    @cached_property
    def _groups(self) -> dict[str, list[tuple[Case, Profile]]]:
        """With no device open, all that any device could get."""
        if self._models:
            return {model.GROUP: list(model.cases(self._models, self.profiles))}
        device, level = self.summary.device, self.settings.level
        claimed, operators = (device.groups, device.operators) if device else (GROUPS, "all")
        groups: dict[str, list[tuple[Case, Profile]]] = {group: [] for group in GROUPS}
        for profile in self.profiles:
            for case in suite.cases(profile, level, claimed, operators):  # type: ignore[arg-type, unused-ignore]
                groups[case.group].append((case, profile))
        return {group: cases for group, cases in groups.items() if cases}

    def _chosen(self, offered: list[Profile], whose: str, on_request: Sequence[str] = ()) -> list[Profile]:
        for name in self.settings.profiles:
            if name not in offered:
                more = f". On request: {', '.join(on_request)}" if on_request else ""
                raise Mistake(f"unknown profile {name!r} for this run. {whose}: {', '.join(offered)}{more}")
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
        return pytest.CollectReport(collector.nodeid, "passed", None, [self._group(collector, g) for g in self._groups])

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        """`--pyargs conformance.suite` names the shipped suite beside a vendor's own tests."""
        in_suite = file_path.suffix == ".py" and file_path.parent == Path(suite.__file__).parent
        return (
            self._group(parent, file_path.stem, path=file_path) if in_suite and file_path.stem in self._groups else None
        )

    def _group(self, parent: pytest.Collector, name: str, **node: Any) -> pytest.Collector:
        return GroupCollector.from_parent(parent, name=name, cases=self._groups[name], runner=self.runner, **node)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if not self.settings.ids:
            return
        cases = [item for item in items if isinstance(item, CaseItem)]
        names = {item: (item.name, item.name.rpartition("[")[0]) for item in cases}
        chosen = {text: {item for item in cases if is_chosen(text, *names[item])} for text in self.settings.ids}
        if idle := [text for text, found in chosen.items() if not found]:
            raise pytest.UsageError(
                f"no case of this run is {idle[0]}.{suggestion(idle[0], (item.name for item in cases))}"
            )
        kept = set().union(*chosen.values())
        self.config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]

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
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if isinstance(self.runner, CertifyingRunner) and self.summary.device:
            try:
                self.runner.begin(self.summary.device, self.summary.profiles, self.summary.selected)
            except Mistake as mistake:
                raise pytest.UsageError(str(mistake)) from None
            if self.runner.kept:
                _say(f"resuming the certification: {len(self.runner.kept):,} cases keep their results")
        if not isinstance(self.runner, AheadRunner) or not self.summary.device:
            return (yield)
        with closing(self.runner):
            # Trained weights lie outside the installation, so nothing would tell a script that they had changed.
            trials = [item.trial for item in session.items if isinstance(item, CaseItem) and not item.case.weights]
            self.runner.plan(trials, in_order=self.worker is None)
            return (yield)

    def name_of(self, item: pytest.Item) -> CaseName | None:
        """The case that an item stands for, if it has to do with the device."""
        if isinstance(item, CaseItem):
            return item.case_name
        if "_conformance_trial" not in getattr(item, "fixturenames", ()):
            return None
        return CaseName(id=storable(item.nodeid), group=OWN_GROUP, profile=self._profile_of(item).name, tier="extended")

    def own_test(self, name: CaseName, item: pytest.Item) -> OwnTest:
        return OwnTest(self.runner.trial(name, self._profile_of(item)), self.bench)

    def _profile_of(self, item: pytest.Item) -> Profile:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        profile = parameters.get("_conformance_profile")
        return profile if isinstance(profile, Profile) else self.profiles[0]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (call.when == "call" or not report.passed) and (name := self.name_of(item)):
            is_new = call.when == "call" and not isinstance(item, CaseItem)
            if RESULT not in item.stash or is_new or call.when == "teardown":
                self._conclude(name, item, call, report)
            self._attach(item.stash[RESULT], item, report)
            if self.runner.stopped:
                self.summary.stopped = item.session.shouldfail = self.runner.stopped
        if call.when == "teardown" and OWN_TEST in item.stash:
            del item.stash[OWN_TEST]  # items live to the end of the run, and a test holds its case's tensors
        return report

    def _conclude(
        self, name: CaseName, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> None:
        """For a vendor's own test, or a case that ended in a way that the runner does not know."""
        test = item.stash.get(OWN_TEST, None) or self.own_test(name, item)
        error = call.excinfo.value if call.excinfo else None
        if report.skipped and error and not isinstance(error, CaseEnded | Unjudgeable):
            error = NotRun(str(error))
        if has_failed(item):
            end_case(self.bench)
        else:
            selection = ["-k", name.id] if isinstance(item, CaseItem) else [item.nodeid]
            item.stash[RESULT] = self.runner.finish(test.trial, test.findings(error), selection)
        if has_failed(item) and (not report.failed or isinstance(error, CaseEnded | Unjudgeable)):
            report.longrepr = describe_case(item.stash[RESULT])

    def _attach(self, result: CaseResult, item: pytest.Item, report: pytest.TestReport) -> None:
        self._results[result.id] = result
        if self.worker and self.summary.device:
            device = self.summary.device
            options = "".join(f", {key}={value}" for key, value in device.options.items())
            ran_on = f"{device.name} on {socket.gethostname()} ({self.worker['workerid']}{options})"
            result = result.model_copy(update={"ran_on": ran_on})
            if not self._announced:  # an interrupted controller hears nothing of a worker's end
                vars(report)["conformance_summary"], self._announced = self.summary.model_dump_json(), True
        properties = result.model_dump(
            include={"outcome", *HEADLINE_METRICS, "compile_seconds", "latency_seconds", "gops"}
        )
        properties |= {f"{name}_limit": limit for name, limit in result.limits.items() if name in HEADLINE_METRICS}
        item.user_properties += [(name, value) for name, value in properties.items() if value is not None]
        # Attributes of a report travel from pytest-xdist's workers to its controller.
        outcome = "known" if result.known else result.outcome
        vars(report).update(conformance_result=result.model_dump_json(), conformance_outcome=outcome)
        if isinstance(item, CaseItem):
            vars(report)["conformance_case"] = result.id
        if result.outcome in FAILURES and not result.known:
            report.outcome = "failed"
            vars(report).pop("wasxfail", None)  # only a waiver, with its reason, excuses a failure
        elif result.outcome != "passed":
            reason = result.waiver or result.message.partition("\n")[0]
            report.outcome, report.longrepr = "skipped", (item.location[0], 0, f"{outcome}: {reason}")
            vars(report).pop("wasxfail", None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self.summary.casebook = self.runner.casebook
        try:
            if self.runner.casebook.clues and not (self.signals.interrupted or self.summary.stopped):
                inquire(self.runner, list(self._results.values()))
        except Exception as problem:  # the verdict stands without it
            self.bench.notes.append(f"the causes could not all be confirmed on the device: {problem!r}")
        finally:
            self._close()
            self.summary.notes = self.bench.notes
            if self.worker is not None:
                self.config.workeroutput["conformance"] = self.summary.model_dump_json()  # type: ignore[attr-defined]


def _runner(bench: Bench, settings: Settings) -> Runner:
    assert settings.folder is not None
    keep = partial(save_failure, settings.folder)
    if settings.certify:
        return CertifyingRunner(bench, settings, keep)
    shelf = Shelf("prepared-cases")
    return (
        AheadRunner(bench, settings, keep, shelf)
        if shelf.room and not settings.models
        else Runner(bench, settings, keep)
    )


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
