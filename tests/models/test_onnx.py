"""`--device-model` on ONNX files, in the forms that exporters write."""

import shlex
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import public_faults
from graphs import model, noise, saved

TEXT = """(int64[batch,tokens] ids, int64[batch,tokens] mask) => (float[batch,tokens,32] y) {
    e = Gather(table, ids)
    h = MatMul(e, w)
    shape = Shape(ids)  count = Gather(shape, one)  places = Range(zero, count, one)  p = Gather(table, places)
    q = Add(h, p)
    k = Transpose<perm=[0,2,1]>(q)  scores = MatMul(q, k)
    m = Cast<to=1>(mask)  hidden = Sub(unit, m)  lowered = Mul(hidden, lowest)  row = Unsqueeze(lowered, second)
    masked = Add(scores, row)  shares = Softmax(masked)
    mixed = MatMul(shares, q)
    y = Tanh(mixed) }"""
TEXT_WEIGHTS = {"table": noise(4000, 32), "w": noise(32, 32) / 8, "zero": 0, "one": 1, "second": [1], "unit": 1.0}
TEXT_WEIGHTS["lowest"] = np.finfo(np.float32).min
TOKENS = "--device-model-shape=ids=2x9"

FORMS = {
    "opset-7": model(
        "(float[1,3,8,8] x) => (float[1,1024] y) { c = Conv<pads=[1,1,1,1]>(x, w)  r = Clip<min=0.0, max=6.0>(c)"
        "  u = Upsample<scales=[1.0,1.0,2.0,2.0]>(r)  y = Flatten(u) }",
        7,
        w=noise(4, 3, 3, 3),
    ),
    "opset-24": model("(float[4,8] x) => (float[4,8] y) { n = RMSNormalization(x, w)  y = Swish(n) }", 24, w=noise(8)),
    "function": model(
        "(float[4,8] x) => (float[4,8] y) { a = own.Block<slope=0.3>(x, w)  y = own.Block<slope=0.1>(a, w) }",
        functions='<domain: "own", opset_import: ["": 17]> Block <slope> (x, w) => (y) '
        "{ m = MatMul(x, w)  y = LeakyRelu<alpha: float = @slope>(m) }",
        w=noise(8, 8),
    ),
    "half": model(
        "(float[4,64] x) => (float16[4,8] y) "
        "{ a = Cast<to=1>(w)  m = MatMul(x, a)  h = Cast<to=10>(m)  y = MatMul(h, v) }",
        w=noise(64, 32).astype(np.float16),
        v=noise(32, 8).astype(np.float16),
    ),
    "dynamic": model(
        """(float[8,64] x) => (float[8,32] y) { q, s, z = DynamicQuantizeLinear(x)  i = MatMulInteger(q, w, z)
            f = Cast<to=1>(i)  y = Mul(f, s) }""",
        w=(noise(64, 32) * 60).astype(np.int8),
    ),
    "qlinear": model(
        "(uint8[1,4,9,9] x) => (uint8[1,8,7,7] y) { y = QLinearConv(x, s, z, w, ws, wz, ys, z, b) }",
        w=(noise(8, 4, 3, 3) * 60).astype(np.int8),
        b=(noise(8) * 999).astype(np.int32),
        **{"s": 0.02, "z": np.uint8(120), "ws": np.linspace(0.01, 0.02, 8), "wz": np.zeros(8, np.int8), "ys": 0.1},
    ),
    "branch": model(
        """(float[4,8] x) => (float[4,8] y) { total = ReduceSum<keepdims=0>(x)  up = Greater(total, zero)
            y = If(up) <then_branch = a () => (float[4,8] p) { p = Exp(x) },
                        else_branch = b () => (float[4,8] n) { n = Sin(x) }> }""",
        zero=0.0,
    ),
    "loop": model(
        """(float[4,8] x) => (float[4,8] y, float[3,4,8] all) { y, all = Loop(turns, , x)
            <body = b (int64 i, bool on, float[4,8] h) => (bool still, float[4,8] next, float[4,8] kept)
                { still = Identity(on)  m = MatMul(h, w)  next = Tanh(m)  kept = Identity(m) }> }""",
        turns=3,
        w=noise(8, 8),
    ),
    "empty-cache": model("(float[2,0,4] past, float[2,3,4] x) => (float[2,3,4] y) { y = Concat<axis=1>(past, x) }"),
    "positive": model("(float[4,8] x) => (float[4,8] y) { y = Log(x) }"),
    "found": model("(float[40] x) => (int64[1,n] y) { up = Greater(x, half)  y = NonZero(up) }", half=0.5),
    "ranks": model(
        "(float[6,16] x) => (float[6,5] v, int64[6,5] i) { m = MatMul(x, w)  v, i = TopK(m, k) }",
        w=noise(16, 40),
        k=[5],
    ),
}


