"""Cases, and the tables that they come from."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from conformance._ir.formats import parse_format
from conformance._ir.profile import Profile
from conformance._run.exam import Body, Exam
from conformance._run.results import CaseName, Tier
from conformance._run.trial import Corners, Ending, Narrow, Trial
from conformance.suite._weights import Weights

Row = TypeVar("Row")
RowBody = Callable[[Exam, Row], Ending | None]

# Just under, at and just over the widths of vectors and tiles.
NEAR_TILES = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257)
FEW_NEAR_TILES = (1, 3, 7, 8, 9, 15, 16, 17, 31, 33, 65, 129)
# Mostly 1, so that a device without batches still meets most of the other sizes.
BATCHES = (1, 1, 2, 1, 1, 3, 1, 1, 5, 1, 1, 9)
# Past registers of 3, 8 and 16 bits, by so much that what is left in the register is still a plausible size.
PAST_REGISTERS = (2**3 + 3, 2**8 + 3, 2**16 + 3)


def any_profile(profile: Profile) -> bool:
    return True


def floats(profile: Profile) -> bool:
    return not profile.quantized


def integers(profile: Profile) -> bool:
    return profile.quantized


def powers_of_two(profile: Profile) -> bool:
    return profile.power_of_two


def wide_range(profile: Profile) -> bool:
    """Float profiles with float32's exponents throughout."""
    formats = (profile.operand, profile.accumulator, profile.result)
    return floats(profile) and all(parse_format(name).exponent_bits == 8 for name in formats)


def sums_long(profile: Profile) -> bool:
    """A 16-bit accumulator may stall or overflow on thousands of positive terms, so any answer would pass."""
    return profile.quantized or parse_format(profile.accumulator).significand_bits > 16


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    tier: Tier
    quick: bool
    applies: Callable[[Profile], bool]
    body: Body
    weights: Weights | None = None
    operator: str | None = None
    """It is only for devices that claim this one."""
    later: bool = False
    """Whether it came after the first release, and so is only for devices that set `operators`."""
    plain: bool = False
    """Whether it is the operator's one plain case, which is core for a device that names the operator."""
    optional_in: Callable[[Profile], bool] | None = None
    """The profiles in which a plain case is not core after all."""
    corners: Corners = "never"
    draws: bool = False
    """Whether Hypothesis draws its programs."""
    narrow: Narrow | None = None

    def named_for(self, profile: Profile) -> CaseName:
        case_id = f"{self.group}/{self.name}[{profile.name}]"
        return CaseName(id=case_id, group=self.group, profile=profile.name, tier=self.tier)

    def trial(self, general: Trial) -> Trial:
        """With what this case has to say."""
        return replace(
            general, premises=replace(general.premises, drawn=True), corners=self.corners, narrow=self.narrow
        )


class Group:
    def __init__(self, name: str) -> None:
        self.name = name
        self.members: list[Case] = []

    def cases(
        self,
        table: Mapping[str, Row],
        *,
        tier: Tier = "extended",
        quick: int | Collection[str] = (),
        applies: Callable[[Profile], bool] = any_profile,
        **traits: Any,
    ) -> Callable[[RowBody[Row]], RowBody[Row]]:
        """Make a case of each row. Level `quick` has the core cases, and the rows named or else every nth.

        `traits` are further fields of `Case`.
        """
        chosen = list(table)[quick - 1 :: quick] if isinstance(quick, int) else quick
        assert set(chosen) <= set(table)

        def register(body: RowBody[Row]) -> RowBody[Row]:
            for name, row in table.items():
                is_quick = tier == "core" or name in chosen
                weights = row if isinstance(row, Weights) else None
                self.members.append(
                    Case(self.name, name, tier, is_quick, applies, _bound(body, row), weights, **traits)
                )
            return body

        return register


def _bound(body: RowBody[Row], row: Row) -> Body:
    return lambda exam: body(exam, row)


def sweep(sizes: Sequence[int], axes: int) -> Iterator[tuple[int, ...]]:
    """A batch and a size for each axis. Every axis takes every size once, and no row is large in all of them."""
    for row, batch in zip(range(len(sizes)), itertools.cycle(BATCHES)):
        yield batch, *(sizes[(row + axis * len(sizes) // axes) % len(sizes)] for axis in range(axes))


def all_pairs(*factors: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """Rows in which each value of any factor meets each value of any other: an orthogonal array over a prime."""
    prime = next(p for p in (3, 5, 7, 11) if p >= max(len(factors), *map(len, factors)))
    for first, step in itertools.product(range(prime), repeat=2):
        yield tuple(factor[(first + column * step) % prime % len(factor)] for column, factor in enumerate(factors))


def label(*sizes: int | Sequence[int]) -> str:
    """Sizes as part of a case's name: 3x5."""
    return "x".join(str(size) if isinstance(size, int) else label(*size) for size in sizes)
