"""One case's dealings with the device. Every answer that passes through here is judged."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conformance import nodes
from conformance._device import Arrays
from conformance._errors import CaseEnded, WrongAnswer
from conformance._judge import expect
from conformance._judge.compare import Comparison, Measure, compare
from conformance._judge.expected import Expected
from conformance._judge.explain import explain
from conformance._profile import Profile
from conformance._program import Program
from conformance._quantize import for_profile
from conformance._random import Random
from conformance._reference import terms
from conformance._results import HEADLINE_METRICS, Limits
from conformance._worker.bench import Calls

Sample = ArrayLike | tuple[ArrayLike, ...] | Mapping[str, ArrayLike]
"""One run's inputs: an array, a tuple of arrays in the inputs' order, or arrays by name."""

_TIMED_RUNS = 3


@dataclass
class Subject:
    """A program and its inputs, as the device gets them."""

    program: Program
    samples: Sequence[Arrays]
    expectations: dict[int, dict[str, Expected]] = field(default_factory=dict)

    def expected(self, index: int) -> dict[str, Expected]:
        if index not in self.expectations:
            self.expectations[index] = expect(self.program, self.samples[index])
        return self.expectations[index]


@dataclass
class Attempt:
    """The latest call to the device, as far as it got."""

    subject: Subject
    index: int
    outputs: Arrays | None = None
    comparison: Comparison | None = None


class Trial:
    def __init__(self, device: Calls, profile: Profile, seed: int, case_id: str, limits: Limits | None = None) -> None:
        self.device = device
        self.profile = profile
        self.key = (seed, case_id)
        self.random = Random(*self.key)
        self.limits = limits
        self.latest: Attempt | None = None
        self.measures: dict[str, Measure] = {}
        self.loosened = False
        self.calls = 0
        self.compile_seconds: float | None = None
        self.latency_seconds: float | None = None
        self.gops: float | None = None
        self.examples: list[dict[str, Any]] = []
        self.script: Sequence[dict[str, Any]] | None = None
        """Examples for a search case to run in place of drawing its own."""
        self.remark = ""
        self.touched = False
        """Whether a vendor's test used the device directly, and so judged it by its own assertions."""
        self.swallowed: CaseEnded | None = None
        """A failure stands even if a vendor's test catches it."""
        self._seconds: list[float] = []

    def prepare(self, program: Program, *samples: Sample, output_range: float = 1.0) -> Subject:
        """A float program in this trial's profile. In int8, an `output_range` under 1 makes the outputs saturate."""
        return Subject(*for_profile(program, [_named(program, s) for s in samples], self.profile, output_range))

    def check(self, program: Program, *samples: Sample, timed: bool = False) -> list[Arrays]:
        """Load a float program in this trial's profile, and judge its answer to each sample."""
        return self.run_all(self.prepare(program, *samples), timed=timed)

    def run_all(self, subject: Subject, timed: bool = False) -> list[Arrays]:
        with self.load(subject) as run:
            outputs = [run(index) for index in range(len(subject.samples))]
            if timed:  # by now the device is warm, and no golden competes with it
                for _ in range(_TIMED_RUNS):
                    run(0)
                self.latency_seconds = statistics.median(self._seconds[-_TIMED_RUNS:])
                self.gops = gops(subject.program, self.latency_seconds)
        return outputs

    @contextmanager
    def load(self, subject: Subject) -> Iterator[Callable[[int], Arrays]]:
        """Gives a function that runs one of the subject's samples, by index, and judges the answer."""
        self.latest = Attempt(subject, 0)
        handle, self.compile_seconds = self.device.call("load", subject.program)
        accepted: dict[int, Arrays] = {}
        try:
            yield lambda index: self._run(handle, subject, index, accepted)
        except Exception:
            with suppress(CaseEnded):  # the first failure is the one to report
                self.device.call("unload", handle)
            raise
        self.device.call("unload", handle)

    def record(self, name: str, measure: Measure) -> None:
        """Keep the worst of each measure."""
        kept = self.measures.get(name, measure)
        if name in HEADLINE_METRICS:
            measure = Measure(max(kept.value, measure.value), max(kept.limit, measure.limit), measure.decides)
        elif kept.used > measure.used:
            measure = kept
        self.measures[name] = measure

    def _run(self, handle: int, subject: Subject, index: int, accepted: dict[int, Arrays]) -> Arrays:
        self.latest = attempt = Attempt(subject, index)
        answer = self.device.call("run", handle, subject.samples[index], meanwhile=lambda: subject.expected(index))
        outputs: Arrays = answer.outputs
        attempt.outputs = outputs
        self._seconds.append(answer.seconds)
        self.calls += 1
        _require_form(subject.program, outputs)
        if index in accepted and all(np.array_equal(outputs[name], same) for name, same in accepted[index].items()):
            return outputs  # the same answer to the same input gets the same judgement
        for name, expected in subject.expected(index).items():
            attempt.comparison = comparison = compare(outputs[name], expected, self.limits)
            self.loosened |= comparison.loosened
            for measured, measure in comparison.measures.items():
                self.record(measured, measure)
            if not comparison.passed:
                first, *rest = explain(comparison)
                raise WrongAnswer("\n".join([f"output {name} of call {self.calls}: {first}", *rest]))
        accepted[index] = outputs
        return outputs


def gops(program: Program, seconds: float) -> float | None:
    """Billions of operations a second, counting two for each multiply-add of a convolution or dense layer."""
    products = sum(node.output.size * terms(node) for node in program.nodes if isinstance(node, nodes.Weighted))
    return 2 * products / seconds / 1e9 if products and 0 < seconds < math.inf else None


def _named(program: Program, sample: Sample) -> Arrays:
    names = [tensor.name for tensor in program.inputs]
    if not isinstance(sample, Mapping):
        values = sample if isinstance(sample, tuple) else (sample,)
        sample = {names[index] if index < len(names) else "": value for index, value in enumerate(values)}
    if set(sample) != set(names):
        raise ValueError(f"each sample needs one array for each input: {', '.join(names)}")
    arrays = {name: np.asarray(sample[name], np.float32) for name in names}
    for tensor in program.inputs:
        if arrays[tensor.name].shape != tensor.shape:
            raise ValueError(f"{tensor.name} has shape {tensor.shape}, but the sample's is {arrays[tensor.name].shape}")
    return arrays


def _require_form(program: Program, outputs: Arrays) -> None:
    names = [tensor.name for tensor in program.outputs]
    if set(outputs) != set(names):
        raise WrongAnswer(f"wrong output names: the device returned {list(outputs)}, but the program has {names}")
    for tensor in program.outputs:
        output = outputs[tensor.name]
        if output.shape != tensor.shape:
            raise WrongAnswer(f"output {tensor.name} has shape {output.shape}, but must have {tensor.shape}")
        if output.dtype != tensor.dtype:
            raise WrongAnswer(f"output {tensor.name} has dtype {output.dtype}, but must have {tensor.dtype}")
