"""The legal error of a sum of products in a float profile. See docs/limits/products.md."""

import math
from collections.abc import Callable

import numpy as np

from conformance._base.blocks import blockwise, spread
from conformance._ir.formats import Floats, Format
from conformance._spec._floats import Arithmetic, Estimate, whole
from conformance._spec._repeats import alike, growth, leaning, lookalikes, sampled

Sums = Callable[[Floats, Floats], Floats]
_TINY = np.finfo(float).tiny


def accumulated(
    arithmetic: Arithmetic,
    sums: Sums,
    x: Floats,
    weights: Floats,
    bias: Estimate | None,
    products: Floats,
    *,
    count: int,
    drift: Floats,
    same: Floats | float,
) -> Floats:
    """What adding `count` products may lose. `products` is the size of their total, and `drift` of a partial sum."""
    start = bias or Estimate(np.zeros(1), np.zeros(1))
    energy = sums(x**2, weights**2)
    partial = blockwise(
        lambda total, drift, start: np.maximum(total, drift) + start, products, drift, np.abs(start.value)
    )
    # Terms of both signs keep the sum near their own size, so they do not vanish beside it.
    grown = blockwise(lambda p, e: np.minimum(count, p / np.sqrt(e / max(count, 1) + _TINY)), partial, energy)
    integers = whole(x, weights, start.value)
    sigma = start.sigma + arithmetic.summed(count, partial, energy, integers=integers, growth=grown, alike=same)
    if bias is None:
        return sigma
    return arithmetic.rounded(Estimate(products, sigma), arithmetic.result).sigma  # it may be stored before the bias


def carried(sums: Sums, x: Estimate, weights: Estimate, *, computed: bool = True) -> Floats:
    """The operands' errors, counted twice: as independent of each other, and as all leaning one way.

    Those of constant weights can lean only toward zero or away. Those of `computed` ones can also lean up or down.
    """
    variance = np.zeros(1)
    if x.sigma.any():
        variance = sums(x.sigma**2, weights.value**2)
        variance += sums(x.sigma, weights.value) ** 2
    if weights.sigma.any():
        variance = variance + sums(x.value**2, weights.sigma**2)
        variance += sums(x.value, np.copysign(weights.sigma, weights.value)) ** 2
        if computed:
            variance += sums(x.value, weights.sigma) ** 2 + sums(x.sigma, weights.sigma) ** 2
    return np.sqrt(variance, out=variance)


def carried_by_integers(sums: Sums, a: Estimate, b: Estimate) -> Floats:
    """Their σ is a bound."""
    size_a, size_b = (np.abs(x.value.astype(np.float64)) for x in (a, b))
    return sums(a.sigma, size_b + b.sigma) + sums(size_a, b.sigma)


def matrix_error(arithmetic: Arithmetic, a: Estimate, b: Estimate, value: Floats) -> Floats:
    """σ of `value`, the product of two stacks of matrices."""
    if value.dtype.kind != "f":
        return carried_by_integers(np.matmul, a, b)
    rows, columns = (np.where(np.isfinite(x.value), x.value, 0.0) for x in (a, b))
    # How far a partial sum strays for the mean row, and for the mean column, though the total may be small.
    by_column = np.abs((rows.mean(axis=-2)[..., None] * columns).cumsum(axis=-2)).max(axis=-2, keepdims=True)
    by_row = np.abs((rows * columns.mean(axis=-1)[..., None, :]).cumsum(axis=-1)).max(axis=-1, keepdims=True)
    same = 1.0 if arithmetic.drawn else matrix_alike(arithmetic.accumulator, a.value, b.value, value)
    count, drift = rows.shape[-1], np.maximum(by_column, by_row)
    own = accumulated(arithmetic, np.matmul, a.value, b.value, None, np.abs(value), count=count, drift=drift, same=same)
    return own + carried(np.matmul, a, b)


def matrix_alike(accumulator: Format, a: Floats, b: Floats, value: Floats) -> Floats:
    """Products repeat where both a row's values and a column's do. A sample of the sums shows any other reason."""
    terms, resolution = a.shape[-1], accumulator.roundoff * growth(value, a, b)

    def repeats(lines: Floats) -> Floats:
        found = lookalikes(lines.reshape(-1, terms), resolution).reshape(lines.shape)
        return np.asarray(found.sum(axis=-1) / np.maximum(np.count_nonzero(lines, axis=-1), 1))

    stack, columns = value.shape[:-2], b.swapaxes(-1, -2)
    places = [np.unravel_index(index, stack) for index in sampled(math.prod(stack))]
    left, right = (np.broadcast_to(x, (*stack, *x.shape[-2:])) for x in (a, columns))
    some = [left[at][sampled(a.shape[-2]), None] * right[at][sampled(b.shape[-1])] for at in places]
    least = leaning(np.reshape(some, (-1, terms)), accumulator)
    return alike(np.minimum(repeats(a)[..., None], repeats(columns)[..., None, :]), terms, least)


def each(change: Callable[[Floats], Floats], x: Estimate) -> Estimate:
    """Its values and their σ, moved in the same way."""
    return Estimate(change(x.value), change(spread(x.sigma, x.value.shape)))
