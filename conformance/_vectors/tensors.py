"""A tensor as a file: raw, NumPy's or ONNX's."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from conformance._base.text import dimensions
from conformance._ir.tensors import Tensor

FORMS = (".bin", ".npy", ".pb")

Axes = Mapping[str, Sequence[int]]

_MOST_BYTES_AN_ELEMENT, _LONGEST_HEADER = 16, 2**16


class Unusable(Exception):
    """The file says nothing of the device. The message goes on from the file's name."""


class WrongForm(Unusable):
    """The file holds a tensor of another size, shape or type."""


def order_of(tensor: Tensor, axes: Axes) -> Sequence[int]:
    order, plain = axes.get(tensor.name), list(range(len(tensor.shape)))
    if order is not None and sorted(order) != plain:
        raise ValueError(f"{list(order)} is no order of the {len(plain)} axes of {tensor.name}")
    return plain if order is None else order


def as_stored(tensor: Tensor, axes: Axes) -> Tensor:
    return replace(tensor, shape=tuple(tensor.shape[axis] for axis in order_of(tensor, axes)))


def raw(values: NDArray[Any]) -> bytes:
    return values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()


def protobuf(values: NDArray[Any], name: str) -> bytes:
    return bytes(numpy_helper.from_array(values, name).SerializeToString())


def read_tensor(path: Path, tensor: Tensor) -> NDArray[Any]:
    """The values, provided that they have the tensor's shape and type."""
    try:
        if not path.is_file():
            raise Unusable("is not a file")
        size, needed = path.stat().st_size, tensor.size * tensor.dtype.itemsize
        if needed and not size:
            raise Unusable("is empty")
        too_large = size > tensor.size * _MOST_BYTES_AN_ELEMENT + _LONGEST_HEADER
        if too_large or (path.suffix == ".bin" and size != needed):
            raise WrongForm(f"has {size:,} bytes, but {dimensions(tensor.shape)} of {tensor.dtype} takes {needed:,}")
        content = path.read_bytes()
    except OSError as error:
        raise Unusable(f"cannot be read: {error.strerror}") from None
    try:
        values = _PARSERS[path.suffix](content, tensor)
    except Exception as error:  # NumPy, protobuf and ONNX each have errors of their own
        raise Unusable(f"is not a usable {path.suffix} file: {error}") from None
    if (dtype := values.dtype.newbyteorder("=")) != tensor.dtype:
        raise WrongForm(f"has dtype {dtype}, but must have {tensor.dtype}")
    if values.shape != tensor.shape:
        raise WrongForm(f"has shape {dimensions(values.shape)}, but must have {dimensions(tensor.shape)}")
    return values.astype(tensor.dtype, copy=False)


def _from_raw(content: bytes, tensor: Tensor) -> NDArray[Any]:
    return np.frombuffer(content, tensor.dtype.newbyteorder("<")).reshape(tensor.shape)


def _from_numpy(content: bytes, tensor: Tensor) -> NDArray[Any]:
    stream = io.BytesIO(content)
    values: NDArray[Any] = np.lib.format.read_array(stream, allow_pickle=False)
    if stream.read(1):
        raise ValueError("more follows its array")
    return values


def _from_protobuf(content: bytes, tensor: Tensor) -> NDArray[Any]:
    message = onnx.TensorProto.FromString(content)
    if message.data_location == onnx.TensorProto.EXTERNAL:
        raise ValueError("it points to external data, and must hold its values itself")
    return numpy_helper.to_array(message)


_PARSERS = {".bin": _from_raw, ".npy": _from_numpy, ".pb": _from_protobuf}
