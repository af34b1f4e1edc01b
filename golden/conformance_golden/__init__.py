"""NumPy references: plain functions on NCHW arrays, in float64.

Sums of integers below 2**53 are exact in float64, in any order, so the same functions give exact int8 accumulators.
Pads are (top, left, bottom, right).
"""

from conformance_golden._harris import corners, harris
from conformance_golden._layers import (
    average_pool,
    conv2d,
    dense,
    global_average_pool,
    max_pool,
    pad,
    softmax,
)
from conformance_golden._photographs import photograph

__all__ = [
    "average_pool",
    "conv2d",
    "corners",
    "dense",
    "global_average_pool",
    "harris",
    "max_pool",
    "pad",
    "photograph",
    "softmax",
]
