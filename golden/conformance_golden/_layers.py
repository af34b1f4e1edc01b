"""The layers of a convolutional network."""

from functools import reduce
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Pair = tuple[int, int]
Pads = tuple[int, int, int, int]
NO_PADS = (0, 0, 0, 0)
_SHORT_WINDOW = 16  # up to here, combining whole shifted copies is faster than NumPy's reduction


def pad(x: ArrayLike, pads: Pads, mode: Literal["constant", "reflect"] = "constant", value: float = 0.0) -> Floats:
    """Extend height and width. `reflect` does not repeat the edge: OpenCV's reflect-101."""
    x = np.asarray(x, np.float64)
    if not any(pads):
        return x
    top, left, bottom, right = pads
    if mode == "reflect":
        return np.pad(x, ((0, 0), (0, 0), (top, bottom), (left, right)), "reflect")
    batch, channels, height, width = x.shape
    padded = np.full((batch, channels, top + height + bottom, left + width + right), value, np.float64)
    padded[:, :, top : top + height, left : left + width] = x
    return padded


def conv2d(
    x: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike | None = None,
    strides: Pair = (1, 1),
    pads: Pads = NO_PADS,
    dilations: Pair = (1, 1),
    groups: int = 1,
) -> Floats:
    """y[n, o, i, j] = bias[o] + Σ x[n, c, i·stride + p·dilation, j·stride + q·dilation] · weights[o, c, p, q]."""
    weights = np.asarray(weights, np.float64)
    filters, _, kernel_height, kernel_width = weights.shape
    span = ((kernel_height - 1) * dilations[0] + 1, (kernel_width - 1) * dilations[1] + 1)
    windows = sliding_window_view(pad(x, pads), span, axis=(2, 3))  # type: ignore[call-overload, unused-ignore]
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    batch, _, height, width = windows.shape[:4]
    columns = windows.transpose(0, 1, 4, 5, 2, 3).reshape(batch, groups, -1, height * width)
    sums = weights.reshape(groups, filters // groups, -1) @ np.ascontiguousarray(columns)
    y: Floats = sums.reshape(batch, filters, height, width)
    if bias is not None:
        y += np.asarray(bias, np.float64)[:, None, None]
    return y


def dense(x: ArrayLike, weights: ArrayLike, bias: ArrayLike | None = None) -> Floats:
    """y[n, o] = bias[o] + Σ x[n, k] · weights[o, k]."""
    y: Floats = np.asarray(x, np.float64) @ np.asarray(weights, np.float64).T
    return y if bias is None else y + np.asarray(bias, np.float64)


def max_pool(x: ArrayLike, kernel: Pair, strides: Pair, pads: Pads = NO_PADS) -> Floats:
    """The largest value in each window. Padding never wins."""
    return _pool(np.maximum, pad(x, pads, value=-np.inf), kernel, strides)


def average_pool(
    x: ArrayLike, kernel: Pair, strides: Pair, pads: Pads = NO_PADS, count_include_pad: bool = False
) -> Floats:
    """The mean of each window, with or without its padding in the divisor."""
    counted = pad(np.ones((1, 1, *np.shape(x)[2:])), pads, value=float(count_include_pad))
    return _pool(np.add, pad(x, pads), kernel, strides) / _pool(np.add, counted, kernel, strides)


def global_average_pool(x: ArrayLike) -> Floats:
    """The mean of each channel, as N×C×1×1."""
    y: Floats = np.asarray(x, np.float64).mean(axis=(2, 3), keepdims=True)
    return y


def softmax(x: ArrayLike, axis: int = -1) -> Floats:
    """exp(x) / Σ exp(x) along one axis."""
    x = np.asarray(x, np.float64)
    powers = np.exp(x - x.max(axis, keepdims=True))
    y: Floats = powers / powers.sum(axis, keepdims=True)
    return y


def _pool(combine: np.ufunc, x: Floats, kernel: Pair, strides: Pair) -> Floats:
    rows = _combined(combine, sliding_window_view(x, kernel[0], axis=2)[:, :, :: strides[0]])
    return _combined(combine, sliding_window_view(rows, kernel[1], axis=3)[:, :, :, :: strides[1]])


def _combined(combine: np.ufunc, windows: Floats) -> Floats:
    if windows.shape[-1] > _SHORT_WINDOW:
        return np.asarray(combine.reduce(windows, axis=-1))
    return np.array(reduce(combine, np.moveaxis(windows, -1, 0)))
