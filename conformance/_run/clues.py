"""What a run learns of each failure, and of what passed, so that failures can be grouped into causes."""

import math
import re
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from conformance._base.records import Record
from conformance._base.text import storable
from conformance._judge.compare import Comparison
from conformance._run.facts import Facts, computing, describe_program, facts_of
from conformance._run.results import CaseResult, Reproducer
from conformance._run.trial import Attempt, Narrowed, Scope, Subject

Symptom = Literal["values", "nan", "blank", "imprecise", "steps", "low", "high", "inward", "message"]
LEANINGS = ("low", "high", "inward")
SLIGHT = ("imprecise", "steps", *LEANINGS)

_SLIGHT_SHARE = 2**-6  # of the golden's peak
_SLIGHT_EXCESS = 8  # times a limit
_DIFFUSE_SHARE = 1 / 20  # of the largest error
_FEW_VALUES = 6
_LONGEST_GIST = 400  # characters


class Clue(Record):
    scope: Scope
    suspects: list[Facts]
    """In the order in which they run."""
    symptom: Symptom
    remark: str
    """Where the wrong values lie. For the symptom `message`, that message without what varies from case to case."""
    size: int = 2**62
    reproducer: Reproducer | None = None
    smaller: list[Facts] = []
    """Variations of it that fail as well."""


class Casebook(Record):
    clues: dict[str, Clue] = {}
    passed: set[Facts] = set()
    near_misses: set[Facts] = set()
    """Those that passed while a failure was shrunk."""
    amended: dict[str, CaseResult] = {}
    """Failures that turned out to need other cases before them."""

    def add(self, other: "Casebook") -> None:
        self.clues |= other.clues
        self.passed |= other.passed
        self.near_misses |= other.near_misses
        self.amended |= other.amended


def clue_for(result: CaseResult, found: Narrowed, reproducer: Reproducer) -> Clue:
    subject, comparison = found.attempt.subject, found.attempt.comparison
    wrong = comparison if comparison and not comparison.passed and result.outcome == "failed" else None
    return Clue(
        scope=found.scope,
        suspects=facts_of(subject.program),
        symptom=_symptom(wrong, found.message or result.message) if wrong else "message",
        remark=_place(found.message or result.message) if wrong else gist(result.message),
        size=size_of(subject),
        reproducer=reproducer,
    )


def reproducer_of(case_id: str, attempt: Attempt, artifacts: str | None, confirmed: bool = False) -> Reproducer:
    program = storable(describe_program(attempt.subject.program)) + _values(attempt)
    return Reproducer(case=case_id, program=program, artifacts=artifacts, confirmed=confirmed)


def _values(attempt: Attempt) -> str:
    """Where they are few enough to read, and no weights lie between."""
    inputs, comparison = attempt.subject.samples[attempt.index].values(), attempt.comparison
    operations = attempt.subject.program.operations
    if comparison is None or sum(x.size for x in (*inputs, comparison.output)) > _FEW_VALUES:
        return ""
    if any(not op.inputs or "weights" in op.initializers for op in operations):
        return ""

    def shown(x: NDArray[Any]) -> str:
        return ", ".join(format(value, ".8g" if x.dtype.kind == "f" else "") for value in x.ravel().tolist())

    return (
        f": {'; '.join(map(shown, inputs))} gives {shown(comparison.output)}, not {shown(comparison.expected.golden)}"
    )


def bare_clue(result: CaseResult) -> Clue:
    """From the report alone: for a test's own assertion, or a result from before a certification was resumed."""
    is_wrong = "\nworst at " in result.message
    return Clue(
        scope="somewhere",
        suspects=[Facts(operator, result.profile, (), ()) for operator in result.operators],
        symptom="values" if is_wrong else "message",
        remark="" if is_wrong else gist(result.message),
    )


def size_of(subject: Subject) -> int:
    """In elements. A further node counts for many."""
    program = subject.program
    weights = sum(x.value.size for op in program.operations for x in op.initializers.values())
    tensors = sum(x.size for x in (*program.inputs, *(y for op in program.operations for y in op.outputs)))
    windows = sum(math.prod(op.attributes.get("kernel_shape") or ()) for op in program.operations)
    return weights + tensors + windows + 1000 * (len(computing(program)) - 1)


def gist(message: str) -> str:
    """Without numbers, names of tensors and temporary paths, so that one bug gives one text."""
    lines = [line.strip() for line in message.splitlines() if not line.startswith("smallest failing example: ")]
    place = [f"in {line.rpartition(' ')[2]}" for line in lines[1:] if line.startswith("it was at ")]
    text = " ".join([*lines[:1], *place])
    text = re.sub(r"(?<![\w/])/[^\s:'\"]*/", "", text)
    text = re.sub(r"[(\[{][-\d.,x×? ]*[)\]}]|\b(?!u?int\d|b?float\d)\w*\d[\w.+]*(-\d+)?", "…", text)
    return re.sub(r"…([ ,x×]*…)+", "…", text)[:_LONGEST_GIST]


def _symptom(comparison: Comparison, message: str) -> Symptom:
    error, golden, output = np.abs(comparison.error), comparison.expected.golden, comparison.output
    if not np.isfinite(output[comparison.outside]).all():
        return "nan"
    if "as if never written" in message or "all the wrong values are 0\n" in f"{message}\n":
        return "blank"
    # Where nearly all values err alike, the few that pass their limits lie somewhere by chance.
    is_diffuse = output.dtype.kind == "f" and np.median(error) > _DIFFUSE_SHARE * error.max()
    if _place(message).startswith("only ") and not is_diffuse:
        return "values"
    if output.dtype.kind == "f":
        peak = np.abs(golden[np.isfinite(golden)]).max(initial=0)
        is_near = error.max() <= _SLIGHT_SHARE * peak or comparison.measures["worst_element"].value <= _SLIGHT_EXCESS
        return "imprecise" if is_near and np.count_nonzero(error) > error.size / 4 else "values"
    if output.dtype.kind == "b" or output.itemsize > 2 or error.max() > 2 * 16 ** (output.itemsize - 1):
        return "values"
    errors = comparison.error[comparison.outside if comparison.outside.any() else error > 0]
    if (errors < 0).all() or (errors > 0).all():
        return "low" if errors.sum() < 0 else "high"
    outward = comparison.measures.get("outward_error")
    return "inward" if outward and outward.fails and outward.value < 0 else "steps"


def _place(message: str) -> str:
    found = re.search("^where: (.*)", message, re.MULTILINE)
    return re.sub(r" \(.*?\)|, from .*|, \d wide|;.*|[\d,]+ (?=elements)", "", found[1]) if found else ""
