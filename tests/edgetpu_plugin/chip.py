"""The devices behind the stand-in libedgetpu. Runs under Python 3.9 too.

They are files in the folder $EDGETPU_BENCH: `apex_N` on PCIe, and on USB a folder `usbN` that is laid out like sysfs.
A file `fault` there names a fault. A compiled model holds the operators that were mapped, as a TFLite model, and the
host's runtime computes them.
"""

import ctypes
import fcntl
import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np

BENCH = Path(os.environ["EDGETPU_BENCH"])
BUSES = ("pci", "usb")
OPTIONS = {"Performance": ("Low", "Medium", "High", "Max"), "Usb.AlwaysDfu": ("True", "False")}


def attached():
    return [(bus, str(path)) for bus, pattern in enumerate(("apex_*", "usb*")) for path in sorted(BENCH.glob(pattern))]


def fault():
    return (BENCH / "fault").read_text() if (BENCH / "fault").exists() else None


class Device:
    def __init__(self, options):
        bus, _, index = options.pop("device", "").partition(":")
        self.path = [Path(path) for kind, path in attached() if bus in ("", BUSES[kind])][int(index or 0)]
        assert all(value in OPTIONS[key] for key, value in options.items())
        self.file = (self.path / "node" if self.path.is_dir() else self.path).open("r+b")
        fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self.requests = 0

    def load(self, model):
        if fault() == "mismatch":
            ctypes.string_at(0)
        if fault() == "old-library":
            raise RuntimeError("Package requires runtime version (14), which is newer than this runtime version (13).")
        runtime = sys.modules.get("tflite_runtime.interpreter") or sys.modules["ai_edge_litert.interpreter"]
        kernels = runtime.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = runtime.Interpreter(model_content=model, experimental_op_resolver_type=kernels)
        interpreter.allocate_tensors()
        return lambda inputs, outputs: self.execute(interpreter, inputs, outputs)

    def execute(self, interpreter, inputs, outputs):
        self.requests += 1
        if self.requests > 1:  # the first is the plugin's own trial
            self.break_down()
        for index, tensor in enumerate(interpreter.get_input_details()):
            value = np.frombuffer(ctypes.string_at(*inputs[index]), np.int8)
            interpreter.set_tensor(tensor["index"], value.reshape(tensor["shape"]))
        interpreter.invoke()
        for index, tensor in enumerate(interpreter.get_output_details()):
            value = interpreter.get_tensor(tensor["index"])
            if fault() == "wrong":
                value.flat[-1] ^= 8
            address, size = outputs[index]
            assert size == value.nbytes
            ctypes.memmove(address, value.tobytes(), size)

    def break_down(self):
        """These faults strike once."""
        name = fault()
        if name not in ("crash", "hang", "glitch", "unplug"):
            return
        (BENCH / "fault").unlink()
        if name == "crash":
            print("F usb_driver.cc:870] transfer on tag 2 failed. Abort.", file=sys.stderr, flush=True)
            os.abort()
        if name == "hang":
            time.sleep(600)
        if name == "unplug":
            shutil.rmtree(self.path)
        raise RuntimeError("USB error -4 [AsyncBulkOutTransfer]")
