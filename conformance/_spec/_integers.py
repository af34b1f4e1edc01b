"""What integer hardware may do near a tie, in steps of the output. See docs/limits.md."""

import math
from collections.abc import Sequence

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.formats import FLOAT32, Floats
from conformance._ir.profile import Profile, is_symmetric
from conformance._ir.tensors import Quantization, ends

Range = tuple[Floats, Floats]

MULTIPLIER_ERROR = 2.0**-14  # of the shortest fixed-point multipliers in use, which have 15 bits
EXACT_TIE = 2.0**-20
TABLE_WINDOW = 0.5  # for a function that comes from a table or a fixed-point series
# 16 bits are too many for an entry each. TFLite and TOSA interpolate in a table of 15-bit fractions.
TABLE_SEGMENTS = 512
TABLE_UNIT = 2.0**-15


def window(multiplier: Floats, steps: Floats, lost: Floats | float = 0.0, shorter_shift: bool = False) -> Floats:
    """For an integer that is scaled by a multiplier and a shift, and may be off by `lost` before that."""
    exponent = np.frexp(multiplier)[1]
    exponent = exponent + (shorter_shift & (exponent < -1))
    # Double rounding rounds once before a shift by -exponent bits, which moves a value by up to half of 2**exponent.
    shifted = EXACT_TIE + np.where(exponent < 0, np.ldexp(0.5, exponent), 0.0)
    return np.asarray(shifted + multiplier * lost + MULTIPLIER_ERROR * np.abs(steps))


def float32_roundoff(terms: int) -> float:
    """The share of its terms' magnitudes that a sum may lose in float32. ONNX defines QDQ graphs by that arithmetic."""
    return max(16.0, math.sqrt(terms) / 2) * FLOAT32.roundoff


def largest_offset(stored: Floats, quantization: Quantization) -> float:
    return float(max(stored.max() - quantization.zero_point, quantization.zero_point - stored.min()))


def covering(low: float, high: float, profile: Profile, finest: float = 0.0) -> Quantization:
    if not math.isfinite(high - low):
        raise Unjudgeable(f"{profile.operand} cannot hold NaN or infinity")
    (lowest, highest), low, high = ends(profile.operand), min(low, 0.0), max(high, 0.0)
    if not is_symmetric(profile):
        scale = float(np.float32(max((high - low) / (highest - lowest), finest) or 1.0))
        return Quantization(scale, round(lowest - low / scale), dtype=profile.operand)
    half = (highest - lowest + 1) // 2
    if profile.power_of_two:
        scale = power_of_two_from(max(-low / half, high / half, finest) or 1.0)
    else:
        scale = float(np.float32(max(-low / half, high / (half - 1), finest) or 1.0))
    return Quantization(scale, lowest + half, dtype=profile.operand)


def probabilities(profile: Profile) -> Quantization:
    """The one that runtimes fix for results from 0 to 1."""
    lowest, highest = ends(profile.operand)
    zero_point = (lowest + highest + 1) // 2 if is_symmetric(profile) else lowest
    return Quantization(1 / (highest + 1 - zero_point), zero_point, dtype=profile.operand)


def within_one(profile: Profile) -> Quantization:
    """The one that runtimes fix for results from −1 to 1."""
    lowest, highest = ends(profile.operand)
    half = (highest - lowest + 1) // 2
    return Quantization(1 / half, lowest + half, dtype=profile.operand)


def power_of_two_from(value: float) -> float:
    """The smallest one that is not below the value."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(1.0, exponent - (fraction == 0.5))


def lost_to_a_shift(units: Sequence[float], terms: int = 1) -> float:
    """Double rounding moves a product, or a mean of so many terms, by less than this.

    A window at a border has fewer terms, and a mean's multiplier may be a bit shorter.
    """
    return math.prod(units[:2]) * min(1.0, 8 / terms)
