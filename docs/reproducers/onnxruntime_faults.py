"""Two faults of ONNX Runtime 1.32's optimiser, which takes a QuantizeLinear for one to unsigned integers."""

import os

import numpy as np
from onnx import parser

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

MODEL = """<ir_version: 9, opset_import: ["": 19]>
activated (float[2] x) => (float[2] y) <float scale = {1}, float8e4m3fn zero = {0}, float low = {0}, float high = {6}> {
    n = Neg(x)
    a = ACTIVATION
    q = QuantizeLinear(a, scale, zero)
    y = DequantizeLinear(q, scale, zero)
}"""

for activation in ("Relu(n)", "Clip(n, low, high)"):
    model = parser.parse_model(MODEL.replace("ACTIVATION", activation)).SerializeToString()
    for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        try:
            (answer,) = onnxruntime.InferenceSession(model, settings).run(None, {"x": np.float32([2, -2])})
        except Exception as error:
            answer = str(error)[-70:].strip()
        print(f"{activation} of [-2, 2] must be [0, 2]. With {level}: {answer}")

TRANSPOSED = """<ir_version: 10, opset_import: ["": OPSET]>
transposed (int8[1, 2, 2, 3] x) => (int8[1, 3, 2, 2] y) <float scale = {0.5}, int8 zero = {3}> {
    a = DequantizeLinear(x, scale, zero)
    t = Transpose <perm = [0, 3, 1, 2]> (a)
    p = AveragePool <kernel_shape = [1, 1]> (t)
    y = QuantizeLinear(p, scale, zero)
}"""

for opset in ("20", "21"):
    try:
        onnxruntime.InferenceSession(parser.parse_model(TRANSPOSED.replace("OPSET", opset)).SerializeToString())
        print(f"A Transpose behind a DequantizeLinear loads at opset {opset}")
    except Exception as error:
        print(f"A Transpose behind a DequantizeLinear does not load at opset {opset}: {str(error)[-60:].strip()}")
