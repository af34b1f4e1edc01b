"""From an ONNX graph and a sample to operations: functions are called, branches chosen and loops unrolled."""

import graphlib
import itertools
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from conformance._base.errors import Declined, Mistake
from conformance._base.text import dimensions
from conformance._ir.operations import Operation
from conformance._ir.source import subgraphs_of, values_of
from conformance._ir.tensors import Arrays, Tensor
from conformance._models.building import Builder
from conformance._models.coverage import definition_of, has_golden, missing_from, name_of, opset_of
from conformance._models.ports import is_open
from conformance._models.spellings import SPELLINGS, Call, plain
from conformance._ops._schemas import NEWEST_OPSET
from conformance._ops.operator import OLDEST_OPSET, require
from conformance._spec.spec import spec_of

_MOST_TURNS = 4096  # of a loop
_MOST_PROBLEMS = 12


@dataclass(frozen=True, eq=False)
class Trace:
    inputs: tuple[Tensor, ...]
    operations: Sequence[Operation]
    outputs: tuple[Tensor, ...]
    tensors: Mapping[str, Tensor]
    """The results of the graph's own nodes, in their order, by the names that they have there."""
    fixed: set[str]
    steering: Mapping[Tensor, NDArray[Any]]
    read: Arrays
    """The inputs behind `steering`. The trace holds for every sample that has these values and its shapes."""
    dynamic: set[Operation]
    """Those whose first operand a runtime may quantise as it goes."""

    def holds_for(self, sample: Arrays) -> bool:
        same = all(np.array_equal(sample[name], value) for name, value in self.read.items())
        return same and all(sample[x.name].shape == x.shape for x in self.inputs)


@dataclass(frozen=True)
class _Scope:
    values: MutableMapping[str, Any]
    names: Mapping[str, str]
    """What its results are to be called."""
    opset: int
    attributes: Mapping[str, onnx.AttributeProto]
    """Those of the function's call."""


def trace(model: onnx.ModelProto, sample: Arrays, guessed: Sequence[str] = ()) -> Trace:
    """Raises `Declined` with all that has no golden, and `Mistake` for a graph that is broken.

    No shape may follow from the `guessed` inputs.
    """
    tracer = _Tracer(model, sample)
    inputs = tuple(Tensor(name, x.shape, element=x.dtype.name) for name, x in sample.items())
    with np.errstate(all="ignore"):
        values = tracer.main(inputs)
    missing = list(dict.fromkeys(tracer.missing))
    if not missing and (guess := next((name for name in guessed if name in tracer.builder.shaping), None)):
        raise Mistake(f"a shape follows from the value of its input {guess}. Give that with --device-model-data.")
    problems = [words for operator, words in tracer.problems if not any(x.startswith(f"{operator}'s") for x in missing)]
    outputs: list[Any] = [values.get(y.name) for y in model.graph.output]
    missing += ["sequences as outputs"] * any(isinstance(y, list) for y in outputs)
    if missing or (problems and None in outputs):
        varies = any(is_open(size) for x in model.graph.input for size in x.type.tensor_type.shape.dim)
        shapes = ", ".join(f"{x.name}={dimensions(x.shape)}" for x in inputs)
        hint = [f"if {shapes} does not suit the model, give --device-model-shape"] * (varies and bool(problems))
        lacking = [f"the suite has no golden for {', '.join(missing)}"] * bool(missing)
        raise Declined("; ".join([*lacking, *problems[:_MOST_PROBLEMS], *hint]))
    if None in outputs:
        raise Mistake(f"nothing computes its output {model.graph.output[outputs.index(None)].name!r}")
    b = tracer.builder
    results = {y: values[y] for node in tracer.nodes for y in node.output if isinstance(values.get(y), Tensor)}
    read = {name: sample[name] for name in b.read}
    return Trace(
        inputs, b.operations, tuple(dict.fromkeys(outputs)), results, b.fixed, b.steering, read, tracer.dynamic
    )


