"""A model's inputs as it declares them, and the shapes and data that a user gives for them."""

import re
import shlex
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from conformance._base.errors import Declined, Mistake
from conformance._base.text import dimensions, suggestion
from conformance._ir.tensors import Arrays, Shape, Tensor
from conformance._ops.graph import MAX_ELEMENTS

Dimension = int | str
"""An open one has its name, or is empty."""


@dataclass(frozen=True)
class Port:
    name: str
    dtype: np.dtype[Any]
    dimensions: tuple[Dimension, ...] | None

    def __str__(self) -> str:
        sizes = (
            "any shape"
            if self.dimensions is None
            else " × ".join(str(size or "?") for size in self.dimensions) or "a scalar"
        )
        return f"{self.name} ({self.dtype}, {sizes})"

    def fits(self, shape: Shape) -> bool:
        declared = shape if self.dimensions is None else self.dimensions
        pairs = zip(declared, shape, strict=False)
        return len(declared) == len(shape) and all(isinstance(one, str) or one == size for one, size in pairs)


def ports_of(graph: onnx.GraphProto) -> list[Port]:
    """An input that is also an initializer is a weight."""
    weights = {tensor.name for tensor in graph.initializer}
    ports = [_port(value) for value in graph.input if value.name not in weights]
    if odd := [port.name for port in ports if port.dtype.isbuiltin != 1 or port.dtype.kind not in "biuf"]:
        raise Declined(
            f"the suite has no goldens for the type of {', '.join(odd)}: only for tensors of NumPy's numbers"
        )
    return ports


def _port(value: onnx.ValueInfoProto) -> Port:
    declared = value.type.tensor_type
    known = declared.elem_type in helper.get_all_tensor_dtypes()
    dtype = helper.tensor_dtype_to_np_dtype(declared.elem_type) if known else np.dtype(object)
    sizes = tuple(d.dim_param if is_open(d) else d.dim_value for d in declared.shape.dim)
    return Port(value.name, dtype, sizes if declared.HasField("shape") else None)


def is_open(dimension: onnx.TensorShapeProto.Dimension) -> bool:
    return not dimension.HasField("dim_value") or dimension.dim_value < 0


def parse_shapes(texts: Sequence[str]) -> dict[str, Shape]:
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        if not name or not re.fullmatch(r"(\d{1,10}([x×,]\d{1,10})*)?", sizes):
            raise Mistake(f"--device-model-shape takes NAME=1x3x224x224, not {text!r}")
        shapes[name] = tuple(map(int, re.findall(r"\d+", sizes)))
    return shapes


def fixed_inputs(ports: Sequence[Port], given: Mapping[str, Shape], model: str) -> list[Tensor]:
    """A size that is given for a named dimension holds wherever that name stands."""
    sizes: dict[Dimension, int] = {}
    for port in (port for port in ports if port.name in given):
        if not port.fits(wanted := given[port.name]):
            raise Mistake(f"{model} has the input {port}, which cannot take the shape {dimensions(wanted)}")
        sizes |= {one: size for one, size in zip(port.dimensions or (), wanted, strict=False) if one not in ("", "?")}

    def size_of(one: Dimension) -> Dimension:
        return one if isinstance(one, int) else sizes.get(one, int(one) if one.isdecimal() else one)

    inputs, lacking = [], []
    for port in ports:
        shape: tuple[Any, ...] = given.get(port.name, tuple(map(size_of, port.dimensions or ())))
        if any(isinstance(size, str) for size in shape) or (port.dimensions is None and port.name not in given):
            lacking.append(port)
        inputs.append(Tensor(port.name, shape, element=port.dtype.name))
    if lacking:
        flags = " ".join(f"--device-model-shape {_example(port)}" for port in lacking)
        raise Mistake(
            f"{model} has open dimensions in {', '.join(map(str, lacking))}. Give real inputs with "
            f"--device-model-data, or the sizes that you use, as in: {flags}"
        )
    if huge := [x for x in inputs if x.size > MAX_ELEMENTS]:
        raise Mistake(f"{huge[0].name} of {dimensions(huge[0].shape)} is over the limit of {MAX_ELEMENTS:,} elements")
    return inputs


def _example(port: Port) -> str:
    declared = port.dimensions or (1, 3, "", "")
    usual = 224 if len(declared) == 4 else 16
    sizes = [size if isinstance(size, int) else usual if axis else 1 for axis, size in enumerate(declared)]
    return shlex.quote(f"{port.name}={dimensions(sizes)}")


def read_sample(path: Path, ports: Sequence[Port]) -> dict[str, NDArray[Any]]:
    """From an .npz file or a test-data folder, with the names that it has there."""
    try:
        if path.is_dir():
            return _test_data(path, ports)
        if not path.is_file():
            raise Mistake(f"there is no data at {path}")
        if not zipfile.is_zipfile(path):
            raise Mistake(f"{path} is not a whole .npz file. Write one with numpy.savez(FILE, NAME=array).")
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(values) for name, values in arrays.items()}
    except Mistake:
        raise
    except Exception as error:  # zipfile, NumPy, protobuf and ONNX each have errors of their own
        raise Mistake(f"the data in {path} cannot be read: {error}") from None


def _test_data(folder: Path, ports: Sequence[Port]) -> dict[str, NDArray[Any]]:
    sample, names = {}, [port.name for port in ports]
    for position, name in enumerate(names):
        if not (file := folder / f"input_{position}.pb").is_file():
            raise Mistake(f"{file} is missing, which should hold the input {name}")
        tensor = onnx.TensorProto.FromString(file.read_bytes())
        if tensor.data_location == tensor.EXTERNAL:
            raise Mistake(f"{file} points to external data, and must hold its values itself")
        sample[tensor.name if tensor.name in names else name] = numpy_helper.to_array(tensor)
    return sample


def converted(sample: Mapping[str, ArrayLike], ports: Sequence[Port], origin: object) -> Arrays:
    """In the inputs' own types, provided that no value changes by more than a rounding."""
    by_name, arrays = {port.name: port for port in ports}, {}
    for name, given in sample.items():
        if name not in by_name:
            raise Mistake(wrong_name(f"{origin} has", name, ports))
        port, values = by_name[name], np.asarray(given)
        if not port.fits(values.shape):
            raise Mistake(f"{origin} has {name} as {dimensions(values.shape)}, but the model takes {port}")
        if values.dtype.kind not in "biuf":
            raise Mistake(f"{origin} has {name} as {values.dtype}, but the model takes {port}")
        with np.errstate(all="ignore"):
            arrays[name] = cast = values.astype(port.dtype, order="C")
        if not (np.isinf(cast) == np.isinf(values) if port.dtype.kind == "f" else cast == values).all():
            raise Mistake(f"{origin} has values for {name} that {port.dtype} cannot hold")
    return arrays


def wrong_name(subject: str, name: str, ports: Sequence[Port]) -> str:
    hint = suggestion(name, [port.name for port in ports])
    return f"{subject} {name!r}, which is no input.{hint} The inputs are: {', '.join(dict.fromkeys(map(str, ports)))}"
