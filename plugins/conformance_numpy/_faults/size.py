"""Counts and attributes that are written to a register that is too narrow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conformance import nodes
from conformance_numpy._catalogue import FAULTS, FLOAT, Register
from conformance_numpy._faults._bases import Misread, Spoiled, shifted, without_terms
from conformance_numpy._kernels import Kernels
from conformance_numpy._rounding import Array

fault = Register(FAULTS, "size")


def _held(count: int, bits: int) -> int:
    """What is left of a count in a register that stores count − 1."""
    return (count - 1) % (1 << bits) + 1


@fault("3-bit-conv-stride")
class ConvStride3(Misread):
    """A convolution's vertical stride wraps past 8."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d):
            return replace(node, strides=(_held(node.strides[0], 3), node.strides[1]))
        return None


@fault("8-bit-pool-stride")
class PoolStride8(Misread):
    """A max pool's horizontal stride wraps past 256."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.MaxPool):
            return replace(node, strides=(node.strides[0], _held(node.strides[1], 8)))
        return None


@fault("16-bit-dilation")
class Dilation16(Misread):
    """A convolution's horizontal dilation wraps past 65,536."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d):
            return replace(node, dilations=(node.dilations[0], _held(node.dilations[1], 16)))
        return None


@fault("4-bit-conv-pad")
class ConvPad4(Misread):
    """A convolution's left padding wraps past 15."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d):
            return replace(node, pads=shifted(node.pads, node.pads[0], node.pads[1] % 16))
        return None


@fault("8-bit-pad")
class Pad8(Misread):
    """A pad's top amount wraps past 255."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Pad):
            return replace(node, pads=shifted(node.pads, node.pads[0] % 256, node.pads[1]))
        return None


@fault("6-bit-kernel-height")
class KernelHeight6(Misread):
    """A convolution's count of kernel rows wraps past 64."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d) and node.weights.shape[2] > 64:
            return without_terms(node, np.s_[:, :, _held(node.weights.shape[2], 6) :])
        return None


@fault("12-bit-input-channels")
class InputChannels12(Misread):
    """A convolution's count of input channels wraps past 4,096."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d) and node.weights.shape[1] > 4096:
            return without_terms(node, np.s_[:, _held(node.weights.shape[1], 12) :])
        return None


@fault("16-bit-dense-depth")
class DenseDepth16(Misread):
    """A dense layer's count of inputs wraps past 65,536."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Dense):
            return without_terms(node, np.s_[:, _held(node.weights.shape[1], 16) :])
        return None


@fault("8-bit-window-size")
class WindowSize8(Kernels):
    """An average pool's divisor wraps past 256."""

    def window_sizes(self, node: nodes.AveragePool) -> Array:
        return np.asarray((super().window_sizes(node) - 1) % 256 + 1)


@fault("16-bit-pixel-count")
class PixelCount16(Kernels):
    """A global average's count of pixels wraps past 65,536."""

    def global_average_pool(self, node: nodes.GlobalAveragePool, x: Array) -> Array:
        pixels = x.reshape(*x.shape[:2], 1, -1)
        return super().global_average_pool(node, pixels[..., : _held(pixels.shape[3], 16)])


class ShortLoop(Spoiled):
    """The loop over one axis of the output ends early, and leaves the rest unwritten."""

    affected: type[nodes.Node]
    axis: int
    bits: int

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, self.affected):
            result.swapaxes(0, self.axis)[_held(result.shape[self.axis], self.bits) :] = 0


@fault("8-bit-batch")
class Batch8(ShortLoop):
    """A pool's batch size wraps past 256."""

    affected, axis, bits = nodes.Pool, 0, 8


@fault("16-bit-output-channels")
class OutputChannels16(ShortLoop):
    """A convolution's count of output channels wraps past 65,536."""

    affected, axis, bits = nodes.Conv2d, 1, 16


@fault("16-bit-width")
class Width16(ShortLoop):
    """The length of the last axis in an add, subtract or multiply wraps past 65,536."""

    affected, axis, bits = nodes.Binary, -1, 16


@fault("16-bit-softmax-rows")
class SoftmaxRows16(ShortLoop):
    """Softmax's count of rows wraps past 65,536, the limit of a launch grid."""

    affected, axis, bits = nodes.Softmax, 0, 16


@fault("12-bit-harris-height", FLOAT)
class HarrisHeight12(ShortLoop):
    """Harris's count of rows wraps past 4,096."""

    affected, axis, bits = nodes.Harris, 2, 12


@fault("20-bit-offset")
class Offset20(Kernels):
    """A convolution's offsets into its input wrap after 2²⁰ elements."""

    def convolve(self, node: nodes.Conv2d, x: Array, weights: Array) -> Array:
        return super().convolve(node, np.resize(x.ravel()[: 2**20], x.shape), weights)
