"""A stand-in NVIDIA driver and compiler, over which unmodified PyCUDA runs kernels on the CPU."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from cuda_plugin.toolkit import include_folder

HERE = Path(__file__).parent


def build(folder):
    """Build both in a folder, and give the environment variables under which a new process finds them."""
    driver = folder / "driver.o"
    flags = ["-O1", "-ftree-vectorize", "-std=c++17", "-fPIC", "-Wno-deprecated-declarations", f"-I{include_folder()}"]
    subprocess.run(["g++", *flags, "-c", HERE / "driver.cpp", "-o", driver], check=True)
    imported = _driver_functions("--dynamic", "--undefined-only", find_spec("pycuda._driver").origin)
    rest = [f"-Wl,--defsym,{name}=not_supported" for name in imported - _driver_functions("--defined-only", driver)]
    link = ["g++", "-shared", "-Wl,-soname,libcuda.so.1", driver, *rest, "-ldl", "-o", folder / "libcuda.so.1"]
    subprocess.run(link, check=True)
    (folder / "nvcc").write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", str(HERE / "nvcc.py")])} "$@"\n')
    (folder / "nvcc").chmod(0o755)
    (folder / "cache").mkdir()
    return {
        "LD_LIBRARY_PATH": os.pathsep.join([str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]),
        "PATH": os.pathsep.join([str(folder), os.environ["PATH"]]),
        "PYCUDA_CACHE_DIR": str(folder / "cache"),
    }


def _driver_functions(*arguments):
    names = subprocess.run(["nm", "--format=just-symbols", *arguments], check=True, capture_output=True, text=True)
    return {name for name in names.stdout.split() if name.startswith("cu")}
