"""Attention and rotary embeddings. See docs/limits/sequences.md."""

import math
from typing import Any

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import FLOAT32, Floats, parse_format
from conformance._ir.operations import Operation
from conformance._ir.tensors import Tensor
from conformance._spec._floats import ELEMENT_SIGMAS, Arithmetic, Estimate
from conformance._spec._steps import Product, each, padded, repeats, through
from conformance._spec.formula import Array, Formula
from conformance._spec.spec import specify
from conformance_golden import attention as golden

_VANISHED = 1e-30  # exp() clamps its argument in most libraries, somewhere below this
_NARROW_SOFTMAX = {10: "float16", 16: "bfloat16"}  # by ONNX's numbers for them
_BAND, _LEAST_QUERIES = 2**16, 32  # scores that are taken at once


class _Attention(Formula):
    is_layer = True

    def is_rounded(self, op: Operation) -> bool:
        return op.position not in (1, 2)

    def terms(self, op: Operation) -> int:
        """For the result, the values' terms and as many for the scores."""
        q, k, _, _, past = (*op.operands, None, None)[:5]
        assert isinstance(q, Tensor)
        if op.position == 0:
            return 2 * sum(x.shape[-2] for x in (k, past) if isinstance(x, Tensor))
        size = q.shape[-1] // (1 if len(q.shape) == 4 else int(self.attribute(op, "q_num_heads")))
        return size if op.position == 3 else 1

    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats:
        q, k, v, mask, past_key, past_value, lengths = padded(operands, 7)
        if any(x and x.value.dtype.kind != "f" and x.sigma.any() for x in (mask, lengths)):
            raise Unjudgeable("rounding may change which keys this Attention sees")
        keys, values = self._cached(op, past_key, k), self._cached(op, past_value, v)
        if op.position in (1, 2):
            return (keys, values)[op.position - 1].sigma
        query = each(lambda x: golden.by_head(x, self.attribute(op, "q_num_heads")), q)
        keys, values = (each(lambda x: golden.shared(x, query.value.shape[1]), one) for one in (keys, values))
        shape = (*query.value.shape[:3], keys.value.shape[2])
        past, causal = past_key.value.shape[2] if past_key else 0, self.attribute(op, "is_causal")
        added = np.broadcast_to(golden.bias(shape, mask and mask.value, causal, past, lengths and lengths.value), shape)
        is_real = mask and mask.value.dtype.kind == "f"
        of_mask = np.broadcast_to(golden.widened(mask.sigma, shape[3], 0), shape) if is_real else None
        times_keys = Product(arithmetic, each(lambda x: x.swapaxes(2, 3), keys))
        precision = _NARROW_SOFTMAX.get(self.attribute(op, "softmax_precision"))

        def stages(rows: slice) -> list[Estimate]:
            scores = self._scores(op, arithmetic, each(lambda x: x[:, :, rows], query), times_keys)
            capped = _capped(arithmetic, scores, self.attribute(op, "softcap"))
            masked, sigma = capped.value + added[:, :, rows], capped.sigma
            if of_mask is not None:
                sigma = sigma + of_mask[:, :, rows] + arithmetic.roundoff(arithmetic.result) / 2 * np.abs(masked)
            return [scores, capped, Estimate(masked, np.where(np.isfinite(masked), sigma, 0.0))]

        if op.position == 3:
            every, stage = stages(slice(None)), int(self.attribute(op, "qk_matmul_output_mode"))
            return every[stage].sigma if stage < 3 else _Softmax(arithmetic, every[2], precision).sigma()
        count = max(_BAND * shape[2] // math.prod(shape), _LEAST_QUERIES)
        bands = (slice(first, first + count) for first in range(0, shape[2], count))
        blended = [_Softmax(arithmetic, stages(rows)[2], precision).blend(values) for rows in bands]
        return golden.as_given(np.concatenate(blended, axis=2), q.value.ndim)

    def _cached(self, op: Operation, past: Estimate | None, new: Estimate) -> Estimate:
        heads = self.attribute(op, "kv_num_heads")
        if past:
            return each(lambda old, x: golden.cached(old, x, heads), past, new)
        return each(lambda x: golden.by_head(x, heads), new)

    def _scores(self, op: Operation, arithmetic: Arithmetic, query: Estimate, times_keys: Product) -> Estimate:
        """The scale is rounded, and may go into either operand, which is then rounded again."""
        given, roundoff = self.attribute(op, "scale"), arithmetic.roundoff(arithmetic.operand)
        scale = 1 / math.sqrt(query.value.shape[3]) if given is None else float(np.float32(given))
        scaled = Estimate(query.value * scale, abs(scale) * (query.sigma + roundoff / 2 * np.abs(query.value)))
        scores = times_keys(scaled)
        arithmetic.require_fit(scores.value, arithmetic.result)
        return Estimate(scores.value, scores.sigma + roundoff * np.abs(scores.value))


def _capped(arithmetic: Arithmetic, scores: Estimate, cap: float) -> Estimate:
    if cap <= 0:
        return scores
    capped = through(lambda x: cap * np.tanh(x / cap), scores)
    return Estimate(capped.value, capped.sigma + arithmetic.roundoff(arithmetic.result) * (cap + np.abs(capped.value)))


class _Softmax:
    """Whole or online. The latter rescales its sums as it goes, and so rounds twice for each key."""

    def __init__(self, arithmetic: Arithmetic, scores: Estimate, precision: str | None) -> None:
        self.arithmetic, self.weights = arithmetic, golden.softmax(scores.value)
        self.format = arithmetic.operand.narrowed_to(parse_format(precision or "float32"))
        roundoff = arithmetic.roundoff(arithmetic.result.narrowed_to(parse_format(precision or "float32")))
        seen = np.isfinite(scores.value)
        self.distance = np.where(seen, scores.value.max(-1, keepdims=True) - scores.value, np.inf)
        stored = (roundoff / 2 if precision else FLOAT32.roundoff) * np.abs(scores.value)
        self.exponent = np.where(seen, scores.sigma + roundoff * (2 + self.distance / 2) + stored, 0.0)
        self.common = (self.weights * self.exponent).sum(-1, keepdims=True)
        self.count = seen.shape[-1]
        self.energy = (self.weights**2).sum(-1, keepdims=True)
        self.growth = 1 / np.maximum(self.energy, 1 / self.count)
        self.alike = 1.0 if arithmetic.drawn else self._alike(seen.sum(-1, keepdims=True))
        self.total = self._summed(np.ones(1), self.energy)
        """The relative error of the sum that divides."""

    def sigma(self) -> Floats:
        """Of the weights. A row shares its sum, so the RMS averages over rows alone."""
        shared = self.total * (1 + 3 / math.sqrt(self.total.size))
        return self._moved(self.exponent + self.common + shared) + _VANISHED

    def blend(self, values: Estimate) -> Floats:
        """Of the weights times these values. An error that all weights share cancels, so each acts on v − y."""
        weights, v, arithmetic = self.weights, values.value, self.arithmetic
        y, size, squares = weights @ v, weights @ np.abs(v), v**2
        moved = self._moved(np.maximum(self.exponent, self.common))
        # In your own data, errors may go with the values. Cauchy and Schwarz bound that.
        shares = moved**2 if arithmetic.drawn else moved * moved.sum(-1, keepdims=True)
        spread = shares @ squares - 2 * y * (shares @ v) + y**2 * shares.sum(-1, keepdims=True)
        energy = weights**2 @ squares
        rounded = arithmetic.roundoff(self.format) * (np.sqrt(energy) + np.abs(y)) / 2
        summed = self._summed(size, energy) + self.total * np.abs(y)
        sigma = np.sqrt(np.maximum(spread, 0)) + rounded + summed + (weights + moved) @ values.sigma
        # Weights this small may all be flushed, or vanish beside the sum, and the RMS may be 2σ.
        least = max(self.format.smallest_normal, arithmetic.roundoff(arithmetic.accumulator))
        if (small := weights * (weights < least)).any():
            sigma += (small @ np.abs(v) + small.sum(-1, keepdims=True) * np.abs(y)) / 2
        return np.asarray(sigma + _VANISHED)

    def _moved(self, exponent: Floats) -> Floats:
        """σ of weights whose logarithms have this σ. None can pass 1."""
        reach = ELEMENT_SIGMAS * exponent
        if reach.max() < 1:  # the same, where no weight that has underflowed can come back
            return np.asarray(self.weights * np.expm1(reach) / ELEMENT_SIGMAS)
        highest = np.exp(np.minimum(reach - self.distance, 50)) * self.weights.max(-1, keepdims=True)
        return np.asarray(np.minimum(highest * -np.expm1(-reach) / ELEMENT_SIGMAS, 0.5))

    def _summed(self, partial: Floats, energy: Floats) -> Floats:
        return self.arithmetic.summed(
            2 * self.count, partial, energy, integers=False, growth=self.growth, alike=self.alike
        )

    def _alike(self, seen: Array) -> Floats:
        return repeats(np.maximum(seen, 1), np.ones(1), self.energy)


class _RotaryEmbedding(Formula):
    def sigma(self, op: Operation, arithmetic: Arithmetic, value: Array, /, *operands: Any) -> Floats:
        x, cos, sin, positions = padded(operands, 4)
        if positions and positions.sigma.any():
            raise Unjudgeable("rounding may change the positions of this RotaryEmbedding")
        heads = each(lambda a: golden.by_head(a, self.attribute(op, "num_heads")), x)
        cos, sin = (each(lambda a: (a[positions.value] if positions else a)[:, None], one) for one in (cos, sin))
        first, second = golden.pairs(2 * cos.value.shape[3], self.attribute(op, "interleaved"))

        def term(table: Estimate, part: slice) -> Floats:
            size, carried, factor = np.abs(heads.value[..., part]), heads.sigma[..., part], np.abs(table.value)
            rounding = arithmetic.roundoff(arithmetic.result) / 2 * size * factor
            return np.asarray(factor * carried + (size + carried) * table.sigma + rounding)

        sigma = heads.sigma.copy()
        sigma[..., first] = term(cos, first) + term(sin, second)
        sigma[..., second] = term(sin, first) + term(cos, second)
        return golden.as_given(sigma, x.value.ndim)


specify("Attention", _Attention(golden.attention))
specify("RotaryEmbedding", _RotaryEmbedding(golden.rotary_embedding))
