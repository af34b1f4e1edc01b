"""Choosing the knobs of VTA's conv2d schedule, in place of the tuned ones that TopHub would download.

The schedule has no check for most of these limits: a tiling that breaks one overflows a field of an instruction.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from conformance import Unsupported, nodes
from conformance_vta._hardware import Hardware

_STRIDES = 2**16  # a load or a store has 16 bits for the distance between rows
_INSTRUCTIONS = 2**21  # what the runtime's queue holds
_PIPELINE = 3  # an accumulator may be written only in every third micro-op
_BYTES_PER_CYCLE = 8
_CYCLES_PER_INSTRUCTION = 20


@dataclass(frozen=True)
class Tiling:
    """The part of the output that is on the chip at once. Input channels pass through it one block at a time."""

    filter_blocks: int  # of the whole layer
    filters: int  # blocks
    height: int
    width: int
    threaded: Literal["filters", "height"] | None  # two tiles along this axis take turns, so loads overlap products


def choose_tiling(conv: nodes.Conv2d, hardware: Hardware) -> Tiling:
    """The tiling with the fewest estimated cycles, among those that VTA can run."""
    _, channels, kernel_height, kernel_width = conv.weights.shape
    longest = max(
        conv.inputs[0].shape[3], conv.output.shape[3], hardware.blocks(channels) * kernel_height * kernel_width
    )
    if longest >= _STRIDES:
        raise Unsupported(f"VTA's loads and stores step over fewer than {_STRIDES:,} blocks a row, not {longest:,}")
    plans = [_Plan(conv, hardware, tiling) for tiling in _candidates(conv, hardware)]
    for rule, lack in (
        (
            _Plan.fits_buffers,
            f"a {kernel_height}×{kernel_width} kernel at strides {conv.strides} overflows its buffers",
        ),
        (_Plan.can_pad, f"its load unit cannot make pads {conv.pads}: it pads only 2-D windows that hold some input"),
        (_Plan.fits_queue, f"the layer takes more than the {_INSTRUCTIONS:,} instructions that its queue holds"),
    ):
        plans = [plan for plan in plans if rule(plan)]
        if not plans:
            raise Unsupported(f"no tiling suits VTA: {lack}")
    return min(plans, key=_Plan.cycles).tiling


def _candidates(conv: nodes.Conv2d, hardware: Hardware) -> Iterator[Tiling]:
    _, filters, height, width = conv.output.shape
    needed = hardware.blocks(filters)
    # Filters of zeros give a layer with too few outputs enough of them to fill the pipeline.
    for blocks in sorted({needed, needed + -needed % _PIPELINE}):
        for tile in itertools.product(_divisors(blocks), _divisors(height), _divisors(width)):
            if tile[0] * tile[1] < _PIPELINE or not _one_store(tile, height, width):
                continue
            yield Tiling(blocks, *tile, None)
            if blocks // tile[0] % 2 == 0:
                yield Tiling(blocks, *tile, "filters")
            if height // tile[1] % 2 == 0:
                yield Tiling(blocks, *tile, "height")


def _one_store(tile: tuple[int, int, int], height: int, width: int) -> bool:
    """A store is two-dimensional, so two of the tile's three axes must merge."""
    if tile[0] == 1 or tile[1] == height:
        return True
    return (tile[1] == 1 or tile[2] == width) and height * width < _STRIDES


def _divisors(number: int) -> list[int]:
    small = [divisor for divisor in range(1, math.isqrt(number) + 1) if number % divisor == 0]
    return sorted({*small, *(number // divisor for divisor in small)})


class _Plan:
    """What one tiling asks of the hardware."""

    def __init__(self, conv: nodes.Conv2d, hardware: Hardware, tiling: Tiling) -> None:
        self.conv = conv
        self.hardware = hardware
        self.tiling = tiling
        images, _, height, width = conv.output.shape
        self.threads = 2 if tiling.threaded else 1
        self.kernel = conv.weights.shape[2:]
        self.window = [
            (size - 1) * stride + span
            for size, stride, span in zip((tiling.height, tiling.width), conv.strides, self.kernel, strict=True)
        ]
        self.inputs = math.prod(self.window)
        self.weights = tiling.filters * math.prod(self.kernel)
        self.outputs = tiling.filters * tiling.height * tiling.width
        self.tiles = -(-images // hardware.batch) * tiling.filter_blocks * height * width // self.outputs
        self.steps = hardware.blocks(conv.weights.shape[1])
        self.instructions = self.tiles * (4 * self.steps + 12)

    def fits_buffers(self) -> bool:
        tiling, hardware = self.tiling, self.hardware
        loops = [size for size in (tiling.width, *self.kernel[::-1], tiling.filters, tiling.height) if size > 1]
        # An instruction runs the two outer loops, and the rest are unrolled. Clearing and the ALU add a few.
        micro_ops = math.prod(loops[2:]) + tiling.height + 8
        return (
            self.threads * self.inputs <= hardware.input_depth
            and self.threads * self.weights <= hardware.weight_depth
            and self.threads * (self.outputs + tiling.filters) <= hardware.accumulator_depth  # with the bias
            and self.threads * micro_ops <= hardware.micro_op_depth
        )

    def can_pad(self) -> bool:
        if not any(self.conv.pads):
            return True
        for axis, tile in enumerate((self.tiling.height, self.tiling.width)):
            before = self.conv.pads[axis]
            last_start = (self.conv.output.shape[2 + axis] - tile) * self.conv.strides[axis]
            if self.window[axis] <= max(before, 1) or last_start >= before + self.conv.inputs[0].shape[2 + axis]:
                return False
        return True

    def fits_queue(self) -> bool:
        return self.instructions < _INSTRUCTIONS

    def cycles(self) -> float:
        block = self.hardware.block
        products = self.steps * self.outputs * math.prod(self.kernel)
        loads = self.steps * (self.inputs * self.hardware.batch + self.weights * block) * block / _BYTES_PER_CYCLE
        busy = max(products, loads) if self.tiling.threaded else products + loads
        return self.tiles * busy + self.instructions * _CYCLES_PER_INSTRUCTION
