"""Grouped and depthwise convolutions."""

from dataclasses import replace

import numpy as np

from conformance import nodes
from conformance_numpy._catalogue import FAULTS, Register
from conformance_numpy._faults._bases import Misread, is_depthwise
from conformance_numpy._kernels import Kernels
from conformance_numpy._rounding import Array

fault = Register(FAULTS, "groups")


@fault("two-groups-share-input")
class TwoGroupsShareInput(Kernels):
    """With exactly two groups, the second reads the first one's input channels."""

    def convolve(self, node: nodes.Conv2d, x: Array, weights: Array) -> Array:
        if node.groups == 2:
            x = np.tile(x[:, : weights.shape[1]], (1, 2, 1, 1))
        return super().convolve(node, x, weights)


@fault("group-offset-aligned")
class GroupOffsetAligned(Kernels):
    """Where a group has more than four input channels, its first channel is rounded down to a multiple of four."""

    def convolve(self, node: nodes.Conv2d, x: Array, weights: Array) -> Array:
        width = weights.shape[1]
        if node.groups > 1 and width > 4:
            starts = np.arange(node.groups) * width // 4 * 4
            x = x[:, (starts[:, None] + np.arange(width)).ravel()]
        return super().convolve(node, x, weights)


@fault("depthwise-multiplier-order")
class DepthwiseMultiplierOrder(Kernels):
    """With a multiplier, output channel i reads input channel i % channels instead of i // multiplier."""

    def convolve(self, node: nodes.Conv2d, x: Array, weights: Array) -> Array:
        if is_depthwise(node):
            x = np.tile(x, (1, len(weights) // node.groups, 1, 1))
            node = replace(node, groups=len(weights))
        return super().convolve(node, x, weights)


@fault("depthwise-ignores-dilation")
class DepthwiseIgnoresDilation(Misread):
    """The depthwise kernel has no dilation."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        return replace(node, dilations=(1, 1)) if isinstance(node, nodes.Conv2d) and is_depthwise(node) else None


@fault("groups-share-bias")
class GroupsShareBias(Misread):
    """In a grouped convolution that is not depthwise, every group gets the first one's bias."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        if isinstance(node, nodes.Conv2d) and node.bias is not None and not is_depthwise(node):
            return replace(node, bias=np.tile(node.bias[: len(node.bias) // node.groups], node.groups))
        return None


@fault("groups-and-batch-swapped")
class GroupsAndBatchSwapped(Kernels):
    """A grouped convolution that is not depthwise writes its output group by group, across the batch."""

    def project(self, node: nodes.Weighted, weights: Array, columns: Array) -> Array:
        sums = super().project(node, weights, columns)
        return sums.swapaxes(0, 1) if isinstance(node, nodes.Conv2d) and not is_depthwise(node) else sums
