"""What a case holds while it runs. Every answer that passes through here is judged."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance._base.errors import CaseEnded, Mistake, SetupFailed, Unjudgeable
from conformance._base.random import Random
from conformance._ir.profile import Profile
from conformance._ir.program import Program, operators_in
from conformance._ir.tensors import Arrays, Tensor
from conformance._judge.calibration import for_profile
from conformance._judge.compare import Measure
from conformance._judge.reference import multiply_adds
from conformance._run.answers import comparisons
from conformance._run.facts import Facts, facts_of
from conformance._run.portions import portions
from conformance._run.results import HEADLINE_METRICS
from conformance._run.trial import Attempt, Ending, Findings, Subject, Trial
from conformance._worker.link import Link

Sample = ArrayLike | tuple[ArrayLike, ...] | Mapping[str, ArrayLike]
"""One run's inputs: an array, a tuple of arrays in the inputs' order, or arrays by name."""
Body = Callable[["Exam"], Ending | None]

_TIMED_RUNS = 3
_MOST_TELLING = 12  # nodes: among more, a pass says little of any one


def perform(trial: Trial, body: Body, device: Link, kind: "type[Exam] | None" = None) -> Findings:
    """Begin a case and run its body. The caller ends it, with `end_case`."""
    exam = (kind or Exam)(trial, device)
    try:
        device.begin_case(trial.name.id)
        return exam.findings(body(exam) or Ending())
    except (CaseEnded, Mistake, SetupFailed, Unjudgeable) as error:
        return exam.findings(Ending(error))


def end_case(device: Link) -> Exception | None:
    """The plugin's teardown of a case can still fail it."""
    try:
        device.end_case()
    except (CaseEnded, Mistake) as late:
        return late
    return None


class Exam:
    def __init__(self, trial: Trial, device: Link) -> None:
        self.trial = trial
        self.random = self.stream()
        self._device = device
        self._latest: Attempt | None = None
        self._doubts: list[str | None] = []
        self._measures: dict[str, Measure] = {}
        self._loosened = False
        self._operators: set[str] = set()
        self._shown: set[str] = set()
        """The operators of the programs that passed. A search may pass although others did not."""
        self._passed: list[Facts] = []
        self._seconds: list[float] = []
        self._compile_seconds: float | None = None
        self._latency_seconds: float | None = None
        self._gops: float | None = None

    @property
    def profile(self) -> Profile:
        return self.trial.profile

    @property
    def latest(self) -> Attempt | None:
        return self._latest

    @property
    def latest_doubt(self) -> str | None:
        """Why the answers of the program that was last unloaded say nothing, if they do not."""
        return self._doubts[-1]

    def stream(self, *more: str) -> Random:
        """Random bits that depend on the seed, the case's id and these words alone."""
        return Random(self.trial.seed, self.trial.name.id, *more)

    def prepare(self, program: Program, *samples: Sample, output_range: float = 1.0) -> Subject:
        """A float program in this trial's profile. An `output_range` under 1 makes what has a scale saturate."""
        named = [_named(program, sample) for sample in samples]
        return Subject(*for_profile(program, named, self.profile, output_range), self.trial.premises)

    def check(self, program: Program, *samples: Sample, timed: bool = False) -> list[Arrays]:
        """Load a float program in this trial's profile, and judge its answer to each sample."""
        return self.run_all(self.prepare(program, *samples), timed=timed)

    def run_all(self, subject: Subject, timed: bool = False) -> list[Arrays]:
        with self.load(subject) as run:
            outputs = [run(index) for index in range(len(subject.samples))]
            if timed:
                self.time(run, subject.program)
        return outputs

    def run_instances(self, subject: Subject) -> None:
        """For a program whose outputs need not come from one load."""
        for portion in portions(subject):
            self.run_all(portion)

    def time(self, run: Callable[[int], object], program: Program) -> None:
        """`run(0)` has been judged: by now the device is warm, and no golden competes with it."""
        for _ in range(_TIMED_RUNS):
            run(0)
        self._latency_seconds = statistics.median(self._seconds[-_TIMED_RUNS:])
        self._gops = gops(program, self._latency_seconds)

    @contextmanager
    def load(self, subject: Subject) -> Iterator[Callable[[int], Arrays]]:
        """Gives a function that runs one of the subject's samples, by index, and judges the answer."""
        self._operators |= _held(subject.program)
        program = self.trial.reach.admit(subject.program)
        self._latest = Attempt(subject, 0)
        handle, self._compile_seconds = self._device.load(program)
        accepted: dict[int, Arrays] = {}
        try:
            yield lambda index: self._run(handle, subject, index, accepted)
        except Exception:
            with suppress(CaseEnded):  # the first failure is the one to report
                self._device.unload(handle)
            raise
        self._device.unload(handle)
        self._doubts.append(subject.doubt(self.trial.limits))
        if not self.latest_doubt:
            self._shown |= _held(subject.program)
            if len(subject.program.nodes) <= _MOST_TELLING:
                self._passed += facts_of(subject.program)

    def restart(self) -> None:
        self._device.restart(self.trial.name.id)

    def memory(self) -> dict[str, int]:
        return self._device.memory()

    def record(self, name: str, measure: Measure) -> None:
        """Keep the worst of each measure."""
        kept = self._measures.get(name, measure)
        if name in HEADLINE_METRICS:
            measure = Measure(max(kept.value, measure.value), max(kept.limit, measure.limit), measure.decides)
        elif kept.used > measure.used:
            measure = kept
        self._measures[name] = measure

    def findings(self, ending: Ending) -> Findings:
        return Findings(
            ending=ending,
            attempt=ending.attempt or self._latest,
            doubt=None if ending.programs else next(filter(None, self._doubts), None),
            measures=dict(self._measures),
            loosened=self._loosened,
            calls=len(self._seconds),
            operators=sorted(self._bearing_on(ending)),
            passed=self._passed,
            compile_seconds=self._compile_seconds,
            latency_seconds=self._latency_seconds,
            gops=self._gops,
        )

    def _bearing_on(self, ending: Ending) -> set[str]:
        """The operators that the outcome says something about."""
        if ending.examples and ending.attempt:  # a failed search says nothing against the rest that it drew
            return _held(ending.attempt.subject.program)
        return self._shown if ending.programs and not ending.error else self._operators

    def _run(self, handle: int, subject: Subject, index: int, accepted: dict[int, Arrays]) -> Arrays:
        self._latest = Attempt(subject, index)
        answer = self._device.run(handle, subject.given(index), lambda: subject.prepare(index))
        outputs = answer.outputs
        self._latest = Attempt(subject, index, outputs)
        self._seconds.append(answer.seconds)
        if index in accepted and _are_same(outputs, accepted[index]):
            return outputs  # the same answer to the same input gets the same judgement
        for name, comparison in comparisons(
            subject, index, outputs, self.trial.limits, f" of call {len(self._seconds)}"
        ):
            self._latest = replace(self._latest, comparison=comparison, wrong=None if comparison.passed else name)
            self._loosened |= comparison.loosened
            for measured, measure in comparison.measures.items():
                self.record(measured, measure)
        accepted[index] = outputs
        return outputs


