"""One answer against what its subject allows."""

from collections.abc import Iterator

from conformance._base.errors import WrongAnswer
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays
from conformance._judge.compare import Comparison, compare
from conformance._judge.expected import Limits
from conformance._judge.explain import explain
from conformance._run.trial import Subject


def comparisons(
    subject: Subject, index: int, outputs: Arrays, limits: Limits | None, call: str = ""
) -> Iterator[tuple[str, Comparison]]:
    """One for each output. After the first that fails, it raises `WrongAnswer`."""
    _require_form(subject.program, outputs)
    for name, expected in subject.expectations(index, outputs):
        comparison = compare(outputs[name], expected, limits)
        yield name, comparison
        if not comparison.passed:
            first, *rest = explain(comparison)
            raise WrongAnswer("\n".join([f"output {name}{call}: {first}", *rest]))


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
