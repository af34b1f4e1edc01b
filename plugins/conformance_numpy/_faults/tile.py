"""The tail of a tile, or a kernel that is picked for one shape."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conformance import nodes
from conformance_numpy._catalogue import FAULTS, FLOAT, Register
from conformance_numpy._faults._bases import Misread, Spoiled, is_depthwise, whole, without_terms
from conformance_numpy._kernels import Kernels
from conformance_numpy._rounding import Array

fault = Register(FAULTS, "tile")


@fault("one-term-missing")
class OneTermMissing(Kernels):
    """In convolutions that sum 1,024 terms or more, one output element lacks one term."""

    def project(self, node: nodes.Weighted, weights: Array, columns: Array) -> Array:
        sums = super().project(node, weights, columns)
        if isinstance(node, nodes.Conv2d) and weights.shape[-1] >= 1024:
            term, position = weights.shape[-1] // 2, columns.shape[-1] // 2
            sums[-1, -1, -1, position] -= weights[-1, -1, term] * columns[-1, -1, term, position]
        return sums


@fault("padding-channel-summed")
class PaddingChannelSummed(Kernels):
    """Three input channels are loaded as four, so the next pixel's first channel enters the sum."""

    def convolve(self, node: nodes.Conv2d, x: Array, weights: Array) -> Array:
        if x.shape[1] == 3 and node.groups == 1:
            x, weights = (np.concatenate([v, np.roll(v[:, :1], -1, axis=3)], axis=1) for v in (x, weights))
        return super().convolve(node, x, weights)


@fault("input-channel-tail")
class InputChannelTail(Misread):
    """A convolution drops the input channels after the last full 64."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d):
            return without_terms(node, np.s_[:, whole(node.weights.shape[1], 64) :])
        return None


@fault("bias-tail")
class BiasTail(Misread):
    """The output channels after the last full 8 get no bias."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Weighted) and node.bias is not None:
            return replace(node, bias=node.bias * (np.arange(len(node.bias)) < whole(len(node.bias), 8)))
        return None


@fault("lone-last-column")
class LoneLastColumn(Spoiled):
    """A convolution whose output is one column wider than a multiple of 32 repeats the column before."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, nodes.Conv2d) and result.shape[3] - whole(result.shape[3], 32) == 1:
            result[..., -1] = result[..., -2]


@fault("row-tile-one-short")
class RowTileOneShort(Spoiled):
    """A convolution whose output is one row short of a multiple of 16 leaves its last row unwritten."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, nodes.Conv2d) and result.shape[2] % 16 == 15:
            result[:, :, -1] = 0


@fault("exact-tile-skipped")
class ExactTileSkipped(Spoiled):
    """A dense layer with an exact multiple of 128 outputs takes its last tile for an empty remainder."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, nodes.Dense) and result.shape[1] % 128 == 0:
            result[:, -128:] = 0


@fault("batch-tail")
class BatchTail(Spoiled):
    """A convolution takes images four at a time, and gives those left over the first images' results."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, nodes.Conv2d):
            done = whole(len(result), 4)
            result[done:] = result[: len(result) - done]


@fault("dense-depth-tail")
class DenseDepthTail(Misread):
    """A dense layer with an odd number of inputs above 64 drops the last."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Dense) and node.weights.shape[1] > 64 and node.weights.shape[1] % 2:
            return without_terms(node, np.s_[:, -1])
        return None


@fault("dense-row-tail")
class DenseRowTail(Spoiled):
    """A dense layer leaves the rows after the last full 16 unwritten."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, nodes.Dense):
            result[whole(len(result), 16) :] = 0


@fault("multiply-tail")
class MultiplyTail(Spoiled):
    """A multiplication leaves the elements after the last full 256 unwritten."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, nodes.Mul):
            result.flat[whole(result.size, 256) :] = 0


@fault("clip-tail")
class ClipTail(Spoiled):
    """A clip copies the elements after the last full 16 as they are."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, nodes.Clip):
            done = whole(result.size, 16)
            result.flat[done:] = stored[0].flat[done:]


@fault("pool-channel-tail")
class PoolChannelTail(Spoiled):
    """A max pool gives the channels after the last full 32 the result of the channel before them."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        if isinstance(node, nodes.MaxPool):
            done = whole(result.shape[1], 32)
            result[:, done:] = result[:, done - 1 : done]


@fault("global-average-tail")
class GlobalAverageTail(Kernels):
    """A global average leaves out the pixels after the last full 64."""

    def global_average_pool(self, node: nodes.GlobalAveragePool, x: Array) -> Array:
        pixels = x.reshape(*x.shape[:2], 1, -1)
        return super().global_average_pool(node, pixels[..., : whole(pixels.shape[3], 64)])


@fault("softmax-idle-lanes", FLOAT)
class SoftmaxIdleLanes(Kernels):
    """Softmax fills its last vector of 16 with zeros, which count as logits."""

    def softmax(self, node: nodes.Softmax, x: Array) -> Array:
        length = x.shape[node.axis]
        widths = [(0, -length % 16 if axis == node.axis and length > 16 else 0) for axis in range(x.ndim)]
        return super().softmax(node, np.pad(x, widths)).take(range(length), node.axis)


@fault("pointwise-stride-offset")
class PointwiseStrideOffset(Kernels):
    """The kernel for 1×1 convolutions with stride 2 samples the odd columns when the width is odd."""

    def convolve(self, node: nodes.Conv2d, x: Array, weights: Array) -> Array:
        if weights.shape[2:] == (1, 1) and node.strides == (2, 2) and x.shape[3] % 2:
            x = np.roll(x, -1, axis=3)
        return super().convolve(node, x, weights)


@fault("depthwise-5x5-last-tap")
class Depthwise5x5LastTap(Misread):
    """The kernel for 5×5 depthwise convolutions is unrolled by eight, and drops the 25th tap."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d) and is_depthwise(node) and node.weights.shape[2:] == (5, 5):
            return without_terms(node, np.s_[..., -1, -1])
        return None


@fault("split-sum-overlap")
class SplitSumOverlap(Kernels):
    """The kernel for 1×1 convolutions from 2,048 channels at 7×7 splits its sum, and both halves take one channel."""

    def convolve(self, node: nodes.Conv2d, x: Array, weights: Array) -> Array:
        if x.shape[1:] == (2048, 7, 7) and weights.shape[2:] == (1, 1):
            x = x.copy()
            x[:, 1024] *= 2
        return super().convolve(node, x, weights)
