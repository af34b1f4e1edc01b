"""LSTM and GRU: σ goes through every step beside the state. See docs/limits/sequences.md."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import FLOAT32, Floats
from conformance._ir.operations import Operation
from conformance._spec._floats import Arithmetic, Estimate
from conformance._spec._siblings import Siblings
from conformance._spec._steps import Product, each, padded, through
from conformance._spec.formula import Array, Formula
from conformance._spec.spec import specify
from conformance_golden import recurrences as golden

Step = Callable[..., Sequence[Estimate]]
"""From a step's index and the states before it, the states after it."""


class _Way:
    """One direction's parameters, and the rounded steps of its cell."""

    def __init__(
        self, arithmetic: Arithmetic, index: int, functions: Sequence[golden.Activation], clip: float, *operands: Any
    ) -> None:
        self.arithmetic, self.functions, self.clip = arithmetic, functions, clip
        self.roundoff = arithmetic.roundoff(arithmetic.result)
        x, *parameters = operands
        w, self.r, b, self.peepholes = (one and each(lambda a: a[index], one) for one in parameters)
        self.fed = Product(arithmetic, each(np.transpose, w))(x)
        zero = Estimate(*np.zeros((2, len(w.value))))
        self.biases = _cut(b, 2) if b else [zero, zero]

    def recall(self, rows: slice) -> Callable[[Estimate], Estimate]:
        """The state times these rows of R. It is rounded to an operand first."""
        product = Product(self.arithmetic, each(lambda a: a[rows].T, self.r))
        roundoff = self.arithmetic.roundoff(self.arithmetic.operand)
        again = roundoff / 2 * (roundoff > self.roundoff)
        return lambda h: product(Estimate(h.value, h.sigma + again * np.abs(h.value)))

    def add(self, a: Estimate, b: Estimate) -> Estimate:
        """Of terms whose errors have different sources."""
        rounding = self.roundoff / 2 * np.maximum(np.abs(a.value), np.abs(b.value))
        return Estimate(a.value + b.value, np.hypot(a.sigma, b.sigma) + rounding)

    def times(self, a: Estimate, b: Estimate) -> Estimate:
        value = a.value * b.value
        sigma = np.hypot(a.value * b.sigma, (np.abs(b.value) + b.sigma) * a.sigma)
        return Estimate(value, sigma + self.roundoff / 2 * np.abs(value))

    def rest(self, gate: Estimate) -> Estimate:
        return Estimate(1 - gate.value, gate.sigma + self.roundoff / 2 * np.abs(1 - gate.value))

    def activated(self, which: int, x: Estimate, clipped: bool = True) -> Estimate:
        """The floor is for kernels that go through a polynomial, or from one function to another."""
        function, clip = self.functions[which], self.clip
        y = through((lambda a: function(a.clip(-clip, clip))) if clipped and clip < np.inf else function, x)
        return Estimate(y.value, y.sigma + (self.roundoff + FLOAT32.roundoff) / 2 * (1 + np.abs(y.value)))


