"""Less precision or range than the profile promises."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from conformance import Arrays, Program, nodes
from conformance_numpy._catalogue import FAULTS, FLOAT, Register
from conformance_numpy._faults._bases import Downgraded, Misread, is_depthwise
from conformance_numpy._float import FloatKernels
from conformance_numpy._rounding import Array, keep_bits, round_to

fault = Register(FAULTS, "precision")

_FP32 = ("fp32",)


@fault("tf32-by-default", _FP32)
class Tf32ByDefault(Downgraded):
    """Convolutions and dense layers round their operands to TF32."""

    arithmetic: ClassVar = {"operand": "tf32"}


@fault("bfloat16-by-default", ("fp32", "tf32", "fp16", "fp16-acc16"))
class Bfloat16ByDefault(Downgraded):
    """Convolutions and dense layers round their operands to bfloat16."""

    arithmetic: ClassVar = {"operand": "bfloat16", "rounding": "nearest"}


@fault("16-bit-operands", _FP32)
class Operands16(Downgraded):
    """Convolutions and dense layers keep 16 significand bits of each operand, as two bfloat16 halves do."""

    arithmetic: ClassVar = {"operand": "e8m15"}


@fault("16-bit-operands-in-large-layers", _FP32)
class Operands16InLargeLayers(Operands16):
    """Only layers of 10⁸ multiplications or more keep 16 significand bits of each operand."""

    def affects(self, node: nodes.Node) -> bool:
        return isinstance(node, nodes.Weighted) and node.output.size * node.weights[0].size >= 10**8


@fault("16-bit-operands-in-dense", _FP32)
class Operands16InDense(Operands16):
    """Only dense layers with eight rows or more keep 16 significand bits of each operand."""

    def affects(self, node: nodes.Node) -> bool:
        return isinstance(node, nodes.Dense) and node.output.shape[0] >= 8


@fault("16-bit-operands-in-depthwise", _FP32)
class Operands16InDepthwise(Operands16):
    """Only depthwise convolutions keep 16 significand bits of each operand."""

    def affects(self, node: nodes.Node) -> bool:
        return is_depthwise(node)


@fault("16-bit-operands-in-add", _FP32)
class Operands16InAdd(Operands16):
    """Only additions keep 16 significand bits of each operand."""

    affected = (nodes.Add,)


@fault("16-bit-between-layers", _FP32)
class BetweenLayers16(FloatKernels):
    """A convolution that reads another node's result gets 16 significand bits of it. Single layers are exact."""

    def run(self, program: Program, inputs: Arrays) -> Arrays:
        self.hidden = {node.output for node in program.nodes} - set(program.outputs)
        return super().run(program, inputs)

    def weighted(self, node: nodes.Weighted, x: Array) -> Array:
        return super().weighted(node, keep_bits(16, x) if node.inputs[0] in self.hidden else x)


@fault("float16-max-pool", _FP32)
class Float16MaxPool(Downgraded):
    """Max pools pass their values through float16."""

    arithmetic: ClassVar = {"result": "float16"}
    affected = (nodes.MaxPool,)


@fault("float16-bias", _FP32)
class Float16Bias(Misread):
    """Biases are stored as float16."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Weighted) and node.bias is not None:
            return replace(node, bias=round_to("float16", node.bias))
        return None


@fault("float16-range-only", ("fp32", "tf32", "bf16"))
class Float16RangeOnly(FloatKernels):
    """Convolutions and dense layers saturate at ±65,504, though they keep every significand bit."""

    def weighted(self, node: nodes.Weighted, x: Array) -> Array:
        return self.move(node, super().weighted(node, x).clip(-65504, 65504))


@fault("tiny-weights-pruned", ("fp32", "tf32", "bf16"))
class TinyWeightsPruned(FloatKernels):
    """Weights smaller than 10⁻⁷ are taken for zeros."""

    def weights(self, node: nodes.Weighted) -> Array:
        return np.asarray(super().weights(node) * (np.abs(node.weights) >= 1e-7))


@fault("gain-1.0001", _FP32)
class Gain(FloatKernels):
    """Every convolution's result is 1.0001 times too large."""

    def write(self, node: nodes.Node, values: Array) -> Array:
        return super().write(node, values * 1.0001 if isinstance(node, nodes.Conv2d) else values)


@fault("results-truncated", ("bf16", "fp16", "fp16-acc16"))
class ResultsTruncated(FloatKernels):
    """Results are rounded toward zero instead of to nearest."""

    def write(self, node: nodes.Node, values: Array) -> Array:
        return round_to(self.profile.result, values, toward_zero=True)


@fault("weights-truncated", ("bf16", "fp16", "fp16-acc16"))
class WeightsTruncated(FloatKernels):
    """The compiler converts weights by dropping their low bits."""

    def weights(self, node: nodes.Weighted) -> Array:
        return round_to(self.profile.operand, node.weights, toward_zero=True)


@fault("fast-exp", _FP32)
class FastExp(FloatKernels):
    """Softmax's exponential is a cubic polynomial, good to about 10⁻⁴."""

    def exp(self, node: nodes.Softmax, x: Array) -> Array:
        exponent = np.maximum(x * math.log2(math.e), -200)
        fraction = exponent - np.floor(exponent)
        cubic = 1 + fraction * (0.695556856 + fraction * (0.226173572 + fraction * 0.0781455737))
        return np.asarray(cubic * np.exp2(np.floor(exponent)))


@fault("fast-reciprocal", _FP32)
class FastReciprocal(FloatKernels):
    """Averages divide by way of a reciprocal with 14 significand bits."""

    def mean(self, node: nodes.Node, sums: Array, counts: Array) -> Array:
        return self.write(node, sums * keep_bits(14, (1 / counts).astype(np.float32)))


@fault("max-pool-skips-nan", FLOAT, advisory=True)
class MaxPoolSkipsNan(FloatKernels):
    """A max pool ignores NaN."""

    def max_pool(self, node: nodes.MaxPool, x: Array) -> Array:
        return super().max_pool(node, np.fmax(x, -np.inf))


@fault("relu-turns-nan-to-zero", FLOAT, advisory=True)
class ReluTurnsNanToZero(FloatKernels):
    """ReLU turns NaN into zero."""

    def relu(self, node: nodes.Relu, x: Array) -> Array:
        return super().relu(node, np.fmax(x, 0))
