"""The judge as a function, and through it what the limits of any model admit and refuse."""

import ml_dtypes
import numpy as np
import pytest

import conformance
from conformance import assert_conforms
from conformance._models import spellings
from graphs import model, noise

X, W = noise(16, 96), noise(96, 48)
DENSE = model("(float[16,96] x) => (float[16,48] y) { y = MatMul(x, w) }", w=W)


def test_it_takes_names_lists_and_single_arrays():
    assert_conforms(DENSE, {"x": X}, {"y": X @ W})
    assert_conforms(DENSE, [X], [X @ W])
    assert_conforms(DENSE, X.astype(np.float64), X @ W)


def test_a_program_is_judged_and_explained():
    g = conformance.Graph()
    program, wrong = g.program(g.dense(g.input(X.shape), W.T)), X @ W
    assert_conforms(program, [X], [wrong])
    wrong[-1] = 0
    for subject in (program, DENSE):
        with pytest.raises(AssertionError, match=r"(?s)48 of 768 elements are outside.*only the last row"):
            assert_conforms(subject, [X], [wrong])


def test_the_profile_decides():
    def rounded(x):
        return x.astype(ml_dtypes.bfloat16).astype(np.float32)

    answer = rounded(rounded(X) @ rounded(W))
    assert_conforms(DENSE, [X], [answer], profile="bf16")
    for profile in ("fp32", "fp16"):
        with pytest.raises(AssertionError):
            assert_conforms(DENSE, [X], [answer], profile=profile)


@pytest.mark.parametrize(
    ("inputs", "outputs", "profile", "error", "words"),
    [
        ({"z": X}, [X @ W], "fp32", ValueError, "'z', which is no input"),
        ([X, X], [X @ W], "fp32", ValueError, "has 2 arrays"),
        ([X], [X @ W], "fp33", ValueError, "unknown profile"),
        ([X], [X @ W], "int8", ValueError, "not quantised"),
        ([X], {"z": X @ W}, "fp32", AssertionError, "wrong output names"),
        ([X], [(X @ W).T], "fp32", AssertionError, "must have"),
        ([0 * X], [0 * X @ W], "fp32", AssertionError, "inconclusive: the output y says nothing"),
    ],
)
def test_what_it_refuses(inputs, outputs, profile, error, words):
    with pytest.raises(error, match=words):
        assert_conforms(DENSE, inputs, outputs, profile)


def test_no_golden_is_not_a_wrong_answer():
    with pytest.raises(conformance.Unsupported, match="Tan"):
        assert_conforms(model("(float[16,96] x) => (float[16,96] y) { y = Tan(x) }"), [X], [np.tan(X)])


def test_a_sum_term_by_term_passes_and_one_lost_term_fails():
    terms = X[:, :, None] * W
    assert_conforms(DENSE, [X], [terms.cumsum(axis=1)[:, -1]])
    terms[3, np.abs(terms[3, :, 5]).argsort()[10], 5] = 0
    with pytest.raises(AssertionError, match="1 of 768"):
        assert_conforms(DENSE, [X], [terms.sum(axis=1)])


def test_weights_in_blocks_give_the_same_golden(monkeypatch):
    monkeypatch.setattr(spellings, "_BLOCK", 96 * 7)
    gemm = model("(float[16,96] x) => (float[16,48] y) { y = Gemm<transB=1>(x, w, b) }", w=W.T.copy(), b=W[0])
    assert_conforms(DENSE, [X], [X @ W])
    assert_conforms(gemm, [X], [X @ W + W[0]])


def test_small_scores_are_judged_beside_large_boxes():
    sizes = np.array([[600.0]] * 4 + [[1e-3]] * 12, np.float32)
    made = model("(float[16,96] x) => (float[16,48] y) { m = MatMul(x, w)  y = Mul(m, s) }", w=W, s=sizes)
    assert_conforms(made, [X], [answer := X @ W * sizes])
    answer[4:] *= np.float32(1.001)
    with pytest.raises(AssertionError):
        assert_conforms(made, [X], [answer])


