"""What cannot be judged gets a message that names the cause."""

import pickle

import numpy as np
import onnx
import pytest

from conformance._base.errors import Mistake
from conformance._ir import source
from conformance._ir.profile import PROFILES
from conformance._models.model import load_models
from conformance._models.ports import parse_shapes
from conformance._models.subject import whole
from graphs import model, noise, saved

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 90387606\n"


def dense():
    return model("(float[n,64] x) => (float[n,64] y) { y = MatMul(x, w) }", w=noise(64, 64))


def load(path, *data, shapes=("x=2x64",)):
    return load_models([path], parse_shapes(shapes), data, seed=0)


@pytest.fixture
def external(tmp_path):
    (tmp_path / "in").mkdir()
    onnx.save(dense(), path := tmp_path / "in/m.onnx", save_as_external_data=True, location="weights")
    return path


def test_a_file_that_ends_anywhere_is_refused(tmp_path):
    content, path = dense().SerializeToString(), tmp_path / "m.onnx"
    for length in [*range(1, 60), *range(60, len(content), 997), *range(len(content) - 60, len(content))]:
        path.write_bytes(content[:length])
        with pytest.raises(Mistake, match="truncated"):
            load(path)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("m.onnx", b"", "is empty"),
        ("m.onnx", LFS, "git lfs pull"),
        ("m.tflite", LFS, "git lfs pull"),
        ("m.onnx", b"<!DOCTYPE html><title>Sign in</title>", "of another format"),
        ("m.tflite", b"<!DOCTYPE html><title>Sign in</title>", "not a TFLite model"),
        ("m.pt", b"PK\3\4", "no installed plugin reads .pt files"),
    ],
)
def test_files_that_are_no_models(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Mistake, match=words):
        load(tmp_path / name)


@pytest.mark.parametrize(("content", "words"), [(None, "is missing"), (b"1234", "is truncated"), (LFS, "git lfs pull")])
def test_damaged_external_data(external, content, words):
    data = external.with_name("weights")
    data.unlink() if content is None else data.write_bytes(content)
    with pytest.raises(Mistake, match=words):
        load(external)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_must_lie_in_the_models_folder(external, tmp_path, way):
    outside = external.with_name("weights").rename(tmp_path / "weights")
    made = onnx.load(external, load_external_data=False)
    if way == "link":
        external.with_name("weights").symlink_to(outside)
    else:
        made.graph.initializer[0].external_data[0].value = "../weights" if way == "relative" else str(outside)
    external.write_bytes(made.SerializeToString())
    with pytest.raises(Mistake, match="outside the model's folder"):
        load(external)


def test_links_into_one_folder_are_taken_as_in_a_hubs_cache(external, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for name in ("m.onnx", "weights"):
        (snapshot / name).symlink_to(external.with_name(name))
    assert load(snapshot / "m.onnx")["m"].trace.outputs[0].shape == (2, 64)


def test_weights_stay_in_their_file_and_a_large_model_reaches_the_runtime_as_one(tmp_path, monkeypatch):
    found = load(saved(tmp_path / "m", dense()))["m"]
    program = whole(found.source, found.trace, [], PROFILES["fp32"]).program
    content = pickle.dumps(program)
    assert len(content) < noise(64, 64).nbytes / 4
    monkeypatch.setattr(source, "_LARGEST_IN_MEMORY", 100)
    with pickle.loads(content).serialized() as path:
        np.testing.assert_array_equal(onnx.numpy_helper.to_array(onnx.load(path).graph.initializer[0]), noise(64, 64))


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([], "as in: --device-model-shape x=1x64"),
        (["x=2x63"], r"x \(float32, n × 64\), which cannot take the shape 2x63"),
        (["xx=2x64"], "Did you mean x"),
        (["2x64"], "takes NAME=1x3x224x224"),
        (["x=-1x64"], "takes NAME=1x3x224x224"),
        (["x=999999999x64"], "over the limit"),
    ],
)
def test_shapes(external, shapes, words):
    with pytest.raises(Mistake, match=words):
        load(external, shapes=shapes)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"arr_0": noise(2, 64)}, r"has 'arr_0', which is no input. The inputs are: x \(float32, n × 64\)"),
        ({"x": noise(64)}, "has x as 64, but the model takes"),
        ({"x": np.full((2, 64), 1e99)}, "that float32 cannot hold"),
        ({"x": np.full((2, 64), "a")}, "has x as <U1"),
        ({"x": np.full((2, 64), None)}, "cannot be read"),
        ({}, "holds no arrays"),
    ],
)
def test_data(external, tmp_path, arrays, words):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(Mistake, match=words):
        load(external, tmp_path / "d.npz")


def test_a_shape_from_a_value_that_nobody_gave(tmp_path):
    made = model("(float[2,64] x, int64[2] to) => (float[a,b] y) { y = Expand(x, to) }")
    with pytest.raises(Mistake, match=r"a shape follows from the value of its input to\. Give that"):
        load(saved(tmp_path / "m", made))


def test_a_mistake_is_a_usage_error_without_a_traceback(run_suite, external):
    for flags in ([external.with_name("gone.onnx")], [external], [external, "--device-certify"], [external, external]):
        run = run_suite("onnxruntime", "--device-model", *flags)
        assert (run.status, run.output[:7], "Traceback" in run.output) == (4, "ERROR: ", False), run.output


def test_all_that_has_no_golden_is_named_at_once_and_nothing_passes(run_suite, tmp_path):
    made = model(
        "(float[2,2] x) => (float y) { a = own.Magic(x)  b = Relu<leak=1>(a)  c = Tan(b)  "
        "d = Dropout(x, half, yes)  e = Add(c, d)  y = Det(e) }",
        half=0.5,
        yes=True,
    )
    run = run_suite("onnxruntime", "--device-model", saved(tmp_path / "m", made))
    assert (run.status, run.outcomes) == (1, {"model/m[fp32]": "unsupported"})
    assert run.cases["model/m[fp32]"]["message"] == (
        "the suite has no golden for own.Magic, Relu's attribute leak, Tan, Det; "
        "no golden takes the Dropout 'd': Dropout is covered in inference only"
    )


def test_a_float_model_is_not_passed_in_an_integer_profile(run_suite, external):
    run = run_suite("onnxruntime", "--device-profile=int8", "--device-model", external, "--device-model-shape=x=1x64")
    assert (run.status, run.outcomes) == (1, {"model/m[int8]": "unsupported"})