class _Recurrence(Formula):
    is_layer = True
    activations: Sequence[str]
    _errors = Siblings()

    @abstractmethod
    def step(self, op: Operation, way: _Way) -> Step: ...

    def terms(self, op: Operation) -> int:
        """Each gate's, counted with the first output."""
        _, w, r = op.inputs[:3]
        return 1 if op.position else w.shape[1] // r.shape[2] * (w.shape[2] + r.shape[2])

    def error(self, op: Operation, arithmetic: Arithmetic, value: Floats, /, *operands: Estimate) -> Floats:
        every = self._errors.once(
            op,
            (arithmetic, *operands),
            lambda: self._unrolled(op, arithmetic, self.estimates(op, arithmetic, operands)),
        )
        return self._own(op, value, every)

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats:
        return self._own(op, value, self._unrolled(op, arithmetic, operands))

    def _own(self, op: Operation, value: Floats, every: Sequence[Floats]) -> Floats:
        found = every[op.position]
        if np.isfinite(value).all() and not np.isfinite(found).all():
            raise Unjudgeable(f"legal errors grow without bound in this {op.operator}")
        return np.array(found[..., found.shape[-1] // 2 :])

    def _unrolled(self, op: Operation, arithmetic: Arithmetic, operands: Sequence[Any]) -> Sequence[Floats]:
        x, w, r, b, lengths, initial_h, initial_c, peepholes = padded(operands, 8)
        if lengths and lengths.sigma.any():
            raise Unjudgeable(f"rounding may change the lengths of this {op.operator}'s sequences")
        (ways, _, hidden), count, layout = r.value.shape, len(self.activations), self.attribute(op, "layout")
        names, alphas, betas = (self.attribute(op, f"activation{end}") for end in ("s", "_alpha", "_beta"))
        functions, clip = golden.chosen(names or [*self.activations] * ways, alphas, betas), self.attribute(op, "clip")
        x = each(lambda a: a.swapaxes(0, 1), x) if layout else x
        steps = [
            self.step(op, _Way(arithmetic, way, functions[count * way :], clip, x, w, r, b, peepholes))
            for way in range(ways)
        ]

        def cell(way: int, step: int, *states: Floats) -> list[Floats]:
            """Each state is its values, and behind them their σ."""
            after = steps[way](step, *(Estimate(state[:, :hidden], state[:, hidden:]) for state in states))
            return [_joined(state) for state in after]

        initial = [one and _joined(one) for one in (initial_h, initial_c)[: count - 1]]
        shape, direction = (*x.value.shape[:2], 2 * hidden), self.attribute(op, "direction")
        return golden.unrolled(cell, initial, shape, lengths and lengths.value, direction, layout)


class _Lstm(_Recurrence):
    activations = golden.LSTM_ACTIVATIONS

    def step(self, op: Operation, way: _Way) -> Step:
        fed, recall = way.add(way.fed, way.add(*way.biases)), way.recall(slice(None))
        peepholes, coupled = way.peepholes and _cut(way.peepholes, 3), self.attribute(op, "input_forget")

        def gate(index: int, x: Estimate, c: Estimate) -> Estimate:
            return way.activated(0, way.add(x, way.times(peepholes[index], c)) if peepholes else x)

        def step(index: int, h: Estimate, c: Estimate) -> Sequence[Estimate]:
            to_i, to_o, to_f, to_c = _cut(way.add(each(lambda a: a[index], fed), recall(h)), 4)
            i = gate(0, to_i, c)
            f = way.rest(i) if coupled else gate(2, to_f, c)
            c = _kept(way, f, c, way.times(i, way.activated(1, to_c)), coupled)
            squashed = way.activated(2, c, clipped=False)
            if way.clip < np.inf:  # ONNX's text may be read to clip here too
                other = way.functions[2](c.value.clip(-way.clip, way.clip))
                squashed = Estimate(squashed.value, squashed.sigma + np.abs(other - squashed.value) / 2)
            return way.times(gate(1, to_o, c), squashed), c

        return step


class _Gru(_Recurrence):
    activations = golden.GRU_ACTIVATIONS

    def step(self, op: Operation, way: _Way) -> Step:
        fed, hidden = way.add(way.fed, way.biases[0]), way.r.value.shape[1]
        for_gates, for_candidate = way.recall(slice(2 * hidden)), way.recall(slice(2 * hidden, None))
        (b_z, b_r, b_h), late = _cut(way.biases[1], 3), self.attribute(op, "linear_before_reset")

        def step(index: int, h: Estimate) -> Sequence[Estimate]:
            (x_z, x_r, x_h), (h_z, h_r) = _cut(each(lambda a: a[index], fed), 3), _cut(for_gates(h), 2)
            z = way.activated(0, way.add(way.add(x_z, b_z), h_z))
            reset = way.activated(0, way.add(way.add(x_r, b_r), h_r))
            if late:
                recalled = way.times(reset, way.add(for_candidate(h), b_h))
            else:
                recalled = way.add(for_candidate(way.times(reset, h)), b_h)
            new = way.activated(1, way.add(x_h, recalled))
            # The gate's error acts on the difference of what it mixes.
            fresh = np.hypot((1 - z.value) * new.sigma, (np.abs(h.value - new.value) + new.sigma) * z.sigma)
            rounding = way.roundoff / 2 * (np.abs(h.value) + np.abs(new.value))
            value = (1 - z.value) * new.value + z.value * h.value
            return [Estimate(value, np.abs(z.value) * h.sigma + fresh + rounding)]

        return step


def _kept(way: _Way, forget: Estimate, c: Estimate, new: Estimate, coupled: bool) -> Estimate:
    """The next cell. Its old error adds in full, since a rounded weight errs the same way at every step."""
    kept = forget.value * c.value
    fresh = (np.add if coupled else np.hypot)(np.abs(c.value) * forget.sigma, new.sigma)
    rounding = way.roundoff / 2 * (np.abs(kept) + np.abs(kept + new.value))
    return Estimate(kept + new.value, np.abs(forget.value) * c.sigma + fresh + rounding)


def _cut(x: Estimate, count: int) -> list[Estimate]:
    size = x.value.shape[-1] // count
    return [Estimate(x.value[..., i : i + size], x.sigma[..., i : i + size]) for i in range(0, count * size, size)]


def _joined(x: Estimate) -> Floats:
    return np.concatenate([x.value, x.sigma], axis=-1)


specify("LSTM", _Lstm(golden.lstm))
specify("GRU", _Gru(golden.gru))
