"""Runs shared cases from their scripts. Only a pass rests on one: any other ending is the case's own."""

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil

from conformance._ahead import stored
from conformance._ahead.crew import Crew
from conformance._ahead.echo import Echo
from conformance._ahead.script import Script, rehearse
from conformance._ir.program import Program
from conformance._run.exam import Body, Exam, perform
from conformance._run.referee import Keep
from conformance._run.runner import Runner
from conformance._run.settings import Settings
from conformance._run.trial import Findings, Trial
from conformance._worker.bench import Bench
from conformance._worker.cache import Shelf
from conformance._worker.link import Link

_WORTH_HELPERS = 50  # cases: fewer are done before a helper has started
_MOST_HELPERS = 4
_HELPER_MEMORY = 2**30  # bytes that must be free for each, and for the rest of the run


class AheadRunner(Runner):
    def __init__(self, bench: Bench, settings: Settings, keep: Keep, shelf: Shelf) -> None:
        super().__init__(bench, settings, keep)
        self._shelf = shelf
        self._paths: dict[str, Path] = {}
        self._following: dict[Path, Path] = {}
        self._crew: Crew | None = None
        self._reader = ThreadPoolExecutor(1)
        self._fetched: dict[Path, Future[memoryview]] = {}

    def plan(self, trials: Sequence[Trial], in_order: bool) -> None:
        """The cases that may have scripts. They can be prepared ahead if they run here, `in_order`."""
        if not trials:
            return
        try:
            self._shelf.open()
        except OSError as error:
            self.bench.notes.append(f"no cache is used, since {self._shelf.folder} cannot be written: {error.strerror}")
            return
        self._paths = {trial.name.id: self._shelf.folder / stored.name_of(trial) for trial in trials}
        self._shelf.spare(self._paths.values())
        if in_order:
            self._following = dict(itertools.pairwise(self._paths.values()))
            missing = {path: trial for trial in trials if not (path := self._paths[trial.name.id]).exists()}
            if len(missing) >= _WORTH_HELPERS and (helpers := _helpers()):
                self._crew = Crew(missing, helpers, lead=self._shelf.room // 4)

    def close(self) -> None:
        if self._crew:
            self._crew.close()
        self._reader.shutdown(cancel_futures=True)
        self._fetched.clear()
        if self._paths:
            self._shelf.trim()
        self._crew, self._paths = None, {}

    def perform(self, trial: Trial, body: Body, device: Link) -> Findings:
        paused = self._crew.paused if self._crew else nullcontext

        class Undisturbed(Exam):
            def time(self, run: Callable[[int], object], program: Program) -> None:
                with paused():
                    super().time(run, program)

        if (script := self._script(trial, body)) is None:
            return perform(trial, body, device, Undisturbed)
        findings = perform(trial, script.play, echo := Echo(device), Undisturbed)
        if findings.ending.error is None:
            return findings
        del script, findings
        echo.rewind()
        return perform(trial, body, echo, Undisturbed)

    def _script(self, trial: Trial, body: Body) -> Script | None:
        if (path := self._paths.get(trial.name.id)) is None:
            return None
        if self._crew:
            self._crew.claim(path)
        fetched, self._fetched = self._fetched.get(path), {}
        if (following := self._following.get(path)) and following.exists():
            self._fetched[following] = self._reader.submit(stored.fetch, following)
        try:
            script = stored.parse(fetched.result() if fetched else stored.fetch(path))
        except stored.Unusable:
            script = rehearse(trial, body)
            with suppress(OSError):
                stored.write(path, script)
        self._shelf.used(path)
        return script


def _helpers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    fitting = psutil.virtual_memory().available // _HELPER_MEMORY - 1
    return max(0, min(cores, fitting, _MOST_HELPERS)) if cores > 1 else 0
