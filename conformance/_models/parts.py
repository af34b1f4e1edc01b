"""A user's graph with its shapes fixed, and the parts of it between named tensors."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance._ir.source import Source, copy_of, values_of
from conformance._ir.tensors import Arrays, Tensor
from conformance._models.ports import is_open
from conformance._models.reading import cut_file, source_of
from conformance._models.tracing import Trace, in_order, reads_of

_LARGE_TABLE = 2**16  # elements


def _stays_open(source: Source, trace: Trace) -> bool:
    """A branch that an input chooses against may need other shapes, and runtimes then refuse the whole model."""
    return bool(trace.read) and "If" in source.operators


def with_shapes(source: Source, trace: Trace) -> Source:
    if _stays_open(source, trace):
        return source
    model = copy_of(source.graph)
    shapes = {x.name: x.shape for x in (*trace.inputs, *trace.outputs)}
    for value in model.graph.input:
        if value.name in shapes and not value.type.tensor_type.HasField("shape"):
            value.type.CopyFrom(helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shapes[value.name]))
    for value in (*model.graph.input, *model.graph.output):
        declared = value.type.tensor_type.shape.dim
        if value.name in shapes and len(declared) == len(shapes[value.name]):
            for dimension, size in zip(declared, shapes[value.name], strict=True):
                dimension.dim_value = size if is_open(dimension) else dimension.dim_value
    return replace(source, graph=model)


def nodes_between(source: Source, known: Container[str], outputs: Sequence[str]) -> list[onnx.NodeProto]:
    wanted, kept = set(outputs), []
    for node in reversed(in_order(source.graph.graph.node)):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted.update(name for name in reads_of(node) if name not in known)
    return kept[::-1]


def part_of(source: Source, trace: Trace, known: Container[str], outputs: Sequence[str]) -> tuple[Source, list[Tensor]]:
    """What computes these outputs from the graph's inputs and from known tensors, and those of both that it reads."""
    nodes, graph = nodes_between(source, known, outputs), source.graph.graph
    made = {name for node in nodes for name in node.output}
    read = {name for node in nodes for name in reads_of(node)} | set(outputs)
    tensors = {x.name: x for x in (*trace.inputs, *trace.tensors.values(), *trace.outputs)}
    weights = [x for x in graph.initializer if x.name in read]
    inputs = [x for name, x in tensors.items() if name in read - made - {x.name for x in weights}]
    kept = {x.name: x for x in (*graph.input, *graph.output)} if _stays_open(source, trace) else {}
    model = copy_of(source.graph)
    model.graph.CopyFrom(
        helper.make_graph(
            nodes,
            graph.name,
            [
                *(kept.get(x.name) or _declared(x) for x in inputs),
                *(x for x in graph.input if x.name in {x.name for x in weights}),
            ],
            [kept.get(name) or _declared(tensors[name]) for name in outputs],
            weights,
            value_info=[x for x in graph.value_info if x.name in made.difference(outputs)],
        )
    )
    content = cut_file(source, {x.name: x.shape for x in inputs}, list(outputs))
    return source_of(copy_of(model), source.format, content), inputs


def _declared(x: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(x.name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


def with_short_tables(source: Source, sample: Arrays) -> tuple[Source, Arrays] | None:
    """With only those rows of its embeddings that the sample looks up. None if it has no such table."""
    model, short = copy_of(source.graph), dict(sample)
    tables = {x.name: x for x in model.graph.initializer if np.prod(x.dims) > _LARGE_TABLE}
    reads = [name for node in model.graph.node for name in reads_of(node)] + [x.name for x in model.graph.input]
    for node in model.graph.node:
        is_lookup = node.op_type == "Gather" and not any(x.i for x in node.attribute) and source.content is None
        table, ids = node.input if is_lookup else ("", "")
        if table in tables and ids in sample and (reads.count(table), reads.count(ids)) == (1, 2):
            rows, places = np.unique(sample[ids], return_inverse=True)
            tables[table].CopyFrom(numpy_helper.from_array(np.asarray(values_of(tables[table])[rows]), table))
            short[ids] = places.reshape(sample[ids].shape).astype(sample[ids].dtype)
    if all(short[name] is sample[name] for name in sample):
        return None
    del model.graph.value_info[:]
    return replace(source, graph=model), short
