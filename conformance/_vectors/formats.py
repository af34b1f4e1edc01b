"""The formats of a model: ONNX, and whatever a plugin writes."""

import re
from collections.abc import Callable
from pathlib import Path

from conformance._base.errors import Declined, Mistake
from conformance._base.text import storable
from conformance._ir.program import Program
from conformance._ir.source import ONNX
from conformance._vectors.tensors import order_of
from conformance._worker.device import Unsupported
from conformance._worker.plugins import describe, installed_plugins, load_plugin

Write = Callable[[Program], tuple[bytes, dict[str, list[int]]]]
"""Gives a model, and the order of axes of each tensor that it stores otherwise. Raises `Declined`."""


def suffix_of(name: str) -> str:
    """A plugin may be named by its file."""
    return re.sub(r"[^\w.-]", "-", Path(name).name.removesuffix(".py"), flags=re.ASCII)


def writer_of(name: str) -> Write:
    if name == ONNX:
        return lambda program: (program.to_onnx().SerializeToString(), {})
    hook = load_plugin(name)[0].conformance_export if name in installed_plugins() or name.endswith(".py") else None
    if hook is None or not hook.get_hookimpls():
        raise Mistake(f"unknown format {name!r}. Name {ONNX}, or a plugin that has the hook conformance_export.")

    def write(program: Program) -> tuple[bytes, dict[str, list[int]]]:
        try:
            content, axes = hook(program=program)
            orders = {t.name: list(order_of(t, axes)) for t in (*program.inputs, *program.outputs)}
        except Unsupported as reason:
            raise Declined(storable(reason)) from None
        except Exception as error:
            raise Mistake(f"the plugin {name} could not write a model: {describe(error)}") from None
        return content, {tensor: order for tensor, order in orders.items() if order != sorted(order)}

    return write
