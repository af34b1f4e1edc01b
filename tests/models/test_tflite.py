"""TFLite files: each translation against LiteRT's own kernels, and whole runs."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from conformance import assert_conforms
from conformance_tflite._reading.file import cut, read_file
from conformance_tflite._reading.graph import TRANSLATIONS
from conformance_tflite._reading.translation import translate
from graphs import noise
from models.tflite_files import T, constant, op, quantised_network, written

IMAGE, SMALL = (2, 7, 6, 4), (3, 5)
WINDOW = {"strideW": 2, "strideH": 1}
UNARY = "ABS NEG SIGN FLOOR CEIL ROUND EXP SIN COS TANH RELU ELU LOGISTIC HARD_SWISH LOG_SOFTMAX SQUARE RELU6"
UNARY += " RELU_N1_TO_1 RELU_0_TO_1"
BINARY = "MAXIMUM MINIMUM SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD ADD_N PRELU"
COMPARING = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"


def one(name, *operands, to="float32", count=1, table=None, **options):
    """A tuple stands for a float input of that shape."""
    operands = [T(x) if isinstance(x, tuple) else x for x in operands]
    return [op(name, operands, [T((), to) for _ in range(count)], table, **options)]


def after(first, name, *operands, to="float32"):
    return [op(first, [T(SMALL)], x := T(SMALL)), *one(name, x, *operands, to=to)]


def lstm():
    weights = [noise(6, size, seed=gate) for size in (4, 6) for gate in range(4)]
    biases, states = [noise(6, seed=gate) for gate in range(4)], [T((2, 6), state=True) for _ in range(2)]
    operands = [(2, 5, 4), *weights, None, None, None, *biases, None, None, *states, *[None] * 4]
    table = "UnidirectionalSequenceLSTM"
    return one("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, table=table, fusedActivationFunction=4, cellClip=0.5)


def sliced(begin, end, steps, **masks):
    return one("STRIDED_SLICE", IMAGE, begin, end, steps, table="StridedSlice", **masks)


FORMS = [
    *(one(name, SMALL) for name in UNARY.split()),
    *(after("EXP", name) for name in ("SQRT", "RSQRT", "LOG")),
    after("EXP", "POW", SMALL),
    *(one(name, SMALL, SMALL) for name in BINARY.split()),
    *(one(name, T(SMALL, "int32"), [[2, -3, 2, -2, 3]], to="int32") for name in ("FLOOR_DIV", "FLOOR_MOD")),
    *(one(name, T(SMALL, "int32"), T(SMALL, "int32"), to="bool") for name in COMPARING.split()),
    *(one(f"LOGICAL_{name}", T(SMALL, "bool"), T(SMALL, "bool"), to="bool") for name in ("AND", "OR")),
    one("LOGICAL_NOT", T(SMALL, "bool"), to="bool"),
    *(one(n, SMALL, (5,), table=n.title(), fusedActivationFunction=2) for n in ("ADD", "SUB", "MUL", "DIV")),
    one("SELECT", T((3,), "bool"), SMALL, SMALL),
    one("SELECT_V2", T((5,), "bool"), SMALL, SMALL),
    one("LEAKY_RELU", SMALL, table="LeakyRelu", alpha=0.3),
    *(one("GELU", SMALL, table="Gelu", approximate=flag) for flag in (False, True)),
    one("CAST", SMALL, to="int32"),
    one("DEQUANTIZE", T(SMALL, "int8", 0.1, 3)),
    [op("QUANTIZE", [T(SMALL)], T(SMALL, "int8", 0.03, -5))],
    [op("ZEROS_LIKE", [x := T(SMALL)], zeros := T(SMALL)), *one("MAXIMUM", x, zeros)],
    one("SOFTMAX", IMAGE, table="Softmax", beta=0.7),
    one("L2_NORMALIZATION", IMAGE, table="L2Norm"),
    one(
        "LOCAL_RESPONSE_NORMALIZATION", IMAGE, table="LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.6
    ),
    *(one(n, IMAGE, [-1, 0, 3], table="Reducer") for n in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")),
    *(one(n, T((40, 2), "bool"), [1], to="bool", table="Reducer", keepDims=True) for n in ("REDUCE_ANY", "REDUCE_ALL")),
    *(one(f"ARG_{n.upper()}", IMAGE, [1], to="int32", table=f"Arg{n}", outputType=2) for n in ("Max", "Min")),
    [op("TOPK_V2", [T(SMALL), 2], [T(), T((), "int32")])],
    one("CUMSUM", IMAGE, 1, table="Cumsum", exclusive=True, reverse=True),
    one("CONV_2D", IMAGE, noise(6, 2, 3, 4), noise(6), table="Conv2D", **WINDOW, fusedActivationFunction=3),
    one("CONV_2D", IMAGE, noise(6, 2, 2, 2), noise(6), table="Conv2D", **WINDOW, dilationHFactor=2, padding=1),
    one("DEPTHWISE_CONV_2D", IMAGE, noise(1, 3, 2, 8), noise(8), table="DepthwiseConv2D", **WINDOW, depthMultiplier=2),
    one("CONV_3D", (1, 4, 5, 6, 2), noise(2, 3, 2, 2, 3), table="Conv3D", **WINDOW, strideD=2),
    *(
        one(
            "TRANSPOSE_CONV", [2, *sizes, 3], noise(3, 3, 4, 4), IMAGE, table="TransposeConv", **WINDOW, padding=padding
        )
        for padding, sizes in [(0, (7, 12)), (0, (7, 11)), (1, (9, 14)), (1, (9, 15))]
    ),
    one("FULLY_CONNECTED", IMAGE, noise(5, 4), noise(5), table="FullyConnected", keepNumDims=True),
    one("FULLY_CONNECTED", IMAGE, noise(5, 24), None, table="FullyConnected", fusedActivationFunction=1),
    one(
        "FULLY_CONNECTED",
        (8, 64),
        constant((noise(32, 64) * 127).astype("int8"), scale=0.01),
        None,
        table="FullyConnected",
    ),
    one("BATCH_MATMUL", (2, 4, 3), (1, 5, 4), table="BatchMatMul", adjX=True, adjY=True),
    *(one(f"{n}_POOL_2D", IMAGE, table="Pool2D", **WINDOW, filterWidth=3, filterHeight=2) for n in ("MAX", "AVERAGE")),
    *(
        one(name, IMAGE, [12, 5], table=table, **flags)
        for name, table in [("RESIZE_BILINEAR", "ResizeBilinear"), ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor")]
        for flags in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
    ),
    lstm(),
    one("RESHAPE", IMAGE, [-1, 8]),
    one("RESHAPE", IMAGE, table="Reshape", newShape=[14, -1]),
    one("SQUEEZE", (1, 3, 1, 5), table="Squeeze", squeezeDims=[2]),
    one("EXPAND_DIMS", SMALL, -1),
    one("TRANSPOSE", IMAGE, [3, 0, 2, 1]),
    one("TILE", SMALL, [2, 3]),
    one("BROADCAST_TO", SMALL, [2, 3, 5]),
    one("CONCATENATION", SMALL, (3, 2), table="Concatenation", axis=-1),
    one("PACK", SMALL, SMALL, table="Pack", valuesCount=2, axis=1),
    one("UNPACK", SMALL, count=5, table="Unpack", num=5, axis=-1),
    one("SPLIT", 2, IMAGE, count=3, table="Split", numSplits=3),
    one("SPLIT_V", IMAGE, [2, -1, 1], 1, count=3, table="SplitV", numSplits=3),
    one("SLICE", IMAGE, [1, 2, 0, 1], [1, -1, 3, 2]),
    sliced([0, -2, 1, 0], [2, 0, 9, 3], [1, -2, 2, 1], endMask=2, beginMask=4),
    sliced([1, 0, -1], [2, 0, 0], [1, 1, 1], shrinkAxisMask=5, ellipsisMask=2),
    sliced([0, 0, 2], [1, 0, 5], [1, 1, 1], newAxisMask=2),
    one("REVERSE_V2", IMAGE, [2]),
    one("GATHER", IMAGE, [[5, 0], [1, 1]], table="Gather", axis=2),
    one("GATHER", IMAGE, [[5, 0, 2], [1, 1, 6]], table="Gather", axis=1, batchDims=1),
    one("GATHER_ND", IMAGE, [[1, 6], [0, 2]]),
    one("EMBEDDING_LOOKUP", [2, 0, 2], SMALL),
    one("ONE_HOT", T(SMALL, "int32"), 3, 2.0, -1.0, table="OneHot", axis=1),
    one("PAD", SMALL, [[1, 0], [2, 3]]),
    one("PADV2", SMALL, [[1, 0], [2, 3]], 0.5),
    *(one("MIRROR_PAD", SMALL, [[1, 0], [2, 3]], table="MirrorPad", mode=mode) for mode in (0, 1)),
    one("SPACE_TO_DEPTH", (1, 4, 6, 3), table="SpaceToDepth", blockSize=2),
    one("DEPTH_TO_SPACE", (1, 2, 3, 8), table="DepthToSpace", blockSize=2),
    one("SPACE_TO_BATCH_ND", IMAGE, [2, 3], [[1, 0], [2, 1]]),
    one("BATCH_TO_SPACE_ND", (12, 3, 2, 2), [2, 3], [[1, 0], [0, 2]]),
    one("WHERE", T(SMALL, "bool"), to="int64"),
    [
        op("SHAPE", [x := T(SMALL)], shape := T((2,), "int32"), "Shape", outType=2),
        op("BROADCAST_ARGS", [shape, [2, 1, 1]], wider := T((3,), "int32")),
        op("RANK", [x], rank := T((), "int32")),
        op("FILL", [wider, rank], twos := T((2, 3, 5), "int32")),
        op("RANGE", [0, 10, rank], steps := T((5,), "int32")),
        op("ADD", [twos, steps], total := T((2, 3, 5), "int32"), "Add"),
        op("MUL", [total, T(SMALL, "int32")], T((), "int32"), "Mul"),
    ],
]


def answers(content):
    runner = Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    runner.allocate_tensors()
    inputs = []
    for place, x in enumerate(runner.get_input_details()):
        values = 4 * noise(*x["shape"], seed=place)
        inputs.append(values > 0 if x["dtype"] == np.bool_ else values.astype(x["dtype"]))
        runner.set_tensor(x["index"], inputs[-1])
    runner.invoke()
    return inputs, [runner.get_tensor(y["index"]) for y in runner.get_output_details()]


@pytest.mark.parametrize("operators", FORMS, ids=lambda operators: operators[-1][0])
def test_a_translation_and_a_cut_compute_what_litert_does(operators):
    content = written(*operators)
    inputs, outputs = answers(content)
    assert_conforms(translate(content), inputs, outputs)
    file = read_file(content)
    again = cut(content, {x.name: x.shape for x in file.inputs}, [y.name for y in file.outputs])
    np.testing.assert_equal(answers(again)[1], outputs)


def test_every_builtin_translation_is_tried():
    assert TRANSLATIONS.keys() - {step[0] for form in FORMS for step in form} == {"Convolution2DTransposeBias"}


@pytest.mark.parametrize(("device", "options"), [("tflite", {"kernels": "reference"}), ("onnxruntime", {})])
def test_a_quantised_file_passes_on_its_own_runtime_and_translated(run_suite, tmp_path, device, options):
    (path := tmp_path / "net.tflite").write_bytes(quantised_network())
    run = run_suite(device, "--device-model", path, "--device-model-shape=t0=2x12x12x4", options=options)
    cases = [f"model/net{part}[{profile}]" for profile in ("fp32", "int8") for part in ("", "/segments")]
    assert (run.status, run.outcomes) == (0, dict.fromkeys(cases, "passed")), run.output


SPY = """
import conformance, conformance_tflite
from conformance_tflite import _agent, conformance_options

