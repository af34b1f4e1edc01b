"""The command line, as users meet it."""

import shlex
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

REUSE = "lifecycle/reuse[fp32]"
ONLY_REUSE = ("-k", "/reuse[")
EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_whole_run(scripted, tmp_path):
    (tmp_path / "test_unrelated.py").write_text("raise SystemExit('the current folder was collected')")
    run = scripted(
        "--device-level=quick",
        f"--junitxml={tmp_path / 'junit.xml'}",
        profiles="int8,acme19",
        groups="fusion",
        cwd=tmp_path,
    )
    assert (run.status, run.report["verdict"]) == (0, "conformant"), run.output
    assert "deselected" not in run.output
    assert "(level quick; profiles int8, acme19 (the vendor's own); groups fusion; kind simulator" in run.output
    for case in run.report["cases"]:
        assert case["max_abs_error"] <= case["limits"]["max_abs_error"]
        assert case["fail_ratio"] == case["limits"]["fail_ratio"] == 0
    properties = {element.get("name") for element in ET.parse(tmp_path / "junit.xml").iter("property")}
    assert {"max_abs_error", "max_error", "fail_ratio"} <= properties
    assert (run.events.count("setup"), run.events.count("begin")) == (1, len(run.cases))


def test_a_failure_can_be_repeated_with_and_without_the_suite(scripted, tmp_path):
    run = scripted(*ONLY_REUSE, "--device-seed=7", act="offset")
    case = run.cases[REUSE]
    assert f"repeat: {case['repeat']}" in run.output
    again = subprocess.run(
        [sys.executable, "-m", *shlex.split(case["repeat"])], cwd=tmp_path, capture_output=True, text=True
    )
    assert case["message"] in again.stdout
    assert "1 failed" in again.stdout
    folder = run.folder / case["artifacts"]
    (right,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, dict(np.load(folder / "inputs.npz")))
    np.testing.assert_allclose(np.load(folder / "golden.npz")["t0"], right, atol=1e-5)
    np.testing.assert_allclose(np.load(folder / "output.npz")["t0"], right + 0.01, atol=1e-5)


def test_deselecting_a_core_case_is_incomplete(scripted):
    run = scripted("-k", "twins-clip", "--device-in-process")
    assert (run.status, run.report["verdict"]) == (0, "incomplete")


def test_declining(scripted):
    extended = scripted("-k", "/reuse[ or twins-clip", act="decline", on="twins")
    assert (extended.status, extended.report["verdict"]) == (0, "conformant")
    everything = scripted("--device-level=quick", act="decline")
    assert (everything.status, everything.report["verdict"]) == (1, "incomplete")
    assert f"1 of the core cases is unsupported, first {REUSE}: no such kernel" in everything.output


def test_loosened_limits_are_reported(scripted):
    run = scripted(*ONLY_REUSE, "--max-abs-error=0.02", act="offset")
    assert (run.status, run.report["verdict"]) == (0, "conformant-with-waivers")
    assert run.cases[REUSE]["limits"]["max_abs_error"] == 0.02
    assert "user's own limits, 1 of them loosened" in run.output


def test_waivers(scripted, tmp_path):
    patterns = [REUSE, "*/twins-clip[*]", "lifecycle/no-such-case*", "*/twins-pad[*]"]
    text = "".join(f'[[waivers]]\ncases = "{pattern}"\nreason = "erratum 12"\n' for pattern in patterns)
    (tmp_path / "lab.toml").write_text(f'[options]\nact = "offset"\non = "reuse"\n{text}')
    run = scripted("-k", "/reuse[ or twins-clip", f"--device-config={tmp_path / 'lab.toml'}")
    assert (run.status, run.report["verdict"]) == (0, "conformant-with-waivers")
    assert (run.outcomes[REUSE], run.cases[REUSE]["waiver"]) == ("waived", "erratum 12")
    stale, unmatched = run.report["notes"]
    assert "twins-clip[*]' is stale" in stale
    assert "no-such-case*' matches no case" in unmatched


