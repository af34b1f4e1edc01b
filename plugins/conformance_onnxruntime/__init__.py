"""ONNX Runtime, on any of its execution providers."""

import importlib
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import conformance
from conformance import DeviceUnavailable, Option
from conformance_onnxruntime._providers import CPU, default_profiles, devices_of, kind_of

__all__ = ["SESSION_OPTIONS", "OnnxRuntime", "open_device"]

SESSION_OPTIONS = [
    Option("provider_option", "provider_option.KEY=VALUE is passed to the provider", dict),
    Option("session", "session.KEY=VALUE sets a session config entry", dict),
    Option("profiles", "the profiles that the provider promises, with commas; by default, its usual ones"),
    Option("optimize", "whether graph optimisations run", bool, default=True),
    Option("threads", "threads per operator; 0 leaves it to the runtime", int, default=0),
]
# The second is for a layer that a provider asked for in its own layout, and then did not take.
_LEFT_TO_THE_CPU = ("fallback to CPU EP has been explicitly disabled", "but was not selected by that EP")
_OPSETS = {(1, 24): 24, (1, 23): 23, (1, 21): 22}  # by the first release that loads each
# A kernel's own checks of legal models. Some come only with the first run.
_KERNEL_REFUSALS = (
    "Batchwise recurrent operations (layout == 1) are not supported",
    "inconsistent q_sequence_length (between attn_mask and Q)",
    "inconsistent total_sequence_length (between attn_mask and past_key and past_value)",
    "size_ % 2 == 1 was false",
    "X_shape.NumDimensions() == 4 was false",
    "zero point must be a scalar or 1D tensor of size 1",
    "Dilation not supported for AutoPadType::SAME_UPPER or AutoPadType::SAME_LOWER",
    "Non per-tensor quantization is not supported now",
)


@contextmanager
def _declining() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if words := next((words for words in _KERNEL_REFUSALS if words in str(error)), None):
            raise conformance.Unsupported(f"a kernel refuses it: {words}") from None
        raise


