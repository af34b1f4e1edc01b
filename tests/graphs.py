"""Small ONNX models, written as text."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper


def model(text, opset=17, functions="", **weights):
    """`text` is a signature and a body in ONNX's own syntax. Python's floats become float32."""
    header = f'<ir_version: {10 if opset > 20 else 8}, opset_import: ["": {opset}, "own": 1]>'
    made = onnx.parser.parse_model(f"{header} g {text} {functions}")
    if "own." not in text:
        del made.opset_import[1]
    made.graph.initializer.extend(numpy_helper.from_array(narrow(x), name) for name, x in weights.items())
    return made


def narrow(values):
    values = np.asarray(values)
    return values.astype(np.float32) if values.dtype == np.float64 else values


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


def saved(folder, made, **inputs):
    """As a failure's folder has it, with inputs if there are any."""
    folder.mkdir(parents=True)
    onnx.save(made, folder / "model.onnx")
    if inputs:
        np.savez(folder / "inputs.npz", **{name: narrow(x) for name, x in inputs.items()})
    return folder
