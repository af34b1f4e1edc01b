"""Shapes, attributes, spellings and short chains drawn by Hypothesis, for the faults that nobody thought of."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from conformance._base.errors import CaseEnded, Declined, TimedOut, Unclaimed, Unjudgeable, WrongAnswer
from conformance._run.exam import Exam
from conformance._run.results import Programs
from conformance._run.trial import Ending, Example, Subject
from conformance.suite._catalog import Group
from conformance.suite._data import has_float32, realistic
from conformance.suite._drawn import layers, operators
from conformance.suite._explore import Draw, explore
from conformance.suite._sketch import prepare
from conformance.suite.families._kinds import unscaled, with_integers

group = Group("search")

_EXAMPLES = 16  # in each case
_SHRINK_BUDGET = 200  # programs, of which a crash counts as _CRASH_COST and a hang as all
_CRASH_COST = 10


def _subject(exam: Exam, example: Example) -> Subject:
    random = exam.stream(json.dumps(example, sort_keys=True))
    if operators.is_one_of_these(example):
        return operators.subject(exam, example, random)
    kind = realistic(exam.profile) if len(example["steps"]) > 1 else None
    return prepare(exam, lambda g: layers.build(g, example), kind, random)


@group.cases(
    {f"{topic}-{n}": draw for n in (1, 2, 3) for topic, draw in layers.TOPICS.items()},
    quick=[f"{t}-1" for t in layers.TOPICS],
    draws=True,
)
def search(exam: Exam, draw: Draw) -> Ending:
    """Runs what is drawn, and shrinks the first failure. A crash only costs more of the budget."""
    examples: list[Example] = []
    failures: list[Ending] = []
    others: dict[str, list[str]] = {field: [] for field in Programs.model_fields}  # with the reason for each
    spent = 0

    def fails(example: Example) -> bool:
        nonlocal spent
        if spent >= _SHRINK_BUDGET:
            return False
        spent += bool(failures)
        examples.append(example)
        try:
            exam.run_all(_subject(exam, example))
            others["inconclusive" if exam.latest_doubt else "passed"].append(exam.latest_doubt or "")
        except Unjudgeable as reason:
            others["inconclusive"].append(str(reason))
        except Declined as reason:
            others["unclaimed" if isinstance(reason, Unclaimed) else "declined"].append(str(reason))
        except CaseEnded as error:
            named = type(error)(f"{error}\nsmallest failing example: {json.dumps(example)}")
            failures.append(Ending(named, attempt=exam.latest))
            spent += (
                0 if isinstance(error, WrongAnswer) else _SHRINK_BUDGET if isinstance(error, TimedOut) else _CRASH_COST
            )
            return True
        return False

    if exam.trial.script is None:
        explore(draw, fails, _EXAMPLES, int(exam.random.integers([1], 0, 2**30)[0]))
    for example in exam.trial.script or ():
        fails(example)
    # Hypothesis tries only what is simpler than its last failure.
    return replace(failures[-1] if failures else _weighed(others), examples=examples)


def _numbered(topic: str, count: int) -> dict[str, str]:
    return {f"{topic}-{n + 1}": topic for n in range(count)}


@group.cases(_numbered("qdq", 2), applies=has_float32, draws=True, later=True)
@group.cases(_numbered("any-chain", 4), applies=unscaled, draws=True, later=True)
@group.cases(_numbered("large", 4), applies=with_integers, draws=True, later=True)
@group.cases(_numbered("any-operator", 8), quick=["any-operator-1"], applies=with_integers, draws=True, later=True)
def search_all_operators(exam: Exam, topic: str) -> Ending | None:
    return search(exam, partial(operators.draw, topic, exam.profile, exam.trial.reach))


def _weighed(reasons: Mapping[str, Sequence[str]]) -> Ending:
    """As in any case of several programs, one that the device declines leaves the case short of a pass."""
    programs = Programs(**{field: len(found) for field, found in reasons.items()})
    tally = ", ".join(
        f"{count} {'unsupported' if field == 'declined' else field}" for field, count in programs if count
    )
    error: Exception | None = None
    if programs.declined:
        error = Declined(f"{reasons['declined'][0]}\nof the programs drawn: {tally}")
    elif programs.inconclusive and not programs.passed:
        error = Unjudgeable(reasons["inconclusive"][0])
    elif programs.unclaimed and not programs.passed:
        error = Unclaimed(reasons["unclaimed"][0])
    return Ending(error, remark=f"of the programs drawn: {tally}", programs=programs)
