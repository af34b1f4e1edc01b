"""A TFLite runtime on a target, as the host sees it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np

from conformance import Arrays, DeviceUnavailable, Program, Run, Unsupported, nodes
from conformance_tflite import _agent
from conformance_tflite._model import Shape, as_stored, layout
from conformance_tflite._target import Target, TargetError

RUNTIMES = ("litert", "tflite-runtime")

_RESOLVERS = {
    "default": "BUILTIN",  # XNNPACK, and the optimised kernels for what it leaves
    "xnnpack": "BUILTIN",
    "optimized": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
}
KERNELS = tuple(_RESOLVERS)

# The runtime has no such kernel, or a kernel's own check refuses the model.
_REFUSAL = re.compile(
    r"Didn't find op for builtin opcode|unresolved custom op"
    r"|Node number \d+ \((?!DELEGATE)[A-Z0-9_]+\) failed to prepare"
)


class Runtime:
    """The first of the chosen runtimes that the target has."""

    def __init__(self, target: Target, choices: Sequence[str]) -> None:
        if find_spec("flatbuffers") is None:
            raise DeviceUnavailable("writing TFLite models needs flatbuffers. Run `pip install flatbuffers`.")
        try:
            self._handle, self.versions = target.call(_agent.open_runtime, list(choices))
        except TargetError as error:
            raise DeviceUnavailable(f"no TFLite runtime works {target.where}: {error}") from None
        self.target = target
        self.package = next(choice for choice in choices if choice in self.versions)
        self.name = f"{'LiteRT' if self.package == 'litert' else self.package} {self.versions[self.package]}"
        self.elapsed: float | None = None
        self._delegate: int | None = None

    @contextmanager
    def delegate(self, library: str, options: dict[str, str]) -> Iterator[None]:
        """Models that are loaded meanwhile go to this external delegate. `TargetError` if it does not start."""
        self._delegate = handle = self.target.call(_agent.open_delegate, self._handle, library, options)
        try:
            yield
        finally:
            self._delegate = None
            self._release(handle)

    @contextmanager
    def load(
        self, model: bytes, kernels: str = "optimized", threads: int = 1, own: Program | None = None
    ) -> Iterator[Run]:
        """With a delegate, XNNPACK included, a model that it does not take whole is `Unsupported`.

        `own` is the program, if the model is a user's own file or was compiled from one. Its tensors are as stored.
        """
        shapes = [list(x.shape) for x in own.inputs] if own else []
        try:
            handle, left, names = self.target.call(
                _agent.load, self._handle, model, _RESOLVERS[kernels], self._delegate, threads, shapes
            )
        except TargetError as error:
            if _REFUSAL.search(str(error)):
                raise Unsupported(f"{self.name} refuses the model: {' '.join(str(error).split())}") from None
            raise
        try:
            if left and self._delegate is not None:
                raise Unsupported(f"the delegate leaves {tally(left)} on the CPU")
            if left and kernels == "xnnpack":
                raise Unsupported(f"XNNPACK leaves {tally(left)} to the builtin kernels")
            if own:
                names = [_matched(*pair) for pair in zip(names, (own.inputs, own.outputs), strict=True)]
            yield lambda inputs: self._run(handle, inputs, names, as_stored if own else layout)
        finally:
            self._release(handle)

    def memory_used(self) -> int | None:
        """Resident memory of the Python that runs the models, unless that is the worker, which is watched anyway."""
        return None if type(self.target) is Target else self.target.call(_agent.resident_memory)

    def _run(self, handle: int, inputs: Arrays, names: list[list[str]], order: Callable[[int], Shape]) -> Arrays:
        stored = [inputs[name].transpose(order(inputs[name].ndim)).tobytes() for name in names[0]]
        outputs, self.elapsed = self.target.call(_agent.run, handle, stored)
        return {
            name: np.frombuffer(content, dtype).reshape(shape).transpose(np.argsort(order(len(shape))))
            for name, (dtype, shape, content) in zip(names[1], outputs, strict=True)
        }

    def _release(self, handle: int) -> None:
        if not self.target.lost:
            self.target.call(_agent.release, handle)


def _matched(found: list[str], tensors: Sequence[nodes.Tensor]) -> list[str]:
    """A compiler may reorder a model's ends. Where a file repeats a name, or has none, their order counts."""
    names = [tensor.name for tensor in tensors]
    return found if sorted(found) == sorted(names) else names


def tally(operators: Iterable[str]) -> str:
    return ", ".join(name if count == 1 else f"{count} × {name}" for name, count in Counter(operators).items())
