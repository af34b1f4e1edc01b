"""Numbers as pages show them."""

import math


def share(used: float) -> str:
    """How much of its limit an error takes up."""
    if used > 1:
        return "∞×" if used == math.inf else f"{used:.3g}×" if used < 1000 else f"{used:.0e}×"
    return f"{used:.0%}" if used >= 0.01 or used == 0 else "<1%"


def number(value: float | None) -> str:
    return "not finite" if value is None else f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{number(seconds * scale)} {unit}"
