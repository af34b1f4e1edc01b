"""OpenVINO, on one CPU, GPU or NPU."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import conformance
from conformance import Option

_HINT = "INFERENCE_PRECISION_HINT"
_PRECISIONS = {"float32": "f32", "tf32": "f32", "bfloat16": "bf16", "float16": "f16"}
_PROFILES = {
    "FP32": ["fp32"],
    "BF16": ["bf16"],
    "FP16": ["fp16-acc16"],  # the capability does not say how wide the sums are
    "INT8": ["int8", "int8-pow2"],
}
_REFUSAL = re.compile(
    "(Model wasn't fully converted|Un(supported|known) activation function|No suitable implementations).*", re.DOTALL
)
_VERSIONS = ("DEVICE_ARCHITECTURE", "GPU_UARCH_VERSION", "NPU_DRIVER_VERSION", "NPU_COMPILER_VERSION")


class OpenVino(conformance.Device):
    operators, opset = "all", 24  # it reads any opset, and names the operators that it lacks
    optional_profiles = ("int8-faithful", "int8-pow2-faithful")

    def __init__(self, core: Any, version: str, options: conformance.Options) -> None:
        self._core = core
        self._options = options
        self._target: str = options["device"]
        self._capabilities = core.get_property(self._target, "OPTIMIZATION_CAPABILITIES")
        full_name = core.get_property(self._target, "FULL_DEVICE_NAME").strip()
        self.name = f"OpenVINO {version.partition('-')[0]} on {self._target}: {full_name}"
        self.kind = _kind(self._target, full_name)
        self.profiles = options["profiles"].split(",") if options["profiles"] else _profiles(self._capabilities)
        known = core.get_property(self._target, "SUPPORTED_PROPERTIES")
        self.versions = {
            "openvino": version,
            "capabilities": " ".join(self._capabilities),
            **{key.lower(): str(core.get_property(self._target, key)) for key in _VERSIONS if key in known},
        }

    @contextmanager
    def load(self, program: conformance.Program) -> Iterator[conformance.Run]:
        with program.serialized() as model:
            yield self._started(program, model)

    def _started(self, program: conformance.Program, model: bytes | str) -> conformance.Run:
        try:
            request = self._compile(program, model).create_infer_request()
        except RuntimeError as error:
            if refusal := _REFUSAL.search(str(error)):
                raise conformance.Unsupported(" ".join(refusal[0].split())) from None
            raise
        names = [tensor.name for tensor in program.outputs]
        # By position: where OpenVINO removes a node that does nothing, an output may lose or share its name.
        return lambda inputs: dict(
            zip(names, request.infer([inputs[tensor.name] for tensor in program.inputs]).to_tuple(), strict=True)
        )

    def _compile(self, program: conformance.Program, serialized: bytes | str) -> Any:
        model = self._core.read_model(serialized)
        precision = self._precision(program.profile)
        config = {**({_HINT: precision} if precision else {}), **self._options["config"]}
        compiled = self._core.compile_model(model, self._target, config)
        # A hint that the device cannot follow is dropped in silence, and the pass would be another format's.
        if precision and (chosen := compiled.get_property(_HINT).get_type_name()) != precision:
            raise conformance.Unsupported(f"{self._target} was asked for {precision} and chose {chosen}")
        return compiled

    def _precision(self, profile: conformance.Profile) -> str | None:
        """The float format to ask for, unless the user leaves the choice to OpenVINO or makes it in `config`."""
        if self._options["precision"] == "default" or _HINT in self._options["config"]:
            return None
        if profile.quantized or profile.scaled:  # the hint then governs what is computed between quantised tensors
            return "f32" if "FP32" in self._capabilities else None
        return _PRECISIONS[profile.operand]


def _profiles(capabilities: list[str]) -> list[str]:
    return [profile for capability, profiles in _PROFILES.items() if capability in capabilities for profile in profiles]


def _kind(target: str, full_name: str) -> str:
    if re.search("simulat|emulat", full_name, re.IGNORECASE):
        return "simulator"
    return "hardware" if target.startswith(("GPU", "NPU")) else "cpu"


def _require_listed(core: Any, target: str) -> None:
    """Only listed devices compute by themselves: AUTO, HETERO and their like may hand work to the CPU."""
    if {target, f"{target}.0"} & set(core.available_devices):  # of several GPUs, the first is also plain GPU
        return
    problem = f"OpenVINO lists no device {target!r}"
    if target in ("GPU", "NPU"):
        try:
            core.get_property(target, "AVAILABLE_DEVICES")
        except RuntimeError as error:
            problem += f" ({str(error).strip().splitlines()[-1]})"
    raise conformance.DeviceUnavailable(
        f"{problem}. A GPU needs Intel's OpenCL runtime and an NPU its driver; AUTO, HETERO, MULTI and BATCH are not "
        f"taken, since they may fall back. Install the driver, or choose from: {', '.join(core.available_devices)}"
    )


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("device", "a device as OpenVINO lists it: CPU, GPU, GPU.1, NPU", default="CPU"),
        Option(
            "precision",
            "'profile' asks for each profile's precision; 'default' leaves the choice to OpenVINO",
            default="profile",
            choices=("profile", "default"),
        ),
        Option("profiles", "the profiles to claim, with commas; by default, those among the device's capabilities"),
        Option("config", "config.KEY=VALUE is passed to compile_model", dict),
    ]


@conformance.hookimpl
def conformance_identity(options: conformance.Options) -> str | None:
    return None if options["device"] == "CPU" else f"openvino {options['device'].removesuffix('.0')}"


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[OpenVino]:
    # Importing OpenVINO sends an event, unless this package is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        import openvino
    except ImportError as error:
        raise conformance.DeviceUnavailable(
            f"OpenVINO cannot be imported ({error}). Run `pip install openvino`."
        ) from None
    core = openvino.Core()
    _require_listed(core, options["device"])
    yield OpenVino(core, openvino.__version__, options)
