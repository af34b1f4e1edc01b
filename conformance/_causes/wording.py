"""A group of failures as the report tells it."""

import re
from collections import Counter
from collections.abc import Sequence

import tomli_w

from conformance._base.text import listed, storable
from conformance._causes.grouping import Group, group, ranked
from conformance._run.clues import SLIGHT, Casebook
from conformance._run.results import CaseResult, Cause

_MOST_REPRODUCERS = 3
_LONGEST_MESSAGE = 200  # characters
_SAYS_LITTLE = re.compile("everywhere| side|one element")
_SYMPTOMS = {  # for one operator, and for several
    "values": ("gives wrong values", "give wrong values"),
    "nan": ("gives NaN or infinity", "give NaN or infinity"),
    "blank": ("leaves values at 0", "leave values at 0"),
    "imprecise": ("loses precision", "lose precision"),
    "steps": ("rounds a step or two off", "round a step or two off"),
    "inward": ("rounds toward zero", "round toward zero"),
    "low": ("rounds too low", "round too low"),
    "high": ("rounds too high", "round too high"),
    "failed": ("fails", "fail"),
    "crashed": ("crashes", "crash"),
    "timeout": ("hangs", "hang"),
    "error": ("ends in an error", "end in an error"),
}
_CIRCUMSTANCES = {
    "programs": "only after other programs have run, as with a stale cache or buffer",
    "calls": "only in a later run of a loaded program or beside another one, as with stale state",
    "together": "only in a graph with several outputs, though each output is right alone",
}


def causes(cases: Sequence[CaseResult], casebook: Casebook) -> list[Cause]:
    profiles = {case.profile for case in cases}
    return [_cause(members, len(profiles) > 1) for members in group(cases, casebook)]


def _cause(members: Group, names_profiles: bool) -> Cause:
    failures = members.failures
    summary, ids = storable(_sentence(members, names_profiles)), [failure.result.id for failure in failures]
    by_operator = {f.steps[-1].operator: f.clue.reproducer for f in failures[: len(members.core)][::-1] if f.steps}
    reproducers = [f.clue.reproducer for f in failures if f.clue.reproducer in by_operator.values()]
    waiver = f'[[waivers]]\noutcomes = ["{failures[0].result.outcome}"]\n'
    return Cause(
        summary=summary,
        cases=ids,
        reproducers=list(filter(None, reproducers))[:_MOST_REPRODUCERS],
        waiver=waiver + tomli_w.dumps({"reason": summary, "cases": ids[0] if len(ids) == 1 else ids}),
    )


def _sentence(members: Group, names_profiles: bool) -> str:
    first, rule = members.core[0], members.rule
    subject, is_plural = _subject(members)
    words = [subject, _SYMPTOMS[first.result.outcome if members.symptom == "message" else members.symptom][is_plural]]
    if names_profiles:
        words.append(f"in {listed(list(dict.fromkeys(failure.result.profile for failure in members.failures)), 4)}")
    if members.kind in _CIRCUMSTANCES:
        words.append(_CIRCUMSTANCES[members.kind])
    if rule.conditions:
        words.append(f"when {listed(list(map(str, rule.conditions)))}")
    elif rule.passing > rule.failing and members.symptom not in SLIGHT:
        words.append("on some data or shapes")
    sentence = " ".join(words) + ", though each is right alone, as after a wrong fusion" * (members.kind == "fusion")
    return sentence + "".join(f": {detail}" for detail in [_detail(members)] if detail).rstrip(".") + "."


def _subject(members: Group) -> tuple[str, bool]:
    """And whether it is plural."""
    if members.kind == "fusion":
        return f"{listed(members.operators, word='or')} behind {listed(members.behind, word='or')}", False
    operators = members.operators
    if members.kind != "operator" and any(len(failure.operators) != 1 for failure in members.core):
        shared = [name for name in members.core[0].operators if all(name in f.operators for f in members.core)]
        alone = ranked(failure.operators[0] for failure in members.core if len(failure.operators) == 1)
        if shared or not alone:
            return f"A program with {listed(shared)}" if shared else "The device", False
        operators = alone
    return listed(operators, 6), len(operators) > 1


def _detail(members: Group) -> str:
    if members.symptom == "message":
        smallest = members.failures[0].result.message.partition("\n")[0]
        return smallest[:_LONGEST_MESSAGE] + "…" * (len(smallest) > _LONGEST_MESSAGE)
    if members.symptom == "imprecise":
        probed = ranked(line for f in members.core for line in f.result.diagnosis if line.startswith("declared "))
        if probed and "Conv" in members.operators:
            return probed[0].partition(". ")[0]
    remark, count = Counter(failure.clue.remark for failure in members.core).most_common(1)[0]
    return remark if count > max(len(members.core) / 2, 1) and not _SAYS_LITTLE.search(remark) else ""
