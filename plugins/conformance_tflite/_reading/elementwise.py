"""TFLite's operators on single elements, and its reductions."""

import numpy as np
import onnx

from conformance_tflite._reading.graph import Step, translates

_SAME = {
    **{name.upper(): name for name in ("Add", "Sub", "Mul", "Div", "Pow", "Abs", "Neg", "Sign", "Floor", "Ceil")},
    **{name.upper(): name for name in ("Round", "Sqrt", "Exp", "Log", "Sin", "Cos", "Tanh", "Relu", "Elu")},
    **{name.upper(): name for name in ("Equal", "Less", "Greater")},
    "LESS_EQUAL": "LessOrEqual",
    "GREATER_EQUAL": "GreaterOrEqual",
    "LOGICAL_AND": "And",
    "LOGICAL_OR": "Or",
    "LOGICAL_NOT": "Not",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "ADD_N": "Sum",
    "LOGISTIC": "Sigmoid",
    "HARD_SWISH": "HardSwish",
    "PRELU": "PRelu",
    "SELECT_V2": "Where",
    "LOG_SOFTMAX": "LogSoftmax",
    "QUANTIZE": "Identity",
}
_CLIPS = {"RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}
_REDUCTIONS = {
    "MEAN": "ReduceMean",
    "SUM": "ReduceSum",
    "REDUCE_MAX": "ReduceMax",
    "REDUCE_MIN": "ReduceMin",
    "REDUCE_PROD": "ReduceProd",
    "REDUCE_ANY": "ReduceMax",
    "REDUCE_ALL": "ReduceMin",
}

translates(*_SAME)(lambda s, *operands: s(_SAME[s.node.operator], *operands))
translates(*_CLIPS)(lambda s, x: s("Clip", x, *_CLIPS[s.node.operator]))
translates("DEQUANTIZE")(lambda s, x: x if s.tensor(0).is_quantised else s.as_result(x))
translates("CAST", stored=True)(lambda s, x: s.as_result(x))
translates("SQUARE")(lambda s, x: s("Mul", x, x))
translates("RSQRT")(lambda s, x: s("Reciprocal", s("Sqrt", x)))
translates("NOT_EQUAL")(lambda s, a, b: s("Not", s("Equal", a, b)))
translates("LEAKY_RELU")(lambda s, x: s("LeakyRelu", x, alpha=s.options["alpha"]))
translates("GELU")(lambda s, x: s("Gelu", x, approximate="tanh" if s.options["approximate"] else "none"))
translates("ZEROS_LIKE")(lambda s, x: s("Expand", s.like(0), s("Shape", x)))


@translates("SQUARED_DIFFERENCE")
def _squared_difference(s: Step, a: str, b: str) -> str:
    difference = s("Sub", a, b)
    return s("Mul", difference, difference)


@translates("FLOOR_DIV")
def _floor_div(s: Step, a: str, b: str) -> str:
    if s.like(0).dtype.kind == "f":
        return s("Floor", s("Div", a, b))
    return s("Div", s("Sub", a, s("Mod", a, b)), b)


@translates("FLOOR_MOD")
def _floor_mod(s: Step, a: str, b: str) -> str:
    return s("Sub", a, s("Mul", b, s("Floor", s("Div", a, b)))) if s.like(0).dtype.kind == "f" else s("Mod", a, b)


@translates("SELECT")
def _select(s: Step, condition: str, a: str, b: str) -> str:
    """A vector of conditions chooses along the first axis."""
    if len(s.tensor(0).shape) == 1 < (rank := len(s.tensor(1).shape)):
        condition = s("Unsqueeze", condition, list(range(1, rank)))
    return s("Where", condition, a, b)


@translates("SOFTMAX")
def _softmax(s: Step, x: str) -> str:
    return s("Softmax", x if s.options["beta"] == 1 else s("Mul", x, s.options["beta"]), axis=-1)


@translates("L2_NORMALIZATION")
def _l2_normalization(s: Step, x: str) -> str:
    return s("Div", x, s("Max", s("ReduceL2", x, [-1]), 1e-6))


@translates(*_REDUCTIONS)
def _reduction(s: Step, x: str, axes: str) -> str:
    """TFLite takes an axis twice, and reduces nothing where there is none."""
    given, rank = s.tensor(1).data, len(s.tensor(0).shape)
    chosen = s.sizes(axes) if given is None else np.unique(given % max(rank, 1)).astype(np.int64)
    return s(_REDUCTIONS[s.node.operator], x, chosen, keepdims=int(s.options["keep_dims"]), noop_with_empty_axes=1)


@translates("ARG_MAX", "ARG_MIN", stored=True)
def _arg(s: Step, x: str, axis: str) -> str:
    operator = "ArgMax" if s.node.operator == "ARG_MAX" else "ArgMin"
    index = s(operator, x, axis=np.ravel(s.known(1)).item(), keepdims=0)
    return index if s.node.outputs[0].dtype == "int64" else s.as_result(index)


@translates("TOPK_V2", stored=True)
def _top_k(s: Step, x: str, count: str) -> list[str]:
    values, indices = s.several(2, "TopK", x, s.sizes(count))
    return [values, s.as_result(indices, 1)]


@translates("CUMSUM")
def _cumsum(s: Step, x: str, axis: str) -> str:
    flags = {name: int(s.options[name]) for name in ("exclusive", "reverse")}
    return s("CumSum", x, s("Cast", axis, to=onnx.TensorProto.INT64), **flags)
