"""PlaidML 0.7 through its Keras backend, on LLVM, OpenCL or Metal."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import conformance
from conformance import Option
from conformance_plaidml._runtime import open_backend


class PlaidMl(conformance.Device):
    profiles = ("fp32", "fp16-acc16")  # a contraction sums in the type of its result
    opset = 24  # it reads nodes, which mean the same whatever opset a user's model has

    def __init__(self, config: Any) -> None:
        details = json.loads(config.details or "{}")
        self.name = f"PlaidML {version('plaidml')} on {config}: {config.description.decode()}"
        self.kind = _kind(str(config), details)
        self.versions = {package: version(package) for package in ("plaidml", "plaidml-keras", "keras")}
        if "driverVersion" in details:
            self.versions["driver"] = details["driverVersion"]

    @contextmanager
    def load(self, program: conformance.Program) -> Iterator[conformance.Run]:
        from conformance_plaidml._translate import translate  # imports the backend, which is open by now

        yield translate(program)


def _kind(device_id: str, details: dict[str, Any]) -> str:
    if re.search("simulat|emulat|paravirtual", device_id):
        return "simulator"
    is_accelerator = device_id.startswith("metal_") or details.get("type") in ("GPU", "Accelerator")
    return "hardware" if is_accelerator else "cpu"


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("device", "a PlaidML device id, or 'list' to see them; by default plaidml-setup's, or the only one"),
    ]


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[PlaidMl]:
    with open_backend(options["device"]) as config:
        yield PlaidMl(config)
