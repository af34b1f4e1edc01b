"""A user's model as they wrote it, which is what the device gets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from conformance._ir.mapped import mapped

ONNX = "onnx"

_LARGEST_IN_MEMORY = 2**28  # bytes. Protobuf ends at 2 GiB, and a runtime keeps several copies of what it is handed.
_PIECE = 2**24
_PAGE = 2**16  # runtimes map weights only from such offsets


@dataclass(frozen=True, eq=False)
class Source:
    graph: onnx.ModelProto
    """Its large tensors refer to their files, by absolute path."""
    operators: frozenset[str]
    format: str = ONNX
    content: bytes | None = None
    """For another format: the file, of which `graph` is a translation."""

    @property
    def _is_large(self) -> bool:
        return sum(_place(x)[2] for x in tensors_in(self.graph) if is_outside(x)) > _LARGEST_IN_MEMORY

    def to_onnx(self) -> onnx.ModelProto:
        model = copy_of(self.graph)
        for tensor in filter(is_outside, tensors_in(model)):
            bring_in(tensor)
        return model

    @contextmanager
    def serialized(self) -> Iterator[bytes | str]:
        if not self._is_large:
            yield self.to_onnx().SerializeToString()
            return
        with TemporaryDirectory(prefix="conformance-") as folder:
            yield str(self.save(Path(folder)))

    def save(self, folder: Path) -> Path:
        """As model.FORMAT, with the weights of a large ONNX model beside it."""
        path, model = folder / f"model.{self.format}", copy_of(self.graph)
        if not self._is_large:
            path.write_bytes(self.content or self.to_onnx().SerializeToString())
            return path
        with path.with_suffix(".onnx.data").open("wb") as file:
            for tensor in filter(is_outside, tensors_in(model)):
                start = file.seek(-(-file.tell() // _PAGE) * _PAGE)
                refer(tensor, Path(file.name).name, start, sum(map(file.write, _pieces(tensor))))
        path.write_bytes(model.SerializeToString())
        return path


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    """It is also the only way to free what was cleared from a message."""
    return onnx.load_model_from_string(model.SerializeToString())


def subgraphs_of(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == attribute.GRAPH]


def nodes_in(holder: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    """Those of its subgraphs too."""
    for node in holder.node:
        yield node
        for graph in subgraphs_of(node):
            yield from nodes_in(graph)


def tensors_in(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    yield from model.graph.initializer
    for node in (node for holder in (model.graph, *model.functions) for node in nodes_in(holder)):
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        yield from (tensor for graph in subgraphs_of(node) for tensor in graph.initializer)


def is_outside(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == tensor.EXTERNAL


def refer(tensor: onnx.TensorProto, location: str, offset: int, length: int) -> None:
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in {"location": location, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))


def bring_in(tensor: onnx.TensorProto) -> None:
    tensor.raw_data = _raw(tensor).tobytes()
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")


def values_of(tensor: onnx.TensorProto) -> NDArray[Any]:
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    if not is_outside(tensor):
        return numpy_helper.to_array(tensor)
    if dtype.isbuiltin == 1:
        return _raw(tensor).view(dtype).reshape(tensor.dims)
    packed = onnx.TensorProto()
    packed.CopyFrom(tensor)
    bring_in(packed)
    return numpy_helper.to_array(packed)


def _raw(tensor: onnx.TensorProto) -> NDArray[np.uint8]:
    path, offset, length = _place(tensor)
    return mapped(path, offset, np.uint8, (length,))


def _pieces(tensor: onnx.TensorProto) -> Iterator[bytes]:
    """Read and not mapped, since mapped pages would count as the worker's memory beside the runtime's copy."""
    path, offset, length = _place(tensor)
    with Path(path).open("rb") as file:
        file.seek(offset)
        yield from (file.read(min(_PIECE, left)) for left in range(length, 0, -_PIECE))


def _place(tensor: onnx.TensorProto) -> tuple[str, int, int]:
    path, offset, length = (entry.value for entry in tensor.external_data)
    return path, int(offset), int(length)