@pytest.fixture
def text(tmp_path):
    onnx.save(model(TEXT, **TEXT_WEIGHTS), path := tmp_path / "text.onnx")
    return f"--device-model={path}"


def test_every_form_passes_on_a_right_device(run_suite, tmp_path):
    for name, made in FORMS.items():
        saved(tmp_path / name, made)
    run = run_suite("onnxruntime", "--device-model", tmp_path)
    assert (run.status, set(run.outcomes.values())) == (0, {"passed"}), run.output
    assert {f"model/{name}[fp32]" for name in FORMS} <= run.outcomes.keys()
    assert [case for case in run.outcomes if "int8" in case] == ["model/qlinear[int8]"]
    assert (run.report["scope"]["groups"], run.report["deselected"]) == (["model"], [])


def test_every_form_fails_on_a_device_that_answers_zeros(altered, tmp_path):
    for name, made in FORMS.items():
        saved(tmp_path / name, made)
    assert set(altered("--device-model", tmp_path, fault="zeros").outcomes.values()) == {"failed"}


def test_the_device_gets_the_users_graph_with_only_its_shapes_fixed(altered, tmp_path):
    original = model(TEXT, **TEXT_WEIGHTS)
    original.graph.input.append(onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [32, 32]))
    wanted = onnx.load_from_string(original.SerializeToString())
    onnx.save(original, tmp_path / "text.onnx", save_as_external_data=True, location="weights", size_threshold=64)
    (log := tmp_path / "log").mkdir()
    run = altered("--device-model", tmp_path / "text.onnx", TOKENS, log=log)
    assert run.outcomes == {"model/text[fp32]": "passed", "model/text/segments[fp32]": "passed"}, run.output
    for value in (*wanted.graph.input[:2], *wanted.graph.output):
        for dimension, size in zip(value.type.tensor_type.shape.dim, (2, 9), strict=False):
            dimension.dim_value = size
    assert onnx.load(log / "0.onnx") == wanted
    assert [y.name for y in onnx.load(log / "1.onnx").graph.output] == ["e", "q", "k", "shares", "y"]


def test_a_failure_names_its_node_and_leaves_a_small_folder_that_fails_alone(altered, text, tmp_path):
    run = altered(text, TOKENS, fault="half-weights")
    case = run.cases["model/text[fp32]"]
    assert (run.status, set(run.outcomes.values())) == (1, {"failed"})
    assert case["diagnosis"][0] == "first wrong node: Gather (e), number 1 of 17, which gives e"
    assert "11 significand bits" in case["diagnosis"][1]
    assert {text, TOKENS} <= set(shlex.split(case["repeat"]))
    folder = shutil.copytree(run.folder / case["artifacts"], tmp_path / "sent")
    assert (folder / "model.onnx").stat().st_size < (tmp_path / "text.onnx").stat().st_size / 100
    (tmp_path / "text.onnx").unlink()
    assert altered("--device-model", folder, fault="half-weights").outcomes == {"model/sent[fp32]": "failed"}
    assert altered("--device-model", folder).outcomes == {"model/sent[fp32]": "passed"}


def test_an_error_of_the_device_is_narrowed_too(altered, text):
    case = altered(text, TOKENS, "-k", "not segments", fault="no-tanh").cases["model/text[fp32]"]
    assert (case["outcome"], case["diagnosis"]) == (
        "error",
        ["first wrong node: Tanh (y), number 17 of 17, which gives y"],
    )


def test_a_failure_of_the_shared_suite_runs_again_from_its_folder(run_suite):
    first = run_suite("numpy", "-k", "conv2d/C12[fp32] or conv2d/C12[int8]", options={"fault": "kernel-flipped"})
    again = run_suite("onnxruntime", "--device-profile=fp32", "--device-model", first.folder / "failures")
    assert (len(first.outcomes), again.status) == (2, 0), again.output
    whole = [outcome for case, outcome in again.outcomes.items() if "/segments" not in case]
    assert whole == ["passed"] * 3  # the third is their cause's reproducer


def test_a_silent_output_is_no_pass_but_its_logits_are_judged(altered, tmp_path):
    head = "(float[1,3,16,16] x) => (float[1,1,16,16] y) { c = Conv(x, w, b)  y = %s(c) }"
    weights = {"w": noise(1, 3, 1, 1) / 99, "b": [-40.0]}
    blind = altered("--device-model", saved(tmp_path / "blind", model(head % "Relu", **weights)))
    assert (blind.status, blind.outcomes) == (1, {"model/blind[fp32]": "not-run"})
    assert "the output y says nothing on these inputs: its limits admit zeros" in blind.output
    detector = saved(tmp_path / "detector", model(head % "Sigmoid", **weights))
    assert list(altered("--device-model", detector).outcomes.values()) == ["not-run", "passed"]
    assert list(altered("--device-model", detector, fault="zeros").outcomes.values()) == ["not-run", "failed"]


