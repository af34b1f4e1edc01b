"""A whole file as ONNX."""

import onnx
from onnx import helper, numpy_helper

from conformance import Unsupported
from conformance_tflite._reading import elementwise, layers, movement  # noqa: F401  (they fill TRANSLATIONS)
from conformance_tflite._reading.file import File, Node, Tensor, read_file
from conformance_tflite._reading.graph import TRANSLATIONS, Step, onnx_type
from conformance_tflite._schema import PLAIN_TYPES

_IR_VERSION = 10
_COMPILED = "edgetpu-custom-op"


def translate(content: bytes) -> onnx.ModelProto:
    file = read_file(content)
    if any(node.operator == _COMPILED for node in file.nodes):
        raise ValueError("it is compiled for the Edge TPU, which hides its layers. Give the file that went in.")
    model = helper.make_model(onnx.GraphProto(name="main"), opset_imports=[helper.make_opsetid("", _opset(file))])
    model.ir_version = _IR_VERSION
    missing = [found for node in file.nodes if (found := _translate(model.graph, node))]
    missing += [f"tensors of {x.dtype}" for x in _tensors(file) if x.dtype not in PLAIN_TYPES]
    if missing:
        raise Unsupported(f"the suite has no golden for {', '.join(dict.fromkeys(missing))}")
    graph = model.graph
    graph.initializer.extend(numpy_helper.from_array(x.data, x.name) for x in _tensors(file) if x.data is not None)
    for x in file.inputs:
        sizes = [str(size) if open_size < 0 else size for size, open_size in zip(x.shape, x.signature, strict=False)]
        graph.input.append(helper.make_tensor_value_info(x.name, onnx_type(x), sizes))
    graph.output.extend(map(_declared, file.outputs))
    graph.value_info.extend(_declared(y) for node in file.nodes for y in node.outputs if y not in file.outputs)
    return model


def _opset(file: File) -> int:
    """The oldest that holds it, which the most devices take. Gelu came with 20, int4 and int16 with 21."""
    return 21 if any(x.dtype == "int4" or (x.dtype == "int16" and x.is_quantised) for x in _tensors(file)) else 20


def _translate(graph: onnx.GraphProto, node: Node) -> str | None:
    """Says what of it has no translation."""
    if node.operator not in TRANSLATIONS:
        return node.operator
    if any(x and x.dtype not in PLAIN_TYPES for x in (*node.inputs, *node.outputs)):
        return None
    (translation, is_stored), step = TRANSLATIONS[node.operator], Step(graph, node)
    try:
        results = translation(step, *(x and (x.name if is_stored else step.real(x)) for x in node.inputs))
        for name, y in zip([results] if isinstance(results, str) else results, node.outputs, strict=True):
            step.deliver(name, y, is_stored)
    except Unsupported as form:
        return f"{node.operator} {form}"
    except (IndexError, TypeError) as error:
        raise ValueError(f"its operator {node.number}, {node.operator}, is damaged: {error}") from None
    return None


def _tensors(file: File) -> list[Tensor]:
    between = (x for node in file.nodes for x in (*node.inputs, *node.outputs) if x)
    return list(dict.fromkeys([*file.inputs, *between, *file.outputs]))


def _declared(x: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(x.name, onnx_type(x), None)