def reads_of(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and every name in its subgraphs, which may read those around them."""
    inner = (name for graph in subgraphs_of(node) for x in graph.node for name in reads_of(x))
    passed = (y.name for graph in subgraphs_of(node) for y in graph.output)
    return [name for name in (*node.input, *inner, *passed) if name]


def in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """ONNX demands that nodes come sorted, but runtimes do not, and some tools write them otherwise."""
    makers = {name: place for place, node in enumerate(nodes) for name in node.output}
    before = {place: {makers[x] for x in reads_of(node) if x in makers} - {place} for place, node in enumerate(nodes)}
    if all(max(others, default=-1) < place for place, others in before.items()):
        return list(nodes)
    try:
        return [nodes[place] for place in graphlib.TopologicalSorter(before).static_order()]
    except graphlib.CycleError:
        raise Mistake("its nodes form a circle") from None


class _Tracer:
    def __init__(self, model: onnx.ModelProto, sample: Arrays) -> None:
        self.builder, self.nodes = Builder(sample), in_order(model.graph.node)
        self.missing = list(missing_from(model))
        self.problems: list[tuple[str, str]] = []
        self.dynamic: set[Operation] = set()
        self._model = model
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def main(self, inputs: Sequence[Tensor]) -> dict[str, Any]:
        """It goes on past a node that it cannot take, so that one message names them all."""
        values: dict[str, Any] = {x.name: x for x in inputs}
        for tensor in self._model.graph.initializer:
            try:
                values[tensor.name] = self.builder.constant(values_of(tensor), tensor.name)
            except Exception as error:
                raise Mistake(f"its initializer {tensor.name!r} is damaged: {error}") from None
        own = {name: name for node in self.nodes for name in node.output}
        scope, sparse = _Scope(values, own, opset_of(self._model), {}), self._model.graph.sparse_initializer
        for node in self.nodes:
            if strays := [name for name in node.input if name and name not in values and name not in own]:
                if not sparse:
                    raise Mistake(f"a {node.op_type} reads {strays[0]!r}, which nothing computes")
            elif all(name in values for name in reads_of(node) if name in own and name not in node.output):
                self._guarded(node, scope)
        return values

    def _guarded(self, node: onnx.NodeProto, scope: _Scope) -> None:
        start = len(self.builder.operations)
        try:
            self._step(node, scope)
            for name in filter(None, node.output):
                if isinstance(scope.values[name], Tensor):
                    scope.values[name] = self.builder.named(scope.values[name], name)
        except _NoGolden as error:
            self.missing.append(str(error))
        except Exception as error:  # a malformed node can trip anything up
            where = f"the {node.op_type} {node.name or ' '.join(node.output)!r}"
            self.problems.append((node.op_type, f"no golden takes {where}: {' '.join(str(error).split())}"))
        if any(entry.key == "dynamic_range" for entry in node.metadata_props):
            self.dynamic.update(op for op in self.builder.operations[start:] if spec_of(op).is_layer)

    def _step(self, node: onnx.NodeProto, scope: _Scope) -> None:
        given = {}
        for attribute in node.attribute:
            if found := scope.attributes.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
                given[attribute.name] = found
        outputs = list(node.output)
        while len(outputs) > 1 and not outputs[-1]:
            outputs.pop()
        call = Call(
            node.op_type,
            [scope.values[name] if name else None for name in node.input],
            {name: _value(attribute) for name, attribute in given.items()},
            [scope.names.get(name) or self.builder.fresh(name) for name in outputs],
            min(max(scope.opset, OLDEST_OPSET), NEWEST_OPSET),
        )
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            results = self._function(function, call, {x.name: x for x in function.attribute_proto} | given)
        elif not has_golden(node):
            results = self._defined(node, call, given)
        elif node.op_type == "If":
            branch = "then_branch" if self.builder.value(call.operands[0]).item() else "else_branch"
            results = self._subgraph(call.attributes[branch], [], call.names, scope)
        elif node.op_type == "Loop":
            results = self._loop(call, scope)
        else:
            results = SPELLINGS.get(node.op_type, plain)(self.builder, call)
        scope.values.update(zip(outputs, results, strict=False))

    def _function(self, body: onnx.FunctionProto, call: Call, given: Mapping[str, onnx.AttributeProto]) -> list[Any]:
        values = dict(zip(body.input, call.padded(len(body.input)), strict=True))
        scope = _Scope(values, dict(zip(body.output, call.names, strict=False)), opset_of(body, call.opset), given)
        for node in body.node:
            self._step(node, scope)
        return [values[name] for name in body.output]

    def _defined(self, node: onnx.NodeProto, call: Call, given: Mapping[str, onnx.AttributeProto]) -> list[Any]:
        """By the function that ONNX gives for it."""
        schema: Any = definition_of(node, call.opset)
        if schema is None:
            raise _NoGolden(name_of(node))
        if schema.has_function:
            body = schema.get_function_with_opset_version(max(call.opset, min(schema.function_opset_versions)))
        else:
            node = helper.make_node(
                node.op_type, node.input, node.output
            )  # within a function, it only referred to these
            for name, attribute in given.items():
                node.attribute.append(attribute)
                node.attribute[-1].name = name
            types = [_type_of(x).SerializeToString() for x in call.operands]
            opset = max(call.opset, min(schema.context_dependent_function_opset_versions))
            body = schema.get_context_dependent_function_with_opset_version(opset, node.SerializeToString(), types)
        defaults = {name: x.default_value for name, x in schema.attributes.items() if x.default_value.type}
        return self._function(onnx.FunctionProto.FromString(body), call, defaults | dict(given))

    def _subgraph(self, graph: onnx.GraphProto, operands: list[Any], names: list[str], around: _Scope) -> list[Any]:
        own = {x.name: self.builder.constant(values_of(x)) for x in graph.initializer}
        own |= {x.name: operand for x, operand in zip(graph.input, operands, strict=False)}
        called = {y.name: name for y, name in zip(graph.output, names, strict=False)}
        scope = replace(around, values=ChainMap(own, around.values), names=called)
        for node in in_order(graph.node):
            self._step(node, scope)
        return [scope.values[y.name] for y in graph.output]

    def _loop(self, call: Call, scope: _Scope) -> list[Any]:
        b, (most, condition, *carried) = self.builder, call.padded(2)
        stops, turns = condition is not None, []
        condition = condition or b.constant(True)
        for turn in range(b.value(most).item()) if most else itertools.count():
            if stops and not b.value(condition).item():
                break
            require(turn < _MOST_TURNS, f"it turns more than {_MOST_TURNS:,} times")
            condition, *results = self._subgraph(
                call.attributes["body"], [b.constant(np.int64(turn)), condition, *carried], [], scope
            )
            carried = results[: len(carried)]
            turns.append([b.one("Unsqueeze", x, [0]) for x in results[len(carried) :]])
        return [*carried, *(b.one("Concat", *parts, axis=0) for parts in zip(*turns, strict=True))]


class _NoGolden(Exception):
    pass


def _type_of(x: Tensor | None) -> onnx.TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) if x else onnx.TypeProto()


def _value(attribute: onnx.AttributeProto) -> Any:
    def converted(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(converted, value))
        if isinstance(value, onnx.TensorProto):
            return values_of(value)
        return value.decode() if isinstance(value, bytes) else value

    return converted(helper.get_attribute_value(attribute))
