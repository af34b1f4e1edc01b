"""What a plugin implements, and the ways in which it says no."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from types import MappingProxyType

from conformance._ir.program import DEFAULT_OPSET, Program
from conformance._ir.tensors import Arrays

Run = Callable[[Arrays], Arrays]

KINDS = ("hardware", "cpu", "simulator")
GROUPS = (
    "conv2d",
    "harris",
    "resnet",
    "mobilenet",
    "networks",
    "operators",
    "fusion",
    "precision",
    "lifecycle",
    "search",
)
LATER_GROUPS = ("networks",)
"""Only a device that sets `operators` has cases in them."""


class Unsupported(Exception):
    """The device declines this program. The message gives the reason."""


class DeviceUnavailable(Exception):
    """The device cannot be set up. The message gives the cause and the remedy."""


class DeviceLost(Exception):
    """The device or the connection to it is gone. The case counts as crashed, and the device is set up again."""


class Device(ABC):
    """One accelerator, set up and ready. It lives in the worker process."""

    name: str
    kind: str
    """What really computes, by the runtime's own account: "hardware", "cpu" or "simulator"."""
    profiles: Sequence[str]
    """The arithmetic that it promises: names of built-in profiles, or `Profile` objects."""
    optional_profiles: Sequence[str] = ()
    """Further ones, which it promises only in a run that names them with `--device-profile` or in a case's id.

    A faithful profile, here or in `profiles`, brings its exact twin on the same terms.
    """
    groups: Collection[str] = GROUPS
    """The groups of cases that it claims."""
    operators: Collection[str] | None = None
    """The ONNX operators that it claims, or "all": it is sent everything, and `load` declines what it lacks.

    Unset, it gets only programs that the first release could build: its nodes, ranks and dtypes.
    """
    opset: int = DEFAULT_OPSET
    """The highest ONNX opset that it takes. No program that it is sent has a higher one.

    Unset, it is 13, or what the types of a profile that it declares need: 19 for fp8, 21 for int16 and int4.
    """
    model_formats: Collection[str] = ()
    """The formats besides ONNX in which it takes a user's own file, from `program.original`, whatever its operators."""
    versions: Mapping[str, str] = MappingProxyType({})
    """Versions of the driver, firmware, compiler and runtime, for the report."""

    @abstractmethod
    def load(self, program: Program) -> AbstractContextManager[Run]:
        """Compile a program, give a function from named inputs to named outputs, and release it on exit.

        Two programs may be loaded at once. Raise `Unsupported` to decline, also when any of it would run on the host.
        """

    def elapsed(self) -> float | None:
        """Seconds that the latest run took by the device's own clock. Unless they are above 0, the host's count."""
        return None

    def memory_used(self) -> int | None:
        """Bytes of device memory in use. The worker's own memory is watched in any case."""
        return None
