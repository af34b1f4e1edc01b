"""Activation functions. Defaults are ONNX's, which are float32 numbers."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance_golden._layers import Floats
from conformance_golden.arithmetic import erf


def sigmoid(x: Floats) -> Floats:
    """1 / (1 + exp(−x)), in a form that never overflows."""
    return np.asarray(np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))))


def prelu(x: NDArray[Any], slope: NDArray[Any]) -> NDArray[Any]:
    return np.where(x < 0, slope * x, x)


def leaky_relu(x: Floats, *, alpha: float = 0.009999999776482582) -> Floats:
    return np.where(x < 0, alpha * x, x)


def elu(x: Floats, *, alpha: float = 1.0) -> Floats:
    return np.where(x < 0, alpha * np.expm1(np.minimum(x, 0)), x)


def selu(x: Floats, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Floats:
    return gamma * elu(x, alpha=alpha)


def hard_sigmoid(x: Floats, *, alpha: float = 0.20000000298023224, beta: float = 0.5) -> Floats:
    return np.asarray(np.clip(alpha * x + beta, 0, 1))


def hard_swish(x: Floats) -> Floats:
    return x * hard_sigmoid(x, alpha=1 / 6)


def softplus(x: Floats) -> Floats:
    """log(1 + exp(x)), in a form that never overflows."""
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def mish(x: Floats) -> Floats:
    return np.asarray(x * np.tanh(softplus(x)))


def gelu(x: Floats, *, approximate: str = "none") -> Floats:
    if approximate == "tanh":
        return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))))
    return np.asarray(x / 2 * (1 + erf(x / math.sqrt(2))))


def softmax_axes(rank: int, axis: int | None, opset: int) -> tuple[int, ...]:
    """Before opset 13, one softmax spans all the axes from `axis` on, and that is 1 by default."""
    if opset < 13:
        return tuple(range((1 if axis is None else axis) % rank, rank))
    return ((-1 if axis is None else axis) % rank,)


def log_softmax(x: Floats, *, axis: int | None = None, opset: int = 13) -> Floats:
    axes = softmax_axes(x.ndim, axis, opset)
    shifted = x - x.max(axes, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axes, keepdims=True)))
