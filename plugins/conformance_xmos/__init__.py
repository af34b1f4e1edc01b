"""XMOS xcore: its graph transformer, and its host interpreter, which simulates the chip's kernels."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import conformance
from conformance import DeviceUnavailable, Option, Unsupported, nodes
from conformance_tflite import FORMAT, OPERATORS, OPSET, operator_names, tally, write_model
from conformance_xmos._compiler import Compiler, CompilerError
from conformance_xmos._interpreter import HostInterpreter

_WEIGHTS_FILE = {"xcore-weights-file", "f"}


class Xcore(conformance.Device):
    kind = "simulator"
    operators = tuple(name for name in OPERATORS if name != "LSTM")
    opset = OPSET
    model_formats = (FORMAT,)

    def __init__(self, options: conformance.Options) -> None:
        self._interpreter = HostInterpreter()
        self._compiler = Compiler({"xcore-thread-count": str(options["threads"]), **options["xformer_option"]})
        self._xcore_only: bool = options["kernels"] == "xcore"
        self.name = "XMOS xcore on the host interpreter" + ", its own kernels alone" * self._xcore_only
        self.profiles = options["profiles"].split(",")
        self.versions = {"xmos-ai-tools": self._compiler.version}

    @contextmanager
    def load(self, program: conformance.Program) -> Iterator[conformance.Run]:
        """Each node as its own TFLite operator, or in the basic ones if the stack refuses that."""
        with ExitStack() as stack:
            model = program.original(FORMAT) or write_model(program, basic=False)
            try:
                run = stack.enter_context(self._load(model, program))
            except Unsupported:
                basic = program.original(FORMAT) or write_model(program, basic=True)
                if basic == model:
                    raise
                run = stack.enter_context(self._load(basic, program))
            yield run

    def _load(self, model: bytes, program: conformance.Program) -> AbstractContextManager[conformance.Run]:
        compiled = self._compiler.compile(model)
        if self._xcore_only and (left := [name for name in operator_names(compiled) if not name.startswith("XC_")]):
            raise Unsupported(f"xcore-opt leaves {tally(left)} to the reference kernels")
        return self._interpreter.load(compiled, program)


def _try_out(device: Xcore) -> None:
    """xcore-opt refuses a bad option as it does a model, so every case would be declined."""
    x, y = (nodes.Tensor(name, (1, 8, 4, 4), nodes.Quantization(1.0, 0)) for name in "xy")
    int8 = conformance.Profile("int8", operand="int8", accumulator="int32", result="int8")
    try:
        with device.load(conformance.Program((x,), (nodes.Add(inputs=(x, x), output=y),), (y,), int8)):
            pass
    except (CompilerError, OSError, Unsupported) as error:
        raise DeviceUnavailable(
            f"a first small model failed ({error}). Check `threads`, and `xformer_option` against `xcore-opt --help`."
        ) from None


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("threads", "the xcore threads that a model is compiled for, 1 to 5", int, default=1),
        Option("xformer_option", "xformer_option.KEY=VALUE is passed to xcore-opt as --KEY=VALUE", dict),
        Option("kernels", "xcore declines what needs a reference kernel", default="all", choices=("all", "xcore")),
        Option("profiles", "the profiles that the device promises, with commas", default="int8-faithful"),
    ]


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[Xcore]:
    if _WEIGHTS_FILE & options["xformer_option"].keys():
        raise DeviceUnavailable("the weights must stay in the model: leave out `xformer_option.xcore-weights-file`.")
    device = Xcore(options)
    _try_out(device)
    yield device