@conformance.hookimpl
def conformance_device(options):
    load = _agent.load
    def altered(runtime, model, *rest):
        open({log!r}, "ab").write(model)
        return load(runtime, model.replace({right!r}, {wrong!r}), *rest)
    _agent.load = altered
    yield from conformance_tflite.conformance_device(options)
"""


def test_the_device_gets_the_original_file_and_a_failure_leaves_a_tflite_file(run_suite, tmp_path):
    (path := tmp_path / "net.tflite").write_bytes(content := quantised_network())
    dense = (noise(10, 8) * 127).astype("int8")
    text = SPY.format(log=str(tmp_path / "log"), right=dense.tobytes(), wrong=dense[::-1].tobytes())
    (spy := tmp_path / "spy.py").write_text(text)
    flags = ["--device-profile=int8", "--device-option=kernels=reference", "--device-model"]
    run = run_suite(spy, *flags, path)
    assert (tmp_path / "log").read_bytes().startswith(content)
    case = run.cases["model/net[int8]"]
    assert case["diagnosis"][0].startswith("first wrong node: FULLY_CONNECTED (operator 2), number 3 of 3"), run.output
    folder = run.folder / case["artifacts"]
    assert [node.operator for node in read_file((folder / "model.tflite").read_bytes()).nodes] == ["FULLY_CONNECTED"]
    assert (run_suite(spy, *flags, folder).status, run_suite("tflite", *flags, folder).status) == (1, 0)


def test_what_has_no_translation_is_named_at_once(run_suite, tmp_path):
    steps = [op("ATAN2", [x := T(SMALL), x], y := T(SMALL)), op("Decode", [y], T(SMALL, "complex64"))]
    (path := tmp_path / "odd.tflite").write_bytes(written(*steps))
    run = run_suite("tflite", "--device-model", path)
    assert (run.status, run.outcomes) == (1, {"model/odd[fp32]": "unsupported"})
    assert "the suite has no golden for ATAN2, Decode, tensors of complex64" in run.output


def test_truncated_and_compiled_files_are_refused():
    content = quantised_network()
    for length in range(8, len(content) - 8, 13):
        with pytest.raises(ValueError, match="truncated"):
            translate(content[:length])
    with pytest.raises(ValueError, match="compiled for the Edge TPU"):
        translate(written(*one("edgetpu-custom-op", SMALL)))
