"""Mistakes in hand-written Harris kernels. int8 programs have no Harris node."""

from dataclasses import replace

import numpy as np

from conformance import nodes
from conformance_numpy._catalogue import FAULTS, FLOAT, Register
from conformance_numpy._kernels import Kernels, pad_widths
from conformance_numpy._rounding import Array

fault = Register(FAULTS, "harris")


@fault("harris-float64-buffers", FLOAT)
class Float64Buffers(Kernels):
    """Column-major float64 arrays go to a kernel that takes `float*`, so it writes only the left half."""

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        def as_the_kernel_sees(buffer: Array) -> Array:
            floats = buffer.reshape(len(buffer), -1).view(np.float32)[:, : image[0].size]
            return floats.reshape(buffer.shape).swapaxes(2, 3)

        source = np.ascontiguousarray(image.swapaxes(2, 3), np.float64)
        target = np.zeros_like(source)
        as_the_kernel_sees(target)[...] = super().harris(node, as_the_kernel_sees(source))
        return target.swapaxes(2, 3).astype(np.float32)


@fault("harris-grid-rounded-down", FLOAT)
class GridRoundedDown(Kernels):
    """The grid has pixels // 1024 blocks, which leaves the last pixels without a thread."""

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        response = super().harris(node, image)
        response.flat[response.size // 1024 * 1024 :] = 0
        return response


@fault("harris-grid-swapped", FLOAT)
class GridSwapped(Kernels):
    """The grid of 16×16 blocks has rows and columns swapped, so it covers only a square."""

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        response = super().harris(node, image)
        side = -(-min(image.shape[2:]) // 16) * 16
        response[:, :, side:] = response[:, :, :, side:] = 0
        return response


@fault("harris-short-halo", FLOAT)
class ShortHalo(Kernels):
    """Strips of 256 columns are loaded with a halo of two, which is one too few for a block of 4 or 5."""

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        strips = []
        for start in range(0, image.shape[3], 256):
            halo = min(start, 2)
            strip = image[..., start - halo : start + 258]
            tensor = replace(node.inputs[0], shape=strip.shape)
            narrow = replace(node, inputs=(tensor,), output=replace(node.output, shape=strip.shape))
            strips.append(super().harris(narrow, strip)[..., halo : halo + 256])
        return np.concatenate(strips, axis=3)


@fault("harris-replicated-border", FLOAT)
class ReplicatedBorder(Kernels):
    """Harris repeats the edge pixel, as a texture unit does, where it should reflect."""

    inside_harris = False

    def pad(self, node: nodes.Pad, x: Array) -> Array:
        return np.pad(x, pad_widths(node.pads), "edge") if self.inside_harris else super().pad(node, x)

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        self.inside_harris = True
        response = super().harris(node, image)
        self.inside_harris = False
        return response


@fault("harris-fixed-k", FLOAT)
class FixedK(Kernels):
    """k is compiled in as 0.04."""

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        return super().harris(replace(node, k=0.04), image)


@fault("harris-half-precision-k", ("fp32",))
class HalfPrecisionK(Kernels):
    """k is passed as a float16."""

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        return super().harris(replace(node, k=float(np.float16(node.k))), image)


@fault("harris-first-image-only", FLOAT)
class FirstImageOnly(Kernels):
    """Harris forgets the batch's offset, and reads the first image every time."""

    def harris(self, node: nodes.Harris, image: Array) -> Array:
        return super().harris(node, np.broadcast_to(image[:1], image.shape))
