"""The suite's own speed and memory, as ratios from one run.

    python benchmarks/speed.py                # all but `full`
    python benchmarks/speed.py waiting scaling
    python benchmarks/speed.py full           # the peak memory of level full

`waiting` and `full` need onnxruntime.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from onnx.reference import ReferenceEvaluator

from conformance._base.random import Random
from conformance._ir.profile import PROFILES
from conformance._judge.calibration import for_profile
from conformance._judge.reference import golden_outputs, multiply_adds
from conformance.suite._networks import imagenet_input, resnet, seeded

TINY_CASES = """
import conformance, os, pytest

@pytest.mark.parametrize("n", range(int(os.environ["CASES"])))
def test_tiny(check, n):
    graph = conformance.Graph()
    check(graph.program(graph.relu(graph.input((1, 4)))), [[-1, 0, 1, 2]])
"""
LARGE_CASE = """
import conformance, numpy, os

def test_large(check):
    graph, shape = conformance.Graph(), (1, 1, int(os.environ["ROWS"]), 3840)
    image = numpy.random.default_rng(0).random(shape, numpy.float32)
    check(graph.program(getattr(graph, os.environ["OPERATOR"])(graph.input(shape))), image)
"""
EMPTY_TESTS = """
import os, pytest

@pytest.mark.parametrize("n", range(int(os.environ["CASES"])))
def test_empty(n): pass
"""


def fastest(work: Callable[[], object], repeats: int = 3) -> float:
    return min(seconds(work) for _ in range(repeats))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def golden(folder: Path) -> None:
    network = resnet(50, seeded(Random(0)))
    program, (inputs,) = for_profile(network, [{"input0": imagenet_input("coffee")}], PROFILES["fp32"])
    evaluator = ReferenceEvaluator(program.to_onnx())
    square = np.random.default_rng(0).random((round(multiply_adds(program) ** (1 / 3)),) * 2)
    other = square.copy()
    ours = fastest(lambda: golden_outputs(program, inputs))
    print(
        f"ResNet-50 golden: {fastest(lambda: evaluator.run(None, inputs)) / ours:.1f} times as fast as onnx.reference"
    )
    print(f"ResNet-50 golden: {ours / fastest(lambda: square @ other):.1f} times one float64 GEMM of its multiply-adds")


class Cost(NamedTuple):
    seconds: float
    memory: int
    """The peak in bytes: of all the run's processes together if it was watched, and else of the largest."""


def run_pytest(folder: Path, *arguments: str, watched: bool = False, **variables: object) -> Cost:
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "CONFORMANCE_CACHE": str(folder / "cache")}
    env |= {name: str(value) for name, value in variables.items()}
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process:
        while watched and process.poll() is None:
            with suppress(psutil.Error):
                run = psutil.Process(process.pid)
                peak = max(peak, sum(one.memory_info().rss for one in (run, *run.children(recursive=True))))
            time.sleep(0.02)
        if not watched:
            _, status, usage = os.wait4(process.pid, 0)
            peak = usage.ru_maxrss * 1024
    status = process.returncode if watched else os.waitstatus_to_exitcode(status)
    assert status == 0 or (status == 1 and "--device=numpy" not in command), command
    return Cost(time.perf_counter() - start, peak)


def waiting(folder: Path) -> None:
    """Helpers slow the runtime down, which would flatter the ratios. So all are to its quickest run."""
    device, log = f"--device={Path(__file__).with_name('timed_runtime.py')}", folder / "seconds"
    walls, spent = {}, []
    for name, room in (("with no cache", 0), ("a first run", ""), ("a repeated run", "")):
        log.write_text("")
        cost = run_pytest(folder, device, "--device-level=quick", RUNTIME_SECONDS=log, CONFORMANCE_CACHE_GB=room)
        walls[name] = cost.seconds
        spent.append(np.loadtxt(log, ndmin=2).sum(axis=0))
    runtime, plugin = np.min(spent, axis=0)
    for name, wall in walls.items():
        print(
            f"ONNX Runtime at quick, {name}: {wall:.0f} s, {wall / runtime:.1f} times the runtime's own loading and "
            f"running, and {wall / plugin:.1f} times its plugin's"
        )
    print(f"the cache holds {sum(path.stat().st_size for path in folder.glob('cache/*/*')) / 1e9:.1f} GB")


def scaling(folder: Path) -> None:
    """Through `check`, on the numpy device, above the cost of a run of four rows."""
    (folder / "test_large.py").write_text(LARGE_CASE)
    arguments = "--device=numpy", "--device-profile=fp32", "test_large.py"
    for operator, rows in (("harris", 2160), ("relu", 5200)):
        least, tenth, whole = (
            np.min([run_pytest(folder, *arguments, OPERATOR=operator, ROWS=n) for _ in range(3)], axis=0)
            for n in (4, rows // 10, rows)
        )
        longer, larger = (whole - least) / (tenth - least)
        print(
            f"{operator} on {rows}×3840: {whole[0]:.1f} s and {whole[1] / 1e9:.2f} GB, "
            f"{longer:.1f} times the time of a tenth and {larger:.1f} times its memory"
        )


def full(folder: Path) -> None:
    for profile in ("fp32", "int8"):
        cost = run_pytest(folder, "--device=onnxruntime", f"--device-profile={profile}", watched=True)
        print(f"ONNX Runtime at full, in {profile}: {cost.seconds / 60:.0f} minutes, {cost.memory / 1e9:.2f} GB")


def overhead(folder: Path) -> None:
    (folder / "test_tiny.py").write_text(TINY_CASES)
    (folder / "test_empty.py").write_text(EMPTY_TESTS)

    def of_many(*arguments: str) -> float:
        few, many = (min(run_pytest(folder, *arguments, CASES=n).seconds for _ in range(3)) for n in (300, 3000))
        return many - few

    tiny = of_many("--device=numpy", "--device-profile=fp32", "test_tiny.py")
    print(f"a tiny case: {tiny / of_many('test_empty.py'):.1f} times an empty parametrised test")
    pairs = [
        [run_pytest(folder, *off, "test_empty.py", CASES=1).seconds for off in ([], ["-pno:conformance"])]
        for _ in range(31)
    ]
    installed, without = np.min(pairs, axis=0)
    print(f"installed but unused: {installed / without:.2f} times a one-test run without it")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (waiting, scaling, overhead, golden, full)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    chosen = parser.parse_args().parts or list(parts)[:-1]
    if unknown := set(chosen) - set(parts):
        parser.error(f"no part is called {min(unknown)}")
    for name in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
