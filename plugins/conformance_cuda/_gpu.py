"""Finding the GPU, and saying why there is none."""

import ctypes
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from conformance import DeviceLost, DeviceUnavailable

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_INIT_FAILURES = {
    34: f"the {_LIBRARY} that was loaded is the CUDA toolkit's stub. Take its `stubs` folder off the library path, and "
    "install NVIDIA's driver.",
    100: "the NVIDIA driver sees no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.",
    803: f"{_LIBRARY} does not match NVIDIA's kernel module. Reboot after a driver update, or reinstall the driver.",
}


class KernelFault(Exception):
    """A kernel could not be launched, wrote outside its output, or left some of it unwritten."""


def start_driver() -> Any:
    """`pycuda.driver`, initialised."""
    # Asked first without PyCUDA, whose `init` segfaults on the toolkit's stub.
    try:
        status = ctypes.CDLL(_LIBRARY).cuInit(0)
    except OSError as error:
        raise DeviceUnavailable(
            f"there is no NVIDIA driver ({error}). Install it, or start the container with `--gpus all`."
        ) from None
    if status:
        raise DeviceUnavailable(
            _INIT_FAILURES.get(status, f"the NVIDIA driver did not start: cuInit gave {status}. Check `nvidia-smi`.")
        )
    try:
        import pycuda.driver as driver
    except ImportError as error:
        raise DeviceUnavailable(
            f"PyCUDA cannot be imported ({error}). Run `pip install pycuda` with the CUDA toolkit's nvcc on PATH, "
            "and with a toolkit no newer than the driver."
        ) from None
    driver.init()
    return driver


def choose(driver: Any, index: int) -> Any:
    count = driver.Device.count()
    if not 0 <= index < count:
        offer = ", ".join(f"index={number} ({driver.Device(number).name()})" for number in range(count))
        raise DeviceUnavailable(f"there is no GPU {index}. Choose from: {offer}")
    return driver.Device(index)


@contextmanager
def own_context(driver: Any, gpu: Any) -> Iterator[None]:
    try:
        context = gpu.make_context()
    except driver.Error as error:
        raise DeviceUnavailable(
            f"{gpu.name()} gives no context ({error}). See in `nvidia-smi` whether another process fills or owns it."
        ) from None
    try:
        yield
    finally:
        context.pop()  # PyCUDA aborts the process at exit over a context that is still on its stack
        context.detach()


@contextmanager
def blamed(driver: Any, what: str) -> Iterator[None]:
    """Name what caused a driver error. Some errors, such as an illegal address, ruin the context for good."""
    try:
        yield
    except driver.Error as error:
        try:
            driver.Context.synchronize()
        except driver.Error:
            raise DeviceLost(f"{what}: {error}") from None
        raise KernelFault(f"{what}: {error}") from None


def kind(name: str) -> str:
    return "simulator" if re.search("simulat|emulat|gpgpu-sim", name, re.IGNORECASE) else "hardware"


def versions(driver: Any, gpu: Any) -> dict[str, str]:
    import pycuda

    api = driver.get_driver_version()
    found = {
        "compute capability": "{}.{}".format(*gpu.compute_capability()),
        "driver API": f"{api // 1000}.{api % 1000 // 10}",
        "pycuda": pycuda.VERSION_TEXT,
    }
    if tool := shutil.which("nvidia-smi"):  # the driver API does not tell the driver's own release
        query = [tool, f"--id={gpu.pci_bus_id()}", "--query-gpu=driver_version", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True, check=False)
        if answer.returncode == 0:
            found["driver"] = answer.stdout.strip()
    return found
