"""The written files, read back with LiteRT's own schema."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from conformance import Graph, Unsupported
from conformance_tflite import operator_names, write_model
from conformance_tflite._flatbuffer import Op
from tflite_plugin.programs import build, harris


def operators(recipe, profile="int8", basic=True):
    model = write_model(build(recipe, profile)[0], basic=basic)
    parsed = schema.ModelT.InitFromPackedBuf(model)
    codes = [parsed.operatorCodes[operator.opcodeIndex] for operator in parsed.subgraphs[0].operators]
    assert operator_names(model) == [Op(code.builtinCode).name for code in codes]
    return [f"{Op(code.builtinCode).name}:{code.version}" for code in codes]


def classifier(graph, random):
    x = graph.conv2d(graph.input((1, 3, 16, 16)), random.normal(size=(4, 3, 3, 3)), strides=2, pads=1)
    x = graph.max_pool(graph.relu(x), 3, strides=2, pads=1)
    y = graph.clip(graph.conv2d(x, random.normal(size=(4, 1, 3, 3)), pads=1, groups=4), 0, 6)
    x = graph.reshape(graph.global_average_pool(graph.relu(graph.add(x, y))), (1, -1))
    return graph.softmax(graph.dense(x, random.normal(size=(5, 4))))


def grouped(graph, random):
    return graph.conv2d(graph.input((1, 4, 3, 3)), random.normal(size=(4, 2, 1, 1)), groups=2)


def test_operator_codes_are_the_schemas():
    assert {op.name: op.value for op in Op} == {op.name: getattr(schema.BuiltinOperator, op.name) for op in Op}


def test_a_classifier_is_what_a_converter_would_write():
    body = "PAD CONV_2D PAD MAX_POOL_2D DEPTHWISE_CONV_2D ADD MEAN RESHAPE FULLY_CONNECTED SOFTMAX"
    assert operators(classifier, "fp32", basic=False) == [f"{name}:1" for name in body.split()]


def test_a_basic_int8_classifier_has_no_transpose_and_the_lowest_versions():
    assert " ".join(operators(classifier)) == (
        "PAD:2 CONV_2D:3 PAD:2 MAX_POOL_2D:2 DEPTHWISE_CONV_2D:3 ADD:2 MEAN:2 "
        "RESHAPE:1 RESHAPE:1 CONV_2D:3 RESHAPE:1 SOFTMAX:2"
    )


def test_basic_harris_reflects_with_slices():
    assert set(operators(harris)) == {"SLICE:2", "CONCATENATION:2", "CONV_2D:3", "MUL:2", "ADD:2", "SUB:2"}
    assert "MIRROR_PAD:2" in operators(harris, basic=False)


def test_grouped_convolution_needs_version_6_unless_it_is_split():
    assert operators(grouped, basic=False) == ["CONV_2D:6"]
    assert operators(grouped) == ["SLICE:2", "CONV_2D:3", "SLICE:2", "CONV_2D:3", "CONCATENATION:2"]


def test_constants_are_aligned_as_the_schema_demands():
    model = write_model(build(classifier, "int8")[0], basic=True)
    start = np.frombuffer(model, np.uint8).ctypes.data
    buffers = [buffer.data for buffer in schema.ModelT.InitFromPackedBuf(model).buffers if buffer.data is not None]
    assert {(data.ctypes.data - start) % 16 for data in buffers} == {0}


@pytest.mark.parametrize(
    ("recipe", "profile", "reason"),
    [
        (lambda graph, _: graph.softmax(graph.input((1, 4))), "int8-pow2", "1/256"),
        (lambda graph, _: graph.average_pool(graph.input((1, 1, 6, 6)), 3, pads=(2, 0, 0, 0)), "fp32", "SAME"),
    ],
)
def test_what_the_format_cannot_say_is_declined(recipe, profile, reason):
    with pytest.raises(Unsupported, match=reason):
        operators(recipe, profile)


def test_a_border_of_more_slices_than_a_file_can_hold_is_declined():
    graph = Graph()
    program = graph.program(graph.pad(graph.input((1, 1, 2**16, 1)), (2**15, 0, 0, 0), mode="reflect"))
    assert write_model(program, basic=False)
    with pytest.raises(Unsupported, match="a SLICE for each of the 32,768 lines"):
        write_model(program, basic=True)
