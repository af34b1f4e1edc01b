"""A software device in NumPy, which computes in each profile's own arithmetic."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import numpy as np

import conformance
from conformance_numpy._float import FloatKernels
from conformance_numpy._int8 import Int8Kernels


class NumpyDevice(conformance.Device):
    kind = "cpu"
    profiles = ("fp32", "tf32", "bf16", "fp16", "fp16-acc16", "int8", "int8-pow2")

    def __init__(self) -> None:
        self.name = "NumPy"
        self.versions = {"numpy": np.__version__}

    def load(self, program: conformance.Program) -> AbstractContextManager[conformance.Run]:
        return (Int8Kernels if program.profile.quantized else FloatKernels)(program.profile).load(program)


@conformance.hookimpl
def conformance_options() -> list[conformance.Option]:
    return []


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[NumpyDevice]:
    yield NumpyDevice()
