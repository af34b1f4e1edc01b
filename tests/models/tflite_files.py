"""TFLite files written with LiteRT's own schema, so that they owe nothing to the plugin's reader."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from graphs import noise


@dataclass(eq=False)
class T:
    """A tensor: a constant if it has data."""

    shape: tuple = ()
    dtype: str = "float32"
    scale: object = None
    zero: int = 0
    axis: int = 0
    data: object = None
    state: bool = False
    signature: object = None


def constant(values, **more):
    values = np.asarray(values)
    values = values.astype({"float64": "float32", "int64": "int32"}.get(values.dtype.name, values.dtype))
    return T(values.shape, values.dtype.name, data=values, **more)


def op(name, operands, results, table=None, **options):
    operands = [x if x is None or isinstance(x, T) else constant(x) for x in operands]
    return name, operands, results if isinstance(results, list) else [results], table, options


def written(*operators):
    """Its inputs are what nothing makes, and its outputs what nothing reads."""
    read = list(dict.fromkeys(x for _, operands, *_ in operators for x in operands if x))
    made = [y for _, _, results, *_ in operators for y in results]
    tensors = list(dict.fromkeys([*read, *made]))
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [graph], [schema.BufferT()], []
    graph.tensors, graph.operators = [_tensor(x, f"t{place}", model.buffers) for place, x in enumerate(tensors)], []
    graph.inputs = [tensors.index(x) for x in read if x not in made and x.data is None and not x.state]
    graph.outputs = [tensors.index(y) for y in made if y not in read]
    for name, operands, results, table, options in operators:
        code, step = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1
        code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        step.opcodeIndex, step.outputs = len(model.operatorCodes), list(map(tensors.index, results))
        step.inputs = [tensors.index(x) if x else -1 for x in operands]
        if table:
            step.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            step.builtinOptions = getattr(schema, f"{table}OptionsT")(**options)
        model.operatorCodes.append(code)
        graph.operators.append(step)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _tensor(x, name, buffers):
    tensor = schema.TensorT(list(x.shape), getattr(schema.TensorType, x.dtype.upper()), name=name, isVariable=x.state)
    tensor.shapeSignature = x.signature
    if x.data is not None:
        tensor.buffer = len(buffers)
        buffers.append(schema.BufferT(np.frombuffer(x.data.tobytes(), np.uint8)))
    if x.scale is not None:
        scales = np.atleast_1d(x.scale).tolist()
        tensor.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=[x.zero] * len(scales), quantizedDimension=x.axis
        )
    return tensor


def quantised_network(rows=144):
    def int8(shape, scale, zero=-3):
        return T(shape, "int8", scale, zero)

    scales = np.linspace(0.002, 0.004, 8)
    weights = constant((noise(8, 3, 3, 4) * 127).astype("int8"), scale=scales)
    bias = constant((noise(8) * 999).astype("int32"), scale=scales * 0.02)
    dense = constant((noise(10, 1152 // rows) * 127).astype("int8"), scale=0.004)
    x, c, r = int8((1, 12, 12, 4), 0.02), int8((1, 12, 12, 8), 0.03), int8((1, 12, 12, 8), 0.05)
    x.signature = [-1, 12, 12, 4]
    return written(
        op("CONV_2D", [x, weights, bias], c, "Conv2D", strideW=1, strideH=1, fusedActivationFunction=1),
        op("QUANTIZE", [c], r),
        op(
            "FULLY_CONNECTED",
            [r, dense, constant(np.arange(10) * 50, scale=0.05 * 0.004)],
            int8((rows, 10), 0.48 / rows**0.5),
            "FullyConnected",
        ),
    )
