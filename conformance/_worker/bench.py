"""A device that stays available through crashes."""

import uuid
from collections.abc import Callable
from typing import Any, Protocol

import filelock

from conformance._errors import CaseEnded, Crashed, SetupFailed, TimedOut
from conformance._options import Options
from conformance._results import DeviceInfo
from conformance._worker.lock import lock_device
from conformance._worker.plugins import require_plugin
from conformance._worker.process import InProcess, WorkerProcess

_SETUP_ATTEMPTS = 2


class Calls(Protocol):
    """All that a case needs of a device: the public methods of `Host`, by name."""

    def call(self, method: str, *arguments: Any, meanwhile: Callable[[], object] | None = None) -> Any:
        """`meanwhile` may be run while the device works."""


class Bench:
    def __init__(
        self,
        plugin: str,
        options: Options,
        timeout: float = 300.0,
        *,
        in_process: bool = False,
        say: Callable[[str], None] | None = None,
        run_id: str | None = None,
    ) -> None:
        """With `say`, a device that another run holds is waited for, and `say` tells the user so."""
        self.notes: list[str] = []
        self.deaths = 0
        self._plugin, self._options, self._timeout, self._in_process = plugin, options, timeout, in_process
        self._say, self._run_id = say, run_id or uuid.uuid4().hex
        self._worker: WorkerProcess | InProcess | None = None
        self._lock: filelock.BaseFileLock | None = None
        self._device: DeviceInfo | None = None
        self._case: str | None = None
        self._needs_reset = self._in_call = self._has_case_hook = False
        self._loaded: set[int] = set()

    def open(self) -> DeviceInfo:
        """Set the device up, unless it is."""
        if self._worker is None or self._device is None:
            require_plugin(self._plugin)
            for attempt in range(_SETUP_ATTEMPTS):
                try:
                    return self._set_up()
                except (SetupFailed, CaseEnded) as error:
                    self._drop_worker()
                    self._needs_reset |= isinstance(error, Crashed | TimedOut)
                    if attempt + 1 == _SETUP_ATTEMPTS:
                        raise SetupFailed(f"{self._plugin} is not available: {error}") from None
                    self.notes.append(f"setup failed, and was tried once more: {error}")
        assert self._device is not None
        return self._device

    def call(self, method: str, *arguments: Any, meanwhile: Callable[[], object] | None = None) -> Any:
        interrupted_case = self._case
        if method in ("begin_case", "end_case"):
            interrupted_case, self._case = None, arguments[0] if arguments else None
        if self._worker is None or self._in_call:
            if method in ("unload", "end_case"):
                return None  # they went with the worker, or Ctrl-C left a call unanswered
            self._drop_worker()
            self.open()
            if interrupted_case is not None:
                self.call("begin_case", interrupted_case)
        if method in ("begin_case", "end_case") and not self._has_case_hook and not self._loaded:
            return None  # the worker has nothing to do, and a round trip is a fifth of a tiny case
        if method == "unload":
            self._loaded.discard(arguments[0])
        elif method == "end_case":
            self._loaded.clear()
        assert self._worker is not None
        self._in_call = True
        try:
            result = self._worker.call(method, *arguments, meanwhile=meanwhile)
        except Exception as error:
            self._in_call = False
            if isinstance(error, Crashed | TimedOut) or method == "restart":
                self.deaths += 1
                self._needs_reset = True
                self._drop_worker()
            raise
        self._in_call = False
        if method == "load":
            self._loaded.add(result[0])
        return result

    def close(self) -> str | None:
        """Tear the device down, and say what went wrong with that, if anything."""
        try:
            if self._worker is not None and not self._in_call:
                self._worker.call("tear_down")
        except Exception as error:
            return f"teardown failed: {error}"
        finally:
            self._drop_worker()
            if self._lock is not None:
                self._lock.release()
        return None

    def _set_up(self) -> DeviceInfo:
        self._worker = worker = InProcess() if self._in_process else WorkerProcess(self._timeout)
        self._in_call = True
        worker.call("choose", self._plugin, self._options)
        self._has_case_hook = worker.call("has_case_hook")
        if self._say and self._lock is None and (identity := worker.call("identity")):
            self._lock = lock_device(identity, self._run_id, self._say)
        if self._needs_reset:
            worker.call("reset")
        options = {key: str(value) for key, value in self._options.items()}
        device = DeviceInfo(**worker.call("set_up"), plugin=self._plugin, options=options)
        first = self._device = self._device or device
        if (device.name, device.kind) != (first.name, first.kind):
            raise SetupFailed(f"it was {first.name} ({first.kind}), but came back as {device.name} ({device.kind})")
        self._needs_reset = self._in_call = False
        return device

    def _drop_worker(self) -> None:
        worker, self._worker, self._in_call = self._worker, None, False
        if worker is not None:
            worker.close()
