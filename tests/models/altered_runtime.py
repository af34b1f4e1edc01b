"""ONNX Runtime as a plugin that takes only `to_onnx()`, with one alteration."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import numpy_helper

import conformance


class Altered(conformance.Device):
    name, kind, profiles, operators, opset = "altered ONNX Runtime", "cpu", ("fp32",), "all", 24

    def __init__(self, options):
        self.fault, self.log = options.get("fault"), options.get("log")
        self.operators = options["operators"].split(",") if "operators" in options else "all"
        self.opset = int(options.get("opset", 24))

    @contextmanager
    def load(self, program):
        model = program.to_onnx()
        if self.log:
            Path(self.log, f"{len(list(Path(self.log).iterdir()))}.onnx").write_bytes(model.SerializeToString())
        if self.fault == "half-weights":
            for tensor in (x for x in model.graph.initializer if x.data_type == x.FLOAT and len(x.dims) > 1):
                rounded = numpy_helper.to_array(tensor).astype(np.float16).astype(np.float32)
                tensor.CopyFrom(numpy_helper.from_array(rounded, tensor.name))
        if self.fault == "no-tanh" and any(node.op_type == "Tanh" for node in model.graph.node):
            raise RuntimeError("the compiler tripped")
        session = onnxruntime.InferenceSession(model.SerializeToString())
        names = [y.name for y in session.get_outputs()]

        def run(inputs):
            outputs = session.run(names, dict(inputs))
            return dict(zip(names, map(np.zeros_like, outputs) if self.fault == "zeros" else outputs, strict=True))

        yield run


@conformance.hookimpl
def conformance_device(options):
    yield Altered(options)
