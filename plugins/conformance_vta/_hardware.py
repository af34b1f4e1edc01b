"""The shape of one build of VTA, and its tensor layouts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Hardware:
    """VTA multiplies a (batch, block) matrix by a (block, block) one. Its buffers' depths count such matrices."""

    batch: int
    block: int
    input_depth: int
    weight_depth: int
    accumulator_depth: int
    micro_op_depth: int

    @classmethod
    def of(cls, environment: Any) -> Self:
        """From what `vta.get_env()` returns."""
        return cls(
            batch=environment.BATCH,
            block=environment.BLOCK_IN,  # VTA's configuration has one size for both input and output channels
            input_depth=environment.INP_BUFF_SIZE // environment.INP_ELEM_BYTES,
            weight_depth=environment.WGT_BUFF_SIZE // environment.WGT_ELEM_BYTES,
            accumulator_depth=environment.ACC_BUFF_SIZE // environment.ACC_ELEM_BYTES,
            micro_op_depth=environment.UOP_BUFF_SIZE // 4,
        )

    def blocks(self, channels: int) -> int:
        return -(-channels // self.block)

    def pack_images(self, images: NDArray[Any]) -> NDArray[Any]:
        """N×C×H×W to (N / batch, C / block, H, W, batch, block)."""
        return _pack(images, self.batch, self.block)

    def pack_weights(self, weights: NDArray[Any], filter_blocks: int) -> NDArray[Any]:
        """O×I×H×W to (filter_blocks, I / block, H, W, block, block)."""
        return _pack(_extended(weights, filter_blocks * self.block), self.block, self.block)

    def pack_bias(self, bias: NDArray[Any], filter_blocks: int) -> NDArray[Any]:
        """Like one pixel of a batch of images, since the ALU adds whole matrices."""
        return self.pack_images(
            np.tile(_extended(bias, filter_blocks * self.block)[:, None, None], (self.batch, 1, 1, 1))
        )


def unpack_images(packed: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    images = packed.transpose(0, 4, 1, 5, 2, 3).reshape(len(packed) * packed.shape[4], -1, *shape[2:])
    return images[: shape[0], : shape[1]]


def _pack(array: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """Cut the first two axes into matrices, filled up with zeros."""
    whole = np.pad(array, [(0, -array.shape[0] % rows), (0, -array.shape[1] % columns), (0, 0), (0, 0)])
    cut = whole.reshape(-1, rows, whole.shape[1] // columns, columns, *array.shape[2:])
    return np.ascontiguousarray(cut.transpose(0, 2, 4, 5, 1, 3))


def _extended(array: NDArray[Any], length: int) -> NDArray[Any]:
    return np.pad(array, [(0, length - len(array))] + [(0, 0)] * (array.ndim - 1))
