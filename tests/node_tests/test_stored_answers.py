"""The goldens against the answers that ONNX stores with its node tests. The 1.19 wheels are the last to have them."""

import os
from collections import defaultdict
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

import conformance
from node_tests.differences import DIFFERENCES, UNTOLD

FOLDER = Path(os.environ.get("ONNX_NODE_TESTS") or Path(onnx.__file__).parent / "backend/test/data/node")


def stored(folder, side):
    paths = sorted(folder.glob(f"test_data_set_0/{side}_*.pb"), key=lambda path: int(path.stem.partition("_")[2]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


@pytest.fixture(scope="module")
def judged():
    """The messages, by outcome and test."""
    found = defaultdict(dict)
    for folder in sorted(FOLDER.iterdir()):
        model = onnx.load(folder / "model.onnx")
        if not all(value.type.HasField("tensor_type") for value in (*model.graph.input, *model.graph.output)):
            continue
        try:
            conformance.assert_conforms(model, stored(folder, "input"), stored(folder, "output"))
            found["agrees"][folder.name] = ""
        except conformance.Unsupported as reason:
            found["no golden"][folder.name] = str(reason)
        except AssertionError as error:
            found["inconclusive" if str(error).startswith("inconclusive") else "differs"][folder.name] = str(error)
    print({outcome: len(tests) for outcome, tests in found.items()})
    return found


def test_the_goldens_agree_with_most(judged):
    assert len(judged["agrees"]) >= 1190


def test_each_that_differs_is_explained(judged):
    assert judged["differs"].keys() == DIFFERENCES.keys()


def test_each_that_is_inconclusive_is_explained(judged):
    assert [name for name, message in judged["inconclusive"].items() if not any(x in message for x in UNTOLD)] == []
