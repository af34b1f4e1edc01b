"""Export to ONNX."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from conformance import nodes
from conformance._program import Program
from conformance.nodes import Tensor

OPSET = 13
IR_VERSION = 8


def export(program: Program) -> onnx.ModelProto:
    """A lowered program as a model."""
    writer = _Writer(per_tensor=program.profile.power_of_two)
    for node in program.nodes:
        writer.write(node)
    inputs, outputs = (list(map(_value_info, tensors)) for tensors in (program.inputs, program.outputs))
    graph = helper.make_graph(writer.nodes, "program", inputs, outputs, list(writer.initializers.values()))
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION, producer_name="accel-conformance"
    )


def _value_info(tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, helper.np_dtype_to_tensor_dtype(tensor.dtype), tensor.shape)


class _Writer:
    def __init__(self, per_tensor: bool) -> None:
        self.per_tensor = per_tensor
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, onnx.TensorProto] = {}

    def write(self, node: nodes.Node) -> None:
        name = node.output.name
        if isinstance(node, nodes.Constant):
            self._constant(name, node.value)
        elif node.output.quantization is None:
            self._operator(node, [tensor.name for tensor in node.inputs], name)
        else:
            # Each reader gets a DequantizeLinear of its own, since compilers fuse only such closed groups.
            inputs = [
                self._emit("DequantizeLinear", [tensor.name, *self._quantization(tensor)], f"{name}_in{position}")
                for position, tensor in enumerate(node.inputs)
            ]
            real = self._operator(node, inputs, f"{name}_real")
            self._emit("QuantizeLinear", [real, *self._quantization(node.output)], name)

    def _operator(self, node: nodes.Node, inputs: list[str], output: str) -> str:
        def constant(role: str, value: ArrayLike, dtype: type = np.float32) -> str:
            return self._constant(f"{node.output.name}_{role}", np.asarray(value, dtype))

        match node:
            case nodes.Conv2d():
                return self._emit(
                    "Conv",
                    inputs + self._parameters(node),
                    output,
                    kernel_shape=node.weights.shape[2:],
                    strides=node.strides,
                    pads=node.pads,
                    dilations=node.dilations,
                    group=node.groups,
                )
            case nodes.Dense():
                return self._emit("Gemm", inputs + self._parameters(node), output, transB=1)
            case nodes.Pool():
                window: dict[str, Any] = {"kernel_shape": node.kernel, "strides": node.strides, "pads": node.pads}
                if isinstance(node, nodes.AveragePool):
                    window["count_include_pad"] = int(node.count_include_pad)
                return self._emit(type(node).__name__, inputs, output, **window)
            case nodes.Softmax():
                return self._emit("Softmax", inputs, output, axis=node.axis)
            case nodes.Clip():
                return self._emit("Clip", [*inputs, constant("low", node.low), constant("high", node.high)], output)
            case nodes.Pad():
                inputs.append(constant("pads", [0, 0, *node.pads[:2], 0, 0, *node.pads[2:]], np.int64))
                if node.mode == "constant":
                    inputs.append(constant("value", node.value))
                return self._emit("Pad", inputs, output, mode=node.mode)
            case nodes.Reshape():
                return self._emit("Reshape", [*inputs, constant("shape", node.output.shape, np.int64)], output)
            case _:  # the rest have ONNX's names and no attributes
                return self._emit(type(node).__name__, inputs, output)

    def _parameters(self, node: nodes.Weighted) -> list[str]:
        source = node.inputs[0].quantization
        names = []
        for role, value in (("weights", node.weights), ("bias", node.bias)):
            if value is None:
                continue
            name = self._constant(f"{node.output.name}_{role}", value)
            if source is not None and node.weight_scales is not None:
                scales = node.weight_scales * np.float32(source.scale if role == "bias" else 1)
                scale = self._constant(f"{name}_scale", scales[0] if self.per_tensor else scales)
                zero = self._constant(f"{name}_zero", np.zeros(() if self.per_tensor else len(scales), value.dtype))
                name = self._emit("DequantizeLinear", [name, scale, zero], f"{name}_real", axis=0)
            names.append(name)
        return names

    def _quantization(self, tensor: Tensor) -> list[str]:
        assert tensor.quantization is not None
        return [
            self._constant(f"{tensor.name}_scale", np.float32(tensor.quantization.scale)),
            self._constant(f"{tensor.name}_zero", np.int8(tensor.quantization.zero_point)),
        ]

    def _constant(self, name: str, value: ArrayLike) -> str:
        self.initializers[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def _emit(self, operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [output], name=f"{operator}_{output}", **attributes))
        return output
