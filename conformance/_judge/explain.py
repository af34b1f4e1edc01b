"""A failed comparison in words: how wrong, and where."""

import math

import numpy as np
from numpy.typing import NDArray

from conformance._judge.compare import Comparison, shares
from conformance._judge.expected import RMS_SIGMAS

_AXES = {1: ("element",), 2: ("row", "column"), 3: ("plane", "row", "column"), 4: ("image", "channel", "row", "column")}
_SIDES = {"row": ("top", "bottom"), "column": ("left", "right")}
_BORDER = 3  # pixels
_CHANCE = 1e-4  # a pattern that scattered errors would form more often than this is not worth naming


def explain(comparison: Comparison) -> list[str]:
    outside = comparison.outside
    count = np.count_nonzero(outside)
    failing = {name: measure for name, measure in comparison.measures.items() if measure.fails}
    if count:
        lines = [f"{count:,} of {outside.size:,} elements are outside their limit"]
    elif "rms_sigmas" in failing:
        lines = [
            f"each element is within its limit, but the RMS error is {failing['rms_sigmas'].used:.3g} times its own"
        ]
    else:
        lines = ["each element is within its limit, but the errors lean one way"]
    shown = {name: comparison.measures[name] for name in ("max_abs_error", "max_error", "fail_ratio")} | failing
    figures = {name: format(m.value, "," if isinstance(m.value, int) else ".4g") for name, m in shown.items()}
    # Each element has a limit of its own, so the widest of them would tell nothing.
    lines.append(
        ", ".join(
            f"{name} {figures[name]}" + f" (over its limit of {m.limit:.3g})" * m.fails for name, m in shown.items()
        )
    )

    size = np.abs(comparison.error)
    used = shares(size, comparison.limit)
    worst = np.unravel_index(np.argmax(np.where(used == used.max(), size, -1)), size.shape)
    lines.append(
        f"worst at {list(map(int, worst))}: device {_shown(comparison.output[worst])}, "
        f"golden {_shown(comparison.expected.golden[worst])}, "
        f"off by {size[worst]:.3g} where {comparison.limit[worst]:.3g} is allowed"
    )
    sigma = comparison.expected.sigma
    wrong = outside if count else size > (0 if sigma is None else RMS_SIGMAS * sigma)
    lines.append(f"where: {locate(wrong)}")
    return lines + _blank(comparison, wrong) + _values(comparison, wrong)


def _shown(value: np.generic) -> str:
    return format(value, ".9g") if value.dtype.kind == "f" else str(value)


def locate(wrong: NDArray[np.bool_]) -> str:
    """The region of a tensor that holds all its wrong elements."""
    flat = np.flatnonzero(wrong)
    if flat.size == wrong.size:
        return "everywhere"
    if flat.size <= 1:
        return "one element"
    regions = [region for axis in range(wrong.ndim) if (region := _along(wrong, axis, flat.size))]
    tail = wrong.size - int(flat[0])
    # A short launch grid ends in mid-row, which no single axis describes.
    if tail <= wrong.size / 2 and flat.size >= 0.75 * tail and tail > wrong.shape[-1] and tail % wrong.shape[-1]:
        regions.insert(0, f"the last {tail:,} elements in memory order")
    if regions:
        return "only " + "; ".join(regions)
    if wrong.ndim == 4:
        for width in range(1, _BORDER + 1):
            inner = wrong[..., width:-width, width:-width]
            if not inner.any() and (1 - inner.size / wrong.size) ** flat.size < _CHANCE:
                edges = {"top": wrong[..., :width, width:-width], "bottom": wrong[..., -width:, width:-width]}
                edges |= {"left": wrong[..., width:-width, :width], "right": wrong[..., width:-width, -width:]}
                sides = ", ".join(side for side, edge in edges.items() if edge.any()) or "corners"
                return f"only the border, {width} wide ({sides})"
    return "everywhere" if flat.size > wrong.size / 10 else "scattered everywhere"


def _along(wrong: NDArray[np.bool_], axis: int, count: int) -> str | None:
    length, name = wrong.shape[axis], _AXES[wrong.ndim][axis] if wrong.ndim in _AXES else f"axis-{axis} slice"
    hit = np.flatnonzero(wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != axis)))
    first, last = int(hit[0]), int(hit[-1])
    width = last - first + 1
    stride = math.gcd(*np.diff(hit).tolist())
    if stride > 1 and len(hit) > 2 and stride ** -(len(hit) - 1.0) < 0.05:
        return f"one {name} in {stride}, from {name} {first}"
    if (width / length) ** min(count, 64) > _CHANCE and (width > 1 or length == 1):
        return None
    span = f"{name} {first}" if width == 1 else f"{name}s {first}–{last}"
    span += f" of {length}"
    if first > 0 and last < length - 1:
        return span
    if wrong.ndim == 4 and name in _SIDES:
        part = "border" if width <= _BORDER else "half" if abs(width / length - 0.5) < 0.05 else "side"
        return f"the {_SIDES[name][first > 0]} {part} ({span})"
    return f"the {'last' if first > 0 else 'first'} {name}{'s' * (width > 1)} ({span})"


def _blank(comparison: Comparison, wrong: NDArray[np.bool_]) -> list[str]:
    """Whole rows, columns or channels of zeros, which wrong values elsewhere would hide."""
    zero = comparison.output == 0
    for axis in range(zero.ndim if zero.ndim > 1 and (wrong & ~zero).any() else 0):
        others = tuple(other for other in range(zero.ndim) if other != axis)
        blank = zero.all(others, keepdims=True) & wrong.any(others, keepdims=True)
        if blank.any() and (region := locate(np.broadcast_to(blank, zero.shape))).startswith("only "):
            return [f"the output is 0, as if never written, in {region.removeprefix('only ')}"]
    return []


def _values(comparison: Comparison, wrong: NDArray[np.bool_]) -> list[str]:
    """What the wrong values have in common, if anything."""
    output, golden = comparison.output[wrong].astype(np.float64), comparison.expected.golden[wrong].astype(np.float64)
    if not np.isfinite(output).all():
        return [f"{np.count_nonzero(~np.isfinite(output)):,} of the wrong values are NaN or infinite"]
    if output.size < 8 or not np.isfinite(golden).all():
        return []
    if (output == output[0]).all():
        return [f"all the wrong values are {output[0]:.9g}"]
    error = output - golden
    if comparison.output.dtype.kind in "iu" and np.abs(error).max() == 1 and abs(error.mean()) > 0.9:
        return [f"the wrong values are one step too {'low, as if truncated' if error.mean() < 0 else 'high'}"]
    gain = float(error @ golden / (golden @ golden or 1.0))
    if np.linalg.norm(error - gain * golden) < 0.3 * np.linalg.norm(error):
        return [f"the wrong values are about {1 + gain:.7g} times the golden"]
    return []
