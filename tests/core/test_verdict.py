"""No pass without evidence, and no failure that is not the device's."""

import re

import pytest

QUICK = "--device-level=quick"
OWN = "import numpy as np, pytest\nfrom conformance import Graph\n"


@pytest.fixture
def own(scripted, tmp_path):
    """Runs a user's tests. The result's `ends` are their outcomes by short name."""

    def run(tests, *args, **options):
        (tmp_path / "test_own.py").write_text(OWN + tests)
        result = scripted("test_own.py", *args, cwd=tmp_path, **options)
        assert "INTERNALERROR" not in result.output
        result.ends = {case_id.partition("::test_")[2]: outcome for case_id, outcome in result.outcomes.items()}
        return result

    return run


def test_zeros_pass_no_workload_however_coarse_the_arithmetic(scripted):
    chosen = "conv2d/C8 or harris or resnet18-seeded or mobilenet or softmax"
    run = scripted(
        QUICK, "-k", chosen, groups="conv2d,harris,resnet,mobilenet,operators", profiles="coarse", act="zeros"
    )
    assert "passed" not in run.outcomes.values()
    assert any(case["inconclusive"] and "would admit zeros" in case["message"] for case in run.report["cases"])


def test_a_right_answer_under_such_limits_is_no_pass_either(scripted):
    run = scripted(QUICK, groups="harris", profiles="fp32,coarse")
    assert (run.status, run.report["verdict"]) == (1, "incomplete"), run.output
    assert "nothing can be told from 1 of the core cases" in run.output
    assert "coarse has operands e8m2, accumulator float32, results e8m2, rounding nearest" in run.output


SAYING_NOTHING = """
NOISE = np.random.default_rng(0).uniform(-1, 1, (2, 1, 1, 16, 16))

def filtered(check, kernel, *images):
    g = Graph()
    check(g.program(g.conv2d(g.input(images[0].shape), [[kernel]])), *images)

def test_zeros(check): filtered(check, [[0, 1, 0], [1, -4, 1], [0, 1, 0]], 1000 + NOISE[0])
def test_constant(check): filtered(check, [[1]], 1000 + 2 * NOISE[0])
def test_stale(check): filtered(check, [[1]], 100 * NOISE[0] + 1000, 100 * NOISE[0] + 1000 + 1.5 * NOISE[1])
def test_truly_zero(check): filtered(check, [[0.1, 0.2, -0.3]], 0 * NOISE[0])
def test_flat(check): filtered(check, [[0.1, 0.2]], np.full((1, 1, 16, 16), 0.7))
"""


def test_an_own_case_that_says_nothing(own):
    run = own(SAYING_NOTHING, profiles="fp32,bf16")
    doubted = {"zeros[bf16]": "zeros", "constant[bf16]": "one constant", "stale[bf16]": "the answer to another input"}
    assert run.ends == dict.fromkeys(run.ends, "passed") | dict.fromkeys(doubted, "not-run"), run.output
    for name, answer in doubted.items():
        assert f"would admit {answer} as well" in run.cases[f"test_own.py::test_{name}"]["message"]
    assert "0 unsupported, 0 skipped, 3 inconclusive" in run.output


def test_a_tighter_limit_of_the_users_makes_it_say_something(own):
    run = own(SAYING_NOTHING, "-k", "constant", "--max-abs-error=0.001", profiles="bf16", variant="float64")
    assert run.ends == {"constant[bf16]": "passed"}


def test_a_group_that_is_declined_whole_is_incomplete(scripted):
    run = scripted(QUICK, groups="harris,mobilenet", act="decline", on="mobilenet")
    assert (run.status, run.report["verdict"]) == (1, "incomplete")
    assert "claims mobilenet in fp32, but passed none of it" in run.output
    assert re.search(r"^verdict: incomplete \(.*; 1 unsupported, 0 skipped\)$", run.output, re.MULTILINE)


def test_a_search_with_a_declined_program_is_no_pass(scripted):
    run = scripted("-k", "conv2d-1", groups="search", act="decline-later")
    (case,) = run.report["cases"]
    assert (run.status, case["outcome"]) == (1, "unsupported")
    assert (case["programs"]["passed"], case["programs"]["declined"]) == (1, len(case["examples"]) - 1)


def test_the_programs_that_a_search_did_pass_count_for_its_group(scripted):
    run = scripted("-k", "conv2d-1 or twins-pad or /reuse[", groups="lifecycle,search", act="decline-wide", on="search")
    assert run.outcomes["search/conv2d-1[fp32]"] == "unsupported"
    assert (run.status, run.report["verdict"]) == (0, "conformant")
    assert "0/1, 1 unsupported in part" in run.output


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_rerun_does_not_undo_a_wrong_answer(scripted, workers):
    run = scripted("-k", "/reuse[", "--reruns=2", workers, act="first-run")
    assert (run.status, run.report["verdict"]) == (1, "nonconformant"), run.output
    assert run.events.count("begin") == 1


RELU = """
def relu(check):
    g = Graph()
    check(g.program(g.relu(g.input((4, 4)))))
"""


