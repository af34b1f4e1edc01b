"""Which failures belong together."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeVar

from conformance._causes.rules import Passes, Rule
from conformance._run.clues import LEANINGS, SLIGHT, Casebook, Clue, Symptom, bare_clue
from conformance._run.facts import Facts
from conformance._run.results import FAILURES, CaseResult
from conformance._spec.spec import specs

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
Kind = Literal["operator", "fusion", "together", "calls", "programs", "unplaced"]

_STEPS = ("QuantizeLinear", "DequantizeLinear")
_BITS_FOR_A_CAUSE = 16.0
_MOST_SPLITS, _MOST_PARTITIONS = 2, 48
_MANY = 3  # operators or families: so many with one symptom are no coincidence


@dataclass(frozen=True, eq=False)
class Failure:
    result: CaseResult
    clue: Clue

    @cached_property
    def steps(self) -> list[Facts]:
        """A user's model spells out the steps that quantise, which the suite's own programs imply."""
        suspects = self.clue.suspects
        is_spelled_out = self.result.group == "model"
        return [facts for facts in suspects if not (is_spelled_out and facts.operator in _STEPS)] or suspects

    @property
    def operators(self) -> list[str]:
        return list(dict.fromkeys(facts.operator for facts in self.steps))

    @property
    def ending(self) -> tuple[str, str]:
        """Failures that end differently are never one cause."""
        return self.result.outcome, self.clue.remark if self.clue.symptom == "message" else ""

    @property
    def look(self) -> str:
        symptom = self.clue.symptom
        return "steps" if symptom in LEANINGS else "values" if symptom == "blank" else symptom


@dataclass(eq=False)
class Group:
    kind: Kind
    core: list[Failure]
    """Those that show the cause by themselves."""
    passes: Passes
    others: list[Failure] = field(default_factory=list)
    """Larger programs that hold what it takes."""

    @property
    def failures(self) -> list[Failure]:
        """The smallest comes first."""
        return [failure for part in (self.core, self.others) for failure in sorted(part, key=_by_size)]

    @cached_property
    def operators(self) -> list[str]:
        """At which the answer is first wrong, the most frequent first."""
        return ranked(failure.steps[-1].operator for failure in self.core if failure.steps)

    @cached_property
    def behind(self) -> list[str]:
        return ranked(name for failure in self.core for name in _behind(failure)) if self.kind == "fusion" else []

    @cached_property
    def symptom(self) -> Symptom:
        look = ranked(failure.look for failure in self.core)[0]
        symptoms = Counter(failure.clue.symptom for failure in self.core if failure.look == look)
        leanings = [(symptom, count) for symptom, count in symptoms.most_common() if symptom in LEANINGS]
        if leanings and leanings[0][1] > max(symptoms.total() / 3, 2 * sum(count for _, count in leanings[1:])):
            return leanings[0][0]
        return "steps" if leanings else symptoms.most_common(1)[0][0]

    @cached_property
    def rule(self) -> Rule:
        failing = [facts for failure in self.core for facts in (*failure.steps[-1:], *failure.clue.smaller)]
        if self.kind not in ("operator", "fusion"):
            return Rule((), len(failing), 0, 0.0)
        return self.passes.rule_for(failing, self.behind)

    @cached_property
    def bits(self) -> float:
        looks = Counter(failure.look for failure in self.core)
        surprise = -sum(count * math.log2(count / len(self.core)) for count in looks.values())
        return _BITS_FOR_A_CAUSE + self.rule.bits + surprise

    def explains(self, failure: Failure) -> bool:
        if self.kind == "fusion":
            steps = [facts for facts in failure.steps if set(facts.behind) & set(self.behind)]
        else:
            steps = failure.steps if self.kind == "operator" else []
        suspects = [facts for facts in steps if facts.operator in self.operators]
        # A bare clue has no facts to hold against the rule.
        return failure.ending == self.core[0].ending and any(not f.traits or self.rule.holds(f) for f in suspects)


def group(cases: Sequence[CaseResult], casebook: Casebook) -> list[Group]:
    """Every failure is in exactly one. Those with a failure that is new come first, and then the largest."""
    failed = (case for case in cases if case.outcome in FAILURES)
    failures = [Failure(case, casebook.clues.get(case.id) or bare_clue(case)) for case in failed]
    passes = Passes(casebook)
    kinds = _sorted_by(failures, _kind)

    alike = _sorted_by(kinds["operator"], lambda failure: (failure.ending, failure.steps[-1].operator))
    groups = _merged([part for members in alike.values() for part in _split(Group("operator", members, passes))])
    groups += _fusions(_unexplained(kinds["fusion"], groups), passes)
    for kind in ("programs", "calls"):
        groups += [Group(kind, members, passes) for members in _by_ending(kinds[kind])]
    groups += [Group("together", members, passes) for members in _by_ending(_unexplained(kinds["together"], groups))]
    for members in _by_ending(_unexplained(kinds["unplaced"], groups)):
        # Where no layer could be singled out, a cause that may lie anywhere is the likeliest.
        broad = (g for g in groups if g.kind in ("programs", "calls") or len(_families(g)) >= _MANY)
        if host := next((g for g in broad if g.core[0].ending == members[0].ending), None):
            host.others += members
        else:
            groups.append(Group("unplaced", members, passes))
    return sorted(groups, key=lambda g: (all(f.result.known for f in g.failures), -len(g.failures)))


def ranked(items: Iterable[T]) -> list[T]:
    return [item for item, _ in Counter(items).most_common()]


def _kind(failure: Failure) -> Kind:
    scope = failure.clue.scope
    if scope in ("together", "calls", "programs"):
        return scope
    if len(failure.steps) == 1:
        return "operator"
    return "fusion" if scope == "node" and failure.steps and _behind(failure) else "unplaced"


def _behind(failure: Failure) -> list[str]:
    *before, last = failure.steps
    return [name for name in last.behind if name not in _STEPS] or [facts.operator for facts in before[-1:]]


def _split(whole: Group, splits: int = _MOST_SPLITS) -> list[Group]:
    """One operator may have several bugs, if two rules say more than one."""
    sides = _partitions(whole.core) if splits else ()
    halves = ([Group(whole.kind, members, whole.passes) for members in pair] for pair in sides)
    best = min(halves, key=lambda parts: sum(part.bits for part in parts), default=None)
    if best is None or sum(part.bits for part in best) >= whole.bits:
        return [whole]
    larger, smaller = sorted(best, key=lambda part: -len(part.core))
    return [*_split(larger, splits - 1), smaller]


def _partitions(failures: Sequence[Failure]) -> Iterator[tuple[list[Failure], list[Failure]]]:
    """By a trait, by a size, and by how the answers look."""
    sides: dict[object, list[Failure]] = defaultdict(list)
    for failure in failures:
        facts = failure.steps[-1]
        large = [(name, bits) for name, size in facts.sizes for bits in (4, 8, 12) if size > 2**bits]
        for feature in (*facts.traits, *large, ("look", failure.look)):
            sides[feature].append(failure)
    distinct = dict.fromkeys(frozenset(side) for side in sides.values() if len(side) < len(failures))
    for inside in sorted(distinct, key=lambda side: abs(2 * len(side) - len(failures)))[:_MOST_PARTITIONS]:
        yield [f for f in failures if f in inside], [f for f in failures if f not in inside]


def _merged(groups: Sequence[Group]) -> list[Group]:
    """One bug may show in several operators: in all that round, in all that share a kernel, or in all at some size."""
    merged = []
    for alike in _sorted_by(groups, lambda g: g.core[0].ending).values():
        if _are_most_operators(alike):
            merged.append(_joined(alike))
            continue
        for same_look in _sorted_by(alike, lambda g: ranked(failure.look for failure in g.core)[0]).values():
            families = _sorted_by(same_look, lambda g: _families(g)[0]).values()
            if len(families) >= _MANY and _have_one_cause(same_look, are_kin=False):
                merged.append(_joined(same_look))
                continue
            for kin in families:
                merged += [_joined(kin)] if _have_one_cause(kin, are_kin=True) else kin
    return _with_strays(merged)


def _are_most_operators(groups: Sequence[Group]) -> bool:
    whole = _joined(groups)
    tried = whole.passes.operators({failure.result.profile for failure in whole.core}) | set(whole.operators)
    return len(_families(whole)) > _MANY and len(whole.operators) > len(tried) / 2 and whole.rule.is_sharp


def _have_one_cause(groups: Sequence[Group], are_kin: bool) -> bool:
    whole = _joined(groups)
    if len(whole.operators) == 1:
        return False  # it was split for a reason
    if whole.symptom in (*SLIGHT, "message"):
        return True
    is_shorter = whole.bits < sum(part.bits for part in groups)
    has_one_rule = bool(whole.rule.conditions) and (are_kin or whole.rule.is_sharp)
    return is_shorter and (has_one_rule or (are_kin and len(whole.operators) >= _MANY))


def _with_strays(groups: Sequence[Group]) -> list[Group]:
    """A few failures that look different from the many of their operator's cause, but meet its rule, belong to it."""
    kept: list[Group] = []
    for stray in sorted(groups, key=lambda g: -len(g.core)):
        hosts = (host for host in kept if len(host.core) >= 4 * len(stray.core) and len(host.operators) > 1)
        if host := next((host for host in hosts if all(map(host.explains, stray.core))), None):
            host.others += stray.core
        else:
            kept.append(stray)
    return kept


