"""The side of a run that gathers the results: report files, terminal output and the exit status."""

import shlex
from collections.abc import Generator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest

from conformance._base.errors import Mistake
from conformance._base.text import printable
from conformance._certify.recording import CertifyingRunner
from conformance._pytest.execution import Execution, Summary
from conformance._report.assembly import assemble
from conformance._report.causes import count_causes, describe_causes, few_failures
from conformance._report.folder import ReportFolder
from conformance._report.pace import Pace
from conformance._report.terminal import describe_case, describe_device, summarize
from conformance._run.clues import Casebook
from conformance._run.results import FAILURES, CaseResult, Report
from conformance._run.settings import Settings
from conformance._run.verdict import objection

_LETTERS = {"unsupported": "u", "waived": "w", "not-run": "n", "differs": "d", "known": "k"}


class Reporting:
    def __init__(self, config: pytest.Config, settings: Settings, execution: Execution) -> None:
        assert settings.folder is not None
        self.config, self.settings, self.folder = config, settings, ReportFolder(settings.folder)
        self.signals = execution.signals
        self.summaries = {"": execution.summary}
        """By the name of pytest-xdist's worker."""
        self.certifier = execution.runner if isinstance(execution.runner, CertifyingRunner) else None
        self.results: dict[str, CaseResult] = {}
        self.report: Report | None = None
        self.problem: str | None = None
        self._written = False
        self._started = datetime.now(UTC)
        self._slots: dict[str, int] = {}
        self._pace: Pace | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Any:
        """An unwritable folder should not be news after an hour's run."""
        self._session = session
        self.config.add_cleanup(self.folder.close)
        try:
            self.folder.open(may_resume=self.settings.certify)
        except Mistake as mistake:
            raise pytest.UsageError(str(mistake)) from None
        return (yield)

    def pytest_report_header(self) -> list[str]:
        return [describe_device(summary.device) for summary in self.summaries.values() if summary.device]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "conformance_result"):
            result = CaseResult.model_validate_json(report.conformance_result)
            if result.id not in self.results or self.results[result.id].outcome not in FAILURES:  # on any device, ever
                self.results[result.id] = result
        if hasattr(report, "conformance_summary"):
            self.summaries[getattr(report, "worker_id", "?")] = Summary.model_validate_json(report.conformance_summary)

    def pytest_runtest_logstart(self) -> None:
        self._pace = self._pace or Pace(self._session.testscollected)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self) -> None:
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        if self._pace and (line := self._pace.step()) and terminal:
            terminal.ensure_newline()
            terminal.write_line("\n" * bool(self.config.get_terminal_writer().width_of_current_line) + line)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        outcome = getattr(report, "conformance_outcome", "")
        return (outcome, _LETTERS[outcome], outcome.upper()) if outcome in _LETTERS else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """A worker that replaces a dead one takes over its share of --device-each."""
        free = set(range(len(self._slots) + 1)) - set(self._slots.values())
        node.workerinput["conformance_index"] = self._slots[node.gateway.id] = min(free)
        if self.settings.baseline:
            node.workerinput["conformance_baseline"] = self.settings.baseline.model_dump_json()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._slots.pop(node.gateway.id, None)
        if summary := getattr(node, "workeroutput", {}).get("conformance"):
            self.summaries[node.gateway.id] = Summary.model_validate_json(summary)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        """The device is torn down inside this. Whatever happens there, the report is written."""
        self.signals.hold()
        if self.signals.interrupted:  # whoever sent that may not wait for the teardown
            self._conclude()
        try:
            with self.signals.heeded():
                return (yield)
        except KeyboardInterrupt:
            return []
        finally:
            self._conclude()
            if self.report and self._written:
                self.folder.prune(self.report)
            if self.signals.interrupted:
                session.exitstatus = pytest.ExitCode.INTERRUPTED
            elif self.problem and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _conclude(self) -> None:
        opened = [summary for summary in self.summaries.values() if summary.device]
        stopped = next((summary.stopped for summary in self.summaries.values() if summary.stopped), None)
        if self.certifier and self.certifier.record is None:
            self.problem = stopped or "the certification did not begin"
        elif not opened:
            self.problem = stopped or "no worker reported on its device"
        else:
            self.report = report = self._assembled(opened, stopped)
            self.problem = objection(report)
            try:
                self.folder.write(report)
                self._written = True
                if self.certifier:
                    self.certifier.seal(report)
            except OSError as error:
                self.problem = f"the report could not be written to {self.folder.path}: {error.strerror}"

    def _assembled(self, opened: list[Summary], stopped: str | None) -> Report:
        interrupted, first = self.signals.interrupted, opened[0]
        if self.certifier:
            self.results |= self.certifier.kept
            stopped = "; ".join(filter(None, [stopped, self.certifier.unfinished])) or None
        if not stopped and interrupted:
            stopped = "it was interrupted"
        elif not stopped and any(name.id not in self.results for name in first.selected):
            stopped = "pytest stopped it"
        devices = [summary.device for summary in opened if summary.device]
        notes = [note for summary in opened for note in summary.notes]
        casebook = Casebook()
        for summary in opened:
            casebook.add(summary.casebook)
        report = assemble(
            self.settings,
            devices,
            first.profiles,
            first.selected,
            self.results,
            self._started,
            stopped,
            notes,
            casebook,
        )
        return self.certifier.stamped(report, interrupted) if self.certifier else report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Any:
        """The causes come first, and the verdict last. Between them, pytest lists a few of the failures."""
        failed = terminalreporter.stats.get("failed", [])
        if self.report and self.report.causes:
            terminalreporter.write_sep("=", count_causes(self.report))
            for line in describe_causes(self.report, self.config.get_verbosity() > 0):
                terminalreporter.write_line(printable(line), bold=not line.startswith(" "))
            terminalreporter.stats["failed"] = self._worth_showing(self.report, failed)
        try:
            yield
        finally:
            terminalreporter.stats.pop("failed", None)
            terminalreporter.stats.update({"failed": failed} if failed else {})
        terminalreporter.write_sep("=", "conformance")
        if self.report:
            for line in summarize(self.report):
                colour = "green" if self.report.verdict == "conformant" else "red" if self.problem else "yellow"
                terminalreporter.write_line(
                    line, **({colour: True, "bold": True} if line.startswith("verdict:") else {})
                )
        if self.problem:
            terminalreporter.write_line(self.problem, red=True)
        if self.report and self._written:
            terminalreporter.write_line(f"report: {self._shown(self.folder.path)}")
            if self.report.certification and self.report.certification.finished:
                command = shlex.join(["conformance", "verify", self._shown(self.folder.path)])
                terminalreporter.write_line(f"check its evidence with: {command}")
        if self.folder.previous:
            terminalreporter.write_line(f"the run before it: {self._shown(self.folder.previous)}")

    def _worth_showing(self, report: Report, failed: list[pytest.TestReport]) -> list[pytest.TestReport]:
        """A user's own tests always are."""
        results, few = {case.id: case for case in report.cases}, few_failures(report)
        shown = []
        for test in failed:
            result = results.get(getattr(test, "conformance_case", ""))
            if result and isinstance(test.longrepr, str):
                test.longrepr = describe_case(result)  # it may have been amended since
            if result is None or result in few or self.config.get_verbosity() > 0:
                shown.append(test)
        return shown

    def _shown(self, path: Path) -> str:
        here = self.config.invocation_params.dir
        return str(path.relative_to(here) if path.is_relative_to(here) else path)
