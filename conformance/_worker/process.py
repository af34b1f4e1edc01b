"""The parent's side of a worker process."""

import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

import psutil

from conformance._base.errors import Crashed, DeviceError, TimedOut
from conformance._worker.host import Host
from conformance._worker.serve import GRACE, Parcel, descendants, kill_all, pump, unwrapped, wrapped

P = ParamSpec("P")
R = TypeVar("R")

# The pipes move away from the standard streams before anything is imported, so that a driver may print freely.
_BOOT = """
import os, sys
requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
for stream in (sys.stdout, sys.stderr):
    stream.reconfigure(encoding="utf-8", errors="backslashreplace")
sys.path[:] = sys.argv[1:]
from conformance._worker.serve import serve
serve(requests, replies)
"""
_POLL = 0.2  # seconds
_PIPE = 2**20  # bytes, as Linux lets any user have
_LAST_BYTES = 16_384
_LAST_LINES = 12
_DUMP = re.compile(r"(Fatal Python error: |Timeout \(\d+:\d\d:[\d.]+\)!)")  # a driver may have left its line open
_FRAME = re.compile(r'File "(?:.*[/\\])?(.+?)", line (\d+) in (\S+)')


class Worker(ABC):
    @abstractmethod
    def send(
        self, method: Callable[Concatenate[Host, P], R], /, *arguments: P.args, **keywords: P.kwargs
    ) -> Callable[[], R]:
        """Start a call. What this returns waits for its result."""

    def call(self, method: Callable[Concatenate[Host, P], R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
        return self.send(method, *arguments, **keywords)()

    @abstractmethod
    def close(self) -> None:
        """Let the device be torn down, if it is not yet."""


class WorkerProcess(Worker):
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (it lives as long as the process)
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", _BOOT, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C is for the parent, which then ends the worker in order
        )
        for pipe in (self._process.stdin, self._process.stdout):
            _widen(pipe)
        self._replies: queue.SimpleQueue[Parcel | None] = queue.SimpleQueue()
        self._reader = threading.Thread(target=pump, args=(self._process.stdout, self._replies), daemon=True)
        self._reader.start()
        self._started: set[psutil.Process] = set()

    def send(
        self, method: Callable[Concatenate[Host, P], R], /, *arguments: P.args, **keywords: P.kwargs
    ) -> Callable[[], R]:
        assert self._process.stdin is not None
        name = method.__name__
        # Importing a plugin is not the device's doing, so a short time-out does not apply to it.
        timeout = max(self._timeout, 60.0) if name == Host.choose.__name__ else self._timeout
        parcel = wrapped((method, arguments, keywords))
        with suppress(OSError):  # a worker that has died is reported when the result is due
            pickle.dump((timeout, parcel), self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
        deadline = time.monotonic() + timeout + GRACE
        return lambda: self._result(name, deadline, timeout)

    def _result(self, method: str, deadline: float, timeout: float) -> Any:
        reply = self._receive(method, deadline, timeout)
        if method == Host.set_up.__name__:  # after a crash, nothing would tell whose these were
            self._started |= descendants(self._process.pid)
        try:
            value = unwrapped(reply)
        except Exception as error:
            raise DeviceError(f"the result cannot leave the worker process: {error}") from None
        if isinstance(value, Crashed):  # a driver in a process of the plugin's own may have said why
            raise Crashed("\n".join([str(value), *self._last_words()[0]]))
        if isinstance(value, Exception):
            raise value
        return value

    def close(self) -> None:
        """Hang up, let the worker tear its device down, and end it with all that it started."""
        assert self._process.stdin is not None
        try:
            with suppress(OSError):
                self._process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE)
        finally:
            self._kill()
            self._log.close()

    def _receive(self, method: str, deadline: float, timeout: float) -> Parcel:
        reply = None
        while True:
            alive = self._process.poll() is None and time.monotonic() < deadline
            with suppress(queue.Empty):
                reply = self._replies.get(timeout=_POLL)
                break
            if not alive:  # a child of the worker may hold the pipe open
                break
        if reply is not None:
            return reply
        overdue = time.monotonic() >= deadline and self._process.poll() is None
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if overdue else GRACE)
        self._kill()
        raise self._death(method.replace("_", " "), overdue, timeout)

    def _kill(self) -> None:
        if self._process.poll() is None:
            self._started |= descendants(self._process.pid)
        kill_all(self._started)  # those too that have left its process group
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        self._reader.join(_POLL)
        if self._process.stdout and not self._reader.is_alive():
            self._process.stdout.close()

    def _last_words(self) -> tuple[list[str], bool]:
        """Where the process was and what it printed, and whether its own watchdog ended it."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LAST_BYTES))
        output, *dump = _DUMP.split(self._log.read().decode(errors="replace"), maxsplit=1)
        lines = []
        # The main thread comes last in the interpreter's dump, and its innermost frame first.
        if dump and (frame := _FRAME.search(dump[1].rpartition("(most recent call first)")[2])):
            lines.append("it was at {}:{} in {}".format(*frame.groups()))
        if last := output.strip().splitlines()[-_LAST_LINES:]:
            lines += ["its last output:", *(f"  {line}" for line in last)]
        return lines, bool(dump) and dump[0].startswith("Timeout")

    def _death(self, during: str, overdue: bool, timeout: float) -> Crashed | TimedOut:
        lines, by_watchdog = self._last_words()
        if overdue or by_watchdog:
            return TimedOut("\n".join([f"no answer to {during} within {timeout:g} s (--device-timeout)", *lines]))
        status = self._process.returncode
        how = f"exited with status {status}"
        if -status in set(signal.Signals):
            how = f"was killed by {signal.Signals(-status).name} ({signal.strsignal(-status)})"
        return Crashed("\n".join([f"the worker {how} during {during}", *lines]))


class InProcess(Worker):
    """The same calls without a worker, for debuggers. Nothing contains a crash or ends a hang."""

    def __init__(self) -> None:
        self._host = Host()

    def send(
        self, method: Callable[Concatenate[Host, P], R], /, *arguments: P.args, **keywords: P.kwargs
    ) -> Callable[[], R]:
        return lambda: self._host.dispatch(method, *arguments, **keywords)

    def close(self) -> None:
        with suppress(Exception):  # the error that led here is the one to report
            self._host.tear_down()


def _widen(pipe: Any) -> None:
    """Through the usual 64 KiB, a tensor costs hundreds of turns between the two processes."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE)
