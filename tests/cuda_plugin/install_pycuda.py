"""Builds PyCUDA from its source release on a machine that has nvcc but no NVIDIA driver, and installs it.

With a folder as its argument it leaves a wheel there instead. The source is not changed.
"""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from toolkit import include_folder

RELEASE = "pycuda==2026.1"


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def configured_source(folder):
    pip("download", "--no-deps", "--no-binary=pycuda", "--dest", folder, RELEASE)
    (archive,) = folder.glob("*.tar.gz")
    subprocess.run(["tar", "xf", archive], cwd=folder, check=True)
    source = folder / archive.name.removesuffix(".tar.gz")
    # One function makes the linker record the driver's name. The others are found when PyCUDA is imported.
    link = ["gcc", "-shared", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", folder / "libcuda.so"]
    subprocess.run(link, input=b"void cuInit(void) {}", check=True)
    settings = {
        "CUDA_INC_DIR": [str(include_folder())],
        "CUDADRV_LIB_DIR": [str(folder)],
        "CUDA_ENABLE_CURAND": False,
        "CXXFLAGS": ["-O0", "-g0", "-w"],  # only bindings are compiled, and optimising them takes minutes
        "LDFLAGS": ["-s"],
    }
    (source / "siteconf.py").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    return source


def main(wheel_folder=None):
    if wheel_folder is None and find_spec("pycuda"):
        return
    with tempfile.TemporaryDirectory() as folder:
        source = configured_source(Path(folder))
        if wheel_folder is None:
            pip("install", source)
        else:
            pip("wheel", "--no-deps", "--wheel-dir", wheel_folder, source)


if __name__ == "__main__":
    main(*sys.argv[1:])
