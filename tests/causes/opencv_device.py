"""OpenCV's DNN module, as a vendor would first plug it in: `pytest --device=tests/causes/opencv_device.py`."""

from contextlib import contextmanager

import cv2
import numpy as np

import conformance


class OpenCv(conformance.Device):
    name = f"OpenCV {cv2.__version__} DNN"
    kind = "cpu"
    profiles = ("fp32", "int8")

    @contextmanager
    def load(self, program):
        net = cv2.dnn.readNetFromONNX(np.frombuffer(program.to_onnx().SerializeToString(), np.uint8))

        def run(inputs):
            for name, values in inputs.items():
                net.setInput(values, name)
            outputs = net.forward([y.name for y in program.outputs])
            return {y.name: values.copy() for y, values in zip(program.outputs, outputs, strict=True)}

        yield run


@conformance.hookimpl
def conformance_device():
    yield OpenCv()
