"""The first subgraph of a TFLite file, and writing a part of it."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ml_dtypes import int4
from numpy.typing import NDArray

from conformance_tflite._flatbuffer import ABSENT, Table, code_table, finished, stored_bytes
from conformance_tflite._schema import BUILTINS, OPTIONS, PLAIN_TYPES, SCALARS, TYPES

_INDEX_TYPES = {1: np.int32, 2: np.uint16, 3: np.uint8}
_MOST_SPARSE = 2**28  # elements


@dataclass(eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    signature: tuple[int, ...]
    """With −1 for a size that may change."""
    type: int
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int64]
    axis: int
    is_state: bool
    data: NDArray[Any] | None

    @property
    def dtype(self) -> str:
        return TYPES.get(self.type, f"type {self.type}")

    @property
    def is_quantised(self) -> bool:
        """Old converters leave scales on floats and on indices too."""
        return bool(self.scales.size and self.scales.any()) and self.dtype in ("int4", "int8", "uint8", "int16")


@dataclass(frozen=True)
class Node:
    number: int
    operator: str
    code: tuple[int, int, str | None]
    """Its builtin number, its version, and a custom operator's name."""
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options_type: int
    options: Mapping[str, Any]
    custom_options: NDArray[np.uint8]


@dataclass(frozen=True)
class File:
    inputs: Sequence[Tensor]
    nodes: Sequence[Node]
    outputs: Sequence[Tensor]


def read_file(content: bytes) -> File:
    root = Table.root(content)
    try:
        graph, buffers, names = root.tables(2)[0], root.tables(4), set[str]()
        tensors = [_tensor(table, buffers, names) for table in graph.tables(0)]
        codes = [code.operator_code() for code in root.tables(1)]
        nodes = [_node(number, table, codes, tensors) for number, table in enumerate(graph.tables(3))]
        inputs, outputs = ([tensors[index] for index in graph.vector(slot, np.int32)] for slot in (1, 2))
    except (struct.error, IndexError, KeyError, TypeError, ValueError):
        raise ValueError("it is truncated or damaged") from None
    for node in nodes:
        if node.operator == "DENSIFY" and node.inputs[0]:
            node.outputs[0].data = node.inputs[0].data
    return File(inputs, [node for node in nodes if node.operator != "DENSIFY"], outputs)


def _tensor(table: Table, buffers: Sequence[Table], names: set[str]) -> Tensor:
    name = (table.text(3) or "tensor").replace("~", "-")  # the translation marks its own names so
    name = f"{name}#{len(names)}" if name in names else name
    names.add(name)
    shape, grid = tuple(table.vector(0, np.int32).tolist()), table.table(4)
    scales, zeros = grid.vector(2, np.float32), grid.vector(3, np.int64)
    signature = tuple(table.vector(7, np.int32).tolist()) or shape
    kind, is_state = table.scalar(1, np.int8), table.scalar(5, np.bool_)
    tensor = Tensor(name, shape, signature, kind, scales, zeros, grid.scalar(6, np.int32), is_state, None)
    buffer = buffers[table.scalar(2, np.uint32)]
    raw = buffer.vector(0, np.uint8)
    if (offset := buffer.scalar(1, np.uint64)) > 1:  # it follows the tables
        raw = np.frombuffer(table.content, np.uint8, buffer.scalar(2, np.uint64), offset)
    if tensor.dtype in PLAIN_TYPES and (raw.size or 0 in shape):
        if tensor.dtype == "int4":
            values = (np.stack([raw << 4, raw], axis=1).view(np.int8) >> 4).ravel()[: math.prod(shape)].astype(int4)
        else:
            values = raw.view(tensor.dtype)
        tensor.data = _dense(values, shape, table.table(6)) if table.has(6) else values.reshape(shape)
    return tensor


