"""Axes, layouts and operands that are mixed up."""

import math
from dataclasses import replace

import numpy as np

from conformance import Arrays, Program, nodes
from conformance_numpy._catalogue import FAULTS, FLOAT, Register
from conformance_numpy._faults._bases import Misread
from conformance_numpy._kernels import Kernels
from conformance_numpy._rounding import Array

fault = Register(FAULTS, "axis")


@fault("softmax-on-last-axis")
class SoftmaxOnLastAxis(Misread):
    """Softmax of N×C×1×1 runs along the last axis."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        return replace(node, axis=3) if isinstance(node, nodes.Softmax) and node.output.shape[2:] == (1, 1) else None


@fault("softmax-flattens")
class SoftmaxFlattens(Kernels):
    """Softmax runs over its axis and all later ones together, as it did before ONNX opset 13."""

    def softmax(self, node: nodes.Softmax, x: Array) -> Array:
        rows = x.reshape(math.prod(x.shape[: node.axis]), -1)
        return super().softmax(replace(node, axis=1), rows).reshape(x.shape)


@fault("softmax-shares-one-peak")
class SoftmaxSharesOnePeak(Kernels):
    """Softmax subtracts the whole tensor's maximum, so rows far below it underflow."""

    def peak(self, logits: Array) -> Array:
        return np.asarray(logits.max(keepdims=True))


@fault("softmax-without-peak", FLOAT)
class SoftmaxWithoutPeak(Kernels):
    """Softmax does not subtract the maximum, so large logits overflow."""

    def peak(self, logits: Array) -> Array:
        return np.zeros(1, logits.dtype)


@fault("kernel-flipped")
class KernelFlipped(Misread):
    """Convolutions flip their kernel, as in mathematics."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        return replace(node, weights=node.weights[..., ::-1, ::-1]) if isinstance(node, nodes.Conv2d) else None


@fault("oblong-kernel-transposed")
class OblongKernelTransposed(Misread):
    """The weights of a kernel that is not square are read with height and width swapped."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d) and node.weights.shape[2] != node.weights.shape[3]:
            return replace(node, weights=node.weights.swapaxes(2, 3).reshape(node.weights.shape))
        return None


@fault("one-dilation-for-both-axes")
class OneDilationForBothAxes(Misread):
    """The smaller of the two dilations is used for both axes."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d):
            return replace(node, dilations=(min(node.dilations), min(node.dilations)))
        return None


@fault("square-dense-transposed")
class SquareDenseTransposed(Misread):
    """The layout of dense weights is guessed from their shape, and square ones are transposed."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Dense) and node.weights.shape[0] == node.weights.shape[1]:
            return replace(node, weights=node.weights.T)
        return None


@fault("reshape-in-nhwc")
class ReshapeInNhwc(Kernels):
    """A reshape of a computed image flattens it in the device's own channels-last order."""

    def run(self, program: Program, inputs: Arrays) -> Arrays:
        self.computed = {node.output for node in program.nodes}
        return super().run(program, inputs)

    def reshape(self, node: nodes.Reshape, x: Array) -> Array:
        return super().reshape(node, x.transpose(0, 2, 3, 1) if x.ndim == 4 and node.inputs[0] in self.computed else x)


@fault("broadcast-ignores-batch")
class BroadcastIgnoresBatch(Kernels):
    """An N×C×1×1 operand is taken for a per-channel vector, so every image gets the first one's."""

    def binary(self, node: nodes.Binary, a: Array, b: Array) -> Array:
        return super().binary(
            node, a, b[:1] if b.shape[2:] == (1, 1) and a.shape == node.output.shape != b.shape else b
        )


@fault("broadcast-swaps-operands")
class BroadcastSwapsOperands(Misread):
    """The operand that broadcasts is moved to the right, also in a subtraction."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Sub) and node.inputs[0].size < node.inputs[1].size:
            return replace(node, inputs=node.inputs[::-1])
        return None


@fault("outputs-in-computed-order")
class OutputsInComputedOrder(Kernels):
    """Outputs of one shape come back in the order in which they were computed, not that in which they were named."""

    def run(self, program: Program, inputs: Arrays) -> Arrays:
        outputs = super().run(program, inputs)
        if len({tensor.shape for tensor in program.outputs}) > 1:
            return outputs
        computed = [outputs[node.output.name] for node in program.nodes if node.output in program.outputs]
        return dict(zip(outputs, computed, strict=True))
