"""XMOS's host interpreter: TFLite Micro with the xcore kernels, over a C model of the vector unit."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from conformance import Arrays, DeviceUnavailable, Program, Run, Unsupported
from conformance_tflite import FORMAT, as_stored, layout

_MEMORY = 50_000_000  # fixed in the interpreter, which copies a model there unchecked


class HostInterpreter:
    def __init__(self) -> None:
        try:
            from xmos_ai_tools.xinterpreters import TFLMHostInterpreter
        except (ImportError, OSError) as error:
            raise DeviceUnavailable(
                f"XMOS's host interpreter does not load: {error}. Run `pip install xmos-ai-tools`, "
                "in an environment that can have NumPy 1."
            ) from None
        if not np.__version__.startswith("1."):
            raise DeviceUnavailable(
                f"xmos-ai-tools needs NumPy 1, and this is {np.__version__}. "
                "Run `pip install 'numpy<2'`, under Python 3.11 or 3.12."
            )
        self._open = TFLMHostInterpreter

    @contextmanager
    def load(self, model: bytes, program: Program) -> Iterator[Run]:
        """Its ends go by their order, since an output loses its name where the compiler drops an operator."""
        if len(model) >= _MEMORY:
            raise Unsupported(f"the model has {len(model):,} bytes, and the host interpreter holds {_MEMORY:,}")
        with self._open() as interpreter:
            said = _printed_by(lambda: interpreter.set_model(model_content=model))
            if interpreter.tensor_arena_size() == 0:  # a failed load raises nothing, and a run would then crash
                raise Unsupported(f"the host interpreter refuses: {' '.join(said.split())}")
            yield lambda inputs: _run(interpreter, inputs, program)


def _run(interpreter: Any, inputs: Arrays, program: Program) -> Arrays:
    order = as_stored if program.original(FORMAT) else layout
    for position, x in enumerate(program.inputs):  # unlike get_tensor, set_tensor takes no tensor's index
        interpreter.set_tensor(position, inputs[x.name].transpose(order(len(x.shape))))
    interpreter.invoke()
    return {
        y.name: interpreter.get_tensor(tensor["index"]).transpose(np.argsort(order(len(tensor["shape"]))))
        for y, tensor in zip(program.outputs, interpreter.get_output_details(), strict=True)
    }


def _printed_by(call: Callable[[], object]) -> str:
    """What C code writes to the standard output during the call."""
    c_library = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
    with TemporaryFile() as log, os.fdopen(os.dup(1), "wb") as saved:
        os.dup2(log.fileno(), 1)
        try:
            call()
        finally:
            c_library.fflush(None)
            os.dup2(saved.fileno(), 1)
        log.seek(0)
        return log.read().decode(errors="replace")
