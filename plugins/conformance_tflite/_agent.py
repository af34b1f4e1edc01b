"""Drives the TFLite interpreter on the target. Its source is sent there: keep to Python 3.7, NumPy and the runtime."""

from __future__ import annotations

import ctypes
import importlib
import itertools
import os
import platform
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

_PACKAGES = {"litert": "ai_edge_litert", "tflite-runtime": "tflite_runtime"}
_ORDINARY_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/pt", "/dev/console")

_held: dict[int, Any] = {}
_handles = itertools.count(1)


def open_runtime(choices: list[str]) -> tuple[int, dict[str, str]]:
    """The first of these runtimes that is installed, and the versions on this side."""
    problems = []
    for choice in choices:
        try:
            module = importlib.import_module(_PACKAGES[choice] + ".interpreter")
        except ImportError as error:
            problems.append(str(error))
            continue
        numpy = importlib.import_module("numpy").__version__
        if choice == "tflite-runtime" and not numpy.startswith("1."):
            raise RuntimeError(f"tflite-runtime does not work with NumPy {numpy}. Run `pip install 'numpy<2'`.")
        version = importlib.import_module(_PACKAGES[choice]).__version__
        return _hold(module), {choice: version, "runtime numpy": numpy, "runtime python": platform.python_version()}
    packages = " or ".join(f"`pip install {_PACKAGES[choice].replace('_', '-')}`" for choice in choices)
    raise RuntimeError(f"{'; '.join(problems)}. Run {packages}.")


def library_text(library: str, function: str) -> str | None:
    """What a library's `const char *function(void)` returns, if it has that function."""
    found = getattr(ctypes.CDLL(os.path.expanduser(library)), function, None)
    if found is None:
        return None
    found.restype = ctypes.c_char_p
    return str(found().decode())


def open_delegate(runtime: int, library: str, options: dict[str, str]) -> int:
    library = os.path.expanduser(library)  # here, since the home is that on the target
    opened = ctypes.CDLL(library)  # the runtime's own attempt ends in a second, misleading error
    for name in ("tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"):
        if not hasattr(opened, name):
            raise RuntimeError(f"it is not an external delegate: it has no {name}")
    return _hold(_held[runtime].load_delegate(library, options))


def load(
    runtime: int, model: bytes, resolver: str, delegate: int | None, threads: int, shapes: list[list[int]]
) -> tuple[int, list[str], list[list[str]]]:
    """An interpreter for the model, the operators that no delegate took, and its inputs' and outputs' names."""
    module = _held[runtime]
    settings: dict[str, Any] = {"num_threads": threads}
    if delegate is not None:
        settings["experimental_delegates"] = [_held[delegate]]
    if hasattr(module, "OpResolverType"):
        settings["experimental_op_resolver_type"] = module.OpResolverType[resolver]
    elif delegate is None:
        raise RuntimeError("this runtime cannot choose its kernels: install tflite-runtime 2.7 or later")
    interpreter = module.Interpreter(model_content=model, **settings)
    ends = interpreter.get_input_details(), interpreter.get_output_details()
    for tensor, shape in zip(ends[0], shapes):
        if list(tensor["shape"]) != shape:
            interpreter.resize_tensor_input(tensor["index"], shape)
    interpreter.allocate_tensors()
    return _hold(interpreter), _undelegated(interpreter), [[tensor["name"] for tensor in end] for end in ends]


def run(handle: int, inputs: list[bytes]) -> tuple[list[tuple[str, list[int], bytes]], float]:
    """Each output's dtype, shape and content, and the seconds that the interpreter took."""
    import numpy as np

    interpreter = _held[handle]
    for tensor, content in zip(interpreter.get_input_details(), inputs):
        value = np.frombuffer(content, tensor["dtype"]).reshape(tensor["shape"])
        interpreter.set_tensor(tensor["index"], value)
    interpreter.reset_all_variables()  # an LSTM would go on from its last run
    start = time.perf_counter()
    interpreter.invoke()
    elapsed = time.perf_counter() - start
    outputs = [interpreter.get_tensor(tensor["index"]) for tensor in interpreter.get_output_details()]
    return [(value.dtype.str, list(value.shape), value.tobytes()) for value in outputs], elapsed


def release(handle: int) -> None:
    del _held[handle]


def resident_memory() -> int | None:
    statm = Path("/proc/self/statm")
    return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") if statm.exists() else None


def open_device_files() -> list[str]:
    """The character devices that this process holds, apart from those that any program has."""
    held = set()
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            if stat.S_ISCHR(descriptor.stat().st_mode):
                held.add(str(descriptor.resolve()))
    return sorted(path for path in held if not path.startswith(_ORDINARY_DEVICES))


def _hold(value: Any) -> int:
    handle = next(_handles)
    _held[handle] = value
    return handle


def _undelegated(interpreter: Any) -> list[str]:
    """The runtime keeps replaced nodes and appends their delegates, so a tensor's last producer is the live one."""
    producers = {int(tensor): node for node in interpreter._get_ops_details() for tensor in node["outputs"]}
    pending = [tensor["index"] for tensor in interpreter.get_output_details()]
    live = {}
    while pending:
        node = producers.get(int(pending.pop()))
        if node is not None and node["index"] not in live:
            live[node["index"]] = node["op_name"]
            pending.extend(node["inputs"])
    return [name for _, name in sorted(live.items()) if name != "DELEGATE"]