def test_an_index_is_judged_by_the_value_that_it_points_to():
    w = W.copy()
    w[:, 40] = np.nextafter(w[:, 2], np.float32(9))
    x = np.vstack([w[:, 2], X[1:]])
    made = model("(float[16,96] x) => (int64[16] y) { m = MatMul(x, w)  y = ArgMax<axis=1, keepdims=0>(m) }", w=w)
    answer = (x @ w).argmax(axis=1)
    for answer[0] in (2, 40):
        assert_conforms(made, [x], [answer])
    answer[0] = 20
    with pytest.raises(AssertionError, match="1 of 16"):
        assert_conforms(made, [x], [answer])


def test_top_k_may_swap_near_ties_but_not_repeat_an_index():
    x = np.array([[1, 5, 5.0000005, 3, 0]], np.float32)
    made = model("(float[1,5] x) => (int64[1,3] i) { s = Sqrt(x)  v, i = TopK(s, k) }", k=[3])
    for right in ([1, 2, 3], [2, 1, 3]):
        assert_conforms(made, [x], [np.array([right])])
    for wrong in ([1, 1, 3], [2, 2, 3], [2, 3, 1]):
        with pytest.raises(AssertionError, match="outside"):
            assert_conforms(made, [x], [np.array([wrong])])


class TestQuantisers:
    w, x = (W * 127).astype(np.int8), (noise(200, 96) * 127).astype(np.int8)
    made = model(
        """(int8[200,96] x) => (int8[200,48] y) { a = DequantizeLinear(x, s, z)  b = DequantizeLinear(w, s, z)
            m = MatMul(a, b)  y = QuantizeLinear(m, t, z) }""",
        **{"w": w, "s": 0.01, "t": 0.11, "z": np.int8(0)},
    )
    steps = x.astype(float) @ w * (np.float32(0.01).item() ** 2 / np.float32(0.11).item())

    def judge(self, steps, profile):
        assert_conforms(self.made, [self.x], [steps.clip(-128, 127).astype(np.int8)], profile)

    @pytest.mark.parametrize("profile", ["fp32", "int8", "int8-faithful"])
    def test_ties_are_free_and_truncation_fails(self, profile):
        self.judge(np.rint(self.steps * (1 + 2.0**-15)), profile)
        for wrong in (np.floor, np.trunc):
            with pytest.raises(AssertionError):
                self.judge(wrong(self.steps), profile)

    def test_either_neighbour_needs_a_faithful_profile(self):
        tossed = np.floor(self.steps) + (noise(200, 48) > 0)
        self.judge(tossed, "int8-faithful")
        with pytest.raises(AssertionError):
            self.judge(tossed, "int8")

    def test_floats_around_the_integers_may_be_float16_on_an_npu(self):
        made = model("(int8[200,96] x) => (float[200,96] y) { y = DequantizeLinear(x, s) }", s=0.01)
        answer = (self.x * np.float16(0.01)).astype(np.float32)
        assert_conforms(made, [self.x], [answer], "int8-faithful")
        with pytest.raises(AssertionError):
            assert_conforms(made, [self.x], [answer], "int8")

    def test_a_tie_that_tips_inside_the_model_is_allowed_for(self):
        x = X.copy()
        x[0, 0] = 0.25  # two and a half steps
        made = model(
            "(float[16,96] x) => (float[16,48] y) "
            "{ q = QuantizeLinear(x, s, z)  a = DequantizeLinear(q, s, z)  y = MatMul(a, w) }",
            **{"w": W, "s": 0.1, "z": np.int8(0)},
        )
        steps = np.rint(x / np.float32(0.1))
        for steps[0, 0] in (2, 3):
            assert_conforms(made, [x], [steps * np.float32(0.1) @ W])
        with pytest.raises(AssertionError):
            assert_conforms(made, [x], [np.floor(x / np.float32(0.1)) * np.float32(0.1) @ W])


def test_a_branch_that_rounding_decides_is_inconclusive():
    made = model(
        """(float[3] x) => (float[3] y) { total = ReduceSum<keepdims=0>(x)  up = Greater(total, edge)
            y = If(up) <then_branch = a () => (float[3] p) { p = Neg(x) },
                        else_branch = b () => (float[3] n) { n = Abs(x) }> }""",
        edge=0.6,
    )
    assert_conforms(made, [x := np.array([0.1, 0.2, 0.4], np.float32)], [-x])
    with pytest.raises(AssertionError, match="inconclusive: rounding may change up"):
        assert_conforms(made, [x := np.array([0.1, 0.2, 0.3], np.float32)], [-x])
