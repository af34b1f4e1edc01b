"""Activation functions."""

import numpy as np

from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.profile import Profile
from conformance._ir.tensors import Quantization, quantization
from conformance._spec import _integers
from conformance._spec._elementwise import Elementwise
from conformance._spec._floats import ELEMENT_SIGMAS, Arithmetic, Estimate
from conformance._spec.spec import Monotonic, Selecting, specifies, specify
from conformance_golden import activations

_SIGMOID_BEND = 0.0963  # its largest second derivative


@specifies("Relu")
class _Relu(Selecting):
    def golden(self, op: Operation, /, *values: Floats) -> Floats:
        return np.maximum(values[0], 0)

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        (x,) = operands
        return np.where(x.value + ELEMENT_SIGMAS * x.sigma > 0, x.sigma, 0.0) if x.sigma.any() else x.sigma

    def passes(self, op: Operation, low: float, high: float) -> tuple[float, float]:
        return 0.0, high


@specifies("Sigmoid")
class _Sigmoid(Monotonic):
    has_inner_steps = True

    def golden(self, op: Operation, /, *values: Floats) -> Floats:
        return activations.sigmoid(values[0])

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        """The floor of one roundoff is for kernels that take ½ + ½·tanh(x/2), or a polynomial."""
        (x,) = operands
        steepest = activations.sigmoid(np.minimum(ELEMENT_SIGMAS * x.sigma - np.abs(x.value), 0))
        return steepest * (1 - steepest) * x.sigma + arithmetic.roundoff(arithmetic.result) * (1 + value)

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> float:
        if op.output.dtype.itemsize == 1:
            return _integers.TABLE_WINDOW
        segment = quantization(op.inputs[0]).scale * 2**16 / _integers.TABLE_SEGMENTS
        error = _integers.TABLE_UNIT + _SIGMOID_BEND * segment**2 / 8
        return _integers.TABLE_WINDOW + error / quantization(op.output).scale

    def fixed_quantization(self, op: Operation, profile: Profile) -> Quantization:
        return _integers.probabilities(profile)


class _Tanh(Elementwise):
    def fixed_quantization(self, op: Operation, profile: Profile) -> Quantization:
        return _integers.within_one(profile)


def _elu_steps(y: Floats, x: Floats, alpha: float, gamma: float = 1.0) -> Floats:
    """exp(x) − 1 may cancel."""
    return np.where(x <= 0, 2 * abs(alpha * gamma) * np.exp(np.minimum(x, 0)) + 2 * np.abs(y), np.abs(y) * (gamma != 1))


def _hard_swish_steps(y: Floats, x: Floats) -> Floats:
    """Well below −3, the factor is 0 in any arithmetic."""
    return np.where(x > -4, np.abs(x) * (0.5 + 2 * np.abs(activations.hard_sigmoid(x, alpha=1 / 6) - 0.5)), 0.0)


specify("PRelu", Elementwise(activations.prelu, lambda y, x, slope: 0.0))
specify("LeakyRelu", Elementwise(activations.leaky_relu, lambda y, x, alpha: np.abs(y) * (x < 0)))
specify("Elu", Elementwise(activations.elu, _elu_steps))
specify("Selu", Elementwise(activations.selu, _elu_steps))
specify("HardSigmoid", Elementwise(activations.hard_sigmoid, lambda y, x, alpha, beta: 2 * abs(y - beta) + abs(beta)))
specify("HardSwish", Elementwise(activations.hard_swish, _hard_swish_steps))
specify("Tanh", _Tanh(np.tanh, lambda y, x: 1 + 2 * np.abs(y)))
specify("Softplus", Elementwise(activations.softplus, lambda y, x: 2 + 2 * y))
specify("Mish", Elementwise(activations.mish, lambda y, x: 2 * np.abs(x) + 2 * np.abs(y)))
specify("Gelu", Elementwise(activations.gelu, lambda y, x, approximate: 1.5 * np.abs(x) + np.abs(y)))
