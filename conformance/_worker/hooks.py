"""The hooks of a device plugin. Only `conformance_device` is required.

The last three need no device. The others are called in the worker process.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import onnx

    from conformance._ir.program import Program
    from conformance._worker.device import Device
    from conformance._worker.options import Option, Options

hookimpl = pluggy.HookimplMarker("conformance")
hookspec = pluggy.HookspecMarker("conformance")


@hookspec(firstresult=True)
def conformance_device(options: "Options") -> "Iterator[Device] | None":
    """Set the device up, yield it, and tear it down, like a yield fixture.

    Import the vendor's runtime here, not at the top of the plugin. Raise `DeviceUnavailable` with the cause and the
    remedy when the device cannot be had.
    """


@hookspec(firstresult=True)
def conformance_options() -> "Iterable[Option] | None":
    """Declare the plugin's options, so that they arrive typed and with defaults, and an unknown one is an error.

    A plugin without this hook gets the user's options as they were given.
    """


@hookspec(firstresult=True)
def conformance_case(device: "Device", case_id: str) -> Iterator[None] | None:
    """Run around each case: set up, yield, tear down."""


@hookspec(firstresult=True)
def conformance_reset(options: "Options") -> None:
    """Recover the device after a crash or a hang. Called in a new worker, before `conformance_device`."""


@hookspec(firstresult=True)
def conformance_identity(options: "Options") -> str | None:
    """Name the physical device that these options select, without opening it.

    Runs on one host that get the same name take turns. Return None for a device that can be shared.
    """


@hookspec(firstresult=True)
def conformance_export(program: "Program") -> tuple[bytes, Mapping[str, Sequence[int]]] | None:
    """Write a program for `conformance export --format NAME`, where NAME is the plugin's. No device is set up.

    Return the content of `model.NAME`, whose inputs and outputs are the program's, in its order. With it, for each of
    them that the model stores otherwise, by name: the program's axes in the model's order. Raise `Unsupported` for a
    program that the format cannot express.
    """


@hookspec(firstresult=True)
def conformance_read_model(content: bytes) -> "onnx.ModelProto | None":
    """Translate a file for `--device-model FILE.NAME`, where NAME is the plugin's, so that the goldens can judge it.

    Keep the file's inputs and outputs, with their order, layout and types. List its other tensors in `value_info`, by
    name, and name in each node's `doc_string` the operator that it comes from. An open dimension that has a default
    takes that number as its `dim_param`. A node whose first operand a runtime may quantise to 8 bits as it goes has
    the key `dynamic_range` in its `metadata_props`.

    Raise `Unsupported`, naming all that cannot be translated, or `ValueError` for a file that is damaged.
    """


@hookspec(firstresult=True)
def conformance_cut_model(content: bytes, inputs: Mapping[str, Sequence[int]], outputs: Sequence[str]) -> bytes | None:
    """Write the part of such a file that computes these outputs from these inputs, which come with their shapes.

    The names are those of the translation. Without this hook, a model is judged only whole.
    """
