"""Tells whether an ML accelerator computes the right answers.

These names, `conformance.nodes` and the hooks in `conformance._hookspec` are the whole public surface. They load on
first use, because pytest imports this package in every project, also in those that never ask for a device.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conformance import nodes
    from conformance._cache import cached
    from conformance._device import Arrays, Device, DeviceLost, DeviceUnavailable, Run, Unsupported
    from conformance._graph import Graph
    from conformance._hookspec import hookimpl
    from conformance._options import Option, Options
    from conformance._profile import Profile
    from conformance._program import Program

_HOMES = {
    "Arrays": "_device",
    "Device": "_device",
    "DeviceLost": "_device",
    "DeviceUnavailable": "_device",
    "Graph": "_graph",
    "Option": "_options",
    "Options": "_options",
    "Profile": "_profile",
    "Program": "_program",
    "Run": "_device",
    "Unsupported": "_device",
    "cached": "_cache",
    "hookimpl": "_hookspec",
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