def _fusions(failures: Sequence[Failure], passes: Passes) -> list[Group]:
    """By the last two operators. Many pairs that share one of the two are one cause."""
    groups = []
    for members in _by_ending(failures):
        pairs = _sorted_by(members, lambda failure: (_behind(failure)[0], failure.steps[-1].operator))
        while pairs:
            sharing = [[pair for pair in pairs if pair[side] == key[side]] for key in pairs for side in (0, 1)]
            chosen = max(sharing, key=len)
            if len(chosen) < _MANY:
                first = max(pairs, key=lambda pair: len(pairs[pair]))
                chosen = [pair for pair in pairs if _are_alike(pair, first)]
            groups.append(Group("fusion", [failure for pair in chosen for failure in pairs.pop(pair)], passes))
    kept: list[Group] = []
    for part in sorted(groups, key=lambda g: min(len(failure.steps) for failure in g.core)):
        if left := _unexplained(part.core, kept):  # a longer chain may hold a shorter one
            kept.append(Group("fusion", left, passes))
    return kept


def _are_alike(one: Sequence[str], other: Sequence[str]) -> bool:
    return list(map(_family, one)) == list(map(_family, other)) or set(one) <= set(other) or set(other) <= set(one)


def _unexplained(failures: Sequence[Failure], groups: Sequence[Group]) -> list[Failure]:
    """The others join the cause that explains them, the one with their last operator first."""
    left = []
    for failure in failures:
        if hosts := [host for host in groups if host.explains(failure)]:
            last = failure.steps[-1].operator
            max(hosts, key=lambda host: (last in host.operators, len(host.core))).others.append(failure)
        else:
            left.append(failure)
    return left


def _joined(groups: Sequence[Group]) -> Group:
    first = groups[0]
    return first if len(groups) == 1 else Group(first.kind, [f for part in groups for f in part.core], first.passes)


def _families(members: Group) -> list[str]:
    return ranked(map(_family, members.operators))


def _family(operator: str) -> str:
    """Operators that a device is likely to compute with the same code."""
    spec = specs().get(operator)
    return operator if spec is None else "layers" if spec.is_layer else type(spec).__module__


def _by_ending(failures: Iterable[Failure]) -> Iterable[list[Failure]]:
    return _sorted_by(failures, lambda failure: failure.ending).values()


def _sorted_by(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    table = defaultdict(list)
    for item in items:
        table[key(item)].append(item)
    return table


def _by_size(failure: Failure) -> tuple[bool, bool, int]:
    shrunk = failure.clue.reproducer and failure.clue.reproducer.confirmed
    return failure.result.known, not shrunk, failure.clue.size
