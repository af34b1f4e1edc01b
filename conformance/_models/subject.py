"""A model, or some of its segments, as a device gets it and as its answers are judged."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.operations import Operation, upstream
from conformance._ir.profile import Profile
from conformance._ir.program import Program
from conformance._ir.source import Source
from conformance._ir.tensors import Arrays, Tensor, is_real
from conformance._judge import trivial
from conformance._judge.ensemble.stepping import Stepper
from conformance._judge.ensemble.values import Values
from conformance._judge.expected import Expected, Limits
from conformance._judge.reference import evaluate, flow, needed
from conformance._models.coverage import opset_of
from conformance._models.parts import part_of, with_shapes
from conformance._models.segments import cuts, in_programs
from conformance._models.tracing import Trace
from conformance._run.trial import Subject
from conformance._spec.spec import Premises

_RUNS, _RUNS_FOR_FEW, _FEW = 4, 8, 64


class Testimony:
    """Which tensors have been seen to tell a right answer from one that took no computing."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.telling: set[str] = set()
        self.silent: dict[str, str] = {}
        """With the answer that would pass as well."""
        self._limits = limits
        self._runs: defaultdict[Tensor, list[Expected]] = defaultdict(list)

    def hear(self, y: Tensor, expected: Expected, inputs: Arrays, is_label: bool) -> None:
        """A label beside other outputs may well be the same for every sample."""
        if y.name not in self.telling:
            self._runs[y].append(expected)
            if answer := trivial.admitted(y, self._runs[y], [inputs], self._limits, even_if_right=not is_label):
                self.silent[y.name] = answer
            else:
                self.telling.add(y.name)
                self.silent.pop(y.name, None)
                del self._runs[y]

    def doubt(self) -> str | None:
        name = next(iter(self.silent), None)
        return name and f"the output {name} says nothing on these inputs: its limits admit {self.silent[name]}"


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelSubject(Subject):
    source: Source
    """The whole model's."""
    trace: Trace
    judged_tensors: Sequence[Tensor]
    restarts: bool
    """Whether the golden goes on from the device's own value of each tensor that the program exposes."""
    testimony: Testimony = field(default_factory=Testimony)

    def given(self, index: int) -> Arrays:
        return {x.name: self.samples[index][x.name] for x in self.program.inputs}

    def prepare(self, index: int) -> None:
        """The limits may depend on the answer."""

    def doubt(self, limits: Limits | None) -> None:
        """The case weighs the testimony of all its programs."""

    def goldens(self, index: int) -> Arrays:
        return evaluate(self.trace.operations, self.samples[index], self.program.outputs)

    def expectations(self, index: int, outputs: Arrays) -> Iterator[tuple[str, Expected]]:
        sample, trace = self.samples[index], self.trace
        judged = {y.name: y for y in self.judged_tensors if y.size}
        is_few = not self.restarts and any(y.size < _FEW for y in judged.values())
        known = {
            name: Values(
                np.atleast_1d(x), given=x.dtype.kind == "f", observed=name not in sample, graded=x.dtype.kind in "iu"
            )
            for name, x in {**(outputs if self.restarts else {}), **sample}.items()
        }
        steering = {x.name: value for x, value in trace.steering.items() if x.name not in sample}
        parts = needed(trace.operations, [*judged.values(), *trace.steering], known)
        stepper = Stepper(self.program.profile, parts, _RUNS_FOR_FEW if is_few else _RUNS, trace.dynamic)
        passed_on = ((name, known[name]) for name in judged if name in sample)
        for name, values in itertools.chain(passed_on, flow(parts, known, _guarded(stepper), {*judged, *steering})):
            if name in steering and not all(np.array_equal(x.ravel(), steering[name].ravel()) for x in values.runs):
                raise Unjudgeable(f"rounding may change {name}, and with it a shape or a branch of this model")
            if name in judged:
                answer = np.atleast_1d(outputs[name])
                yield name, (expected := stepper.expected(values, answer))
                if values.judge:  # it gives way to the answer, so ask how far it would for zeros
                    expected = stepper.expected(values, np.zeros_like(answer))
                if name not in trace.fixed:
                    is_label = len(judged) > 1 and not is_real(judged[name]) and not values.graded
                    self.testimony.hear(judged[name], expected, sample, is_label)

    def in_profile(self, profile: Profile) -> "ModelSubject":
        return replace(self, program=replace(self.program, profile=profile), testimony=Testimony())


def _guarded(stepper: Stepper) -> Callable[[Operation, list[Values]], Values]:
    def step(op: Operation, operands: list[Values]) -> Values:
        try:
            with np.errstate(all="ignore"):  # infinities are legal, as in a mask
                return stepper.step(op, operands)
        except Exception as error:  # it must never count against the device
            cause = error if isinstance(error, Unjudgeable) else f"the golden cannot be computed ({error!r})"
            raise Unjudgeable(f"{cause}, at the {op.operator} that gives {op.output.name}") from error

    return step


def whole(source: Source, trace: Trace, samples: Sequence[Arrays], profile: Profile) -> ModelSubject:
    program = _program(with_shapes(source, trace), trace, trace.inputs, trace.outputs, profile)
    return ModelSubject(
        program, samples, Premises(), source=source, trace=trace, judged_tensors=trace.outputs, restarts=False
    )


def in_segments(source: Source, trace: Trace, samples: Sequence[Arrays], profile: Profile) -> Iterator[ModelSubject]:
    cut = cuts(source, trace)
    for judged, earlier in in_programs(trace, cut) if cut else ():
        exposed = [*earlier, *judged]
        part, inputs = part_of(source, trace, (), [x.name for x in exposed])
        program = _program(part, trace, inputs, exposed, profile)
        yield ModelSubject(
            program, samples, Premises(), source=source, trace=trace, judged_tensors=judged, restarts=True
        )


def _program(
    source: Source, trace: Trace, inputs: Sequence[Tensor], outputs: Sequence[Tensor], profile: Profile
) -> Program:
    return Program.of(inputs, upstream(trace.operations, outputs), outputs, profile, opset_of(source.graph), source)
