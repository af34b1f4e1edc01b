"""The onnxruntime plugin, which also writes to a file how long the runtime itself took to load and to run."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import conformance
from conformance_onnxruntime import OnnxRuntime, conformance_options, open_device

__all__ = ["conformance_device", "conformance_options"]


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[OnnxRuntime]:
    spent = 0.0

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            nonlocal spent
            start = time.perf_counter()
            try:
                return method(*arguments, **keywords)
            finally:
                spent += time.perf_counter() - start

        return call

    with open_device(OnnxRuntime, options) as device:
        session = device._runtime.InferenceSession
        session.__init__, session.run = timed(session.__init__), timed(session.run)
        yield device
    with Path(os.environ["RUNTIME_SECONDS"]).open("a") as file:
        print(spent, file=file)
