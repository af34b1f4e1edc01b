"""All that the judge may ask of an operator. A method gets one value for each of the operation's `inputs`."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from conformance._base.families import import_families
from conformance._ir.formats import Floats, Format
from conformance._ir.operations import Initializer, Operation
from conformance._ir.profile import Profile
from conformance._ir.tensors import Quantization, Tensor, quantization
from conformance._spec._floats import ELEMENT_SIGMAS, Arithmetic, Estimate, Premises
from conformance._spec._integers import Range, covering

__all__ = ["ELEMENT_SIGMAS", "Arithmetic", "Estimate", "Premises", "Range", "Spec", "covering", "spec_of"]

Kind = TypeVar("Kind", bound=type["Spec"])
_SPECS: dict[str, "Spec"] = {}


class Spec(ABC):
    """What decides a limit is abstract. The rest describes an operator that has no such feature."""

    rounds = True
    """False where it only selects or moves values."""
    exact_in_integers = True
    """False where even integers go through real arithmetic, so that `error` must be asked."""
    is_layer = False
    """Whether it multiplies by weights. Such operations count toward a graph's depth, and its GOPS."""
    has_inner_steps = False
    """Whether it may err by more than its operands' roundings, one sum and its result's rounding account for.

    A deep graph's reference run then asks `error` how much.
    """
    has_corners = False
    jumps = False
    """Whether even a real result is a step function of the operands."""
    decodes = False
    """Whether it makes real values of stored integers, with its second operand as their scale."""
    stepped = True
    """Whether integer profiles cover it, in any form."""
    exact: Collection[str] = ()
    """The roles of real constants that no profile rounds, since they describe geometry."""

    @abstractmethod
    def golden(self, op: Operation, /, *values: NDArray[Any]) -> NDArray[Any]:
        """Its formula, for real values in float64, and for integers in their own dtype."""

    def terms(self, op: Operation) -> int:
        """How many terms each output element sums."""
        return 1

    # In a float profile

    def is_rounded(self, op: Operation) -> bool:
        """As `rounds`, where that depends on an attribute or on the output."""
        return self.rounds

    @abstractmethod
    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        """σ of the golden `value`, before the result is rounded."""

    def total(self, op: Operation, value: Floats) -> Floats:
        """What its accumulator holds in the end."""
        return value

    def alike(self, op: Operation, accumulator: Format, value: Floats, /, *values: Floats) -> Floats | float:
        """For each output, how many of its terms an accumulator rounds the same way as any one of them."""
        return 1.0

    def tail(self, op: Operation, arithmetic: Arithmetic) -> float:
        """How many σ an element may be off in a program that holds this operation."""
        return ELEMENT_SIGMAS

    def own_tail(self, op: Operation, arithmetic: Arithmetic) -> float | None:
        """What takes the place of that for its own output."""
        return None

    def transform_roundoff(self, op: Operation) -> float:
        """What a fast algorithm adds to each addition's relative error, in a deep graph's reference run."""
        return 0.0

    def scaled(self, op: Operation, reach: float, /, *samples: Sequence[Floats]) -> Operation:
        """For a profile with scaled operands. The scales cover this share of what `samples` hold for each input."""
        return op

    # In a user's own model

    def selects(self, op: Operation) -> bool:
        """Whether each result is one of its operands' values, and grows with them."""
        return False

    def tipped(self, op: Operation, value: NDArray[Any], /, *operands: Estimate) -> list[NDArray[Any]]:
        """For a result that jumps: the farthest from `value` that it may be, when the operands err."""
        return [
            self.golden(op, *(x.pushed(side * (-1) ** place) for place, x in enumerate(operands))) for side in (1, -1)
        ]

    def settled(self, op: Operation, value: NDArray[Any], answer: NDArray[Any], /, *operands: Estimate) -> Any:
        """For indices: the golden, with the device's choice wherever the values at that index allow it. Else None."""
        return None

    def kernel_error(self, op: Operation, units: Sequence[float], peaks: Sequence[float]) -> float:
        """What an integer kernel may lose before it rounds, as a real value. Infinite for one that takes a table.

        Each real operand has the size of its steps and its largest magnitude.
        """
        return math.inf

    # In an integer profile

    def in_integers(self, op: Operation) -> bool:
        """Whether the rest of this section covers the operation."""
        return self.stepped

    def with_weights(self, op: Operation, constants: Mapping[Tensor, NDArray[Any]]) -> Operation:
        """With the operand that is among these constants, and that converters store as weights, made an initializer."""
        return op

    def real(self, op: Operation, /, *stored: Floats) -> Floats:
        """Its real result, before it is rounded."""
        pairs = zip(op.inputs, stored, strict=True)
        return self.golden(op, *(x.quantization.dequantize(q) if x.quantization else q for x, q in pairs))

    def steps(self, op: Operation, /, *stored: Floats) -> Floats:
        """The same in steps of its output's scale."""
        result = self.real(op, *stored)
        result /= quantization(op.output).scale
        return result

    @abstractmethod
    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> Floats | float:
        """How near to a tie, in output steps, a result must be for a correct device to round it either way."""

    @abstractmethod
    def extremes(self, op: Operation, /, *ranges: Range) -> Range:
        """The lowest and highest `steps` for stored values within these ranges."""

    def quantized(self, op: Operation, profile: Profile, /, *samples: Sequence[Floats] | None) -> Operation:
        """It has quantised inputs: this does its constants. `samples` are each input's values, if it is computed."""
        return op

    def fixed_quantization(self, op: Operation, profile: Profile) -> Quantization | None:
        """Its output's, where that is not calibrated."""
        return None

    def finest_scale(self, op: Operation) -> float:
        """For a calibrated output. It keeps multipliers in the range that integer hardware takes."""
        return max(quantization(x).scale for x in op.inputs) / 64

    def passes(self, op: Operation, low: float, high: float) -> tuple[float, float]:
        """The part of its input's range that it does not discard."""
        return low, high


