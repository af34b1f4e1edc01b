"""Every call that a case makes to the device, recorded so that the case can run again without it."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt

from conformance._certify import NotAuthentic
from conformance._errors import Crashed, Declined, DeviceError, Mistake, SetupFailed, TimedOut, WrongAnswer
from conformance._program import Program
from conformance._results import Record
from conformance._worker.bench import Calls
from conformance._worker.host import Answer

_ERRORS: dict[str, type[Exception]] = {
    "failed": WrongAnswer,
    "error": DeviceError,
    "crashed": Crashed,
    "timeout": TimedOut,
    "unsupported": Declined,
    "mistake": Mistake,
    "setup-failed": SetupFailed,
}


class Output(Record):
    dtype: str = Field(pattern=r"^[<>|][biufc]\d{1,2}$")
    shape: list[NonNegativeInt] = Field(max_length=64)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class Call(Record):
    method: str
    given: str | None = Field(None, description="The digest of the program that was loaded, or of the inputs.")
    handle: int | None = None
    seconds: float | None = None
    outputs: dict[str, Output] = {}
    memory: dict[str, int] = {}
    error: str | None = None
    message: str = ""


class Recorder:
    """Passes calls on, and keeps them. An output that repeats is kept once."""

    def __init__(self, device: Calls) -> None:
        self._device = device
        self.calls: list[Call] = []
        self.contents: dict[str, bytes] = {}

    def call(self, method: str, *arguments: Any, meanwhile: Callable[[], object] | None = None) -> Any:
        call = _request(method, arguments)
        try:
            reply = self._device.call(method, *arguments, meanwhile=meanwhile)
        except tuple(_ERRORS.values()) as error:
            call.error = next(name for name, kind in _ERRORS.items() if isinstance(error, kind))
            call.message = str(error).encode(errors="replace").decode()
            self.calls.append(call)
            raise
        except Exception:  # from `meanwhile`, which will raise it again in the replay
            self.calls.append(call)
            raise
        if method == "load":
            call.handle, call.seconds = reply
        elif method == "run":
            call.seconds = reply.seconds if math.isfinite(reply.seconds) else None
            call.outputs = {name: self._keep(output) for name, output in reply.outputs.items()}
        elif method == "memory":
            call.memory = reply
        self.calls.append(call)
        return reply

    def _keep(self, output: NDArray[Any]) -> Output:
        content = output.tobytes()
        sha256 = hashlib.sha256(content).hexdigest()
        self.contents.setdefault(sha256, content)
        return Output(dtype=output.dtype.str, shape=list(output.shape), sha256=sha256)


class Replay:
    """Answers as the device did, provided that it is asked what the device was asked."""

    def __init__(self, calls: Sequence[Call], content: Callable[[str], bytes]) -> None:
        self._calls, self._content = calls, content
        self._position = 0
        self._problem: str | None = None
        self.programs: list[Program] = []

    def call(self, method: str, *arguments: Any, meanwhile: Callable[[], object] | None = None) -> Any:
        self._problem = self._problem or self._difference(_request(method, arguments))
        if self._problem and method == "unload":
            return None  # a case unloads on its way out of a failure, which says more. The problem stands.
        if self._problem:
            raise NotAuthentic(self._problem)
        call = self._calls[self._position]
        self._position += 1
        if call.error is not None:
            raise _ERRORS[call.error](call.message)
        if method == "load":
            self.programs.append(arguments[0])
            return call.handle, call.seconds
        if method == "run":
            if meanwhile:
                meanwhile()
            outputs = {
                name: np.frombuffer(self._content(output.sha256), output.dtype).reshape(output.shape)
                for name, output in call.outputs.items()
            }
            return Answer(outputs, math.nan if call.seconds is None else call.seconds)
        return call.memory if method == "memory" else None

    def require_end(self) -> None:
        if self._problem:
            raise NotAuthentic(self._problem)
        if left := len(self._calls) - self._position:
            raise NotAuthentic(f"the case has ended, but its evidence holds {left:,} more calls")

    def _difference(self, asked: Call) -> str | None:
        number = self._position + 1
        if number > len(self._calls):
            return f"its evidence ends before call {number} ({asked.method})"
        stored = self._calls[self._position]
        if stored.method != asked.method:
            return f"call {number} is {asked.method}, but its evidence has {stored.method}"
        if stored.given != asked.given:
            what = "a program" if asked.method == "load" else "inputs"
            return f"in call {number} the device got {what} that this seed does not give"
        if asked.method != "load" and stored.handle != asked.handle:
            return f"call {number} went to another program"
        return None


def _request(method: str, arguments: Sequence[Any]) -> Call:
    return Call(
        method=method,
        given=fingerprint(arguments[-1]) if method in ("load", "run") else None,
        handle=arguments[0] if method in ("run", "unload") else None,
    )


def fingerprint(value: Program | Mapping[str, NDArray[Any]]) -> str:
    """A digest of a program or its inputs that depends on no library's version or byte order."""
    digest = hashlib.sha256()

    def add(part: Any) -> None:
        if isinstance(part, np.ndarray):
            stored = np.ascontiguousarray(part, part.dtype.newbyteorder("<"))
            add((stored.dtype.str, part.shape))
            digest.update(stored.data)
        elif is_dataclass(part):
            add((type(part).__name__, *(getattr(part, field.name) for field in fields(part))))
        elif isinstance(part, Mapping):
            add(sorted(part.items()))
        elif isinstance(part, tuple | list):
            digest.update(b"%d(" % len(part))
            for item in part:
                add(item)
        else:
            digest.update(f"{part.item() if isinstance(part, np.generic) else part!r},".encode())

    add(value)
    return digest.hexdigest()
