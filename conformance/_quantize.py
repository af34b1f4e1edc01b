"""Turning a float program into an int8 one.

Scales are calibrated layer by layer on the int8 program itself. All its sums are exact, so the result is the same on
every machine, BLAS and NumPy version.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conformance import nodes
from conformance._device import Arrays
from conformance._formats import Floats
from conformance._profile import Profile
from conformance._program import Program
from conformance._reference import SELECTING, accumulator_scale, quantization, real_result, walk
from conformance.nodes import Quantization, Tensor

_LARGEST_BIAS = 2**22  # leaves the accumulator room, also where a channel's weights are nearly zero
_SCALE_SPREAD = 2**-10  # runtimes refuse multipliers that are vanishingly small


def for_profile(
    program: Program, samples: Sequence[Arrays], profile: Profile, output_range: float = 1.0
) -> tuple[Program, list[Arrays]]:
    """A float program and its inputs, as a device with this profile gets them.

    In int8, computed outputs keep `output_range` of their calibrated range: less than 1 makes them saturate.
    """
    if not profile.quantized:
        floats: list[Arrays] = [{name: np.array(x, np.float32, order="C") for name, x in s.items()} for s in samples]
        return replace(program, profile=profile), floats
    calibrator = _Calibrator(program.lowered(), profile, output_range)
    inputs = tuple(calibrator.input(tensor, [sample[tensor.name] for sample in samples]) for tensor in program.inputs)
    stored: list[Arrays] = [{t.name: quantization(t).quantize(sample[t.name]) for t in inputs} for sample in samples]
    batches = {t.name: [sample[t.name].astype(np.float64) for sample in stored] for t in inputs}
    walk(calibrator.program, batches, calibrator.node)
    outputs = tuple(calibrator.tensors[tensor.name] for tensor in program.outputs)
    return Program(inputs, tuple(calibrator.nodes), outputs, profile), stored


class _Calibrator:
    def __init__(self, program: Program, profile: Profile, output_range: float) -> None:
        self.program = program
        self.power_of_two = profile.power_of_two
        self.output_range = output_range
        self.tensors: dict[str, Tensor] = {}
        self.nodes: list[nodes.Node] = []

    def input(self, tensor: Tensor, values: Sequence[ArrayLike]) -> Tensor:
        return self._quantized(tensor, self._covering(*_extent(values)))

    def node(self, original: nodes.Node, batches: list[list[Floats]]) -> list[Floats]:
        """Quantise one node, and return its stored output for each sample."""
        if isinstance(original, nodes.Constant):
            output = self.input(original.output, [original.value])
            constant = replace(original, output=output, value=quantization(output).quantize(original.value))
            self.nodes.append(constant)
            return [constant.value.astype(np.float64)]
        node = replace(original, inputs=tuple(self.tensors[tensor.name] for tensor in original.inputs))
        node = replace(node, **self._parameters(node))
        if isinstance(node, nodes.Weighted) and self.power_of_two and original.inputs[0] not in self.program.inputs:
            assert isinstance(original, nodes.Weighted)
            node = _bias_corrected(node, original, batches[0])
        count = max(map(len, batches))  # a constant has one value for all samples
        results = [real_result(node, [batch[index % len(batch)] for batch in batches]) for index in range(count)]
        chosen = self._output_quantization(node, results)
        self.nodes.append(replace(node, output=self._quantized(node.output, chosen)))
        return [chosen.quantize(result).astype(np.float64) for result in results]

    def _parameters(self, node: nodes.Node) -> dict[str, Any]:
        source = quantization(node.inputs[0])

        def on_grid(value: float) -> float:
            return float(np.float32(source.dequantize(source.quantize(value))))

        match node:
            case nodes.Weighted():
                return self._weights(node, source.scale)
            case nodes.Clip():
                return {"low": on_grid(node.low), "high": on_grid(node.high)}
            case nodes.Pad():
                return {"value": on_grid(node.value)}
        return {}

    def _weights(self, node: nodes.Weighted, input_scale: float) -> dict[str, Any]:
        rows = node.weights.reshape(len(node.weights), -1)
        wanted = np.abs(rows).max(axis=1).astype(np.float64) / 127
        if node.bias is not None:
            wanted = np.maximum(wanted, np.abs(node.bias.astype(np.float64)) / (input_scale * _LARGEST_BIAS))
        largest = float(wanted.max()) or 1.0
        floor = _power_of_two(largest) if self.power_of_two else largest * _SCALE_SPREAD
        scales = np.maximum(wanted, floor).astype(np.float32)
        weights = np.rint(rows / scales[:, None]).astype(np.int8).reshape(node.weights.shape)
        units = scales.astype(np.float64) * input_scale
        bias = None if node.bias is None else np.rint(node.bias / units).astype(np.int32)
        return {"weights": weights, "bias": bias, "weight_scales": scales}

    def _output_quantization(self, node: nodes.Node, results: list[Floats]) -> Quantization:
        if isinstance(node, (*SELECTING, nodes.AveragePool)):
            return quantization(node.inputs[0])
        if isinstance(node, nodes.Softmax):
            return Quantization(1 / 128, 0) if self.power_of_two else Quantization(1 / 256, -128)
        low, high = _extent(results)
        if node.output in self.program.outputs:
            low, high = low * self.output_range, high * self.output_range
        else:
            # As converters do, spend no steps on values that the activation discards.
            match [reader for reader in self.program.nodes if node.output in reader.inputs]:
                case [nodes.Relu()]:
                    low = 0.0
                case [nodes.Clip() as clip]:
                    low, high = (min(max(end, clip.low), clip.high) for end in (low, high))
        return self._covering(low, high, finest=_finest_scale(node))

    def _covering(self, low: float, high: float, finest: float = 0.0) -> Quantization:
        if not math.isfinite(high - low):
            raise ValueError("int8 cannot hold NaN or infinity")
        low, high = min(low, 0.0), max(high, 0.0)
        if self.power_of_two:
            return Quantization(_power_of_two(max(-low / 128, high / 128, finest) or 1.0), 0)
        scale = float(np.float32(max((high - low) / 255, finest) or 1.0))
        return Quantization(scale, round(-128 - low / scale))

    def _quantized(self, tensor: Tensor, chosen: Quantization) -> Tensor:
        self.tensors[tensor.name] = replace(tensor, quantization=chosen)
        return self.tensors[tensor.name]


def _bias_corrected(node: nodes.Weighted, original: nodes.Weighted, inputs: list[Floats]) -> nodes.Weighted:
    """One scale for all channels rounds weights so coarsely that the sums shift, and ResNet-50 misses its answers."""
    if node.bias is None or node.weight_scales is None:
        return node
    filters, channels = node.weights.shape[:2]
    means = np.mean([x.mean(axis=(0, *range(2, x.ndim))) for x in inputs], axis=0).reshape(-1, 1, channels)
    lost = (original.weights / node.weight_scales[0] - node.weights).reshape(filters, channels, -1)
    shift = (lost.sum(axis=2, dtype=np.float64).reshape(len(means), -1, channels) * means).sum(axis=2)
    return replace(node, bias=node.bias + np.rint(shift).astype(np.int32).reshape(filters))


def _finest_scale(node: nodes.Node) -> float:
    """Keeps multipliers in the range that integer hardware takes: a shift to the right, for sums of products."""
    scales = [quantization(tensor).scale for tensor in node.inputs]
    if isinstance(node, nodes.Weighted):
        return 2 * float(accumulator_scale(node).max())
    return 2 * math.prod(scales) if isinstance(node, nodes.Mul) else max(scales) / 64


def _extent(values: Sequence[ArrayLike]) -> tuple[float, float]:
    return float(np.min([np.min(value) for value in values])), float(np.max([np.max(value) for value in values]))


def _power_of_two(value: float) -> float:
    """The smallest one that is not below the value."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(1.0, exponent - (fraction == 0.5))
