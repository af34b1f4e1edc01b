"""Operators whose golden is a function with ONNX's signature: operands by position, and attributes by keyword."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._base.blocks import spread
from conformance._base.errors import Unjudgeable
from conformance._ir.formats import FLOAT32, Floats
from conformance._ir.operations import Initializer, Operation
from conformance._ir.profile import PROFILES, Profile
from conformance._ir.program import Program
from conformance._ir.tensors import Quantization, Tensor, is_real, quantization
from conformance._spec import _integers
from conformance._spec._siblings import Siblings
from conformance._spec.spec import ELEMENT_SIGMAS, Arithmetic, Estimate, Premises, Range, Spec

Array = NDArray[Any]
NEWEST = 24

_IN_FLOAT32 = Arithmetic(Program.of([], [], [], PROFILES["fp32"]), Premises(drawn=True), roundings=1)


class Formula(Spec):
    """The function gets real values in float64, and None for an operand that is left out.

    It returns an array, or a sequence with one for each output. It also gets `opset`, `outputs` (their number) and
    `dtype` (the first output's), if it has keywords of those names.
    """

    stepped = False
    has_inner_steps = True

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._keywords = inspect.signature(function).parameters
        self._siblings = Siblings()

    @abstractmethod
    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        """As `error`, with an `Estimate` or None for each operand in ONNX's order, and all in their true ranks."""

    def golden(self, op: Operation, /, *values: Array) -> Array:
        given = iter(values)
        operands = [
            next(given).reshape(x.shape) if isinstance(x, Tensor) else None if x is None else _wide(x.value)
            for x in op.operands
        ]
        result = _own(op, self._siblings.once(op, values, lambda: self.results(op, operands)))
        assert result.shape == op.output.shape, f"{op.operator}: its golden has shape {result.shape}"
        return result.astype(np.float64 if is_real(op.output) else op.output.element, copy=False)

    def evaluate(self, op: Operation, operands: Sequence[Array | None]) -> Array:
        """The function on these operands, with the operation's attributes. Of several outputs, the operation's own."""
        return _own(op, self.results(op, operands))

    def results(self, op: Operation, operands: Sequence[Array | None]) -> Any:
        """All of its outputs."""
        outputs = op.among or op.outputs
        context = {"opset": op.opset or NEWEST, "outputs": len(outputs), "dtype": np.dtype(outputs[0].element)}
        attributes = {name: float(np.float32(x)) if isinstance(x, float) else x for name, x in op.attributes.items()}
        if unknown := sorted(attributes.keys() - self._keywords.keys()):
            raise Unjudgeable(f"the golden of {op.operator} has no attribute {', '.join(unknown)}")
        with np.errstate(all="ignore"):
            return self.function(*operands, **attributes, **{k: v for k, v in context.items() if k in self._keywords})

    @property
    def attribute_names(self) -> list[str]:
        return [name for name, parameter in self._keywords.items() if parameter.kind is parameter.KEYWORD_ONLY]

    def attribute(self, op: Operation, name: str) -> Any:
        """With the function's default."""
        return op.attributes.get(name, self._keywords[name].default)

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        sigma = self.sigma(op, arithmetic, value.reshape(op.output.shape), *self.estimates(op, arithmetic, operands))
        return np.array(spread(np.asarray(sigma), op.output.shape), np.float64)

    def estimates(self, op: Operation, arithmetic: Arithmetic, inputs: Sequence[Estimate]) -> list[Any]:
        """The operands as `sigma` takes them."""
        given = iter(inputs)

        def estimate(x: Tensor | Initializer) -> Estimate:
            if isinstance(x, Initializer) and x.role in self.exact:
                return Estimate(_wide(x.value), np.zeros(x.value.shape))
            found, shape = (
                (next(given), x.shape) if isinstance(x, Tensor) else (arithmetic.given(x.value), x.value.shape)
            )
            return Estimate(found.value.reshape(shape), spread(found.sigma, found.value.shape).reshape(shape))

        return [x and estimate(x) for x in op.operands]

    def in_integers(self, op: Operation) -> bool:
        return self.stepped and is_real(op.output)

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats | float:
        """A table or a series, and a multiplier on each side of it. ONNX's own float32 is legal too."""
        scaling = 2 * _integers.MULTIPLIER_ERROR * np.abs(steps)
        return np.asarray(_integers.TABLE_WINDOW + scaling + self.reach(op, *((x, x) for x in stored)))

    def extremes(self, op: Operation, /, *ranges: Range) -> Range:
        middle = self.steps(op, *(_middle(*ends) for ends in ranges))
        reach = self.reach(op, *ranges)
        return middle - reach, middle + reach

    def reach(self, op: Operation, /, *ranges: Range) -> Floats:
        """How far a result in float32 may lie from that of the ranges' middles, in steps."""

        def estimate(x: Tensor, low: Array, high: Array) -> Estimate:
            if not x.quantization:
                return Estimate(low, np.zeros(low.shape))
            rounding = FLOAT32.roundoff / 4 * (np.abs(low) + abs(x.quantization.zero_point))  # as in q·s − z·s
            sigma = ((high - low) / 2 / ELEMENT_SIGMAS + rounding) * x.quantization.scale
            return Estimate(x.quantization.dequantize(_middle(low, high)), sigma)

        operands = [estimate(x, *ends) for x, ends in zip(op.inputs, ranges, strict=True)]
        with np.errstate(all="ignore"):
            sigma = self.error(op, _IN_FLOAT32, self.golden(op, *(x.value for x in operands)), *operands)
        return np.asarray(ELEMENT_SIGMAS * np.nan_to_num(sigma, nan=np.inf) / quantization(op.output).scale)

    def finest_scale(self, op: Operation) -> float:
        return 0.0


class Choosing(Formula):
    """Each real result is one of its operands' values. It keeps a scale that they share, and rounds nothing."""

    rounds = False
    stepped = True

    def selects(self, op: Operation) -> bool:
        same_kind = any(x.element == op.output.element for x in op.inputs[:1]) or is_real(op.output)
        return same_kind and not self.is_rounded(op)

    def is_rounded(self, op: Operation) -> bool:
        return any(x.quantization not in (None, op.output.quantization) for x in op.inputs)

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats | float:
        if not self.is_rounded(op):
            return 0.0
        multipliers = [x.quantization.scale / quantization(op.output).scale for x in op.inputs if x.quantization]
        return np.asarray(np.max([_integers.window(np.array(one), steps) for one in multipliers], axis=0))

    def extremes(self, op: Operation, /, *ranges: Range) -> Range:
        lows, highs = zip(*ranges, strict=True)
        return self.steps(op, *lows), self.steps(op, *highs)

    def fixed_quantization(self, op: Operation, profile: Profile) -> Quantization | None:
        found = {x.quantization for x in op.inputs if x.quantization}
        return found.pop() if len(found) == 1 else None


class Moving(Choosing):
    """Each output is one of the values of its data, or a constant."""

    def __init__(self, function: Callable[..., Any], steering: Sequence[int] = ()) -> None:
        """`steering` has the places of the operands that are not data, and say where values go."""
        super().__init__(function)
        self.steering = steering

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        if any(x and x.sigma.any() for place, x in enumerate(operands) if place in self.steering):
            raise Unjudgeable(f"rounding may change where this {op.operator} takes its values from")
        moved = [x and (x.value if place in self.steering else x.sigma) for place, x in enumerate(operands)]
        return self.evaluate(op, moved)


def _own(op: Operation, found: Any) -> Array:
    return np.asarray(found[op.position] if isinstance(found, list | tuple) else found)


def _middle(low: Array, high: Array) -> Array:
    return low if low is high or low.dtype.kind != "f" else (low + high) / 2


def _wide(values: Array) -> Array:
    return values.astype(np.float64) if values.dtype.kind == "f" else values
