"""The TFLite file format: as much of its schema as one subgraph of builtin operators needs.

Written against the `flatbuffers` library alone, since `tflite-runtime` ships no schema.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from conformance_tflite._schema import BUILTINS, TYPES


class Op(IntEnum):
    ADD = 0
    AVERAGE_POOL_2D = 1
    CONCATENATION = 2
    CONV_2D = 3
    DEPTHWISE_CONV_2D = 4
    FULLY_CONNECTED = 9
    L2_NORMALIZATION = 11
    LOGISTIC = 14
    MAX_POOL_2D = 17
    MUL = 18
    RELU = 19
    RELU_N1_TO_1 = 20
    RELU6 = 21
    RESHAPE = 22
    RESIZE_BILINEAR = 23
    SOFTMAX = 25
    SPACE_TO_DEPTH = 26
    TANH = 28
    PAD = 34
    TRANSPOSE = 39
    MEAN = 40
    SUB = 41
    DIV = 42
    SQUEEZE = 43
    UNIDIRECTIONAL_SEQUENCE_LSTM = 44
    STRIDED_SLICE = 45
    SPLIT = 49
    PRELU = 54
    MAXIMUM = 55
    MINIMUM = 57
    PADV2 = 60
    SLICE = 65
    TRANSPOSE_CONV = 67
    EXPAND_DIMS = 70
    SUM = 74
    RSQRT = 76
    REDUCE_MAX = 82
    REDUCE_MIN = 89
    RESIZE_NEAREST_NEIGHBOR = 97
    MIRROR_PAD = 100
    ABS = 101
    SPLIT_V = 102
    QUANTIZE = 114
    BATCH_MATMUL = 126
    CONV_3D = 132


SAME, VALID = np.int8(0), np.int8(1)
REFLECT = np.int8(0)
FUSED = {None: np.int8(0), Op.RELU: np.int8(1), Op.RELU_N1_TO_1: np.int8(2), Op.RELU6: np.int8(3)}

# Each operator's member of the BuiltinOptions union.
_OPTIONS = {
    Op.CONV_2D: 1,
    Op.DEPTHWISE_CONV_2D: 2,
    Op.AVERAGE_POOL_2D: 5,
    Op.MAX_POOL_2D: 5,
    Op.FULLY_CONNECTED: 8,
    Op.SOFTMAX: 9,
    Op.CONCATENATION: 10,
    Op.ADD: 11,
    Op.L2_NORMALIZATION: 12,
    Op.RESIZE_BILINEAR: 15,
    Op.RESHAPE: 17,
    Op.SPACE_TO_DEPTH: 19,
    Op.MUL: 21,
    Op.PAD: 22,
    Op.TRANSPOSE: 26,
    Op.MEAN: 27,
    Op.SUM: 27,
    Op.REDUCE_MAX: 27,
    Op.REDUCE_MIN: 27,
    Op.SUB: 28,
    Op.DIV: 29,
    Op.SQUEEZE: 30,
    Op.STRIDED_SLICE: 32,
    Op.SPLIT: 35,
    Op.MAXIMUM: 39,
    Op.MINIMUM: 39,
    Op.PADV2: 43,
    Op.SLICE: 48,
    Op.TRANSPOSE_CONV: 49,
    Op.EXPAND_DIMS: 52,
    Op.UNIDIRECTIONAL_SEQUENCE_LSTM: 71,
    Op.RESIZE_NEAREST_NEIGHBOR: 74,
    Op.MIRROR_PAD: 77,
    Op.SPLIT_V: 79,
    Op.BATCH_MATMUL: 101,
    Op.CONV_3D: 106,
}
_TENSOR_TYPES = {name: number for number, name in TYPES.items()}
_SCHEMA_VERSION = 3
_IDENTIFIER = b"TFL3"
_ALIGNMENT = 16
_LARGEST_OLD_CODE = 127  # the first field for an operator's code has 8 bits
ABSENT = -1


@dataclass(eq=False)
class Tensor:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    scales: Sequence[float] = ()
    zero_point: int = 0
    channel_axis: int = 0  # the axis that several scales run along
    data: NDArray[Any] | None = None
    is_state: bool = False  # a kernel changes it in place, and it lasts from one run to the next

    @property
    def grid(self) -> tuple[tuple[float, ...], int]:
        return tuple(self.scales), self.zero_point


@dataclass(frozen=True)
class Operator:
    op: Op
    version: int
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Sequence[Any] = field(default=())  # the fields of its options table, in the schema's order


def serialize(operators: Sequence[Operator], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bytes:
    used = dict.fromkeys([*inputs, *(x for step in operators for x in (*step.inputs, *step.outputs) if x)])
    numbers = {tensor: number for number, tensor in enumerate(used)}
    codes = list(dict.fromkeys((step.op, step.version) for step in operators))
    buffers: list[Any] = [(None,)]  # by convention, buffer 0 is empty

    def indices(tensors: Sequence[Tensor | None]) -> NDArray[np.int32]:
        return np.array([numbers[tensor] if tensor else ABSENT for tensor in tensors], np.int32)

    def tensor_table(tensor: Tensor) -> tuple[Any, ...]:
        buffers.append((None if tensor.data is None else stored_bytes(tensor.data),))
        shape, kind = np.array(tensor.shape, np.int32), np.int8(_TENSOR_TYPES[tensor.dtype.name])
        state = np.bool_(True) if tensor.is_state else None
        has_rank = None if tensor.shape else np.bool_(True)  # or compilers take a scalar's rank for unknown
        stored = shape, kind, np.uint32(len(buffers) - 1), tensor.name, _quantization_table(tensor)
        return *stored, state, None, None, has_rank

    def operator_table(step: Operator) -> tuple[Any, ...]:
        options = (np.uint8(_OPTIONS[step.op]), tuple(step.options)) if step.op in _OPTIONS else ()
        return np.uint32(codes.index((step.op, step.version))), indices(step.inputs), indices(step.outputs), *options

    tensor_tables, operator_tables = list(map(tensor_table, used)), list(map(operator_table, operators))
    subgraph = (tensor_tables, indices(inputs), indices(outputs), operator_tables, "main")
    return finished([code_table(op, version) for op, version in codes], subgraph, buffers)


def code_table(builtin: int, version: int, custom: str | None = None) -> tuple[Any, ...]:
    return np.int8(min(builtin, _LARGEST_OLD_CODE)), custom, np.int32(version), np.int32(builtin)


def finished(codes: list[Any], subgraph: tuple[Any, ...], buffers: list[Any]) -> bytes:
    import flatbuffers

    model = (np.uint32(_SCHEMA_VERSION), codes, [subgraph], "accel-conformance", buffers)
    builder = flatbuffers.Builder(sum(data.nbytes for (data,) in buffers if data is not None) + 2**16)
    builder.Finish(_pack(builder, model), file_identifier=_IDENTIFIER)
    return bytes(builder.Output())


def stored_bytes(data: NDArray[Any]) -> NDArray[np.uint8]:
    stored = np.frombuffer(data.tobytes(), np.uint8)
    if data.dtype.name != "int4":
        return stored
    nibbles = np.pad(stored & 15, (0, stored.size % 2))
    return np.asarray(nibbles[0::2] | nibbles[1::2] << 4, np.uint8)


def _quantization_table(tensor: Tensor) -> tuple[Any, ...]:
    if not tensor.scales:
        return ()
    scales = np.array(tensor.scales, np.float32)
    zero_points = np.full(len(scales), tensor.zero_point, np.int64)
    return None, None, scales, zero_points, None, None, np.int32(tensor.channel_axis)


def _pack(builder: Any, value: Any) -> Any:
    """A tuple is a table, its fields in order. A list is a vector of tables. Scalars and vectors have NumPy types."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        builder.Prep(_ALIGNMENT, value.nbytes)
        return builder.CreateNumpyVector(value)
    offsets = [None if item is None or isinstance(item, np.generic) else _pack(builder, item) for item in value]
    if isinstance(value, list):
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    builder.StartObject(len(value))
    for slot, (item, offset) in enumerate(zip(value, offsets, strict=True)):
        if isinstance(item, np.generic):
            getattr(builder, f"Prepend{item.dtype.name.title()}Slot")(slot, item.item(), None)
        elif offset is not None:
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    return builder.EndObject()


