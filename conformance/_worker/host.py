"""The plugin's side of every call: its hooks, its device and the loaded programs."""

import gc
import itertools
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import psutil

from conformance._device import GROUPS, KINDS, Arrays, Device, DeviceLost, DeviceUnavailable, Run, Unsupported
from conformance._errors import CaseEnded, Crashed, Declined, DeviceError, Mistake, SetupFailed, WrongAnswer
from conformance._options import OptionError, Options, resolve_options
from conformance._profile import PROFILES, as_profile
from conformance._program import Program
from conformance._worker.plugins import describe, load_plugin


@dataclass(frozen=True)
class Answer:
    outputs: Arrays
    seconds: float


class Host:
    """Its public methods are the calls that `Bench.call` takes. They raise only the errors in `_errors`."""

    def __init__(self) -> None:
        self._setup, self._case = ExitStack(), ExitStack()
        self._loaded: dict[int, tuple[ExitStack, Run]] = {}
        self._handles = itertools.count()

    def dispatch(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self, method)(*arguments)
        except (KeyboardInterrupt, CaseEnded, Mistake):
            raise
        except Unsupported as error:
            raise Declined(str(error) or "no reason given") from None
        except DeviceLost as error:
            raise Crashed(f"the device was lost: {error}") from None
        except DeviceUnavailable as error:
            raise (SetupFailed if method in ("identity", "set_up") else DeviceError)(str(error)) from None
        except BaseException as error:
            raise DeviceError(f"{method.replace('_', ' ')} raised {describe(error)}") from error

    def choose(self, plugin: str, given: Options) -> None:
        self._hooks, self._plugin_version = load_plugin(plugin)
        declared = self._hooks.conformance_options()
        try:
            self._options = dict(given) if declared is None else resolve_options(declared, given)
        except OptionError as error:
            raise Mistake(f"{plugin}: {error}") from None

    def has_case_hook(self) -> bool:
        return bool(self._hooks.conformance_case.get_hookimpls())

    def identity(self) -> str | None:
        identity = self._hooks.conformance_identity(options=self._options)
        return None if identity is None else str(identity)

    def reset(self) -> None:
        self._hooks.conformance_reset(options=self._options)

    def set_up(self) -> dict[str, Any]:
        """What the device says of itself."""
        self._device: Device = self._setup.enter_context(
            _fixture(self._hooks.conformance_device(options=self._options))
        )
        claims = _claims(self._device)
        return claims | {"versions": self._plugin_version | claims["versions"]}

    def tear_down(self) -> None:
        try:
            self.end_case()
        finally:
            self._setup.close()

    def restart(self, case_id: str) -> None:
        """Tear down and set up again within one process."""
        self.tear_down()
        self.set_up()
        self.begin_case(case_id)

    def begin_case(self, case_id: str) -> None:
        around = self._hooks.conformance_case(device=self._device, case_id=case_id)
        if around is not None:
            self._case.enter_context(_fixture(around))

    def end_case(self) -> None:
        with self._case:
            for handle in self._loaded:
                self._case.callback(self.unload, handle)

    def load(self, program: Program) -> tuple[int, float]:
        """A handle, and the seconds that compiling took."""
        release, start = ExitStack(), time.perf_counter()
        run = release.enter_context(self._device.load(program))
        handle = next(self._handles)
        self._loaded[handle] = release, run
        return handle, time.perf_counter() - start

    def unload(self, handle: int) -> None:
        if handle in self._loaded:
            self._loaded.pop(handle)[0].close()

    def run(self, handle: int, inputs: Arrays) -> Answer:
        given = {name: np.array(value) for name, value in inputs.items()}
        start = time.perf_counter()
        outputs = self._loaded[handle][1](dict(given))
        seconds = time.perf_counter() - start
        if not isinstance(outputs, Mapping):
            raise WrongAnswer(f"the device returned a {type(outputs).__name__}, not a dict of outputs by name")
        for name, output in outputs.items():
            if not isinstance(output, np.ndarray) or output.dtype.kind not in "biufc":
                found = (
                    f"has dtype {output.dtype}" if isinstance(output, np.ndarray) else f"is a {type(output).__name__}"
                )
                raise WrongAnswer(f"output {name} {found}, not a NumPy array of numbers")
        copies = {str(name): np.array(output, order="C") for name, output in outputs.items()}
        for name, value in inputs.items():
            if given[name].tobytes() != value.tobytes():
                raise WrongAnswer(f"the device changed its input {name}")
        return Answer(copies, float(self._device.elapsed() or seconds))

    def memory(self) -> dict[str, int]:
        gc.collect()
        on_device = self._device.memory_used()
        return {"host": psutil.Process().memory_info().rss} | ({} if on_device is None else {"device": int(on_device)})

    def attribute(self, name: str) -> tuple[str, Any]:
        if not hasattr(self._device, name):
            return "missing", None
        value = getattr(self._device, name)
        return ("method", None) if callable(value) else ("value", value)

    def assign(self, name: str, value: Any) -> None:
        setattr(self._device, name, value)

    def invoke(self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return getattr(self._device, name)(*arguments, **keywords)


@contextmanager
def _fixture(generator: Iterator[Any]) -> Iterator[Any]:
    """As with a pytest fixture, the code after the yield always runs, and sees no exception."""
    try:
        value = next(generator)
    except StopIteration:
        raise Mistake("a hook of the plugin returned before its `yield`") from None
    try:
        yield value
    finally:
        for _ in generator:
            raise Mistake("a hook of the plugin yielded twice")


def _claims(device: object) -> dict[str, Any]:
    if not isinstance(device, Device):
        raise Mistake(f"conformance_device must yield a conformance.Device, not {device!r}")
    owner = type(device).__name__
    for attribute in ("name", "kind", "profiles", "groups"):
        if not getattr(device, attribute, None):
            raise Mistake(f"{owner} declares no `{attribute}`")
    if device.kind not in KINDS:
        raise Mistake(f"{owner}.kind is {device.kind!r}; it must be one of {', '.join(KINDS)}")
    if isinstance(device.profiles, str) or isinstance(device.groups, str):
        raise Mistake(f'{owner}.profiles and .groups are tuples: write ("fp32",), with the comma')
    if unknown := sorted(set(device.groups) - set(GROUPS)):
        raise Mistake(f"{owner} claims an unknown group {unknown[0]!r}. The groups are: {', '.join(GROUPS)}")
    try:
        profiles = [as_profile(profile) for profile in dict.fromkeys(device.profiles)]
    except ValueError as error:
        raise Mistake(f"{owner}: {error}") from None
    return {
        "name": str(device.name),
        "kind": device.kind,
        "profiles": [asdict(profile) | {"built_in": profile in PROFILES} for profile in profiles],
        "groups": [group for group in GROUPS if group in device.groups],
        "versions": {str(key): str(value) for key, value in device.versions.items()},
    }