class OnnxRuntime(conformance.Device):
    operators = "all"
    optional_profiles = (
        "int8-faithful",
        "int8-pow2-faithful",
        "uint8-faithful",
        "int16x8-faithful",
        "int8x4-faithful",
        "fp8",
    )
    refusals: tuple[str, ...] = ()
    """Words with which the provider's own compiler declines a graph."""

    def __init__(self, runtime: Any, options: conformance.Options) -> None:
        self._runtime = runtime
        self._options = options
        self._provider: str = options["provider"]
        self.name = f"ONNX Runtime {runtime.__version__} on {self._provider}"
        self._devices = devices_of(runtime, self._provider)
        self.kind = kind_of(self._provider, options["provider_option"], self._devices)
        usual = default_profiles(self._provider, options["provider_option"])
        self.profiles = options["profiles"].split(",") if options["profiles"] else usual
        release = tuple(map(int, runtime.__version__.split(".")[:2]))
        self.opset = next((opset for first, opset in _OPSETS.items() if release >= first), 21)
        self.versions = {"onnxruntime": runtime.__version__}

    @contextmanager
    def load(self, program: conformance.Program) -> Iterator[conformance.Run]:
        with program.serialized() as model:
            with _declining():
                session = self._open_session(program, model)
            names = [output.name for output in session.get_outputs()]

            def run(inputs: conformance.Arrays) -> conformance.Arrays:
                with _declining():
                    return dict(zip(names, session.run(names, dict(inputs)), strict=True))

            yield run

    def _open_session(self, program: conformance.Program, model: bytes | str, cpu_allowed: bool = False) -> Any:
        errors = self._runtime.capi.onnxruntime_pybind11_state
        settings, providers = self._settings(cpu_allowed), None
        if self._options["library"]:
            settings.add_provider_for_devices(self._devices[:1], self._options["provider_option"])
        else:
            providers = [(self._provider, self._options["provider_option"])]
        try:
            session = self._runtime.InferenceSession(model, settings, providers, enable_fallback=False)
        except errors.NotImplemented as error:
            raise conformance.Unsupported(str(error)) from None
        except (errors.Fail, errors.EPFail) as error:
            if any(words in str(error) for words in self.refusals):
                raise conformance.Unsupported(str(error).partition("\n")[0]) from None
            if not any(words in str(error) for words in _LEFT_TO_THE_CPU):
                raise
            operators = ", ".join(sorted({node.op_type for node in program.to_onnx().graph.node}))
            raise conformance.Unsupported(f"{self._provider} leaves some of {operators} to the CPU provider") from None
        session.disable_fallback()
        if session.get_providers()[0] != self._provider:
            raise DeviceUnavailable(f"{self._provider} did not start")
        return session

    def require_start(self) -> None:
        """A provider starts only with a session, and a missing GPU should end the run here, not fail every case.

        One whose libraries do not load is dropped quietly. With the CPU allowed, that cannot pass for a decline.
        """
        graph = conformance.Graph()
        program = graph.program(graph.relu(graph.input([1])))
        try:
            with suppress(conformance.Unsupported), program.serialized() as model:
                self._open_session(program, model, cpu_allowed=True)
        except Exception as error:
            raise DeviceUnavailable(f"{error}\nCheck the provider's options, driver and libraries.") from None

    def _settings(self, cpu_allowed: bool) -> Any:
        settings = self._runtime.SessionOptions()
        levels = self._runtime.GraphOptimizationLevel
        settings.graph_optimization_level = (
            levels.ORT_ENABLE_ALL if self._options["optimize"] else levels.ORT_DISABLE_ALL
        )
        settings.intra_op_num_threads = self._options["threads"]
        entries = {
            "session.intra_op.allow_spinning": "0",  # idle threads would take the cores that compute the goldens
            "session.x64quantprecision": "1",  # asks for int32 sums: the default saturates on x86 without VNNI
            **self._options["session"],
            "session.disable_cpu_ep_fallback": str(int(self._provider != CPU and not cpu_allowed)),
        }
        for key, value in entries.items():
            settings.add_session_config_entry(key, value)
        return settings


@contextmanager
def open_device(kind: type[OnnxRuntime], options: conformance.Options) -> Iterator[OnnxRuntime]:
    """`options` are those of this plugin."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise DeviceUnavailable(
            f"ONNX Runtime cannot be imported ({error}). Run `pip install onnxruntime`, or your provider's build of it."
        ) from None
    provider, library = options["provider"], options["library"]
    with ExitStack() as stack:
        if library:
            _register(onnxruntime, provider, library)
            stack.callback(onnxruntime.unregister_execution_provider_library, provider)
        available = onnxruntime.get_available_providers()
        if provider not in available or (library and not devices_of(onnxruntime, provider)):
            raise DeviceUnavailable(
                f"this ONNX Runtime has no {provider}, or no device for it. Install a build that has it, name its "
                f"`library`, or choose from: {', '.join(name for name in available if name != provider)}"
            )
        device = kind(onnxruntime, options)
        device.require_start()
        yield device


def _register(runtime: Any, provider: str, library: str) -> None:
    if provider == CPU:
        raise DeviceUnavailable("`library` needs the name of the provider in it too: add provider=NAME.")
    try:
        path = importlib.import_module(library).get_library_path() if library.isidentifier() else library
        runtime.register_execution_provider_library(provider, str(Path(path).expanduser().absolute()))
    except Exception as error:
        raise DeviceUnavailable(
            f"{library} does not load as a provider ({error}). It needs ONNX Runtime 1.23 or later"
            + (f", and `pip install {library.replace('_', '-')}`." if library.isidentifier() else ".")
        ) from None


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("provider", "the execution provider", default=CPU),
        Option("library", "for a plugin provider: its Python package, or the path of its library"),
        *SESSION_OPTIONS,
    ]


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[OnnxRuntime]:
    with open_device(OnnxRuntime, options) as device:
        yield device