@pytest.mark.parametrize(
    ("device", "argument", "words"),
    [
        ("nunpy", "-q", "unknown device 'nunpy'. Did you mean numpy?"),
        ("missing.py", "-q", "no plugin file missing.py"),
        ("numpy", "--device-option=falt=x", "unknown option 'falt'"),
        ("numpy", "--device-option=fault", "KEY=VALUE"),
        ("numpy", "--device-profile=fp64", "unknown profile 'fp64'"),
        ("numpy", "--max-abs-error=nan", "--max-abs-error"),
        ("onnxruntime", "--device-option=threads=many", "threads='many'"),
        ("onnxruntime", "--device-option=provider=CUDAExecutionProvider", "has no CUDAExecutionProvider"),
        ("onnxruntime", "--device-report=/dev/null/report", "report cannot be written"),
    ],
)
def test_bad_input_gets_a_short_message(run_suite, device, argument, words):
    run = run_suite(device, argument)
    assert run.status == 4
    assert words in run.output
    assert len(run.output.splitlines()) < 8


def test_no_silent_fallback_to_the_cpu_provider(run_suite):
    run = run_suite("onnxruntime", *ONLY_REUSE, options={"provider": "AzureExecutionProvider"})
    assert run.status == 1
    assert set(run.outcomes.values()) == {"unsupported"}


def test_collection_opens_no_device(scripted):
    run = scripted("--collect-only", "-q", "--device-profile=fp32", setup="never")
    assert (run.status, run.events) == (0, [])
    assert "conv2d::C12[fp32]" in run.output


def test_missing_weights_are_not_run(scripted, tmp_path):
    offline = {"HF_HUB_CACHE": tmp_path / "empty", "HF_HUB_OFFLINE": 1}
    run = scripted("-k", "resnet18-trained", groups="resnet", env=offline)
    assert list(run.outcomes.values()) == ["not-run"]
    assert run.status == 1
    assert "conformance fetch" in run.output


def test_the_example_of_own_cases(run_suite):
    run = run_suite("onnxruntime", EXAMPLES / "test_own_cases.py")
    assert run.status == 0, run.output
    assert set(run.outcomes.values()) == {"passed"}
    assert {case["profile"] for case in run.report["cases"]} == {"fp32", "int8", "int8-pow2"}


OWN_TESTS = """
import conformance, pytest

def relu():
    graph = conformance.Graph()
    return graph.program(graph.relu(graph.input((4, 4))))

def test_right(check): check(relu())
def test_wrong(check): check(relu())
def test_wrong_but_caught(check):
    with pytest.raises(Exception): check(relu())
@pytest.mark.xfail
def test_wrong_but_expected(check): check(relu())
def test_idle(check): pass
def test_own_assertion(check, device):
    check(relu())
    assert device.temperature() < 0
def test_methods(device):
    device.clock = 200
    assert (device.temperature(offset=2), device.clock, hasattr(device, "fan")) == (42, 200, False)
"""


def test_own_tests_are_cases(scripted, tmp_path):
    (tmp_path / "test_own.py").write_text(OWN_TESTS)
    run = scripted("test_own.py", cwd=tmp_path, act="offset", on="wrong")
    assert {case_id.partition("::test_")[2]: outcome for case_id, outcome in run.outcomes.items()} == {
        "right[fp32]": "passed",
        "wrong[fp32]": "failed",
        "wrong_but_caught[fp32]": "failed",
        "wrong_but_expected[fp32]": "failed",
        "idle[fp32]": "not-run",
        "own_assertion[fp32]": "failed",
        "methods": "passed",
    }
    assert run.events[-1] == "teardown"


OWN_CONFTEST = """
import pytest

def pytest_addoption(parser):
    parser.addoption("--device", default="cpu")
    parser.addoption("--fail-ratio")

@pytest.fixture
def device(request):
    return request.config.getoption("--device")
"""


@pytest.mark.parametrize(
    ("folder", "args"),
    [(".", ["--device=cuda", "--fail-ratio=7"]), ("a/b", ["a/b", "--device", "cuda"]), ("a/b", [])],
    ids=["root", "named", "deep"],
)
def test_another_project_is_left_alone(pytester, folder, args):
    test = f"""
        import sys
        def test_it(device):
            assert device == {"cuda" if args else "cpu"!r}
            assert "numpy" not in sys.modules
    """
    pytester.makepyfile(**{f"{folder}/conftest": OWN_CONFTEST, f"{folder}/test_it": test})
    result = pytester.runpytest_subprocess(*args)
    result.assert_outcomes(passed=1)
    assert not (pytester.path / "conformance-report").exists()


def test_the_suite_runs_inside_such_a_project(pytester):
    pytester.makeconftest(OWN_CONFTEST)
    result = pytester.runpytest_subprocess("--conformance-device=numpy", "--device=cuda", "-k", REUSE)
    assert result.parseoutcomes()["passed"] == 1
    assert result.ret == 0
