"""Graph rewrites that are right only under a condition that the compiler forgot to check."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from conformance import Program, nodes
from conformance.nodes import Tensor
from conformance_numpy._catalogue import FAULTS, FLOAT, Register
from conformance_numpy._kernels import Kernels
from conformance_numpy._rounding import Array

fault = Register(FAULTS, "rewrite")

N = TypeVar("N", bound=nodes.Node)
W = TypeVar("W", nodes.Conv2d, nodes.Pool, nodes.Pad)


class Peephole(Kernels):
    """Replaces one node at a time. As in a real compiler, nothing is fused across a program's output."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        raise NotImplementedError

    def compile(self, program: Program) -> Program:
        self.program = program
        return replace(program, nodes=tuple(self.rewrite(node) or node for node in program.nodes))

    def source(self, tensor: Tensor, kind: type[N]) -> N | None:
        """The node of this kind that makes a hidden tensor."""
        makers = (node for node in self.program.nodes if node.output.name == tensor.name and isinstance(node, kind))
        return None if tensor in self.program.outputs else next(makers, None)

    def readers(self, tensor: Tensor) -> list[nodes.Node]:
        return [node for node in self.program.nodes if tensor in node.inputs]

    def before(self, node: nodes.Node) -> Sequence[nodes.Node]:
        return self.program.nodes[: self.program.nodes.index(node)]


def _absorb(node: W, pad: nodes.Pad) -> W:
    top, left, bottom, right = (own + more for own, more in zip(node.pads, pad.pads, strict=True))
    return replace(node, inputs=pad.inputs, pads=(top, left, bottom, right))


def _copy(source: Tensor, node: nodes.Node) -> nodes.Node:
    return nodes.Reshape(inputs=(source,), output=node.output)


@fault("pad-folded-into-max-pool")
class PadFoldedIntoMaxPool(Peephole):
    """A pad of zeros becomes a max pool's own padding, which never wins."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.MaxPool) and (pad := self.source(node.inputs[0], nodes.Pad)):
            return _absorb(node, pad) if (pad.mode, pad.value) == ("constant", 0) else None
        return None


@fault("pad-folded-into-average")
class PadFoldedIntoAverage(Peephole):
    """A pad of zeros becomes an average's own padding, also where that is not counted."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.AveragePool) and (pad := self.source(node.inputs[0], nodes.Pad)):
            return _absorb(node, pad) if (pad.mode, pad.value) == ("constant", 0) else None
        return None


@fault("any-pad-value-folded-into-conv")
class AnyPadValueFoldedIntoConv(Peephole):
    """A constant pad becomes a convolution's own padding, whatever its value."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d) and (pad := self.source(node.inputs[0], nodes.Pad)):
            return _absorb(node, pad) if pad.mode == "constant" else None
        return None


@fault("residual-added-in-place")
class ResidualAddedInPlace(Peephole):
    """Convolution + ReLU + add writes its result over the shortcut, which a later node still reads."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        overwritten = {
            shortcut: add.output
            for add in self.before(node)
            if isinstance(add, nodes.Add)
            for branch, shortcut in (add.inputs, add.inputs[::-1])
            if shortcut.shape == add.output.shape and self.is_activated_convolution(branch)
        }
        return replace(node, inputs=tuple(overwritten.get(tensor, tensor) for tensor in node.inputs))

    def is_activated_convolution(self, tensor: Tensor) -> bool:
        relu = self.source(tensor, nodes.Relu)
        return relu is not None and self.source(relu.inputs[0], nodes.Conv2d) is not None


@fault("relu-fused-despite-second-reader")
class ReluFusedDespiteSecondReader(Peephole):
    """A ReLU is fused into its convolution, so that the convolution's later readers see it too."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        fused = {
            relu.inputs[0]: relu.output
            for relu in self.before(node)
            if isinstance(relu, nodes.Relu) and self.source(relu.inputs[0], nodes.Conv2d)
        }
        return replace(node, inputs=tuple(fused.get(tensor, tensor) for tensor in node.inputs))


@fault("relu-fused-despite-output")
class ReluFusedDespiteOutput(Kernels):
    """A ReLU is fused into a convolution whose own result is an output too."""

    def compile(self, program: Program) -> Program:
        convolved = {node.output for node in program.nodes if isinstance(node, nodes.Conv2d)} & set(program.outputs)
        activations = [node for node in program.nodes if isinstance(node, nodes.Relu) and node.inputs[0] in convolved]
        return replace(program, nodes=(*program.nodes, *(replace(a, output=a.inputs[0]) for a in activations)))


@fault("clip-fused-as-relu6")
class ClipFusedAsRelu6(Peephole):
    """After a convolution, any clip from 0 is fused as ReLU6."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Clip) and node.low == 0 and self.source(node.inputs[0], nodes.Conv2d):
            return replace(node, high=6.0)
        return None


