"""Export to ONNX."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from ml_dtypes import float8_e4m3fn, int4
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

from conformance._ir.operations import Initializer, Operation
from conformance._ir.profile import Profile
from conformance._ir.spelling import spelled
from conformance._ir.tensors import Shape, Tensor, quantization

_LOWEST_IR_VERSION = 8
_WEIGHT_TYPES = {"int8": np.int8, "int4": int4}
_PLAIN_TYPES = {
    dtype: helper.np_dtype_to_tensor_dtype(np.dtype(dtype.name)) for dtype in map(np.dtype, ("<f4", "i1", "<i4", "<i8"))
}


def export(
    inputs: Sequence[Tensor], operations: Sequence[Operation], outputs: Sequence[Tensor], opset: int, profile: Profile
) -> onnx.ModelProto:
    writer = _Writer(profile, opset, {y.name for y in outputs})
    for operation in operations:
        if not onnx.defs.has(operation.operator):
            raise ValueError(f"ONNX has no operator {operation.operator!r}")
        writer.write(operation)
    imports = [helper.make_opsetid("", opset)]
    ir_version = max(_LOWEST_IR_VERSION, helper.find_min_ir_version_for(imports))
    model = onnx.ModelProto(ir_version=ir_version, opset_import=imports, producer_name="accel-conformance")
    graph = model.graph  # filled in place: each of ONNX's helpers would copy the weights once more
    graph.name = "program"
    graph.node.extend(writer.nodes)
    for infos, tensors in ((graph.input, inputs), (graph.output, outputs)):
        for tensor in tensors:
            infos.add(name=tensor.name).type.CopyFrom(_type(tensor.dtype, tensor.shape))
    for name, value in writer.initializers.items():
        _fill(graph.initializer.add(), name, value)
    return model


@lru_cache(1024)
def _type(dtype: np.dtype[Any], shape: Shape) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)


def _fill(tensor: onnx.TensorProto, name: str, value: NDArray[Any]) -> None:
    if value.dtype not in _PLAIN_TYPES:
        tensor.CopyFrom(numpy_helper.from_array(value, name))
        return
    tensor.name, tensor.data_type, tensor.raw_data = name, _PLAIN_TYPES[value.dtype], value.tobytes()
    tensor.dims.extend(value.shape)


class _Writer:
    def __init__(self, profile: Profile, opset: int, results: set[str]) -> None:
        self.profile, self.opset, self.results = profile, opset, results
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, NDArray[Any]] = {}

    def write(self, operation: Operation) -> None:
        name = operation.outputs[0].name
        if operation.operator == "Constant" and "value" in operation.attributes and name not in self.results:
            self._constant(name, operation.attributes["value"])
            return
        schema = onnx.defs.get_schema(operation.operator, self.opset)
        used, attributes = spelled(schema, operation.operands, operation.attributes)
        if "num_outputs" in schema.attributes and len(used) == 1:  # equal parts, which older opsets leave unsaid
            attributes["num_outputs"] = len(operation.outputs)
        operands = [self._operand(name, position, operand) for position, operand in enumerate(used)]
        if (weights := operation.initializers.get("weights")) and weights.input_scale is not None:
            operands[0] = self._through_e4m3(f"{name}_in0", operands[0], weights.input_scale)
        results = [f"{y.name}_real" if y.quantization else y.name for y in operation.outputs]
        self._emit(operation.operator, operands, *results, **attributes)
        for output, real in zip(operation.outputs, results, strict=True):
            if output.quantization:
                self._emit("QuantizeLinear", [real, *self._quantization(output)], output.name)

    def _operand(self, reader: str, position: int, operand: Tensor | Initializer | None) -> str:
        if operand is None:
            return ""
        if isinstance(operand, Initializer):
            return self._initializer(f"{reader}_{operand.role}", operand)
        if operand.quantization is None:
            return operand.name
        # Each reader gets a DequantizeLinear of its own, since compilers fuse only such closed groups.
        return self._emit("DequantizeLinear", [operand.name, *self._quantization(operand)], f"{reader}_in{position}")

    def _initializer(self, name: str, initializer: Initializer) -> str:
        if initializer.scales is None:
            return self._constant(name, initializer.value)
        dtype = initializer.value.dtype
        if initializer.role == "weights":
            dtype = np.dtype(float8_e4m3fn if initializer.input_scale else _WEIGHT_TYPES[self.profile.weights])
        self._constant(name, initializer.value.astype(dtype, copy=False))
        scales = initializer.scales[0] if self.profile.power_of_two else initializer.scales
        scale = self._constant(f"{name}_scale", scales)
        zero = self._constant(f"{name}_zero", np.zeros(np.shape(scales), dtype))
        return self._emit("DequantizeLinear", [name, scale, zero], f"{name}_real", axis=initializer.axis)

    def _through_e4m3(self, name: str, source: str, scale: float) -> str:
        zero = self._constant(f"{name}_zero", np.zeros((), float8_e4m3fn))
        grid = [self._constant(f"{name}_scale", np.float32(scale)), zero]
        rounded = self._emit("QuantizeLinear", [source, *grid], f"{name}_e4m3")
        return self._emit("DequantizeLinear", [rounded, *grid], name)

    def _quantization(self, tensor: Tensor) -> list[str]:
        return [
            self._constant(f"{tensor.name}_scale", np.float32(quantization(tensor).scale)),
            self._constant(f"{tensor.name}_zero", np.array(quantization(tensor).zero_point, tensor.dtype)),
        ]

    def _constant(self, name: str, value: ArrayLike) -> str:
        self.initializers[name] = np.asarray(value)
        return name

    def _emit(self, operator: str, inputs: list[str], /, *outputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, outputs, name=f"{operator}_{outputs[0]}", **attributes))
        return outputs[0]
