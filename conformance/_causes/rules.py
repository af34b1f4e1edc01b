"""The conditions that tell failing operations from passing ones.

A rule is worth what it saves in bits: those needed to say which of the operations that meet it fail.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from conformance._run.clues import Casebook
from conformance._run.facts import Facts

_MOST_CONDITIONS = 3
_TILES = tuple(2**n for n in range(1, 9))
_ABSENT = -(2**62)
_BITS = {"trait": 5.0, "over": 7.0, "at most": 10.0, "is": 10.0, "ragged": 9.0, "remainder": 11.0}
_BITS_FOR_ANOTHER_NODE = 3.0
_NEAR_MISS = 3  # passes: one that differs from a failure in a single number says more than any other
_UNLIKELY = re.compile(r"\]$|it has no |is absent$|^group is 1$|NOTSET$")  # one of very many lists, or the usual thing

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Condition:
    kind: Literal["trait", "over", "at most", "is", "ragged", "remainder"]
    name: str
    number: int = 0
    remainder: int = 0

    def __str__(self) -> str:
        multiple = f"a multiple of {self.number:,}"
        if self.kind == "trait":
            return self.name
        if self.kind == "ragged":
            return f"{self.name} is {'odd' if self.number == 2 else f'not {multiple}'}"
        if self.kind == "remainder":
            return f"{self.name} is {f'{self.remainder} more than ' * bool(self.remainder)}{multiple}"
        return f"{self.name} is {f'{self.kind} ' * (self.kind != 'is')}{self.number:,}"

    @property
    def bits(self) -> float:
        is_unlikely = self.kind == "trait" and _UNLIKELY.search(self.name)
        return _BITS["is" if is_unlikely else self.kind] + _BITS_FOR_ANOTHER_NODE * self.name.startswith("in the ")

    def of_sizes(self, sizes: Any) -> Any:
        if self.kind == "over":
            return sizes > self.number
        if self.kind == "at most":
            return sizes <= self.number
        if self.kind == "is":
            return sizes == self.number
        return sizes % self.number != 0 if self.kind == "ragged" else sizes % self.number == self.remainder

    def holds(self, facts: Facts) -> bool:
        if self.kind == "trait":
            return self.name in facts.traits
        return any(name == self.name and self.of_sizes(size) for name, size in facts.sizes)


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    failing: int
    passing: int
    """Of the operations that meet it."""
    bits: float

    @property
    def is_sharp(self) -> bool:
        return self.failing >= 3 * self.passing

    def holds(self, facts: Facts) -> bool:
        return all(condition.holds(facts) for condition in self.conditions)


class _Columns:
    def __init__(self, rows: Sequence[Facts]) -> None:
        self.count = len(rows)
        self._traits: dict[str, Mask] = defaultdict(lambda: np.zeros(self.count, bool))
        self._sizes: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.full(self.count, _ABSENT))
        for place, facts in enumerate(rows):
            for trait in facts.traits:
                self._traits[trait][place] = True
            for name, size in facts.sizes:
                self._sizes[name][place] = size

    def meeting(self, condition: Condition) -> Mask:
        if condition.kind == "trait":
            return self._traits[condition.name]
        sizes = self._sizes[condition.name]
        return np.asarray((sizes != _ABSENT) & condition.of_sizes(sizes))


class Passes:
    """The operations that the device got right."""

    def __init__(self, casebook: Casebook) -> None:
        self._rows: dict[tuple[str, str], list[Facts]] = defaultdict(list)
        self._columns: dict[object, _Columns] = {}
        for facts in (*casebook.passed, *list(casebook.near_misses) * _NEAR_MISS):
            self._rows[facts.operator, facts.profile].append(facts)

    def operators(self, profiles: Collection[str]) -> set[str]:
        return {operator for operator, profile in self._rows if profile in profiles}

    def rule_for(self, failing: Collection[Facts], behind: Collection[str] = ()) -> Rule:
        """All that fail meet it. Those that pass have their operators and profiles, and are `behind` one of these."""
        failing = set(failing)
        profiles = {facts.profile for facts in failing}
        columns = self._like(frozenset(facts.operator for facts in failing), frozenset(profiles), frozenset(behind))
        masks = {condition: columns.meeting(condition) for condition in shared_conditions(failing)}

        def bits(passing: Mask) -> float:  # one case in several profiles is hardly more evidence than in one
            return _choices(len(failing), int(np.count_nonzero(passing))) / len(profiles)

        chosen: list[Condition] = []
        left = np.ones(columns.count, bool)
        while masks and len(chosen) < _MOST_CONDITIONS:
            best = min(masks, key=lambda condition: condition.bits + bits(left & masks[condition]))
            if best.bits + bits(left & masks[best]) >= bits(left):
                break
            chosen.append(best)
            left = left & masks[best]
        for condition in list(chosen):  # a later one may have made it needless
            others = np.logical_and.reduce([np.ones_like(left), *(masks[c] for c in chosen if c != condition)])
            if bits(others) <= bits(left) + condition.bits:
                chosen.remove(condition)
                left = others
        cost = bits(left) + sum(condition.bits for condition in chosen)
        return Rule(tuple(chosen), len(failing), int(np.count_nonzero(left)), cost)

    def _like(self, operators: frozenset[str], profiles: frozenset[str], behind: frozenset[str]) -> _Columns:
        if (key := (operators, profiles, behind)) not in self._columns:
            rows = (facts for op in operators for profile in profiles for facts in self._rows.get((op, profile), ()))
            self._columns[key] = _Columns([facts for facts in rows if not behind or behind & set(facts.behind)])
        return self._columns[key]


def shared_conditions(rows: Collection[Facts]) -> Iterator[Condition]:
    """Those that all meet, in an order that does not depend on theirs."""
    first = min(rows)
    traits = set(first.traits).intersection(*(facts.traits for facts in rows))
    yield from (Condition("trait", trait) for trait in first.traits if trait in traits)
    tables = [dict(facts.sizes) for facts in rows]
    for name, _ in first.sizes:
        if all(name in table for table in tables):
            yield from _of_sizes(name, {table[name] for table in tables})


def _of_sizes(name: str, sizes: set[int]) -> Iterator[Condition]:
    least, most = min(sizes), max(sizes)
    if least > 1:
        # Registers and tiles end at powers of two, on either side.
        yield Condition("over", name, 1 << (least - 1).bit_length() - 1)
        if least > 2 and not least & least - 1:
            yield Condition("over", name, least - 1)
    if least == most:
        yield Condition("is", name, least)
    elif most > 0:
        yield Condition("at most", name, 1 << (most - 1).bit_length())
    for tile in _TILES if least > 0 and len(sizes) > 1 else ():
        remainders = {size % tile for size in sizes}
        if 0 not in remainders and least > tile:
            yield Condition("ragged", name, tile)
        if len(remainders) == 1 and tile > 2:
            yield Condition("remainder", name, tile, min(remainders))


def _choices(some: int, others: int) -> float:
    """The bits that say which are which."""
    return (math.lgamma(some + others + 1) - math.lgamma(some + 1) - math.lgamma(others + 1)) / math.log(2)
