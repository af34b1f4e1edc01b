"""NVIDIA GPUs through PyCUDA, with the kernels under kernels/ or the user's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import conformance
from conformance import Option
from conformance_cuda import _gpu
from conformance_cuda._execution import LoadedProgram
from conformance_cuda._kernels import Kernels
from conformance_cuda._memory import Memory


class Cuda(conformance.Device):
    opset = 24  # it reads nodes, which mean the same whatever opset a user's model has

    def __init__(self, driver: Any, gpu: Any, options: conformance.Options) -> None:
        self._driver = driver
        self._kernels = Kernels(driver, options)
        self._elapsed: float | None = None
        own = ", ".join(f"{operator} from {file.name}" for operator, file in self._kernels.replaced.items())
        self.name = f"{gpu.name()} with {own}" if own else gpu.name()
        self.kind = _gpu.kind(gpu.name())
        self.versions = _gpu.versions(driver, gpu) | self._kernels.versions
        self.profiles = _served_profiles(self._kernels, options["profiles"].split(","))

    @contextmanager
    def load(self, program: conformance.Program) -> Iterator[conformance.Run]:
        def run(inputs: conformance.Arrays) -> conformance.Arrays:
            with _gpu.blamed(self._driver, "copying a tensor"):
                outputs, self._elapsed = loaded.run(inputs)
            return outputs

        with Memory(self._driver) as memory:
            with _gpu.blamed(self._driver, "loading the program"):
                loaded = LoadedProgram(self._driver, self._kernels, memory, program)
            yield run

    def elapsed(self) -> float | None:
        return self._elapsed

    def memory_used(self) -> int:
        free, total = self._driver.mem_get_info()
        return int(total - free)


def _served_profiles(kernels: Kernels, wanted: list[str]) -> list[str]:
    """A shipped kernel never stands in for a replaced one, so a type that the user's file lacks is not claimed."""
    suffixes = {profile: "i8" if profile.startswith("int8") else "f32" for profile in wanted}
    served = [profile for profile, suffix in suffixes.items() if kernels.serve(suffix)]
    if not served:
        suffix = suffixes[wanted[0]]
        operator = next(operator for operator in kernels.replaced if kernels.find(operator, suffix) is None)
        raise conformance.DeviceUnavailable(
            f"{kernels.replaced[operator]} has no kernel {operator}_{suffix}. Define it as an "
            '`extern "C" __global__` function, with the parameters that conformance.cuh declares.'
        )
    return served


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("index", "which GPU, as CUDA numbers them", int, default=0),
        Option("kernel", "kernel.OPERATOR=FILE.cu replaces that operator's kernels with your own", dict),
        Option("nvcc", "the CUDA compiler", default="nvcc"),
        Option("nvcc_flags", "more flags for the compiler, as in a shell", default=""),
        Option("profiles", "the profiles that the kernels promise, with commas", default="fp32,int8,int8-pow2"),
    ]


@conformance.hookimpl
def conformance_identity(options: conformance.Options) -> str:
    """The bus address, since CUDA_VISIBLE_DEVICES gives one GPU different indices in different runs."""
    return f"cuda-{_gpu.choose(_gpu.start_driver(), options['index']).pci_bus_id()}"


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[Cuda]:
    driver = _gpu.start_driver()
    gpu = _gpu.choose(driver, options["index"])
    with _gpu.own_context(driver, gpu):
        yield Cuda(driver, gpu, options)