def _are_same(one: Arrays, other: Arrays) -> bool:
    pairs = ((y, other[name]) for name, y in one.items())
    return one.keys() == other.keys() and all(a.dtype == b.dtype and np.array_equal(a, b) for a, b in pairs)


def gops(program: Program, seconds: float) -> float | None:
    """Billions of operations a second, counting two for each multiply-add of a layer with weights."""
    products = multiply_adds(program)
    return 2 * products / seconds / 1e9 if products and 0 < seconds < math.inf else None


def _held(program: Program) -> set[str]:
    """A constant is an initializer to the device, unless it is an output."""
    if program._source:
        return operators_in(program)
    results = {y.name for y in program.outputs}
    made = {op.operator for op in program.operations if op.outputs[0].name in results and not op.inputs}
    return operators_in(program) | made


def _named(program: Program, sample: Sample) -> Arrays:
    names = [tensor.name for tensor in program.inputs]
    if not isinstance(sample, Mapping):
        values = sample if isinstance(sample, tuple) else (sample,)
        sample = {names[index] if index < len(names) else "": value for index, value in enumerate(values)}
    if set(sample) != set(names):
        raise ValueError(f"each sample needs one array for each input: {', '.join(names)}")
    return {tensor.name: _as_input(tensor, sample[tensor.name]) for tensor in program.inputs}


def _as_input(tensor: Tensor, values: ArrayLike) -> NDArray[Any]:
    try:
        with np.errstate(over="raise"):
            array = np.asarray(values, tensor.element)
    except (FloatingPointError, OverflowError):
        raise Unjudgeable(f"the sample for {tensor.name} overflows {tensor.element}: scale the data") from None
    if array.shape != tensor.shape:
        raise ValueError(f"{tensor.name} has shape {tensor.shape}, but the sample's is {array.shape}")
    return array
