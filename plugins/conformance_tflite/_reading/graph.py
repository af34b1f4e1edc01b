"""The ONNX graph that a TFLite file is translated to. Its tensors keep their names, types and layout."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from conformance import Unsupported
from conformance_tflite._reading.file import Node, Tensor

TO_CHANNELS_FIRST, TO_CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)
_FUSED_RANGES = {1: (0.0, None), 2: (-1.0, 1.0), 3: (0.0, 6.0)}
_FUSED_TANH = 4

Translation = Callable[..., str | list[str]]
"""Takes the step, then its operands' names, and gives the names of its results."""
TRANSLATIONS: dict[str, tuple[Translation, bool]] = {}


def translates(*operators: str, stored: bool = False) -> Callable[[Translation], Translation]:
    """`stored` is for an operator that takes quantised values as they are, whatever their scales."""

    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(operators, (translation, stored)))
        return translation

    return register


class Step:
    """The nodes for one TFLite operator. They all bear its name."""

    def __init__(self, graph: onnx.GraphProto, node: Node) -> None:
        self.graph, self.node, self.options = graph, node, node.options
        self._numbers = itertools.count()

    def __call__(self, operator: str, /, *operands: ArrayLike | None, **attributes: Any) -> str:
        return self.several(1, operator, *operands, **attributes)[0]

    def several(self, count: int, operator: str, /, *operands: ArrayLike | None, **attributes: Any) -> list[str]:
        """An operand is a name or a constant. Python's floats are float32, and its integers int64."""
        inputs = [x if isinstance(x, str) else "" if x is None else self._constant(x) for x in operands]
        outputs = [self._fresh() for _ in range(count)]
        label = f"{self.node.operator} (operator {self.node.number})"
        self.graph.node.append(helper.make_node(operator, inputs, outputs, outputs[0], label, **attributes))
        return outputs

    def tensor(self, place: int) -> Tensor:
        found = self.node.inputs[place]
        if found is None:
            raise Unsupported(f"without its operand {place}")
        return found

    def known(self, place: int) -> Any:
        """The value of an operand that must be a constant, in Python's types."""
        if (data := self.tensor(place).data) is None:
            raise Unsupported(f"whose operand {place} is computed")
        return data.tolist()

    def like(self, value: ArrayLike, place: int = 0) -> Any:
        """A constant of the type in which an operand is computed."""
        x = self.tensor(place)
        return np.array(value, "float32" if x.is_quantised else x.dtype)

    def sizes(self, name: str) -> str:
        """TFLite's shapes and axes, as the list of int64 that ONNX takes."""
        return self("Reshape", self("Cast", name, to=onnx.TensorProto.INT64), [-1])

    def as_result(self, name: str, place: int = 0) -> str:
        return self("Cast", name, to=onnx_type(self.node.outputs[place]))

    def in_planes(self, x: str, apply: Callable[[str], str]) -> str:
        """For an operator that takes its channels first."""
        return self("Transpose", apply(self("Transpose", x, perm=TO_CHANNELS_FIRST)), perm=TO_CHANNELS_LAST)

    def real(self, x: Tensor) -> str:
        if not x.is_quantised:
            return x.name
        return self("DequantizeLinear", x.name, *self._grid(x), axis=x.axis if len(x.shape) > 1 else 0)

    def deliver(self, name: str, y: Tensor, is_stored: bool) -> None:
        """With its fused activation, and on its grid."""
        if (fused := self.options.get("fused", 0)) in _FUSED_RANGES:
            low, high = _FUSED_RANGES[fused]
            name = self("Relu", name) if high is None else self("Clip", name, self.like(low), self.like(high))
        elif fused == _FUSED_TANH and self.node.operator == "FULLY_CONNECTED":
            name = self("Tanh", name)
        elif fused:
            raise Unsupported(f"with the fused activation {fused}")
        if y.is_quantised and not is_stored:
            name = self("QuantizeLinear", name, *self._grid(y), axis=y.axis)
        elif not self.graph.node or list(self.graph.node[-1].output) != [name] or "~" not in name:
            name = self("Identity", name)
        self.graph.node[-1].output[0] = y.name

    def mark_dynamic(self) -> None:
        """With float activations and integer weights, a runtime quantises the activations as it goes."""
        if self.tensor(1).is_quantised and not self.tensor(0).is_quantised:
            self.graph.node[-1].metadata_props.add(key="dynamic_range", value="8 bits")

    def _grid(self, x: Tensor) -> Sequence[Any]:
        zeros = np.resize(x.zero_points if x.zero_points.size else 0, x.scales.shape)
        zeros = zeros.astype(helper.tensor_dtype_to_np_dtype(onnx_type(x)))
        return (x.scales, zeros) if x.scales.size > 1 else (x.scales[0], zeros[0])

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.graph.initializer.append(numpy_helper.from_array(array, name := self._fresh()))
        return name

    def _fresh(self) -> str:
        return f"{self.node.number}~t{next(self._numbers)}"


def onnx_type(x: Tensor) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype)))
