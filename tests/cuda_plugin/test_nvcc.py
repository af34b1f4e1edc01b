"""NVIDIA's own compiler, which needs no GPU."""

import re
import subprocess
from pathlib import Path

import pytest

from conformance_cuda import _arguments, _kernels

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "cuda").glob("*.cu"))


def compiled_kernels(files, folder):
    (folder / "kernel.cu").write_text(_kernels.source(files))
    command = ["nvcc", "--cubin", "-arch=sm_90", "-Werror=all-warnings", "--resource-usage", f"-I{_kernels.FOLDER}"]
    done = subprocess.run([*command, "kernel.cu"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"Compiling entry function '(\w+)'", done.stdout + done.stderr))


def test_every_operator_compiles_in_both_types(tmp_path):
    wanted = {f"{operator}_{suffix}" for operator in _arguments.OPERATORS.values() for suffix in ("f32", "i8")}
    assert wanted - compiled_kernels(sorted(_kernels.FOLDER.glob("*.cu")), tmp_path) == {"harris_i8"}


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_an_example_compiles(file, tmp_path):
    assert f"{file.stem.partition('_')[0]}_f32" in compiled_kernels([file], tmp_path)
