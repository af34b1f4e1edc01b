"""Users' own TFLite files: translated to ONNX for the goldens, and cut into parts for the device."""
