"""The worker process: answers pickled calls from its parent, one at a time."""

import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any, NoReturn

import psutil

from conformance._base.errors import DeviceError
from conformance._worker.host import Host

GRACE = 10.0  # seconds in which an interrupted device may tear down
_SLACK = 0.1  # seconds by which the watchdog may be late
_FITS_A_PIPE = 2**15  # bytes

Parcel = tuple[bytes, list[Any]]
"""A pickle and its arrays. In that form they go through a pipe without being copied on either side."""


def wrapped(value: object) -> Parcel:
    arrays: list[pickle.PickleBuffer] = []
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append), arrays


def unwrapped(parcel: Parcel) -> Any:
    return pickle.loads(parcel[0], buffers=parcel[1])


def pump(stream: IO[bytes], messages: "queue.SimpleQueue[Any]") -> None:
    """Queue each message from the other process, and None when it has gone."""
    try:
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            while True:
                messages.put(pickle.load(stream))
    finally:
        messages.put(None)


def descendants(pid: int) -> set[psutil.Process]:
    with suppress(psutil.Error):
        return set(psutil.Process(pid).children(recursive=True))
    return set()


def kill_all(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # also when the parent was started with it ignored
    host = Host()
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    interruptible = threading.Event()
    threading.Thread(target=_listen, args=(requests, calls, interruptible), daemon=True).start()
    with suppress(KeyboardInterrupt, BrokenPipeError):
        watchdog = _Watchdog()
        while call := watchdog.wait_for(calls):
            timeout, parcel = call
            watchdog.arm(timeout)
            reply = _reply(host, parcel, interruptible)
            interruptible.clear()
            # A large reply waits for the parent, which the user may have suspended.
            watchdog.relax(at_once=len(reply[0]) + sum(array.raw().nbytes for array in reply[1]) > _FITS_A_PIPE)
            pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
            del call, parcel, reply  # or they would hold their tensors while the next ones arrive
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.dump_traceback_later(GRACE + 1, exit=True)  # just after `_listen` would, which also clears up
    try:
        host.tear_down()
    finally:
        _leave(0)


class _Watchdog:
    """It needs no interpreter lock, so it also ends a hang in C after the parent has died.

    Setting it starts a thread, which takes longer than most calls, so calls in quick succession share one setting.
    """

    def __init__(self) -> None:
        self._timeout: float | None = None
        self._since = 0.0

    def arm(self, timeout: float) -> None:
        self.relax()
        if timeout != self._timeout:
            faulthandler.dump_traceback_later(timeout + _SLACK, exit=True)
            self._timeout, self._since = timeout, time.monotonic()

    def relax(self, at_once: bool = False) -> None:
        if self._timeout is not None and (at_once or time.monotonic() - self._since >= _SLACK):
            self._cancel()

    def wait_for(self, calls: "queue.SimpleQueue[Any]") -> Any:
        if self._timeout is not None:
            with suppress(queue.Empty):
                return calls.get(timeout=min(_SLACK, self._timeout / 2))
            self._cancel()
        return calls.get()

    def _cancel(self) -> None:
        faulthandler.cancel_dump_traceback_later()
        self._timeout = None


def _reply(host: Host, parcel: Parcel, interruptible: threading.Event) -> Parcel:
    try:
        method, arguments, keywords = unwrapped(parcel)
        if method is not Host.tear_down:
            interruptible.set()
        value = host.dispatch(method, *arguments, **keywords)
    except Exception as error:
        return wrapped(error)
    try:
        return wrapped(value)
    except Exception as error:
        return wrapped(DeviceError(f"the result cannot leave the worker process: {error}"))


def _listen(requests: IO[bytes], calls: "queue.SimpleQueue[Any]", interruptible: threading.Event) -> None:
    """When the parent hangs up or dies, interrupt the current call so that the device is torn down."""
    pump(requests, calls)
    if interruptible.is_set():
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGINT)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    time.sleep(GRACE)
    _leave(1)


def _leave(status: int) -> NoReturn:
    """Take along what the plugin started: the parent may be dead, and cannot find it afterwards."""
    kill_all(descendants(os.getpid()))
    os._exit(status)
