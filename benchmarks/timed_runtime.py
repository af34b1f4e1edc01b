"""The onnxruntime plugin, which also writes down how long loading and running took.

The first figure is the runtime's own. The second is the plugin's, and so includes the export to ONNX.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import conformance
from conformance_onnxruntime import OnnxRuntime, conformance_options, open_device

__all__ = ["conformance_device", "conformance_options"]

SPENT: dict[str, float] = Counter()


def timed(whose: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        try:
            return function(*arguments, **keywords)
        finally:
            SPENT[whose] += time.perf_counter() - start

    return call


class Timed(OnnxRuntime):
    @contextmanager
    def load(self, program: conformance.Program) -> Iterator[conformance.Run]:
        with ExitStack() as stack:
            yield timed("plugin", timed("plugin", stack.enter_context)(super().load(program)))


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[OnnxRuntime]:
    with open_device(Timed, options) as device:
        session = device._runtime.InferenceSession
        load, run = timed("runtime", session.__init__), timed("runtime", session.run)
        with patch.object(session, "__init__", load), patch.object(session, "run", run):
            yield device
    with Path(os.environ["RUNTIME_SECONDS"]).open("a") as file:
        print(SPENT["runtime"], SPENT["plugin"], file=file)
    SPENT.clear()  # a case sets the device up again in this process