def test_each_test_data_set_is_run_and_its_values_may_give_a_shape(altered, tmp_path):
    made = model("(float[n] x, int64[2] shape) => (float[a,b] y) { r = Reshape(x, shape)  y = Softmax(r) }")
    folder = saved(tmp_path / "shaped", made)
    for number, shape in enumerate([(2, 6), (4, 3), (5, 5)]):
        (data := folder / f"test_data_set_{number}").mkdir()
        for place, values in enumerate([noise(np.prod(shape)), np.array(shape)]):
            onnx.save_tensor(numpy_helper.from_array(values), data / f"input_{place}.pb")
    (log := tmp_path / "log").mkdir()
    assert altered("--device-model", folder, "-k", "not segments", log=log).status == 0
    sent = [onnx.load(log / f"{number}.onnx").graph.output[0].type.tensor_type.shape.dim for number in range(3)]
    assert [[size.dim_value for size in shape] for shape in sent] == [[2, 6], [4, 3], [5, 5]]


def test_shapes_stay_open_where_another_branch_needs_others(altered, tmp_path):
    made = model(
        """(float[4,n] x, int64 sr) => (float[4,5] y) { wide = Equal(sr, usual)
            y = If(wide) <then_branch = a () => (float[4,5] p) { p = MatMul(x, w) },
                          else_branch = b () => (float[4,5] q) { q = MatMul(x, v) }> }""",
        **{"usual": 16_000, "w": noise(16, 5), "v": noise(8, 5)},
    )
    run = altered("--device-model", saved(tmp_path / "voice", made), "--device-model-shape=x=4x16")
    assert run.outcomes == {"model/voice[fp32]": "passed"}, run.output


def test_data_gives_shapes_and_may_leave_inputs_to_be_generated(altered, text, tmp_path):
    np.savez(tmp_path / "some.npz", ids=np.array([[5, 3999, 7]], np.int32))
    assert altered(text, "--device-model-data", tmp_path / "some.npz").status == 0
    np.savez(tmp_path / "wild.npz", ids=[[5, 4000, 7]], mask=[[1, 1, 0]])
    run = altered(text, "--device-model-data", tmp_path / "wild.npz")
    assert (run.status, set(run.outcomes.values())) == (1, {"not-run"})
    assert "index 4000 is out of bounds" in run.output


def test_a_device_is_sent_no_more_than_it_claims(altered, text):
    lacking = altered(text, TOKENS, operators="Gather,MatMul,Add,Sub,Mul,Cast,Transpose,Unsqueeze,Softmax,Range")
    assert (lacking.status, lacking.cases["model/text[fp32]"]["message"]) == (
        1,
        "the device does not claim Shape, Tanh",
    )
    assert "the model has opset 17, and the device takes up to 13" in altered(text, TOKENS, opset=13).output


def test_a_plugin_that_writes_kernels_gets_the_released_nodes(run_suite, tmp_path):
    made = model(
        """(float[1,3,12,12] x) => (float[1,5] y) { c = Conv<auto_pad="SAME_UPPER">(x, w)  a = Add(c, b)  r = Relu(a)
            p = MaxPool<kernel_shape=[2,2]>(r)  g = GlobalAveragePool(p)  f = Reshape(g, flat)  d = Gemm(f, v)
            y = Softmax(d) }""",
        **{"w": noise(8, 3, 2, 2), "b": noise(8, 1, 1), "flat": [0, -1], "v": noise(8, 5)},
    )
    flag = f"--device-model={saved(tmp_path / 'net', made)}"
    run = run_suite("numpy", flag)
    assert (run.status, set(run.outcomes.values())) == (0, {"passed"}), run.output
    assert run.report["scope"]["profiles"] == ["fp32", "tf32", "bf16", "fp16", "fp16-acc16"]


def test_the_public_faults_pass_where_they_are_mended(run_suite, tmp_path):
    open_ones = {"only-padding": "not-run", "stalling-average": "not-run"}  # all zeros, and a sum that may stall
    run = run_suite("onnxruntime", "--device-profile=fp32", *public_faults.flags(tmp_path, *public_faults.MODELS))
    found = {name: run.outcomes[f"model/{name}[fp32]"] for name in public_faults.MODELS}
    assert found == dict.fromkeys(public_faults.MODELS, "passed") | open_ones


def test_models_of_one_name_are_told_apart_under_xdist(run_suite, tmp_path):
    flags = [f"--device-model={saved(tmp_path / name, FORMS['positive']) / 'model.onnx'}" for name in "ab"]
    run = run_suite("onnxruntime", "-n2", *flags)
    assert run.outcomes == {"model/a-model[fp32]": "passed", "model/b-model[fp32]": "passed"}, run.output