def test_nor_does_a_rerun_of_an_own_test(own):
    run = own(RELU + "def test_it(check): relu(check)", "--reruns=2", act="first-run")
    assert (run.status, run.ends) == (1, {"it[fp32]": "failed"})
    assert run.events.count("begin") == run.events.count("end")


def test_nor_does_skipping_after_it(own):
    test = "def test_it(check):\n    try: relu(check)\n    except Exception: pytest.skip('flaky')"
    run = own(RELU + test, act="first-run")
    assert (run.status, run.ends) == (1, {"it[fp32]": "failed"})


CONSTANT_DATA = """
def run(check, shape, build, x):
    g = Graph()
    check(g.program(build(g, g.input(shape))), np.broadcast_to(x, shape))

def deep(g, x):
    for _ in range(5):
        x = g.relu(g.conv2d(x, np.full((32, 32, 3, 3), 0.0037), pads=1))
    return g.global_average_pool(x)

NOISE = np.random.default_rng(0).uniform(-1, 1, (1, 64, 56, 56))
RAMP = np.arange(4096)

def test_dense(check): run(check, (1, 256), lambda g, x: g.dense(x, np.full((64, 256), 0.1)), 1)
def test_average(check): run(check, NOISE.shape, Graph.global_average_pool, 0.7)
def test_nearly_flat(check): run(check, NOISE.shape, Graph.global_average_pool, 0.7 + 1e-6 * NOISE)
def test_two_levels(check): run(check, NOISE.shape, Graph.global_average_pool, np.where(NOISE > 0, 0.7, 0.1))
def test_window(check): run(check, (1, 2, 40, 40), lambda g, x: g.average_pool(x, 31), 0.7)
def test_softmax(check): run(check, (64, 4096), Graph.softmax, RAMP == 0)
def test_low_bits(check): run(check, (1, 4096), lambda g, x: g.dense(x, np.ones((64, 4096))), RAMP % 256 + 0.3)
def test_mask(check): run(check, (8, 64), Graph.softmax, np.where(RAMP[:64] % 3, NOISE[0, :, :8, 1].T, -np.inf))
def test_deep(check): run(check, (1, 32, 14, 14), deep, 0.7)
"""


@pytest.mark.parametrize("variant", ["sequential", "reversed"])
def test_constant_data_does_not_fail_a_correct_device(own, variant):
    run = own(CONSTANT_DATA, variant=variant)
    assert set(run.ends.values()) == {"passed"}, run.output


def test_constant_data_still_fails_a_wrong_one(own):
    assert set(own(CONSTANT_DATA, "-k", "not low_bits", act="offset").ends.values()) == {"failed"}


OVERFLOWING = """
def scaled(check, x, factor):
    g = Graph()
    check(g.program(g.mul(g.input((2,)), factor)), [x, -x / 2])

def test_in_range(check): scaled(check, 400, 0.5)
def test_input(check): scaled(check, 1e5, 1e-3)
def test_constant(check): scaled(check, 1e-3, 1e5)
def test_result(check): scaled(check, 300, 300)
def test_at_the_edge(check): scaled(check, 255.95, 255.9)
def test_past_float32(check): scaled(check, 1e39, 1)

def test_sum_in_a_deep_graph(check):
    g = Graph()
    x = g.input((1, 1, 40, 40))
    for _ in range(4):
        x = g.conv2d(x, [[[[1]]]])
    check(g.program(g.global_average_pool(x)), np.full((1, 1, 40, 40), 50))
"""


def test_data_that_overflows_says_nothing_of_the_device(own):
    run = own(OVERFLOWING, profiles="fp16-acc16")
    assert run.ends == dict.fromkeys(run.ends, "not-run") | {"in_range[fp16-acc16]": "passed"}, run.output
    assert (run.status, run.report["verdict"]) == (0, "incomplete")
    assert "fp16-acc16 ends at 65504: scale the data" in run.output


def test_nor_does_nan_in_int8(own):
    test = "def test_it(check):\n    g = Graph()\n    check(g.program(g.relu(g.input((2,)))), [1, np.nan])"
    assert own(test, profiles="fp32,int8").ends == {"it[fp32]": "passed", "it[int8]": "not-run"}


def test_e4m3_reaches_448(own):
    test = """
@pytest.mark.parametrize("peak", [448, 480])
def test_it(check, peak):
    g = Graph()
    check(g.program(g.relu(g.input((3,)))), [peak, 16, -peak])
"""
    run = own(test, profiles="e4m3")
    assert run.ends == {"it[e4m3-448]": "passed", "it[e4m3-480]": "not-run"}
    assert "e4m3 ends at 448" in run.output


def test_a_diagnosis_that_cannot_be_judged_leaves_the_failure_standing(own):
    test = """
def test_it(check):
    g = Graph()
    x = g.clip(g.input((1, 4, 8, 8)), -1e6, 1e6)  # only a shallow cut of the graph looks at the bounds
    for _ in range(4):
        x = g.conv2d(x, np.eye(4)[:, :, None, None])
    check(g.program(x))
"""
    run = own(test, profiles="fp16", act="zeros")
    assert (run.status, run.ends) == (1, {"it[fp16]": "failed"})
    assert "the first wrong layer was not found" in run.output
