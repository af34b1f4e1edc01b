"""The largest and smallest values along axes, and their indices. See docs/limits/reductions.md."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.tensors import is_real
from conformance._spec._floats import ELEMENT_SIGMAS, Arithmetic, Estimate
from conformance._spec._rows import as_rows
from conformance._spec.formula import Array, Choosing
from conformance._spec.spec import specify
from conformance_golden import reductions


class _Ranking(Choosing):
    def in_integers(self, op: Operation) -> bool:
        """A scale changes no order, so indices follow from the stored values."""
        return True

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats | float:
        if np.isnan(operands[0].value).any():
            raise Unjudgeable(f"ONNX does not say how {op.operator} ranks NaN")
        return self.doubt(op, value, *operands)

    def doubt(self, op: Operation, value: Array, x: Estimate, *more: Estimate | None) -> Floats | float:
        """The value of a rank lies between that rank's among the lowest legal operands, and among the highest."""
        if not x.sigma.any():
            return 0.0
        rest = [other.value if other else None for other in more]
        low, high = (self.evaluate(op, [end, *rest]) for end in _ends(x))
        return np.where(np.isinf(value), 0.0, np.maximum(high - value, value - low) / _tail(x))


class _Placing(_Ranking):
    """One of its outputs holds the indices of the first ranks along an axis."""

    jumps = True

    @abstractmethod
    def descends(self, op: Operation) -> bool: ...

    def selects(self, op: Operation) -> bool:
        return False

    def tipped(self, op: Operation, value: Array, /, *operands: Estimate) -> list[Array]:
        return [] if is_real(op.output) else [self._rival(op, value, operands[0])]

    def settled(self, op: Operation, value: Array, answer: Array, /, *operands: Estimate) -> Array:
        chosen, legal = self._rows(op, answer), self._rows(op, value).copy()
        for rank, rivals in enumerate(_rivals(operands[0], self._axis(op), self.descends(op), chosen.shape[1])):
            index = chosen[:, [rank]]
            allowed = (rivals & (np.arange(rivals.shape[1]) == index)).any(-1)
            legal[allowed, rank] = index[allowed, 0]
            legal[(chosen[:, :rank] == index).any(-1), rank] = -1  # no index may come twice
        return self._from_rows(op, legal, value)

    def distance(self, op: Operation, value: Array, x: Estimate) -> Floats:
        return np.asarray(np.abs(self._rival(op, value, x) - value), np.float64)

    def _rival(self, op: Operation, value: Array, x: Estimate) -> Array:
        """For each index, the farthest one whose value could have its rank."""
        farthest = self._rows(op, value).copy()
        for rank, rivals in enumerate(_rivals(x, self._axis(op), self.descends(op), farthest.shape[1])):
            apart = np.abs(np.arange(rivals.shape[1]) - farthest[:, [rank]]) * rivals
            farthest[:, rank] = np.where(apart.any(-1), apart.argmax(-1), farthest[:, rank])
        return self._from_rows(op, farthest, value)

    def _axis(self, op: Operation) -> int:
        return int(self.attribute(op, "axis"))

    def _kept(self, op: Operation) -> list[int]:
        """The output's shape, with the axis kept."""
        shape = list(op.inputs[0].shape)
        shape[self._axis(op)] = op.output.size * shape[self._axis(op)] // op.inputs[0].size
        return shape

    def _rows(self, op: Operation, indices: Array) -> Array:
        return as_rows(indices.reshape(self._kept(op)), [self._axis(op)])

    def _from_rows(self, op: Operation, rows: Array, like: Array) -> Array:
        moved = np.moveaxis(like.reshape(self._kept(op)), self._axis(op), -1)
        return np.moveaxis(rows.reshape(moved.shape), -1, self._axis(op)).reshape(like.shape)


class _Index(_Placing):
    def __init__(self, function: Callable[..., Any], largest: bool) -> None:
        super().__init__(function)
        self.largest = largest

    def descends(self, op: Operation) -> bool:
        return self.largest

    def doubt(self, op: Operation, value: Array, x: Estimate, *more: Estimate | None) -> Floats:
        return self.distance(op, value, x)


class _TopK(_Placing):
    def descends(self, op: Operation) -> bool:
        return bool(self.attribute(op, "largest"))

    def selects(self, op: Operation) -> bool:
        return op.position == 0 and self.in_integers(op)

    def in_integers(self, op: Operation) -> bool:
        return bool(self.attribute(op, "sorted"))

    def settled(self, op: Operation, value: Array, answer: Array, /, *operands: Estimate) -> Any:
        return super().settled(op, value, answer, *operands) if self.attribute(op, "sorted") else None

    def doubt(self, op: Operation, value: Array, x: Estimate, *more: Estimate | None) -> Floats | float:
        sigma = self.distance(op, value, x) if op.position else super().doubt(op, value, x, *more)
        if self.attribute(op, "sorted"):
            return sigma
        # Each place may hold any of the k, and the RMS may be 2σ.
        axis = self._axis(op)
        spread = np.ptp(value.astype(np.float64), axis, keepdims=True) / (2 if value.dtype.kind == "f" else 1)
        return np.asarray(spread + np.broadcast_to(sigma, value.shape).max(axis, keepdims=True))


def _tail(x: Estimate) -> float:
    return ELEMENT_SIGMAS if x.value.dtype.kind == "f" else 1.0


def _ends(x: Estimate) -> tuple[Floats, Floats]:
    reach = _tail(x) * x.sigma
    return x.value - reach, x.value + reach


def _rivals(x: Estimate, axis: int, largest: bool, ranks: int) -> Iterator[Array]:
    """For each rank, the places in each row whose value could have it."""
    if not x.sigma.any():
        return
    low, high = (as_rows(end, [axis]) for end in _ends(x))
    low, high = (-high, -low) if largest else (low, high)
    least, most, unsure = np.sort(low), np.sort(high), low < high
    for rank in range(ranks):
        rivals = (high >= least[:, [rank]]) & (low <= most[:, [rank]])
        yield rivals & (rivals & unsure).any(-1, keepdims=True)  # a tie among exact values has its rule


specify("ReduceMax", _Ranking(reductions.reduce_max))
specify("ReduceMin", _Ranking(reductions.reduce_min))
specify("ArgMax", _Index(reductions.arg_max, largest=True))
specify("ArgMin", _Index(reductions.arg_min, largest=False))
specify("TopK", _TopK(reductions.top_k))
