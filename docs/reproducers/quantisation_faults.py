"""Two rewrites and a saturating sum of ONNX Runtime 1.32, and OpenVINO 2026.5's integer sums in float32."""

import io
import os
import sys

import numpy as np
from onnx import parser

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # or the import sends an event
import onnxruntime  # noqa: E402
import openvino  # noqa: E402

BYTES = np.full((1, 1001), 255, np.uint8)
# The model, its input, and the right answer.
MODELS = {
    "DequantizeLinear of int8 with no zero point, then Transpose": (
        """(int8[1, 2] x) => (float[2, 1] y) <float s = {0.5}> {
            real = DequantizeLinear(x, s)
            y = Transpose(real)
        }""",
        np.int8([[-4, 4]]),
        [-2, 2],
    ),
    "Two round trips, the first with a coarse scale": (
        """(float[2] x) => (float[2] y) <float coarse = {1}, float fine = {0.125}, uint8 z = {0}> {
            a = QuantizeLinear(x, coarse, z)
            b = DequantizeLinear(a, coarse, z)
            c = QuantizeLinear(b, fine, z)
            y = DequantizeLinear(c, fine, z)
        }""",
        np.float32([1.25, 2.75]),
        [1, 3],
    ),
    "MatMulInteger, of 1,001 products 255 · 255": (
        "(uint8[1, 1001] x) => (int32[1, 1] y) { t = Transpose(x) y = MatMulInteger(x, t) }",
        BYTES,
        [65_090_025],
    ),
    "ConvInteger, of the same": (
        "(uint8[1, 1, 1, 1001] x) => (int32[1, 1, 1, 1] y) { y = ConvInteger(x, x) }",
        BYTES[None, None],
        [65_090_025],
    ),
    "MatMulInteger of uint8 and int8, neither a constant, on x86 without VNNI": (
        """(uint8[1, 2] x) => (int32[1, 1] y) <uint8[2, 1] k = {186, 202}> {
            t = Transpose(x)
            u = Add(t, k)
            w = Cast<to = 3>(u)
            y = MatMulInteger(x, w)
        }""",
        np.uint8([[250, 211]]),
        [-39_889],
    ),
}

for title, (text, x, right) in MODELS.items():
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": 14]> g {text}').SerializeToString()
    print(f"{title} must be {right}")
    for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL"):
        settings = onnxruntime.SessionOptions()
        settings.add_session_config_entry("session.x64quantprecision", "1")
        settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        print(f"  {level}: {onnxruntime.InferenceSession(model, settings).run(None, {'x': x})[0].ravel()}")
    core = openvino.Core()
    compiled = core.compile_model(core.read_model(io.BytesIO(model)), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    print(f"  OpenVINO: {compiled(x)[0].ravel()}")
