"""Faults of LiteRT 2.4.1 on the CPU. Needs only `pip install ai-edge-litert`.

    python litert_faults.py NAME

Prints the right answer and LiteRT's, and exits with 1 if they differ. One that hangs is stopped after 20 seconds.
"""

import faulthandler
import sys

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

OPTIMIZED, REFERENCE = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN_REF
VALID = schema.Padding.VALID


def infer(kernels, operator, options, x, constants, output_shape, scales=None):
    """One operator. `scales` has one for the input, each constant and the output; zero points are 0."""
    arrays = [x, *constants, np.zeros(output_shape, x.dtype)]
    tensors = [
        schema.TensorT(
            shape=list(array.shape),
            type=getattr(schema.TensorType, array.dtype.name.upper()),
            buffer=index if index <= len(constants) else 0,
            name=f"t{index}",
            quantization=schema.QuantizationParametersT(scale=[scale], zeroPoint=[0]) if scale else None,
        )
        for index, (array, scale) in enumerate(zip(arrays, scales or [None] * len(arrays), strict=True))
    ]
    code, last = getattr(schema.BuiltinOperator, operator), len(arrays) - 1
    kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    node = schema.OperatorT(inputs=list(range(last)), outputs=[last], builtinOptionsType=kind, builtinOptions=options)
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[last], operators=[node])],
        buffers=[schema.BufferT(), *(schema.BufferT(np.frombuffer(c.tobytes(), np.uint8)) for c in constants)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    return interpreter.get_tensor(last).ravel()


def deep_depthwise(channels=4833):
    """The optimised float depthwise convolution never returns."""
    ones = np.ones((1, 1, 1, channels), np.float32)
    options = schema.DepthwiseConv2DOptionsT(padding=VALID, strideW=1, strideH=1, depthMultiplier=1)
    return 2, infer(OPTIMIZED, "DEPTHWISE_CONV_2D", options, ones, [ones, ones.ravel()], ones.shape)


FAULTS = {fault.__name__: fault for fault in (deep_depthwise,)}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in FAULTS:
        sys.exit(f"usage: {sys.argv[0]} {' | '.join(FAULTS)}")
    faulthandler.dump_traceback_later(20, exit=True)
    right, seen = FAULTS[sys.argv[1]]()
    print(f"right:  {right}\nLiteRT: {seen}")
    sys.exit(not np.allclose(right, seen))
