"""Measures the causes: how many a single catalogued fault gives, and whether the first describes it.

    python benchmarks/causes.py --jobs 2
    python benchmarks/causes.py --only stale --only 'bias-*'

A fault runs level `quick` in `fp32` and `int8`, or in the first profile that it affects. If nothing fails there, it
runs `full`, its own operators' cases first. As in verdicts.py, the calls of each case are recorded once and replayed,
but here on one device for the whole run. A fault of tests/altered meets only the programs that hold its operators.

A sentence describes a fault if it names one of the fault's operators, and says what its kind requires: state for a
stale one, precision for a loss of it, a condition for one that depends on a size. The exit status is 1 under 90%.
"""

import argparse
import math
import multiprocessing
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial

from alterations import Alteration, AlteredDevices, _held, load
from verdicts import Devices, Transcript

from conformance._causes.inquiry import inquire
from conformance._causes.wording import causes
from conformance._ir.profile import PROFILES
from conformance._run.clues import Casebook
from conformance._run.results import FAILURES, CaseResult, Cause, Level
from conformance._run.runner import Runner
from conformance._run.settings import Settings
from conformance.suite import cases
from conformance.suite._catalog import Case
from conformance_numpy import FAULTS
from conformance_numpy._catalogue import Entry

TARGET, MOST_CAUSES = 0.9, 3

_TIMEOUT = 20.0  # seconds
_OPERATORS = {  # as the numpy plugin's descriptions speak of them
    "convolution|depthwise|filter|multiplier, output|groups|three input channels|kernel that is not": "Conv",
    "dense": "Gemm",
    "average|pool": "AveragePool|MaxPool",
    "softmax|probability": "Softmax",
    "harris|grid of|grid has|halo|column-major|^k is": "Harris",
    r"\badd\b|addition|subtraction|0 − x|operand is taken": "Add|Sub|Mul",
    r"multiplication\b|factor": "Mul",
    r"\bpads?\b|reflection": "Pad",
    "relu|clip|activation": "Relu|Clip",
    "reshape": "Reshape",
}
_MANNERS = {
    "stale|stale state": "stale",
    "precision|hidden precision": "precision|rounds| when ",
    "size|size limit|tile|tile tail|band of sizes|two conditions": " when ",
    "rewrite|graph rewrite|movement rewrite|memory planning": "fusion|several outputs|program with",
}

Fault = Entry | Alteration


def describes(summary: str, fault: Fault) -> bool:
    if isinstance(fault, Entry):
        names = [name for words, name in _OPERATORS.items() if re.search(words, fault.description.lower())]
    else:
        names = sorted(fault.operators)
    manner = next((words for kinds, words in _MANNERS.items() if re.fullmatch(kinds, fault.kind)), "")
    return bool(re.search("|".join(names), summary) and re.search(manner, summary))


@cache
def _honest(is_altered: bool) -> Devices:
    return (AlteredDevices if is_altered else Devices)(0, _TIMEOUT)


@cache
def _plan(is_altered: bool, profile: str, level: Level) -> list[Case]:
    offered = cases(PROFILES[profile], level, operators="all" if is_altered else None)
    return [case for case in offered if case.tier != "advisory" and not case.weights]


_TRANSCRIPTS: dict[tuple[bool, str], Transcript | None] = {}


def _transcript(is_altered: bool, case: Case, profile: str) -> Transcript | None:
    """None for a case that the device does not pass without a fault. Only those of `quick` are kept."""
    key = is_altered, case.named_for(PROFILES[profile]).id
    if key in _TRANSCRIPTS:
        return _TRANSCRIPTS[key]
    result, transcript = _honest(is_altered).record(case, PROFILES[profile], math.inf)
    found = transcript if result.outcome == "passed" else None
    _TRANSCRIPTS.update({key: found} if case.quick else {})
    return found


def _results(fault: Fault, runner: Runner, level: Level, is_due: Callable[[Case], bool]) -> Iterator[CaseResult]:
    is_altered = isinstance(fault, Alteration)
    usual = [name for name in ("fp32", "int8") if is_altered or name in fault.profiles]
    for profile in usual or fault.profiles[:1]:
        for case in filter(is_due, _plan(is_altered, profile, level)):
            if (transcript := _transcript(is_altered, case, profile)) is None:
                continue
            if is_altered and not any(fault.operators & _held(subject.program) for subject in transcript.subjects):
                continue
            trial = case.trial(runner.trial(case.named_for(PROFILES[profile]), PROFILES[profile]))
            repeats = is_altered or fault.kind in ("stale", "runtime")
            yield runner.run(trial, partial(transcript.replay, repeats=repeats))
            runner.history[trial.name.id] = replace(runner.history[trial.name.id], body=case.body)
            if runner.stopped:
                return


def investigate(fault: Fault, level: Level = "full") -> tuple[list[CaseResult], Casebook]:
    with closing(_honest(isinstance(fault, Alteration))._bench(fault)) as bench:
        runner = Runner(bench, Settings("numpy"), keep=lambda case_id, attempt: "")
        runner._figures = lambda *_: []  # nobody looks at them
        results = list(_results(fault, runner, "quick", lambda case: True))
        own = fault.operators if isinstance(fault, Alteration) else ()
        for operators in (own, [None]) if level == "full" else ():
            if not any(result.outcome in FAILURES for result in results):
                results += _results(
                    fault, runner, "full", lambda c, among=operators: not c.quick and c.operator in among
                )
        inquire(runner, results)
        return results, runner.casebook


def _causes_of(level: Level, place: int) -> list[Cause]:
    return causes(*investigate(catalogue()[place], level))


@cache
def catalogue() -> list[Fault]:
    return [*(fault for fault in FAULTS.values() if not fault.advisory), *load(["faults*"])[0]]


def judge(fault: Fault, found: Sequence[Cause]) -> str:
    if not found:
        return "missed"
    return "too many" if len(found) > MOST_CAUSES else "good" if describes(found[0].summary, fault) else "vague"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", metavar="PATTERN", help="faults, by name or kind")
    parser.add_argument("--catalogue", choices=["numpy", "altered"], help="only this one")
    parser.add_argument("--level", choices=["quick", "full"], default="full", help="quick leaves out what it misses")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args(arguments)
    chosen = {
        place: fault
        for place, fault in enumerate(catalogue())
        if any(fnmatchcase(word, pattern) for word in (fault.name, fault.kind) for pattern in given.only or ["*"])
        if given.catalogue in (None, "numpy" if isinstance(fault, Entry) else "altered")
    }
    if not chosen or given.jobs < 1:
        parser.error("this selects nothing to measure")

    scores, counts = Counter[str](), Counter[int]()
    with multiprocessing.Pool(given.jobs) as pool:
        for fault, found in zip(chosen.values(), pool.imap(partial(_causes_of, given.level), chosen), strict=True):
            scores[score := judge(fault, found)] += 1
            counts[len(found)] += 1
            print(f"{score}: {fault.name}: {fault.description}")
            print(*(f"  {len(cause.cases):4} {cause.summary}" for cause in found[:5]), sep="\n", flush=True)
    print("\nfaults by their number of causes:", ", ".join(f"{n}: {counts[n]}" for n in sorted(counts)))
    print(", ".join(f"{score} {count}" for score, count in scores.most_common()))
    counted = len(chosen) - (scores["missed"] if given.level == "quick" else 0)
    share = scores["good"] / max(counted, 1)
    print(f"at most {MOST_CAUSES} causes, and the first describes it: {scores['good']} of {counted} ({share:.0%})")
    return int(share < TARGET)


if __name__ == "__main__":
    sys.exit(main())
