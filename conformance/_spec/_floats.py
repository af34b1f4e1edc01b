"""A float profile's arithmetic, and the errors that its roundings and sums may make. See docs/limits.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conformance._base.blocks import blockwise
from conformance._base.errors import Unjudgeable
from conformance._ir.formats import FLOAT32, Floats, Format, ieee, parse_format
from conformance._ir.profile import plain_operand
from conformance._ir.program import Program

ELEMENT_SIGMAS = 16.0


@dataclass(frozen=True)
class Premises:
    """What the limits may take for granted."""

    drawn: bool = False
    """The data is the suite's own, whose terms vary, so that rounding errors scatter, and which keeps within range."""
    ieee_ranges: bool = False
    """Every format keeps its highest exponent for infinity, as case set 1 had it of E4M3 too."""


@dataclass(frozen=True)
class Estimate:
    value: Floats
    sigma: Floats
    """For integers and booleans: how far off each may be at most, since a real value decided it by a hair."""

    def pushed(self, side: int) -> Floats:
        """Real values, as far up or down as a device is likely to take any of them."""
        return self.value + side * ELEMENT_SIGMAS / 2 * self.sigma if self.value.dtype.kind == "f" else self.value


class Arithmetic:
    """The least accurate correct device, for one program."""

    def __init__(self, program: Program, premises: Premises, roundings: int) -> None:
        def number(name: str) -> Format:
            found = parse_format(name)
            return ieee(found.exponent_bits, found.significand_bits) if premises.ieee_ranges else found

        self.profile = program.profile
        self.drawn = premises.drawn
        self.accumulator = number(self.profile.accumulator)
        self.result = number(self.profile.result).narrowed_to(self.accumulator)
        if any(y.element == "float16" for operation in program.operations for y in operation.outputs):
            self.result = self.result.narrowed_to(number("float16"))
        self.operand = number(plain_operand(self.profile)).narrowed_to(self.result)
        self.truncates = self.profile.rounding == "toward-zero"
        self.alone = roundings <= 1
        """Whether a compiler has no other rounding operation to regroup this one with."""

    def roundoff(self, number: Format) -> float:
        return number.roundoff * (2 if self.truncates else 1)

    def holds(self, values: NDArray[Any]) -> bool:
        """Whether their dtype alone shows that they need no rounding."""
        return self.operand == FLOAT32 and values.dtype.itemsize <= 4

    def require_fit(self, values: Floats, number: Format) -> None:
        if max(values.max(), -values.min()) <= number.largest:
            return
        peak = float(np.abs(values).max(where=np.isfinite(values), initial=0.0))
        if peak > number.largest:
            raise Unjudgeable(
                f"values reach {peak:.3g}, but {self.profile} ends at {number.largest:.5g}: scale the data"
            )

    def given(self, values: NDArray[Any]) -> Estimate:
        """An input or a constant, which the device may store in its narrowest format."""
        if values.dtype.kind != "f":
            return Estimate(np.atleast_1d(values), np.zeros(np.shape(values) or 1))
        value = np.atleast_1d(np.asarray(values, np.float64))
        if self.holds(values):  # nothing to round, as for most of the suite's data
            size, sigma = np.abs(np.atleast_1d(values)), np.zeros(value.shape)
            if self.profile.flush_to_zero and not size.min(initial=1) >= FLOAT32.smallest_normal:
                np.copyto(sigma, size, where=(size < FLOAT32.smallest_normal) & (size > 0))
            return Estimate(value, sigma)
        return self.rounded(Estimate(value, np.zeros(value.shape)), self.operand)

    def rounded(self, x: Estimate, number: Format) -> Estimate:
        # A legal error may carry it to infinity.
        self.require_fit(x.value if self.drawn else blockwise(lambda v, s: np.abs(v) + 2 * s, x.value, x.sigma), number)
        # Rounding to nearest moves a value no further than to the nearest number. In a longer program that is known
        # only for integers: a compiler may regroup the arithmetic, and so round other values.
        is_known, least = self.alone or whole(x.value), number.smallest_normal

        def with_rounding(value: Floats, sigma: Floats) -> Floats:
            size = np.abs(value)
            reach = size + sigma
            spacing = number.spacing(reach)
            if self.truncates:
                added = np.where((sigma == 0) & (number.round(value) == value), 0.0, spacing)
            else:
                added = np.minimum(spacing / 2, np.abs(number.round(value) - value) + sigma if is_known else reach)
            if self.profile.flush_to_zero and (subnormal := size - ELEMENT_SIGMAS * sigma < least).any():
                np.maximum(added, np.minimum(size, least), out=added, where=subnormal)
            added += sigma
            added[size == np.inf] = 0  # an infinity, as in a mask, is exact in every format
            return added

        return Estimate(x.value, blockwise(with_rounding, x.value, x.sigma))

    def summed(
        self,
        count: int,
        partial: Floats,
        energy: Floats,
        *,
        integers: bool,
        growth: Floats | None = None,
        alike: Floats | float = 1.0,
    ) -> Floats:
        """The error of adding terms one by one, given the size of the partial sums and the terms' sum of squares.

        `growth` is the sum's size in terms, where that is known to be less than their count. `alike` is how many terms,
        on average, are rounded the same way as any one of them.
        """
        self.require_fit(partial if self.drawn else np.maximum(partial, np.sqrt(energy)), self.accumulator)
        roundoff: Floats | float = self.accumulator.roundoff
        if count == 1:  # nothing is added, and the product's rounding is the result's
            roundoff = FLOAT32.roundoff
        elif integers:  # they add exactly while they stay in range
            in_range = partial + 6 * np.sqrt(energy) <= 2**self.accumulator.significand_bits
            roundoff = np.where(in_range, FLOAT32.roundoff, roundoff)

        def error(partial: Floats, energy: Floats, roundoff: Floats, growth: Floats, alike: Floats) -> Floats:
            scattered = roundoff / 2 * (np.sqrt((count + 2) * (partial**2 / 3 + energy / 6)) + np.sqrt(energy))
            if self.truncates:  # all errors lean one way already
                return np.asarray(2 * scattered + count * roundoff * (partial + np.sqrt(energy)))
            return np.asarray(scattered * np.sqrt(alike) + (growth * roundoff) ** 2 / 8 * partial)

        return blockwise(error, partial, energy, roundoff, count if growth is None else growth, alike)


def whole(*arrays: Floats) -> bool:
    samples = [array.flat[:64] for array in arrays]  # these settle it at once for most data
    return all(np.array_equal(np.rint(array), array) for array in (*samples, *arrays))
