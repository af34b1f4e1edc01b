"""Where a model is cut into segments. Exposing every tensor would undo the fusions that a device is judged on."""

from collections.abc import Iterator, Sequence

from conformance._ir.operations import Operation
from conformance._ir.source import ONNX, Source
from conformance._ir.tensors import Tensor, is_real
from conformance._judge.reference import needed
from conformance._models.reading import can_cut
from conformance._models.tracing import Trace
from conformance._spec.quantisation import Quantize
from conformance._spec.spec import spec_of

_SQUASHING = ("Sigmoid", "Softmax")
_LONG = ("LSTM", "GRU", "Attention")
_RANKING = ("ArgMax", "ArgMin", "TopK")
_AT_ONCE = 2**25  # elements that one program exposes


def exposable(source: Source, trace: Trace) -> list[Tensor]:
    """The tensors that vary, and that the user's file has a name for."""
    graph = source.graph.graph
    names = trace.tensors if source.format == ONNX else {x.name for x in (*graph.value_info, *graph.output)}
    found = (x for name, x in trace.tensors.items() if name in names and name not in trace.fixed and x.size)
    return list(found) if can_cut(source) else []


def cuts(source: Source, trace: Trace) -> list[Tensor]:
    """In the graph's order, with its outputs. Empty where there are no others."""
    operations = [
        op
        for op in needed(trace.operations, [*trace.outputs, *trace.steering], ())
        if op.output.name not in trace.fixed
    ]
    makers, named = {op.output: op for op in operations}, exposable(source, trace)
    allowed = set(named)

    def at_or_before(x: Tensor) -> Tensor | None:
        """Not between stored integers and the layer that reads them: a device runs that as one integer kernel."""
        found = None
        while True:
            found = found or (x if x in allowed else None)
            op = makers.get(x)
            if op and spec_of(op).decodes:
                found = None
            elif not op or not spec_of(op).selects(op) or (found and not is_real(x)):
                return found
            x = op.inputs[0]

    chosen = {at_or_before(x) for x in _wanted(operations, trace)}
    if not chosen - {None, *trace.outputs}:
        return []
    return [x for x in named if x in chosen or x in trace.outputs]


def _wanted(operations: Sequence[Operation], trace: Trace) -> Iterator[Tensor]:
    before_a_layer: set[Tensor] = set()
    for op in reversed(operations):
        spec = spec_of(op)
        is_layer = spec.is_layer or op.operator in _LONG
        if is_layer or op.output in before_a_layer:
            before_a_layer.update(op.inputs)
        if is_layer or (op.operator in _SQUASHING and op.output not in before_a_layer):
            yield from op.inputs
        elif op.operator in _RANKING:
            yield from (*op.inputs, op.output)
        elif isinstance(spec, Quantize):
            is_dynamic = op.inputs[1].name not in trace.fixed
            yield from (op.output, *(op.inputs if is_dynamic and op.output.size > 1 else ()))


def in_programs(trace: Trace, cut: Sequence[Tensor]) -> Iterator[tuple[list[Tensor], list[Tensor]]]:
    """For each program: the cuts that it judges, and the earlier ones that their segments start from."""
    groups: list[list[Tensor]] = [[]]
    for x in cut:
        if groups[-1] and x.size + sum(other.size for other in groups[-1]) > _AT_ONCE:
            groups.append([])
        groups[-1].append(x)
    for group in groups:
        read = {x for op in needed(trace.operations, group, {x.name for x in cut}) for x in op.inputs}
        yield group, [x for x in cut if x in read and x not in group]
