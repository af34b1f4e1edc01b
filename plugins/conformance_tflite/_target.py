"""Where models run: in this process, or in another Python, here or behind ssh."""

import inspect
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, TypeVarTuple

from conformance import DeviceLost, DeviceUnavailable, Option
from conformance_tflite import _agent, _server

TARGET_OPTION = Option("target", "where models run, such as ssh=pi@board or popen//python=python3.9")

# Nobody is there to type a password, and a dead link must end the connection.
_SSH_OPTIONS = "-o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=5 -o ServerAliveCountMax=6"
_GRACE_SECONDS = 5

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class TargetError(RuntimeError):
    """A function failed on the target."""


class Target:
    """This process."""

    host: str | None = None
    """The ssh destination, if models run on another machine."""
    where = "here"
    lost = False

    def call(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Call a function on the target. Its module imports nothing of this project, and deals in plain data."""
        try:
            return function(*arguments)
        except Exception as error:
            raise TargetError(str(error) or repr(error)) from None

    def library_text(self, library: str, function: str) -> str | None:
        """What a library's `const char *function(void)` returns, if it has one. `TargetError` if it does not load."""
        return self.call(_agent.library_text, library, function)


class _Remote(Target):
    def __init__(self, gateway: Any, text: str) -> None:
        self.host = target_host(text)
        self.where = "here" if text == "popen" else f"on target {text}"
        self._process: subprocess.Popen[bytes] = gateway._io.popen
        self._channel = gateway.remote_exec(_server)
        self._sent: set[str] = set()

    def call(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        module = function.__module__
        source = None if module in self._sent else inspect.getsource(sys.modules[module])
        try:
            self._channel.send((module, source, function.__name__, arguments))
            error, result = self._channel.receive()
        except (EOFError, OSError):
            self.lost = True
            raise DeviceLost(f"the Python that runs the models {self.where} {self._fate()}") from None
        if error is not None:
            raise TargetError(error)
        self._sent.add(module)
        return result  # type: ignore[no-any-return]

    def _fate(self) -> str:
        try:
            status = self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        if self.host and (status < 0 or status == 255):
            return "died, or the connection to it was lost"
        return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"


def target_host(text: str | None) -> str | None:
    """The ssh destination in a `target` option."""
    first = (text or "").split("//")[0]
    return first.split()[-1].removeprefix("ssh=") if first.startswith("ssh=") else None


@contextmanager
def open_target(text: str | None) -> Iterator[Target]:
    """The target that an execnet specification names, or this process."""
    if not text:
        yield Target()
        return
    try:
        import execnet
    except ImportError:
        raise DeviceUnavailable("running models in another Python needs execnet. Run `pip install execnet`.") from None
    spec = _parse(execnet, text)
    group = execnet.Group()
    try:
        try:
            target = _Remote(group.makegateway(spec), text)
            target.call(_server.ready)
        except (execnet.HostNotFound, EOFError, OSError, AssertionError, DeviceLost):
            raise DeviceUnavailable(_unreachable(text, spec.python)) from None
        yield target
    finally:
        group.terminate(_GRACE_SECONDS)


def _parse(execnet: Any, text: str) -> Any:
    try:
        spec = execnet.XSpec(text)
    except (AttributeError, IndexError, ValueError):
        spec = None
    if spec is None or spec.python is True or not (text.split("//")[0] == "popen" or target_host(text)):
        raise DeviceUnavailable(f"target={text} is not understood. Write ssh=USER@HOST or popen//python=PYTHON.")
    known = {"popen", "ssh", "ssh_config", "python", "chdir", "nice", "env", "_spec"}
    if unknown := sorted(set(vars(spec)) - known):
        raise DeviceUnavailable(f"target={text}: {unknown[0]} is not one of python, ssh_config, chdir, nice, env:NAME.")
    if spec.ssh:
        spec.ssh = f"{spec.ssh} {_SSH_OPTIONS}"  # ssh takes the first value that it is given, so the user's win
        spec.python = spec.python or "python3"
    return spec


def _unreachable(text: str, python: str | None) -> str:
    host = target_host(text)
    check = f"`ssh {host} {python} --version` works without a prompt" if host else f"`{python} --version` works"
    return f"no Python started on target {text}. Check that {check} and gives 3.8 or later, or add //python=PATH."
