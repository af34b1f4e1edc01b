"""Model files, as ONNX graphs whose large tensors stay where they are."""

import math
import mmap
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import onnx
import pluggy
from google.protobuf.message import DecodeError
from onnx import helper

from conformance._base.errors import Declined, Mistake
from conformance._base.text import storable
from conformance._ir.source import ONNX, Source, bring_in, copy_of, is_outside, nodes_in, refer, tensors_in
from conformance._ir.tensors import Shape
from conformance._worker.device import Unsupported
from conformance._worker.plugins import describe, installed_plugins, load_plugin

LARGEST_MODEL = 2**36  # bytes, with its external data
_LARGEST_FILE = 2**31 - 1  # where protobuf and FlatBuffers end
_SMALL = 2**12  # bytes. Runtimes want shapes and axes inside the model.
_LFS_POINTER = b"version https://git-lfs"


def read_model(path: Path) -> Source:
    """Raises `Mistake` for a file that cannot be used, and `Declined` for one that cannot be translated."""
    format = path.suffix[1:].lower()
    try:
        _require_plausible(path)
        if format != ONNX:
            return translated(format, path.read_bytes(), str(path))
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            model = _parsed(path, content)
            _locate_external_data(model, path)
            _leave_weights_in_place(model, path, content)
    except OSError as error:
        raise Mistake(f"{error.filename or path} cannot be read: {error.strerror}") from None
    return source_of(copy_of(model))


def source_of(model: onnx.ModelProto, format: str = ONNX, content: bytes | None = None) -> Source:
    own = {(function.domain, function.name) for function in model.functions}
    nodes = (node for holder in (model.graph, *model.functions) for node in nodes_in(holder))
    operators = {node.op_type for node in nodes if (node.domain, node.op_type) not in own} - {"Constant"}
    return Source(model, frozenset(operators), format, content)


def translated(format: str, content: bytes, name: str) -> Source:
    if not (hooks := _hooks_for(format)) or not hooks.conformance_read_model.get_hookimpls():
        raise Mistake(f"{name} is no .onnx file, and no installed plugin reads .{format} files")
    try:
        return source_of(hooks.conformance_read_model(content=content), format, content)
    except Unsupported as reason:
        raise Declined(storable(reason)) from None
    except ValueError as error:
        raise Mistake(f"{name} cannot be used: {error}") from None
    except Exception as error:
        raise Mistake(f"the plugin {format} could not read {name}: {describe(error)}") from None


def can_cut(source: Source) -> bool:
    hooks = None if source.format == ONNX else _hooks_for(source.format)
    return hooks is None or bool(hooks.conformance_cut_model.get_hookimpls())


def cut_file(source: Source, inputs: Mapping[str, Shape], outputs: list[str]) -> bytes | None:
    hooks = None if source.format == ONNX else _hooks_for(source.format)
    return hooks and bytes(hooks.conformance_cut_model(content=source.content, inputs=inputs, outputs=outputs))


@cache
def _hooks_for(format: str) -> pluggy.HookRelay | None:
    return load_plugin(format)[0] if format in installed_plugins() else None


def _require_plausible(path: Path) -> None:
    if not path.is_file():
        raise Mistake(f"{path} is not a file")
    if not (size := path.stat().st_size):
        raise Mistake(f"{path} is empty")
    if size > _LARGEST_FILE:
        raise Mistake(
            f"{path} is over the limit of 2 GiB for one file. A larger model keeps its weights as external data."
        )
    _require_no_pointer(path)


def _require_no_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise Mistake(f"{path} is a Git LFS pointer, not the file itself. Fetch that with `git lfs pull`.")


def _parsed(path: Path, content: mmap.mmap) -> onnx.ModelProto:
    model = onnx.ModelProto()
    try:
        with memoryview(content) as view:
            model.ParseFromString(view)
    except DecodeError:
        model.Clear()
    # The opsets come last in a file, so one that ends after its graph still parses.
    if not model.graph.output or (model.ir_version >= 3 and not model.opset_import):
        raise Mistake(f"{path} is not a whole ONNX model: it is truncated, damaged, or of another format")
    return model


def _locate_external_data(model: onnx.ModelProto, path: Path) -> None:
    # In Hugging Face's cache, the model and its data are both links into one other folder.
    homes, total = (path.parent.resolve(), path.resolve().parent), 0
    for tensor in filter(is_outside, tensors_in(model)):
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        file = (path.parent / location.replace("\0", "")).resolve()
        if Path(location).is_absolute() or not any(map(file.is_relative_to, homes)):
            raise Mistake(f"{path} has external data at {location!r}, which is outside the model's folder")
        if not file.is_file():
            raise Mistake(f"{path} needs its external data, {location!r}, which is missing. Put it beside the model.")
        _require_no_pointer(file)
        try:
            offset, size = int(entries.get("offset") or 0), _bytes_of(tensor)
            length = int(entries.get("length") or size)
        except (KeyError, ValueError):
            offset = length = size = -1
        if min(offset, length) < 0 or length != size:
            raise Mistake(f"{path} is damaged: the place of {tensor.name!r} in {location!r} does not fit that tensor")
        if (total := total + length) > LARGEST_MODEL:
            raise Mistake(f"{path} is over the limit of {LARGEST_MODEL >> 30} GiB for a model with its external data")
        if offset + length > file.stat().st_size:
            raise Mistake(
                f"{file}, the external data of {path.name}, is truncated: it ends before {tensor.name!r} does"
            )
        refer(tensor, str(file), offset, length)
        if length <= _SMALL:
            bring_in(tensor)


def _bytes_of(tensor: onnx.TensorProto) -> int:
    dtype, count = helper.tensor_dtype_to_np_dtype(tensor.data_type), math.prod(tensor.dims)
    return -(-count // 2) if dtype.name in ("int4", "uint4", "float4_e2m1fn") else count * dtype.itemsize


def _leave_weights_in_place(model: onnx.ModelProto, path: Path, content: mmap.mmap) -> None:
    """Any place in the file that has a tensor's bytes will do, and they mostly come in order."""
    start = 0
    for tensor in tensors_in(model):
        if len(raw := tensor.raw_data) > _SMALL:
            start = content.find(raw[:_SMALL], start)
            if start < 0 or content[start : start + len(raw)] != raw:
                start = content.find(raw, 0)
            refer(tensor, str(path.resolve()), start, len(raw))
            start += len(raw)
