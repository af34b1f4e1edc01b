"""A trial goes in, and its findings come out. Neither changes once it is made."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from conformance._ir.profile import Profile
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays
from conformance._judge import trivial
from conformance._judge.compare import Comparison, Measure
from conformance._judge.expected import Expected, Limits
from conformance._judge.limits import expect
from conformance._run.facts import Facts
from conformance._run.results import CaseName, Programs
from conformance._spec.spec import Premises
from conformance._worker.claims import Reach

Example = dict[str, Any]
Corners = Literal["never", "when-wrong", "always"]
Scope = Literal["node", "somewhere", "together", "calls", "programs"]
"""What a failure needs: just these nodes; some of them; several outputs; earlier calls; earlier programs."""
Narrow = Callable[["Attempt", Callable[["Subject"], "Attempt | None"]], "Narrowed"]

_TINY = 16  # elements


@dataclass(frozen=True)
class Trial:
    """All that one case's course depends on, besides the device's answers."""

    name: CaseName
    profile: Profile
    seed: int = 0
    reach: Reach = field(default_factory=Reach)
    limits: Limits | None = None
    premises: Premises = field(default_factory=Premises)
    script: Sequence[Example] | None = None
    """Examples for a search to run in place of drawing its own."""
    corners: Corners = "never"
    """When the report shows its answer as corners on its input."""
    narrow: "Narrow | None" = None
    """Its own way to find where a failure starts, given a way to try other programs."""


@dataclass(frozen=True, eq=False)
class Subject:
    """A program and its inputs, as the device gets them."""

    program: Program
    samples: Sequence[Arrays]
    premises: Premises
    tighten: Callable[[Expected], Expected] | None = None
    """For a case that knows more of its data than the judge does."""
    _expected: dict[int, dict[str, Expected]] = field(default_factory=dict, init=False)

    def expected(self, index: int) -> dict[str, Expected]:
        if index not in self._expected:
            found = expect(self.program, self.samples[index], self.premises)
            self._expected[index] = {name: self.tighten(e) for name, e in found.items()} if self.tighten else found
        return self._expected[index]

    @property
    def judged(self) -> list[dict[str, Expected]]:
        """What was expected for each sample that has been run."""
        return list(self._expected.values())

    def only(self, index: int) -> "Subject":
        """With one of its samples."""
        alone = Subject(self.program, [self.samples[index]], self.premises, self.tighten)
        alone._expected.update({0: self._expected[index]} if index in self._expected else {})
        return alone

    def given(self, index: int) -> Arrays:
        return self.samples[index]

    def prepare(self, index: int) -> None:
        """What can be done while the device works."""
        self.expected(index)

    def expectations(self, index: int, outputs: Arrays) -> Iterable[tuple[str, Expected]]:
        return self.expected(index).items()

    def goldens(self, index: int) -> Arrays:
        return {y.name: self.expected(index)[y.name].golden.reshape(y.shape) for y in self.program.outputs}

    def in_profile(self, profile: Profile) -> "Subject":
        return Subject(replace(self.program, profile=profile), self.samples, self.premises)

    def doubt(self, limits: Limits | None) -> str | None:
        """Why the answers so far say nothing, if they do not."""
        admitted = {
            y: trivial.admitted(y, [run[y.name] for run in self.judged], self.samples, limits)
            for y in (self.program.outputs if self.judged else ())
        }
        # Among many instances, a few drawn values can come out alike by chance. The others still refuse the answer.
        spares_tiny = self.premises.drawn and not all(admitted.values())
        for y, answer in admitted.items():
            if answer and not (spares_tiny and y.size <= _TINY):
                return f"the limits of {self.program.profile} on this data would admit {answer} as well"
        return None


@dataclass(frozen=True)
class Attempt:
    """A call to the device, as far as it got."""

    subject: Subject
    index: int
    outputs: Arrays | None = None
    comparison: Comparison | None = None
    wrong: str | None = None
    """The output that is outside its limits."""


@dataclass(frozen=True)
class Narrowed:
    """A smaller program that goes wrong as a case's did, and what it tells."""

    attempt: Attempt
    diagnosis: Sequence[str]
    scope: Scope = "somewhere"
    message: str = ""
    """With which the smaller one ended."""

    @property
    def wrong(self) -> str | None:
        return self.attempt.wrong


@dataclass(frozen=True)
class Ending:
    """What a case has to add to the judged answers. Most add nothing, and end by returning or by raising."""

    error: BaseException | None = None
    remark: str = ""
    attempt: Attempt | None = None
    """The one to show, if not the latest."""
    examples: Sequence[Example] = ()
    programs: Programs | None = None
    """From a case that has weighed its programs one by one."""
    asserted: bool = False
    """Whether a vendor's test used the device directly, and so judged it by its own assertions."""


@dataclass(frozen=True)
class Findings:
    ending: Ending
    attempt: Attempt | None
    doubt: str | None
    """Why the answers say nothing, though they are within their limits."""
    measures: Mapping[str, Measure]
    loosened: bool
    calls: int
    operators: Sequence[str]
    passed: Sequence[Facts]
    """Of the small programs that passed."""
    compile_seconds: float | None
    latency_seconds: float | None
    gops: float | None
