"""Which of a model's operators and attributes have no golden."""

from collections.abc import Iterator

import onnx

from conformance._ir.source import nodes_in
from conformance._models.spellings import ROLES, SPELLINGS
from conformance._ops._schemas import NEWEST_OPSET
from conformance._ops.operator import OLDEST_OPSET, defaults_of, lookup, operators
from conformance._spec.formula import Formula
from conformance._spec.spec import specs

STANDARD = ("", "ai.onnx")
CONTROL = ("If", "Loop")
_OWN = ("Harris",)  # the suite's, and not ONNX's


def opset_of(holder: onnx.ModelProto | onnx.FunctionProto, default: int = OLDEST_OPSET) -> int:
    return next((entry.version for entry in holder.opset_import if entry.domain in STANDARD), default)


def name_of(node: onnx.NodeProto) -> str:
    return str(node.op_type if node.domain in STANDARD else f"{node.domain}.{node.op_type}")


def has_golden(node: onnx.NodeProto) -> bool:
    return node.domain in STANDARD and node.op_type not in _OWN and node.op_type in (*operators(), *SPELLINGS, *CONTROL)


def definition_of(node: onnx.NodeProto, opset: int) -> onnx.defs.OpSchema | None:
    """The schema of an operator that ONNX itself spells out in others."""
    if node.domain not in STANDARD or not onnx.defs.has(node.op_type, opset):
        return None
    schema = onnx.defs.get_schema(node.op_type, opset)
    return schema if schema.has_function or schema.has_context_dependent_function else None  # type: ignore[attr-defined, unused-ignore]


def missing_from(model: onnx.ModelProto) -> Iterator[str]:
    opset, own = opset_of(model), {(function.domain, function.name) for function in model.functions}
    if model.graph.sparse_initializer:
        yield "sparse initializers"
    for node in (node for holder in (model.graph, *model.functions) for node in nodes_in(holder)):
        if (node.domain, node.op_type) in own:
            continue
        if not has_golden(node):
            if not definition_of(node, opset):
                yield name_of(node)
        elif node.op_type in operators() and node.op_type != "Constant":
            unknown = (x.name for x in node.attribute if ROLES.get(x.name, x.name) not in _attributes(node.op_type))
            yield from (f"{node.op_type}'s attribute {name}" for name in unknown)
            if opset > NEWEST_OPSET and _changed_since(node.op_type, opset):
                yield f"{node.op_type} of opset {opset}"


def _attributes(operator: str) -> set[str]:
    spec = specs()[operator]
    of_golden = spec.attribute_names if isinstance(spec, Formula) else ()
    return {*defaults_of(operator), *of_golden, *lookup(operator).constants}


def _changed_since(operator: str, opset: int) -> bool:
    """Whether it may mean something else than in the newest opset that the goldens know."""
    return opset > onnx.defs.onnx_opset_version() or onnx.defs.get_schema(operator, opset).since_version > NEWEST_OPSET