class Table:
    """A table of a file, whose fields go by their place in the schema. One that is absent has only defaults."""

    def __init__(self, content: bytes, position: int | None) -> None:
        from flatbuffers import table

        self.content = content
        self._table: Any = None if position is None else table.Table(content, position)

    @classmethod
    def root(cls, content: bytes) -> "Table":
        if content[4:8] != _IDENTIFIER:
            raise ValueError("it is not a TFLite model")
        return cls(content, struct.unpack_from("<I", content)[0])

    def has(self, slot: int) -> bool:
        return bool(self._offset(slot))

    def scalar(self, slot: int, dtype: DTypeLike, default: int = 0) -> Any:
        offset = self._offset(slot)
        found = np.frombuffer(self.content, dtype, 1, self._table.Pos + offset) if offset else np.array(default, dtype)
        return found.item()

    def vector(self, slot: int, dtype: DTypeLike) -> NDArray[Any]:
        if not (offset := self._offset(slot)):
            return np.zeros(0, dtype)
        return np.frombuffer(self.content, dtype, self._table.VectorLen(offset), self._table.Vector(offset))

    def text(self, slot: int) -> str | None:
        return self.vector(slot, np.uint8).tobytes().decode(errors="replace") or None

    def table(self, slot: int) -> "Table":
        offset = self._offset(slot)
        return Table(self.content, self._table.Indirect(self._table.Pos + offset) if offset else None)

    def tables(self, slot: int) -> list["Table"]:
        steps = self.vector(slot, np.uint32).tolist()
        start = self._table.Vector(self._offset(slot)) if steps else 0
        return [Table(self.content, start + 4 * index + step) for index, step in enumerate(steps)]

    def operator_code(self) -> tuple[int, int, str | None]:
        """Its builtin number, its version, and a custom operator's name."""
        return max(self.scalar(0, np.int8), self.scalar(3, np.int32)), self.scalar(2, np.int32, 1), self.text(1)

    def _offset(self, slot: int) -> int:
        return self._table.Offset(4 + 2 * slot) if self._table else 0


def operator_names(model: bytes) -> list[str]:
    """The operators of a model, in order. A custom operator goes by its own name."""
    root = Table.root(model)
    codes = (code.operator_code() for code in root.tables(1))
    names = [custom or BUILTINS.get(builtin, f"builtin operator {builtin}") for builtin, _, custom in codes]
    return [names[step.scalar(0, np.uint32)] for subgraph in root.tables(2) for step in subgraph.tables(3)]