@fault("second-activation-replaces-first")
class SecondActivationReplacesFirst(Peephole):
    """Of two activations in a row, only the second is kept."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Relu | nodes.Clip):
            first = self.source(node.inputs[0], nodes.Relu) or self.source(node.inputs[0], nodes.Clip)
            return replace(node, inputs=first.inputs) if first else None
        return None


class ConstantFoldedIntoConv(Peephole):
    def operands(self, node: nodes.Node) -> tuple[nodes.Conv2d, nodes.Constant] | None:
        for first, second in (node.inputs, node.inputs[::-1]):
            conv, constant = self.source(first, nodes.Conv2d), self.source(second, nodes.Constant)
            if conv and constant and conv.output.shape == node.output.shape:
                return conv, constant
        return None


@fault("scale-folded-without-bias", FLOAT)
class ScaleFoldedWithoutBias(ConstantFoldedIntoConv):
    """A per-channel factor after a convolution is folded into the weights, but not into the bias."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Mul) and (found := self.operands(node)):
            conv, factor = found
            if factor.value.size == factor.value.shape[1]:
                return replace(conv, weights=conv.weights * factor.value.reshape(-1, 1, 1, 1), output=node.output)
        return None


@fault("any-vector-folded-as-bias", FLOAT)
class AnyVectorFoldedAsBias(ConstantFoldedIntoConv):
    """A constant with as many elements as there are channels is folded into the bias, along whichever axis it lies."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Add) and (found := self.operands(node)):
            conv, addend = found
            if addend.value.size == len(conv.weights):
                bias = addend.value.ravel() + (0 if conv.bias is None else conv.bias)
                return replace(conv, bias=bias, output=node.output)
        return None


@fault("constant-moved-to-the-right")
class ConstantMovedToTheRight(Peephole):
    """Constants are moved to the second operand, also in a subtraction."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Sub) and self.source(node.inputs[0], nodes.Constant):
            return replace(node, inputs=node.inputs[::-1])
        return None


@fault("zero-minus-x-removed", FLOAT)
class ZeroMinusXRemoved(Peephole):
    """0 − x is removed, like x − 0."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Sub) and (constant := self.source(node.inputs[0], nodes.Constant)):
            removable = not constant.value.any() and node.inputs[1].shape == node.output.shape
            return _copy(node.inputs[1], node) if removable else None
        return None


@fault("constants-merged-by-bytes")
class ConstantsMergedByBytes(Peephole):
    """Constants with the same bytes are merged, whatever their shapes."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if not isinstance(node, nodes.Constant):
            return None
        for other in self.before(node):
            if isinstance(other, nodes.Constant) and other.value.tobytes() == node.value.tobytes():
                result = self.readers(node.output)[0].output.shape
                if other.value.ndim == len(result) and all(
                    size in (1, full) for size, full in zip(other.value.shape, result, strict=True)
                ):
                    return replace(node, value=other.value)
        return None

    def binary(self, node: nodes.Binary, a: Array, b: Array) -> Array:
        return np.broadcast_to(super().binary(node, a, b), node.output.shape)


@fault("convolutions-merged-by-weights")
class ConvolutionsMergedByWeights(Peephole):
    """Convolutions with the same weights share one packed copy, and with it the first one's bias."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d):
            for other in self.before(node):
                if isinstance(other, nodes.Conv2d) and np.array_equal(other.weights, node.weights):
                    return replace(node, bias=other.bias)
        return None


@fault("pads-merged")
class PadsMerged(Peephole):
    """Two pads in a row become one, with the second one's mode and value."""

    def rewrite(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Pad) and (first := self.source(node.inputs[0], nodes.Pad)):
            return _absorb(node, first)
        return None


@fault("relu-moved-past-average")
class ReluMovedPastAverage(Kernels):
    """A ReLU before an average pool is moved behind it, as it may be for a max pool."""

    def compile(self, program: Program) -> Program:
        hidden = {n.output: n for n in program.nodes if isinstance(n, nodes.Relu) and n.output not in program.outputs}
        steps: list[nodes.Node] = []
        for node in program.nodes:
            if isinstance(node, nodes.AveragePool) and (relu := hidden.get(node.inputs[0])):
                pooled = replace(node.output, name=f"{node.output.name}_pooled")
                steps.append(replace(node, inputs=relu.inputs, output=pooled))
                steps.append(nodes.Relu(inputs=(pooled,), output=node.output))
            else:
                steps.append(node)
        return replace(program, nodes=tuple(steps))
