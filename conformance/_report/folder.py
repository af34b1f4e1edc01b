"""A report's folder. One run holds it at a time, and none writes over what another left."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock
from pydantic import ValidationError

from conformance._base.errors import Mistake
from conformance._base.files import write_atomically
from conformance._base.records import first_problem
from conformance._base.text import storable
from conformance._report import failures
from conformance._report.failures import FAILURES_FOLDER
from conformance._report.html import render_report
from conformance._run.baseline import Baseline
from conformance._run.results import Report

JSON, PAGE = "report.json", "report.html"
MANIFEST = "manifest.json"
EVIDENCE = "evidence"
RUN = f"{EVIDENCE}/run.json"
LARGEST_REPORT = 2**28  # bytes
ELSEWHERE = "Name another folder with --device-report, or move or delete that one."

_EARLIER = "earlier"
_ALWAYS_KEPT = 5  # earlier runs
_EARLIER_RUN = re.compile(r"(\d{4,})-\d{8}T\d{6}Z")
_FAILURE = re.compile(rf"{FAILURES_FOLDER}/\w[\w.-]*", re.ASCII)
_LOCK = ".conformance.lock"


def holds_evidence(folder: Path) -> bool:
    # pathlib's tests raise for a name that is too long, or a folder that is not ours to read.
    exists = os.path.exists
    return exists(folder / RUN) or (exists(folder / MANIFEST) and exists(folder / EVIDENCE))


def evidence_around(path: Path) -> Path | None:
    """The certification whose manifest would cover something written to this path."""
    path = Path(os.path.realpath(path))
    covered = (part for part in (path, *path.parents) if part.name in (EVIDENCE, FAILURES_FOLDER, JSON, PAGE, MANIFEST))
    return next((part.parent for part in covered if holds_evidence(part.parent)), None)


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.previous: Path | None = None
        """Where the run before this one went."""
        self._lock = filelock.FileLock(path / _LOCK, mode=0o666)
        self._made: list[Path] = []

    def open(self, may_resume: bool) -> None:
        """Take the folder, and move the run in it aside, so that it cannot pass for this one if this one dies."""
        try:
            self._require_no_evidence(may_resume)
            self._made = [part for part in (self.path, *self.path.parents) if not part.exists()]
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            self._require_no_evidence(may_resume)  # a certification may have ended just now
            if not holds_evidence(self.path):
                self._set_aside()
        except filelock.Timeout:
            raise Mistake(
                f"another run is writing to {self.path}. Wait for it, or name another folder with --device-report."
            ) from None
        except OSError as error:
            raise Mistake(f"the report cannot be written to {self.path}: {error.strerror}") from None

    def write(self, report: Report) -> None:
        """report.json comes last: where it stands, all else does."""
        try:
            write_atomically(self.path / PAGE, render_report(report).encode())
            write_atomically(self.path / JSON, report.model_dump_json(indent=1, by_alias=True).encode())
        except OSError:
            with suppress(OSError):  # a page must not stand without its results, nor beside older ones
                (self.path / PAGE).unlink()
            raise

    def prune(self, latest: Report) -> None:
        """Beyond the newest few, an earlier run goes once a later one has run every one of its cases again."""
        runs = self._earlier_runs()
        kept = [_tried(latest)]
        for place, folder in enumerate(runs if len(runs) > _ALWAYS_KEPT else ()):
            if holds_evidence(folder) or (report := _own_report(folder)) is None:
                continue
            tried = _tried(report)
            if place < _ALWAYS_KEPT or not any(tried <= later for later in kept):
                kept.append(tried)
            else:
                with suppress(OSError):
                    _delete(folder, report)

    def close(self) -> None:
        if self._lock.is_locked:
            with suppress(OSError):
                (self.path / _LOCK).unlink()
            self._lock.release()
        _remove_if_empty(*self._made)

    def _require_no_evidence(self, may_resume: bool) -> None:
        """Evidence took long to gather and may be signed, so no other run writes over it."""
        closed = holds_evidence(self.path) and (not may_resume or (self.path / MANIFEST).exists())
        if owner := self.path if closed else evidence_around(self.path):
            raise Mistake(f"{owner} holds the evidence of a certification, which this run would spoil. {ELSEWHERE}")

    def _set_aside(self) -> None:
        names = [name for name in (JSON, PAGE) if os.path.lexists(self.path / name)]
        if not names:
            return
        report, runs = _own_report(self.path), self._earlier_runs()
        # The number gives the order, since a clock may step back.
        written = datetime.fromtimestamp((self.path / names[0]).lstat().st_mtime, UTC)
        target = self.path / _EARLIER / f"{_number(runs[0]) + 1 if runs else 1:04}-{written:%Y%m%dT%H%M%SZ}"
        for name in (*names, *(_failure_folders(self.path, report) if report else ())):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).rename(target / name)
        self.previous = target
        if (target / FAILURES_FOLDER).exists():
            _remove_if_empty(self.path / FAILURES_FOLDER)

    def _earlier_runs(self) -> list[Path]:
        """The newest first. One that its owner renamed is no longer among them."""
        found = (self.path / _EARLIER).glob("*")
        ours = (path for path in found if _EARLIER_RUN.fullmatch(path.name) and not path.is_symlink())
        return sorted(ours, key=_number, reverse=True)


def read_report(path: Path) -> Report:
    """From a report's folder, or from the file itself."""
    file = path
    try:
        file = path / JSON if path.is_dir() else path
        if not file.is_file():
            raise Mistake(f"there is no report at {file}. Name a folder that `pytest --device` wrote.")
        if file.stat().st_size > LARGEST_REPORT:
            raise Mistake(f"{file} is over the limit of {LARGEST_REPORT:,} bytes for a report")
        return Report.model_validate_json(file.read_bytes())
    except OSError as error:
        raise Mistake(f"{file} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        raise Mistake(f"{file} is not a report that this release can read: {first_problem(error)}") from None


def read_baseline(path: Path, own_folder: Path) -> Baseline:
    is_replaced = own_folder.resolve() in (path.resolve(), path.resolve().parent if path.name == JSON else None)
    return Baseline.of(read_report(path), storable(path), is_replaced)


def _own_report(folder: Path) -> Report | None:
    try:
        return read_report(folder / JSON)
    except Mistake:
        return None


def _number(run: Path) -> int:
    return int(run.name.partition("-")[0])


def _tried(report: Report) -> set[tuple[str, str]]:
    return {(report.device.plugin, case.id) for case in report.cases if case.outcome != "not-run" or case.inconclusive}


def _failure_folders(folder: Path, report: Report) -> Iterator[str]:
    for name in report.artifacts:
        if _FAILURE.fullmatch(name) and (folder / name).is_dir() and not (folder / name).is_symlink():
            yield name


def _delete(folder: Path, report: Report) -> None:
    """Only the files that the run wrote. One that changed after its report was written is someone's work."""
    written = (folder / JSON).stat().st_mtime_ns
    saved = [folder / name for name in _failure_folders(folder, report)]
    for file in (*(file for failure in saved for file in failures.files_in(failure)), folder / PAGE, folder / JSON):
        if file.is_file() and not file.is_symlink() and file.stat().st_mtime_ns <= written:
            file.unlink()
    _remove_if_empty(*saved, folder / FAILURES_FOLDER, folder)


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
