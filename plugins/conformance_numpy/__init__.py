"""A software device in NumPy: honest in every built-in profile, or with one correct variant or one known fault."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import numpy as np

import conformance
from conformance import Option
from conformance_numpy import _faults, _variants  # noqa: F401  (they fill the catalogue)
from conformance_numpy._catalogue import ALL, FAULTS, VARIANTS, kernels_for
from conformance_numpy._kernels import Kernels

__all__ = ["FAULTS", "VARIANTS", "NumpyDevice"]


class NumpyDevice(conformance.Device):
    kind = "cpu"
    profiles = ALL
    opset = 24  # it reads nodes, which mean the same whatever opset a user's model has

    def __init__(self, variant: str | None = None, fault: str | None = None) -> None:
        if variant and fault:
            raise conformance.DeviceUnavailable("a variant and a fault cannot be combined. Give only one of the two.")
        self.name = "NumPy" + (f" with the fault {fault}" if fault else f", variant {variant}" if variant else "")
        self.versions = {"numpy": np.__version__}
        self._entry = FAULTS[fault] if fault else VARIANTS[variant] if variant else None
        self._kernels: dict[str, Kernels] = {}

    def load(self, program: conformance.Program) -> AbstractContextManager[conformance.Run]:
        profile = program.profile
        if profile.name not in self.profiles:
            raise conformance.Unsupported(f"there are kernels for the built-in profiles only, not for {profile.name}")
        if profile.name not in self._kernels:
            self._kernels[profile.name] = kernels_for(profile, self._entry)
        return self._kernels[profile.name].load(program)


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("variant", "another correct way to compute, which must pass", choices=sorted(VARIANTS)),
        Option("fault", "a mistake to make, which the suite must catch", choices=sorted(FAULTS)),
    ]


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[NumpyDevice]:
    yield NumpyDevice(options["variant"], options["fault"])
