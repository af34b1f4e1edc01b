"""Tells whether an ML accelerator computes the right answers.

These names, `conformance.nodes` and the hooks in `conformance._worker.hooks` are the whole public surface. They load on
first use, because pytest imports this package in every project, also in those that never ask for a device.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conformance import nodes
    from conformance._ir.profile import Profile
    from conformance._ir.program import Program
    from conformance._ir.tensors import Arrays
    from conformance._models.asserting import assert_conforms
    from conformance._ops.graph import Graph
    from conformance._worker.cache import cached
    from conformance._worker.device import Device, DeviceLost, DeviceUnavailable, Run, Unsupported
    from conformance._worker.hooks import hookimpl
    from conformance._worker.options import Option, Options

_HOMES = {
    "Arrays": "_ir.tensors",
    "Device": "_worker.device",
    "DeviceLost": "_worker.device",
    "DeviceUnavailable": "_worker.device",
    "Graph": "_ops.graph",
    "Option": "_worker.options",
    "Options": "_worker.options",
    "Profile": "_ir.profile",
    "Program": "_ir.program",
    "Run": "_worker.device",
    "Unsupported": "_worker.device",
    "assert_conforms": "_models.asserting",
    "cached": "_worker.cache",
    "hookimpl": "_worker.hooks",
}
__all__ = [
    "Arrays",
    "Device",
    "DeviceLost",
    "DeviceUnavailable",
    "Graph",
    "Option",
    "Options",
    "Profile",
    "Program",
    "Run",
    "Unsupported",
    "assert_conforms",
    "cached",
    "hookimpl",
    "nodes",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "nodes":
            return import_module("conformance.nodes")
        if name not in _HOMES:
            raise AttributeError(f"module 'conformance' has no attribute {name!r}")
        return getattr(import_module(f"conformance.{_HOMES[name]}"), name)
