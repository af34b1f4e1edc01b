"""A model with its samples, and what the goldens make of each."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from conformance._base.errors import Declined, Mistake, Unjudgeable
from conformance._ir.source import Source
from conformance._ir.tensors import Arrays, Shape, Tensor
from conformance._judge.reference import evaluate
from conformance._models.finding import Found, find_models
from conformance._models.generating import KINDS, generated, is_guess
from conformance._models.ports import Port, converted, fixed_inputs, ports_of, read_sample, wrong_name
from conformance._models.reading import read_model
from conformance._models.tracing import Trace, trace


@dataclass(frozen=True, eq=False)
class Sample:
    inputs: Arrays
    trace: Trace
    is_drawn: bool
    """Whether the suite made some of it up, and so may pass over it."""

    @cached_property
    def flaw(self) -> str | None:
        """Why the device must not be given it."""
        try:
            outputs = evaluate(self.trace.operations, self.inputs, self.trace.outputs)
        except Unjudgeable as error:
            return str(error)
        undefined = [name for name, y in outputs.items() if y.dtype.kind == "f" and np.isnan(y).any()]
        return f"the golden of {undefined[0]} has NaN" if undefined and self.is_drawn else None


class Model:
    def __init__(
        self,
        name: str,
        source: Source,
        given: Sequence[Arrays],
        shapes: Mapping[str, Shape] | None = None,
        seed: int = 0,
    ) -> None:
        """Each of `given` has some inputs or all. Raises `Declined` for want of a golden, and `Mistake`."""
        self.name, self.source, self._seed = name, source, seed
        ports = ports_of(source.graph.graph)
        self._given = [
            (sample, fixed_inputs(ports, {**(shapes or {}), **{key: x.shape for key, x in sample.items()}}, name))
            for sample in given or [{}]
        ]
        self._traces: list[Trace] = []
        # Integers are drawn once a trace has shown which of them are indices.
        self._firsts = [self._trace(self._filled(sample, inputs, None, 0), sample) for sample, inputs in self._given]
        self.trace = self._firsts[0]

    @cached_property
    def samples(self) -> list[Sample]:
        """Those that were given come first, each completed once. Then come further ways to complete them."""
        samples = []
        for kind in range(KINDS):
            for (given, inputs), first in zip(self._given, self._firsts, strict=True):
                is_drawn = len(given) < len(inputs)
                if is_drawn or not kind:
                    filled = self._filled(given, inputs, first, kind)
                    with suppress(Declined):  # another branch may have no golden
                        samples.append(Sample(filled, self._trace(filled, given), is_drawn))
        return samples

    @property
    def least_samples(self) -> int:
        return len(self._given)

    def _filled(self, given: Arrays, inputs: Sequence[Tensor], first: Trace | None, kind: int) -> Arrays:
        if len(given) == len(inputs):
            return {x.name: given[x.name] for x in inputs}
        return {**generated(inputs, first.operations if first else (), kind, self._seed), **given}

    def _trace(self, sample: Arrays, given: Arrays) -> Trace:
        found = next((one for one in self._traces if one.holds_for(sample)), None)
        if found is None:
            inputs = (Tensor(name, x.shape, element=x.dtype.name) for name, x in sample.items() if name not in given)
            with _about(self.name):
                found = trace(self.source.graph, sample, [x.name for x in inputs if is_guess(x)])
            self._traces.append(found)
        return found


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise Mistake(f"{name} cannot be used: {mistake}") from None


def load_models(
    paths: Sequence[Path], shapes: Mapping[str, Shape], data: Sequence[Path], seed: int
) -> dict[str, Model | Declined]:
    """By name: each model, or why it cannot be judged. A shape or a file of data goes to each model that it fits."""
    models: dict[str, Model | Declined] = {}
    files = {path: read_sample(path, ()) for path in data}
    read: list[tuple[Found, Source, list[Port]]] = []
    for found in find_models(paths):
        try:
            source = read_model(found.path)
            read.append((found, source, ports_of(source.graph.graph)))
            models[found.name] = Declined()  # this keeps its place
        except Declined as reason:
            models[found.name] = reason
    if len(read) == len(models):
        _require_takers(shapes, files, [ports for _, _, ports in read])
    for found, source, ports in read:
        names = {port.name for port in ports}
        samples = {path: sample for path, sample in files.items() if sample.keys() <= names}
        samples = samples or {path: read_sample(path, ports) for path in found.data}
        given = [converted(sample, ports, path) for path, sample in samples.items()]
        try:
            models[found.name] = Model(found.name, source, given, shapes, seed)
        except Declined as reason:
            models[found.name] = reason
    return models


def _require_takers(shapes: Mapping[str, Shape], files: Mapping[Path, Arrays], models: list[list[Port]]) -> None:
    ports = [port for model in models for port in model]
    names = {port.name for port in ports}
    if stray := next((name for name in shapes if name not in names), None):
        raise Mistake(wrong_name("--device-model-shape names", stray, ports))
    for path, sample in files.items():
        if not sample:
            raise Mistake(f"{path} holds no arrays")
        closest = max(models, key=lambda model: sum(port.name in sample for port in model))
        if stray := next((name for name in sample if name not in {port.name for port in closest}), None):
            raise Mistake(wrong_name(f"{path} has", stray, closest))
