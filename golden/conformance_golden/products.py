"""Sums of products. Convolutions take (N, C, *sizes), with any number of sizes."""

import math

import numpy as np

from conformance_golden._windows import Array, Ints, Slide, halves, slides, windows

_BAND = 2**17  # elements
_LEAST_COLUMNS = 1024  # in a band, for the matrix product to run at full speed


def conv(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    """y[n, o, i] = bias[o] + Σ x[n, c, i·stride + p·dilation − pad] · weights[o, c, p], over the c of o's group.

    It is in float64 whatever it is given, so sums of integers are exact up to 2**53.
    """
    x, weights, rank = np.asarray(x, np.float64), np.asarray(weights, np.float64), np.ndim(x) - 2
    seen = windows(x, slides(x.shape[2:], weights.shape[2:], strides, pads, dilations, auto_pad), 0)
    positions = seen.shape[2 : 2 + rank]
    by_tap = seen.transpose(0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank))
    filters, row = weights.reshape(group, len(weights) // group, -1), math.prod(positions[1:])
    sums = np.empty((len(x), *filters.shape[:2], math.prod(positions)))
    rows = math.ceil(max(_BAND * math.prod(positions) / seen.size, _LEAST_COLUMNS) / row)
    for top in range(0, positions[0], rows):  # in bands, since the windows hold each value many times
        band = np.ascontiguousarray(by_tap[(slice(None),) * (2 + rank) + (slice(top, top + rows),)])
        columns = band.reshape(len(x), group, filters.shape[2], -1)
        np.matmul(filters, columns, out=sums[..., top * row : (top + rows) * row])
    return _biased(sums.reshape(len(x), len(weights), *positions), bias)


def conv_transpose(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    """y[n, o, i·stride + p·dilation − pad] gets x[n, c, i] · weights[c, o, p], from the c of o's group, and bias[o]."""
    x, weights = np.asarray(x, np.float64), np.asarray(weights, np.float64)
    sizes, kernel = x.shape[2:], weights.shape[2:]
    along = transposed_slides(sizes, kernel, strides, pads, dilations, auto_pad, output_padding, output_shape)
    by_group = weights.reshape(group, len(weights) // group, -1).swapaxes(1, 2)
    shares = (by_group @ x.reshape(len(x), group, -1, math.prod(sizes))).reshape(len(x), -1, *kernel, *sizes)
    y = np.zeros((*shares.shape[:2], *(s.before + s.size + max(s.after, 0) for s in along)))
    for tap in np.ndindex(*kernel):
        places = (
            slice(p * s.dilation, p * s.dilation + size * s.stride, s.stride)
            for p, s, size in zip(tap, along, sizes, strict=True)
        )
        y[:, :, *places] += shares[:, :, *tap]
    return _biased(y[:, :, *(slice(s.before, s.before + s.size) for s in along)], bias)


def transposed_slides(
    sizes: Ints,
    kernel_shape: Ints,
    strides: Ints | None = None,
    pads: Ints | None = None,
    dilations: Ints | None = None,
    auto_pad: str = "NOTSET",
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
) -> list[Slide]:
    """Those of the convolution that leads from the output back to the input. A negative `after` adds to the output."""
    found = []
    for axis, s in enumerate(slides(sizes, kernel_shape, strides, pads, dilations)):
        reached, extra = (s.size - 1) * s.stride + s.span, output_padding[axis] if output_padding else 0
        before, size = s.before, reached + extra - s.before - s.after
        if output_shape or auto_pad.startswith("SAME"):
            size = output_shape[axis] if output_shape else s.size * s.stride
            before, _ = halves(max(reached + extra - size, 0), auto_pad)
        found.append(s._replace(size=size, before=before, after=reached - before - size))
    return found


def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    """alpha · a · b + beta · c. A factor of 1 leaves integers as they are."""
    product = matmul(a.T if transA else a, b.T if transB else b)
    y = product if alpha == 1 else alpha * product
    return y if c is None else np.asarray(y + (c if beta == 1 else beta * c))


def matmul(a: Array, b: Array) -> Array:
    return np.asarray(a @ b)


def einsum(*operands: Array, equation: str) -> Array:
    return np.asarray(np.einsum(equation.replace(" ", ""), *operands, optimize=len(operands) > 1))


def _biased(y: Array, bias: Array | None) -> Array:
    if bias is not None:
        y += np.asarray(bias, np.float64).reshape(-1, *[1] * (y.ndim - 2))
    return y
