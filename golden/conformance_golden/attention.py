"""Attention and rotary embeddings. Inside, tensors are (batch, heads, tokens, a head's size)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    lengths: Array | None = None,
    *,
    scale: float | None = None,
    is_causal: int = 0,
    softcap: float = 0.0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    softmax_precision: int = 0,
) -> list[Array]:
    """The result, the keys and values with their past, and one stage of the scores."""
    query, keys, values = (
        by_head(q, q_num_heads),
        cached(past_key, k, kv_num_heads),
        cached(past_value, v, kv_num_heads),
    )
    heads, past = query.shape[1], 0 if past_key is None else past_key.shape[2]
    scores = query @ shared(keys, heads).swapaxes(2, 3) * (1 / math.sqrt(query.shape[3]) if scale is None else scale)
    capped = softcap * np.tanh(scores / softcap) if softcap > 0 else scores
    masked = capped + bias(scores.shape, mask, is_causal, past, lengths)
    weights = softmax(masked)
    y = as_given(weights @ shared(values, heads), q.ndim)
    return [y, keys, values, (scores, capped, masked, weights)[qk_matmul_output_mode]]


def by_head(x: Array, heads: int) -> Array:
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def as_given(y: Array, rank: int) -> Array:
    return y if rank == 4 else y.swapaxes(1, 2).reshape(len(y), y.shape[2], -1)


def cached(past: Array | None, new: Array, heads: int) -> Array:
    return by_head(new, heads) if past is None else np.concatenate([past, by_head(new, heads)], axis=2)


def shared(x: Array, heads: int) -> Array:
    """Neighbouring query heads share one head of keys and values."""
    return x.repeat(heads // x.shape[1], axis=1)


def bias(shape: tuple[int, ...], mask: Array | None, is_causal: int, past: int, lengths: Array | None) -> Array:
    """What is added to scores of this shape: −∞ where a query does not see a key."""
    queries, keys = shape[2:]
    query, key = np.arange(queries)[:, None], np.arange(keys)
    valid = np.array(keys) if lengths is None else lengths.reshape(-1, 1, 1, 1)
    seen = key < valid
    if is_causal:
        seen = seen & (key <= query + (past if lengths is None else valid - queries))
    added = np.zeros(keys) if mask is None else np.where(mask, 0.0, -np.inf) if mask.dtype == bool else mask
    return np.where(seen, widened(added, keys, -np.inf), -np.inf)


def widened(mask: Array, keys: int, fill: float) -> Array:
    return np.pad(mask, [*[(0, 0)] * (mask.ndim - 1), (0, keys - mask.shape[-1])], constant_values=fill)


def softmax(scores: Array) -> Array:
    """A query that sees no key gets zeros."""
    top = scores.max(axis=-1, keepdims=True)
    powers: Array = scores - np.where(top == -np.inf, 0, top)
    np.exp(powers, out=powers)
    powers /= np.maximum(powers.sum(axis=-1, keepdims=True), 1)
    return powers


def rotary_embedding(
    x: Array,
    cos: Array,
    sin: Array,
    positions: Array | None = None,
    *,
    interleaved: int = 0,
    rotary_embedding_dim: int = 0,
    num_heads: int = 0,
) -> Array:
    """Turns pairs of values, which are neighbours or half of the turned part apart."""
    y = by_head(x, num_heads).copy()
    cos, sin = (table[:, None] if positions is None else table[positions][:, None] for table in (cos, sin))
    first, second = pairs(rotary_embedding_dim or y.shape[3], interleaved)
    a, b = y[..., first], y[..., second]
    y[..., first], y[..., second] = cos * a - sin * b, sin * a + cos * b
    return as_given(y, x.ndim)


def pairs(turned: int, interleaved: int) -> tuple[slice, slice]:
    return (
        (slice(0, turned, 2), slice(1, turned, 2)) if interleaved else (slice(turned // 2), slice(turned // 2, turned))
    )
