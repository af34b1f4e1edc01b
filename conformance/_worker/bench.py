"""A device that stays available through crashes."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Concatenate, ParamSpec, TypeVar

import filelock

from conformance._base.errors import CaseEnded, Crashed, Declined, DeviceError, SetupFailed, TimedOut, WrongAnswer
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays
from conformance._worker.claims import DeviceInfo
from conformance._worker.host import Host
from conformance._worker.link import Answer, Loaded, nothing
from conformance._worker.lock import lock_device
from conformance._worker.options import Options
from conformance._worker.plugins import require_plugin
from conformance._worker.process import InProcess, Worker, WorkerProcess

P = ParamSpec("P")
R = TypeVar("R")

_SETUP_ATTEMPTS = 2


class Bench:
    """A `Link` to a plugin's device."""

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
        self._worker: Worker | None = None
        self._lock: filelock.BaseFileLock | None = None
        self._device: DeviceInfo | None = None
        self._case: str | None = None
        self._failed_teardown: str | None = None
        self._gone: str | None = None
        self._needs_reset = self._in_call = self._has_case_hook = False
        self._loaded: set[int] = set()

    @property
    def device(self) -> DeviceInfo:
        """What it said of itself when it was first set up."""
        return self._device or self.open()

    def open(self) -> DeviceInfo:
        """Set the device up, unless it is."""
        if self._worker is None or self._device is None:
            require_plugin(self._plugin)
            if self._gone:
                raise SetupFailed(self._gone)
            for attempt in range(_SETUP_ATTEMPTS):
                try:
                    return self._set_up()
                except (SetupFailed, CaseEnded) as error:
                    self._drop_worker()
                    self._needs_reset |= isinstance(error, Crashed | TimedOut)
                    if attempt + 1 == _SETUP_ATTEMPTS:
                        self._gone = f"{self._plugin} is not available: {error}"
                        raise SetupFailed(self._gone) from None
                    self.notes.append(f"setup failed, and was tried once more: {error}")
        assert self._device is not None
        return self._device

    def call(self, method: Callable[Concatenate[Host, P], R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
        with self._exchange() as worker:
            return worker.call(method, *arguments, **keywords)

    def begin_case(self, case_id: str) -> None:
        self._case = None
        self._revive()
        self._case = case_id
        if self._has_case_hook:  # without one the worker has nothing to do, and a round trip is a fifth of a tiny case
            self.call(Host.begin_case, case_id)

    def end_case(self) -> None:
        self._case = None
        if self._is_ready and (self._has_case_hook or self._loaded):
            self._loaded.clear()
            self.call(Host.end_case)

    def load(self, program: Program) -> Loaded:
        loaded = self.call(Host.load, program)
        self._loaded.add(loaded.handle)
        return loaded

    def run(self, handle: int, inputs: Arrays, meanwhile: Callable[[], object] = nothing) -> Answer:
        with self._exchange() as worker:
            reply = worker.send(Host.run, handle, inputs)
            try:
                meanwhile()
            except Exception:
                with suppress(Declined, DeviceError, WrongAnswer):
                    reply()  # or the next call would get it
                raise
            return reply()

    def unload(self, handle: int) -> None:
        self._loaded.discard(handle)
        if self._is_ready:
            self.call(Host.unload, handle)

    def restart(self, case_id: str) -> None:
        with self._exchange(fatal=Exception) as worker:
            worker.call(Host.restart, case_id)

    def memory(self) -> dict[str, int]:
        return self.call(Host.memory)

    def renew(self) -> None:
        """Tear the device down. The next call sets it up in a new worker, with nothing left of earlier programs."""
        self._case = None
        try:
            if self._worker is not None and self._is_ready:
                self._worker.call(Host.tear_down)
        except Exception as error:
            self._failed_teardown = self._failed_teardown or f"teardown failed: {error}"
        finally:
            self._drop_worker()

    def close(self) -> str | None:
        """Tear the device down, and say what went wrong with that, if anything."""
        try:
            self.renew()
        finally:
            if self._lock is not None:
                self._lock.release()
        return self._failed_teardown

    @property
    def _is_ready(self) -> bool:
        """Not after a death, which took programs and the case with it, nor after Ctrl-C left a call unanswered."""
        return self._worker is not None and not self._in_call

    def _revive(self) -> None:
        if not self._is_ready:
            self._drop_worker()
            self.open()
            if self._case is not None:
                self.begin_case(self._case)

    @contextmanager
    def _exchange(self, fatal: type[Exception] = Crashed) -> Iterator[Worker]:
        self._revive()
        assert self._worker is not None
        self._in_call = True
        try:
            yield self._worker
        except Exception as error:
            self._in_call = False
            if isinstance(error, (Crashed, TimedOut, fatal)):
                self.deaths += 1
                self._needs_reset = True
                self._drop_worker()
            raise
        self._in_call = False

    def _set_up(self) -> DeviceInfo:
        self._worker = worker = InProcess() if self._in_process else WorkerProcess(self._timeout)
        self._in_call = True
        self._has_case_hook = worker.call(Host.choose, self._plugin, self._options)
        if self._say and self._lock is None and (identity := worker.call(Host.identity)):
            self._lock = lock_device(identity, self._run_id, self._say)
        if self._needs_reset:
            worker.call(Host.reset)
        device = worker.call(Host.set_up)
        first = self._device = self._device or device
        if (device.name, device.kind) != (first.name, first.kind):
            raise SetupFailed(f"it was {first.name} ({first.kind}), but came back as {device.name} ({device.kind})")
        self._needs_reset = self._in_call = False
        return device

    def _drop_worker(self) -> None:
        worker, self._worker, self._in_call = self._worker, None, False
        self._loaded.clear()
        if worker is not None:
            worker.close()