class Monotonic(Spec):
    """Monotonic or linear in each operand, so that its extremes lie at the ends of their ranges."""

    def extremes(self, op: Operation, /, *ranges: Range) -> Range:
        ends = [self.steps(op, *corner) for corner in itertools.product(*ranges)]
        return np.min(ends, axis=0), np.max(ends, axis=0)


class Selecting(Monotonic):
    """Each output is one of its input's values, or a constant. It keeps their errors, and their quantisation."""

    rounds = False

    def selects(self, op: Operation) -> bool:
        return True

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        return self.golden(op, operands[0].sigma)

    def steps(self, op: Operation, /, *stored: Floats) -> Floats:
        if any(x.value.dtype.kind == "f" for x in op.initializers.values()):
            return super().steps(op, *stored)
        return self.golden(op, stored[0] - quantization(op.output).zero_point)  # the scale stays, and so cancels

    def window(self, op: Operation, steps: Floats, /, *stored: Floats) -> float:
        return 0.0

    def quantized(self, op: Operation, profile: Profile, /, *samples: Sequence[Floats] | None) -> Operation:
        """Its real constants move onto the input's grid."""
        grid = quantization(op.inputs[0])
        return op.with_initializers(
            *(
                Initializer(x.role, np.asarray(grid.dequantize(grid.quantize(x.value)), np.float32), ignored=x.ignored)
                for x in op.initializers.values()
                if x.value.dtype.kind == "f"
            )
        )

    def fixed_quantization(self, op: Operation, profile: Profile) -> Quantization:
        return quantization(op.inputs[0])


def specifies(operator: str) -> Callable[[Kind], Kind]:
    def register(kind: Kind) -> Kind:
        specify(operator, kind())
        return kind

    return register


def specify(operator: str, spec: Spec) -> None:
    assert operator not in _SPECS
    _SPECS[operator] = spec


def specs() -> Mapping[str, Spec]:
    import_families("conformance._spec")
    return _SPECS


def spec_of(op: Operation) -> Spec:
    if op.operator not in specs():
        raise ValueError(f"the suite has no golden for the operator {op.operator!r}")
    return _SPECS[op.operator]
