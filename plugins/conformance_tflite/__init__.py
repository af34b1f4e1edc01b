"""LiteRT and `tflite-runtime`: their own kernels, or any external delegate.

The names in `__all__` serve plugins for devices that sit behind a TFLite delegate.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import conformance
from conformance import DeviceUnavailable, Option, Unsupported
from conformance_tflite import _agent
from conformance_tflite._flatbuffer import operator_names
from conformance_tflite._model import as_stored, layout
from conformance_tflite._runtime import KERNELS, RUNTIMES, Runtime, tally
from conformance_tflite._target import TARGET_OPTION, Target, TargetError, open_target, target_host
from conformance_tflite._writer import OPERATORS, OPSET, write_model

__all__ = [
    "FORMAT",
    "OPERATORS",
    "OPSET",
    "RUNTIMES",
    "TARGET_OPTION",
    "Runtime",
    "Target",
    "TargetError",
    "as_stored",
    "layout",
    "open_target",
    "operator_names",
    "tally",
    "target_host",
    "write_model",
]

FORMAT = "tflite"

_KERNEL_NAMES = {
    "default": "its default kernels",
    "xnnpack": "XNNPACK alone",
    "optimized": "its optimised kernels",
    "reference": "its reference kernels",
}


class TFLite(conformance.Device):
    optional_profiles = ("int8-faithful", "int8-pow2-faithful", "uint8-faithful", "int16x8-faithful", "int8x4-faithful")
    opset = OPSET
    model_formats = (FORMAT,)

    def __init__(self, runtime: Runtime, options: conformance.Options) -> None:
        self._runtime = runtime
        self._kernels: str = "optimized" if options["delegate"] else options["kernels"]  # XNNPACK would hide leftovers
        self._threads: int = options["threads"]
        self.name = f"{runtime.name} with {options['delegate'] or _KERNEL_NAMES[self._kernels]}"
        if runtime.target.host:
            self.name += f" on {runtime.target.host}"
        self.kind = "cpu"
        self.profiles = options["profiles"].split(",")
        self.operators = _operators(options)
        self.versions = runtime.versions

    @contextmanager
    def load(self, program: conformance.Program) -> Iterator[conformance.Run]:
        """Each node as its own TFLite operator, or else spelled out in the basic ones."""
        with ExitStack() as stack:
            if original := program.original(FORMAT):
                yield stack.enter_context(self._runtime.load(original, self._kernels, self._threads, own=program))
                return
            model = write_model(program, basic=not _has_per_channel_dense(self._runtime))
            try:
                run = stack.enter_context(self._runtime.load(model, self._kernels, self._threads))
            except Unsupported:
                basic = write_model(program, basic=True)
                if basic == model:
                    raise
                run = stack.enter_context(self._runtime.load(basic, self._kernels, self._threads))
            yield run

    def elapsed(self) -> float | None:
        return self._runtime.elapsed

    def memory_used(self) -> int | None:
        return self._runtime.memory_used()


def _operators(options: conformance.Options) -> str | Sequence[str]:
    """Only its vendor knows what a delegate takes, so by default it is sent everything, and may decline."""
    if named := options["operators"]:
        return "all" if named == "all" else [name.strip() for name in named.split(",")]
    return "all" if options["delegate"] or options["kernels"] == "xnnpack" else OPERATORS


def _has_per_channel_dense(runtime: Runtime) -> bool:
    """No operator version marks it, so an older runtime cannot say no."""
    release = tuple(map(int, re.findall(r"\d+", runtime.versions[runtime.package])[:2]))
    return runtime.package == "litert" or release >= (2, 14)


def _delegate_kind(device: TFLite, runtime: Runtime, library: str) -> str:
    """The delegate interface does not tell. A library may say so itself; else it must hold a device file open."""
    if declared := runtime.target.library_text(library, "conformance_device_kind"):
        return declared
    graph = conformance.Graph()
    with ExitStack() as stack:
        with suppress(Unsupported, TargetError):  # some delegates open their device only for the first model
            stack.enter_context(device.load(graph.program(graph.conv2d(graph.input((1, 1, 8, 8)), [[[[2.0]]]]))))
        return "hardware" if runtime.target.call(_agent.open_device_files) else "cpu"


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("kernels", "which of the runtime's own kernels compute", default="default", choices=KERNELS),
        Option("delegate", "the library of an external delegate, by name or path"),
        Option("delegate_option", "delegate_option.KEY=VALUE is passed to the delegate", dict),
        Option("runtime", "the runtime's package; by default the first that is installed", choices=RUNTIMES),
        Option("profiles", "the profiles that the device promises, with commas", default="fp32,int8,int8-pow2"),
        Option("operators", "the ONNX operators that it claims, with commas, or all"),
        Option("threads", "threads per operator", int, default=1),
        TARGET_OPTION,
    ]


@conformance.hookimpl
def conformance_identity(options: conformance.Options) -> str | None:
    return options["delegate"] and f"{options['delegate']} on {target_host(options['target']) or 'this host'}"


@conformance.hookimpl
def conformance_export(program: conformance.Program) -> tuple[bytes, dict[str, tuple[int, ...]]]:
    ends = (*program.inputs, *program.outputs)
    return write_model(program, basic=True), {tensor.name: layout(len(tensor.shape)) for tensor in ends}


@conformance.hookimpl
def conformance_read_model(content: bytes) -> Any:
    from conformance_tflite._reading.translation import translate  # it imports ONNX, which a worker can do without

    if find_spec("flatbuffers") is None:
        raise ValueError("reading TFLite models needs flatbuffers. Run `pip install flatbuffers`.")
    return translate(content)


@conformance.hookimpl
def conformance_cut_model(content: bytes, inputs: Mapping[str, Sequence[int]], outputs: Sequence[str]) -> bytes:
    from conformance_tflite._reading.file import cut

    return cut(content, inputs, outputs)


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[TFLite]:
    library = options["delegate"]
    if library and options["kernels"] != "default":
        raise DeviceUnavailable("a delegate replaces the runtime's kernels: give `delegate` or `kernels`, not both.")
    if options["delegate_option"] and not library:
        raise DeviceUnavailable("`delegate_option` needs a delegate: add delegate=LIBRARY.")
    if options["threads"] < 1:
        raise DeviceUnavailable(f"threads={options['threads']}: give 1 or more.")
    with open_target(options["target"]) as target, ExitStack() as stack:
        runtime = Runtime(target, [options["runtime"]] if options["runtime"] else RUNTIMES)
        device = TFLite(runtime, options)
        if library:
            try:
                stack.enter_context(runtime.delegate(library, options["delegate_option"]))
            except TargetError as error:
                raise DeviceUnavailable(
                    f"the delegate {library} did not start {target.where}: {' '.join(str(error).split())}. "
                    "Check the library's name or path, its options, and that its device is attached."
                ) from None
            device.kind = _delegate_kind(device, runtime, library)
        yield device
