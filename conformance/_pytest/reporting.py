"""The side of a run that gathers the results: report files, terminal output and the exit status."""

import shlex
import tempfile
from datetime import UTC, datetime
from typing import Any

import pytest

from conformance._certify.evidence import MANIFEST
from conformance._certify.recording import CertifyingRunner
from conformance._pytest.execution import Execution, Summary
from conformance._report import assemble, write_report
from conformance._results import CaseResult, Report
from conformance._settings import Settings
from conformance._terminal import describe_device, summarize
from conformance._verdict import objection

_LETTERS = {"unsupported": "u", "waived": "w", "not-run": "n", "differs": "d"}


class Reporting:
    def __init__(self, config: pytest.Config, settings: Settings, execution: Execution) -> None:
        assert settings.folder is not None
        self.config, self.settings, self.folder = config, settings, settings.folder
        self.summaries = [execution.summary]
        self.certifier = execution.runner if isinstance(execution.runner, CertifyingRunner) else None
        self.results: dict[str, CaseResult] = {}
        self.report: Report | None = None
        self.problem: str | None = None
        self._started = datetime.now(UTC)
        self._slots: dict[str, int] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Any:
        """An unwritable folder should not be news after an hour's run."""
        try:
            tempfile.TemporaryFile(dir=next(p for p in (self.folder, *self.folder.parents) if p.exists())).close()
        except OSError as error:
            raise pytest.UsageError(f"the report cannot be written to {self.folder}: {error.strerror}") from None
        return (yield)

    def pytest_report_header(self) -> list[str]:
        return [describe_device(summary.device) for summary in self.summaries if summary.device]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "conformance_result"):
            result = CaseResult.model_validate_json(report.conformance_result)
            self.results[result.id] = result

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        outcome = getattr(report, "conformance_outcome", "")
        return (outcome, _LETTERS[outcome], outcome.upper()) if outcome in _LETTERS else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """A worker that replaces a dead one takes over its share of --device-each."""
        free = set(range(len(self._slots) + 1)) - set(self._slots.values())
        node.workerinput["conformance_index"] = self._slots[node.gateway.id] = min(free)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._slots.pop(node.gateway.id, None)
        if summary := getattr(node, "workeroutput", {}).get("conformance"):
            self.summaries.append(Summary.model_validate_json(summary))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        opened = [summary for summary in self.summaries if summary.device]
        self.problem = stopped = next((summary.stopped for summary in self.summaries if summary.stopped), None)
        if self.certifier and self.certifier.record is None:
            self.problem = stopped or "the certification did not begin, and its folder is as it was"
        elif opened and opened[0].device:
            if self.certifier:
                self.results |= self.certifier.kept
                stopped = "; ".join(filter(None, [stopped, self.certifier.unfinished])) or None
            devices = [summary.device for summary in opened if summary.device]
            if not stopped and any(name.id not in self.results for name in opened[0].selected):
                stopped = "it was interrupted" if exitstatus == pytest.ExitCode.INTERRUPTED else "pytest stopped it"
            notes = [note for summary in opened for note in summary.notes]
            self.report = assemble(
                self.settings,
                devices,
                opened[0].profiles,
                opened[0].selected,
                self.results,
                self._started,
                stopped,
                notes,
            )
            self._write(self.report)
        elif not self.problem:
            self.problem = "no worker reported on its device"
        if self.problem and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _write(self, report: Report) -> None:
        if self.certifier:
            self.certifier.stamp(report)
        self.problem = objection(report)
        try:
            write_report(self.folder, report)
            if self.certifier:
                self.certifier.seal()
        except OSError as error:
            self.problem = f"the report could not be written to {self.folder}: {error.strerror}"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Any:
        """The verdict comes last, after pytest's own list of failures."""
        yield
        terminalreporter.write_sep("=", "conformance")
        if self.report:
            for line in summarize(self.report):
                colour = "green" if self.report.verdict == "conformant" else "red" if self.problem else "yellow"
                terminalreporter.write_line(
                    line, **({colour: True, "bold": True} if line.startswith("verdict:") else {})
                )
        if self.problem:
            terminalreporter.write_line(self.problem, red=True)
        if self.report and (self.folder / "report.json").is_file():
            here = self.config.invocation_params.dir
            folder = self.folder.relative_to(here) if self.folder.is_relative_to(here) else self.folder
            terminalreporter.write_line(f"report: {folder}")
            if self.certifier and (self.folder / MANIFEST).is_file():
                terminalreporter.write_line(f"check its evidence with: conformance verify {shlex.quote(str(folder))}")
