"""The Coral Edge TPU: `edgetpu_compiler` on this host, and libedgetpu wherever the device is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

import conformance
from conformance import DeviceLost, DeviceUnavailable, Option, Unsupported, nodes
from conformance_edgetpu._compiler import Compiler, CompilerError
from conformance_edgetpu._library import Attached, Library, LinkLost, watching_link
from conformance_tflite import (
    FORMAT,
    OPERATORS,
    OPSET,
    RUNTIMES,
    TARGET_OPTION,
    Runtime,
    TargetError,
    open_target,
    write_model,
)

_SIMULATED = re.compile("simulat|emulat", re.IGNORECASE)


class EdgeTpu(conformance.Device):
    profiles = ("int8-faithful", "int8-pow2-faithful")  # it is not bit-exact, and Google publishes no bound
    operators = tuple(name for name in OPERATORS if name != "LSTM")  # which the writer has for floats only
    opset = OPSET
    model_formats = (FORMAT,)

    def __init__(self, compiler: Compiler, library: Library, runtime: Runtime, attached: Attached) -> None:
        self._compiler = compiler
        self._runtime = runtime
        self.name = f"Edge TPU at {attached.path}" + (f" on {runtime.target.host}" if runtime.target.host else "")
        self.kind = "simulator" if _SIMULATED.search(library.version + compiler.version) else "hardware"
        self.versions = {"edgetpu_compiler": compiler.version, "libedgetpu": library.version, **runtime.versions}

    @contextmanager
    def load(self, program: conformance.Program) -> Iterator[conformance.Run]:
        original = program.original(FORMAT)
        model = self._compiler.compile(original or write_model(program, basic=True))
        with (
            watching_link(self._runtime.target),
            self._runtime.load(model, own=program if original else None) as invoke,
        ):

            def run(inputs: conformance.Arrays) -> conformance.Arrays:
                with watching_link(self._runtime.target):
                    return invoke(inputs)

            yield run

    def elapsed(self) -> float | None:
        return self._runtime.elapsed

    def memory_used(self) -> int | None:
        return self._runtime.memory_used()


def _try_out(device: EdgeTpu, runtime: Runtime, library: Library) -> None:
    """Run one small model, so that a broken installation is named once and does not fail every case."""
    x = nodes.Tensor("x", (1, 8, 8, 8), nodes.Quantization(1.0, 0))
    y = nodes.Tensor("y", x.shape, nodes.Quantization(16.0, 0))
    conv = nodes.Conv2d(
        inputs=(x,),
        output=y,
        weights=np.ones((8, 8, 1, 1), np.int8),
        weight_scales=np.ones(8, np.float32),
        strides=(1, 1),
        pads=(0, 0, 0, 0),
        dilations=(1, 1),
        groups=1,
    )
    int8 = conformance.Profile("int8", operand="int8", accumulator="int32", result="int8")
    try:
        with device.load(conformance.Program((x,), (conv,), (y,), int8)) as run:
            run({x.name: np.zeros(x.shape, np.int8)})
    except CompilerError as error:
        raise DeviceUnavailable(f"a first small model did not compile: {error}") from None
    except Unsupported as error:
        raise DeviceUnavailable(f"{error}, in a first small model. Install edgetpu-compiler 16 or later.") from None
    except LinkLost as error:
        raise DeviceUnavailable(str(error)) from None
    except (DeviceLost, TargetError) as error:
        raise DeviceUnavailable(
            f"a first small model failed: {error}. libedgetpu ({library.version}) probably does not match "
            f"{runtime.name}. Google's last build is for tflite-runtime 2.5 and crashes from 2.12 on. Install a build "
            "for this runtime, or name an older Python that has the matching one: "
            "--device-option target=popen//python=python3.9."
        ) from None


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("device", "usb, pci, usb:N, pci:N, :N or its path; by default the first that opens", default=""),
        Option("compiler", "the compiler, by name or path", default="edgetpu_compiler"),
        Option("compile_timeout", "seconds that one compilation may take", float, default=240.0),
        Option("library", "libedgetpu on the target, by name or path; by default its usual name there"),
        Option("delegate_option", "delegate_option.KEY=VALUE goes to libedgetpu, such as Performance=High", dict),
        Option("runtime", "the runtime's package; by default tflite-runtime if it is installed", choices=RUNTIMES),
        TARGET_OPTION,
    ]


@conformance.hookimpl
def conformance_identity(options: conformance.Options) -> str | None:
    """The path, since one device has many spellings. If there is none, setup names all that is missing."""
    with open_target(options["target"] or "popen") as target, suppress(DeviceUnavailable):
        device = Library(target, options["library"]).candidates(options["device"])[0]
        return f"Edge TPU at {device.path} on {target.host or 'this host'}"
    return None


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[EdgeTpu]:
    if not 0 < options["compile_timeout"] <= 10**6:
        raise DeviceUnavailable(f"compile_timeout={options['compile_timeout']:g}: give 1 to 1000000 seconds.")
    if "device" in options["delegate_option"]:
        raise DeviceUnavailable("choose the device with the option `device`, not `delegate_option.device`.")
    # Always in a Python of its own: a library that does not match the runtime crashes, and that needs explaining.
    with open_target(options["target"] or "popen") as target:
        missing: list[str] = []
        with _noting(missing):
            compiler = Compiler(options["compiler"], options["compile_timeout"])
        with _noting(missing):
            runtime = Runtime(target, [options["runtime"]] if options["runtime"] else RUNTIMES[::-1])
        with _noting(missing):
            library = Library(target, options["library"])
            candidates = library.candidates(options["device"])
        if missing:
            raise DeviceUnavailable("\n".join(missing))
        with watching_link(target), library.open(runtime, candidates, options["delegate_option"]) as attached:
            device = EdgeTpu(compiler, library, runtime, attached)
            _try_out(device, runtime, library)
            yield device


@contextmanager
def _noting(missing: list[str]) -> Iterator[None]:
    """Lets one message name everything that has to be installed."""
    try:
        yield
    except DeviceUnavailable as error:
        missing.append(str(error))
