"""From a model that fails to its first wrong node, and to the fewest nodes that show it."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import onnx

from conformance._base.errors import Declined, Mistake, Unjudgeable
from conformance._ir.profile import looser_than
from conformance._ir.source import ONNX, Source
from conformance._ir.tensors import Arrays
from conformance._judge.reference import evaluate
from conformance._models.parts import nodes_between, part_of, with_short_tables
from conformance._models.segments import exposable
from conformance._models.subject import ModelSubject, in_segments, whole
from conformance._models.tracing import in_order, trace
from conformance._run.diagnosis import is_within
from conformance._run.trial import Attempt, Narrowed, Subject

Fails = Callable[[Subject], Attempt | None]
"""Runs a subject on the device, and gives the call that went wrong as the case did, if one does."""

_MOST_NAMED = 8  # nodes
_MOST_OF_11_BITS = 2**-10  # as an RMS share, in a few nodes
_FORMATS = {"tf32": "11 significand bits, as in TF32 or float16", "bf16": "8 significand bits, as in bfloat16"}


def narrow(attempt: Attempt, fails: Fails) -> Narrowed:
    assert isinstance(attempt.subject, ModelSubject)
    search = _Search(attempt.subject, attempt.index, fails)
    for name, start in search.suspects(attempt):
        if found := search.attempt(name, start):
            name, found = search.first_wrong(name, start, found)
            found = search.fewest_nodes(name, start, found)
            return Narrowed(found, [*search.describe(name, found), *_precision(found)], "node")
    alone = "each output is right when it is computed alone: look at state, or at tensors with several readers"
    return Narrowed(attempt, [alone] * bool(search.named) + _precision(attempt))


class _Search:
    def __init__(self, subject: ModelSubject, index: int, fails: Fails) -> None:
        self.source, self.trace, self.profile = subject.source, subject.trace, subject.program.profile
        self.sample, self.fails = subject.samples[index], fails
        self.named = [x.name for x in exposable(self.source, self.trace)]

    def suspects(self, attempt: Attempt) -> Iterator[tuple[str, Arrays]]:
        """Tensors that may be wrong, each with the values to compute it from. The nearest come first."""
        assert isinstance(attempt.subject, ModelSubject)
        found: Attempt | None = attempt
        if not attempt.subject.restarts and attempt.outputs is not None:
            programs = in_segments(self.source, self.trace, [self.sample], self.profile)
            found = next(filter(None, map(self.fails, programs)), None)
        if found and found.wrong in self.named and found.outputs:
            yield found.wrong, {**found.outputs, **self.sample}
            yield found.wrong, self.sample
        outputs = [attempt.wrong] if attempt.wrong else [y.name for y in self.trace.outputs]
        yield from ((name, self.sample) for name in outputs if name in self.named)

    def attempt(self, name: str, start: Arrays, known: Sequence[str] = ()) -> Attempt | None:
        """Of the part that computes one tensor from `start`, and from the goldens of the `known` tensors."""
        part, inputs = part_of(self.source, self.trace, {*start, *known}, [name])
        lacking = [x for x in inputs if x.name not in start]
        values = {**start, **evaluate(self.trace.operations, start, lacking)}
        return self._tried(part, {x.name: np.array(values[x.name], x.dtype, order="C") for x in inputs})

    def first_wrong(self, name: str, start: Arrays, found: Attempt) -> tuple[str, Attempt]:
        """By cutting the graph short, which leaves the fusions before the cut as they are."""
        suspects = self._before(name, start)[:-1]
        while suspects:
            middle = suspects[len(suspects) // 2]
            before = set(self._before(middle, start))
            if wrong := self.attempt(middle, start):
                name, found, suspects = middle, wrong, [x for x in suspects if x in before and x != middle]
            else:
                suspects = [x for x in suspects if x not in before]
        return name, found

    def fewest_nodes(self, name: str, start: Arrays, found: Attempt) -> Attempt:
        before = self._before(name, start)
        too_few, enough = 0, len(before)
        while too_few + 1 < enough:  # it doubles until the failure shows, and then halves the gap
            count = min(2 * too_few or 1, (too_few + enough) // 2)
            if wrong := self.attempt(name, start, before[:-count]):
                found, enough = wrong, count
            else:
                too_few = count
        assert isinstance(found.subject, ModelSubject)
        short = with_short_tables(found.subject.source, found.subject.samples[0])
        return (short and self._tried(*short)) or found

    def describe(self, name: str, found: Attempt) -> Iterator[str]:
        assert isinstance(found.subject, ModelSubject)
        places = {
            self._label(node): node for node in in_order(self.source.graph.graph.node) if node.op_type != "Constant"
        }
        label = self._label(nodes_between(self.source, self.trace.tensors, [name])[-1])
        yield f"first wrong node: {label}, number {list(places).index(label) + 1} of {len(places)}, which gives {name}"
        nodes = (x for x in found.subject.source.graph.graph.node if not self.trace.fixed.issuperset(x.output))
        if others := [other for other in dict.fromkeys(map(self._label, nodes)) if other != label]:
            more = f" and {len(others) - _MOST_NAMED} more" * (len(others) > _MOST_NAMED)
            yield f"it goes wrong behind {', '.join(others[-_MOST_NAMED:])}{more}"

    def _label(self, node: onnx.NodeProto) -> str:
        if self.source.format != ONNX and node.doc_string:
            return str(node.doc_string)
        return f"{node.name} ({node.op_type})" if node.name else f"{node.op_type} ({node.output[0]})"

    def _before(self, name: str, start: Arrays) -> list[str]:
        """The named tensors on the way to this one, which comes last."""
        made = {y for node in nodes_between(self.source, start, [name]) for y in node.output}
        return [*(x for x in self.named if x in made and x != name), name]

    def _tried(self, part: Source, sample: Arrays) -> Attempt | None:
        try:
            return self.fails(whole(part, trace(part.graph, sample), [sample], self.profile))
        except (Declined, Mistake, Unjudgeable):
            return None


def _precision(attempt: Attempt) -> list[str]:
    """What the size of the error suggests."""
    if not attempt.comparison or attempt.comparison.passed:
        return []
    profile, error, golden = (
        attempt.subject.program.profile,
        attempt.comparison.error,
        attempt.comparison.expected.golden,
    )
    admitting = [looser for looser in looser_than(profile) if is_within(attempt, looser)]
    if attempt.comparison.output.dtype.kind != "f" or profile.quantized:
        return [f"precision: it is within the limits of {looser}" for looser in admitting if looser.quantized]
    finite = np.isfinite(error) & np.isfinite(golden)
    share = math.sqrt(np.sum(error[finite] ** 2) / (np.sum(golden[finite] ** 2) or math.inf))
    size = f"precision: its RMS error is {share:.2g} of its values"
    if not admitting:
        return [f"{size}, which no narrower profile explains: that suggests a wrong computation"]
    # The limits of a finer profile may admit it too, since they leave room for Winograd's transforms.
    likely = "bf16" if "bf16" in admitting and share > _MOST_OF_11_BITS else admitting[0]
    hint = f": that suggests {_FORMATS[likely]}, or an approximation" if likely in _FORMATS else ""
    return [f"{size}, within the limits of {', '.join(admitting)}{hint}"]