def _dense(values: NDArray[Any], shape: tuple[int, ...], sparsity: Table) -> NDArray[Any]:
    """Each level is dense, or compressed by rows. Those beyond the tensor's rank run through a block."""
    order, blocked = sparsity.vector(0, np.int32).tolist(), sparsity.vector(1, np.int32).tolist()
    if math.prod(shape) > _MOST_SPARSE:
        raise ValueError
    places, sizes = np.zeros((1, 0), np.int64), []
    for level in sparsity.tables(2):
        sizes.append(level.scalar(1, np.int32))
        if level.scalar(0, np.int8):
            ends, indices = (
                level.table(slot + 1).vector(0, _INDEX_TYPES[level.scalar(slot, np.uint8)]) for slot in (2, 4)
            )
            counts: NDArray[Any] = np.diff(ends.astype(np.int64))
        else:
            counts, indices = np.full(len(places), sizes[-1]), np.tile(np.arange(sizes[-1]), len(places))
        places = np.column_stack([places.repeat(counts, axis=0), indices])
    along = [places[:, order.index(axis)] for axis in range(len(order))]
    for block, axis in enumerate(blocked, len(shape)):
        along[axis] = along[axis] * sizes[order.index(block)] + along[block]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(along[: len(shape)])] = values
    return dense


def _node(number: int, table: Table, codes: Sequence[tuple[int, int, str | None]], tensors: Sequence[Tensor]) -> Node:
    code, given = codes[table.scalar(0, np.uint32)], table.table(4)
    operator = code[2] or BUILTINS.get(code[0], f"builtin operator {code[0]}")
    options = {
        name: given.vector(slot, np.int32) if kind == "v" else given.scalar(slot, SCALARS[kind], int(default))
        for slot, (name, kind, default) in enumerate(OPTIONS.get(operator, ()))
    }
    inputs = [None if index == ABSENT else tensors[index] for index in table.vector(1, np.int32)]
    outputs = [tensors[index] for index in table.vector(2, np.int32)]
    return Node(number, operator, code, inputs, outputs, table.scalar(3, np.uint8), options, table.vector(5, np.uint8))


def cut(content: bytes, inputs: Mapping[str, Sequence[int]], outputs: Sequence[str]) -> bytes:
    file = read_file(content)
    named = {x.name: x for x in (*file.inputs, *(y for node in file.nodes for y in node.outputs), *file.outputs)}
    wanted, nodes = set(outputs), []
    for node in reversed(file.nodes):
        if wanted.intersection(y.name for y in node.outputs):
            nodes.append(node)
            wanted.update(x.name for x in node.inputs if x and x.name not in inputs)
    for name, shape in inputs.items():
        named[name].shape = tuple(shape)
    ends = [named[name] for name in inputs], [named[name] for name in outputs]
    return _written(replace(file, inputs=ends[0], nodes=nodes[::-1], outputs=ends[1]))


def _written(file: File) -> bytes:
    between = (x for node in file.nodes for x in (*node.inputs, *node.outputs) if x)
    numbers = {x: number for number, x in enumerate(dict.fromkeys([*file.inputs, *between, *file.outputs]))}
    codes = list(dict.fromkeys(node.code for node in file.nodes))

    def indices(tensors: Sequence[Tensor | None]) -> NDArray[np.int32]:
        return np.array([numbers[x] if x else ABSENT for x in tensors], np.int32)

    def tensor_table(x: Tensor) -> tuple[Any, ...]:
        grid = (None, None, x.scales, x.zero_points, None, None, np.int32(x.axis)) if x.scales.size else ()
        stored = np.array(x.shape, np.int32), np.int8(x.type), np.uint32(numbers[x] + 1), x.name, grid
        return *stored, np.bool_(x.is_state), None, None, np.bool_(True)

    def node_table(node: Node) -> tuple[Any, ...]:
        kinds = (kind for _, kind, _ in OPTIONS.get(node.operator, ()))
        options = tuple(x if k == "v" else SCALARS[k](x) for k, x in zip(kinds, node.options.values(), strict=True))
        ends = np.uint32(codes.index(node.code)), indices(node.inputs), indices(node.outputs)
        custom = node.custom_options if node.custom_options.size else None
        return *ends, np.uint8(node.options_type), options if node.options_type else None, custom

    buffers = [(None,), *((None if x.data is None else stored_bytes(x.data),) for x in numbers)]
    tables = list(map(tensor_table, numbers)), indices(file.inputs), indices(file.outputs)
    return finished(
        [code_table(*code) for code in codes], (*tables, list(map(node_table, file.nodes)), "main"), buffers
    )
