"""The shared suite, as a user runs it: with the shipped kernels, the examples, and faulty kernels."""

from pathlib import Path

import pytest

from conformance_cuda import _kernels

FAULTY = Path(__file__).parent / "faulty"
EXAMPLES = Path(__file__).parents[2] / "examples" / "cuda"
HARRIS = "harris/mosaic-1x120x161-block2[fp32]"


@pytest.fixture
def run(run_suite, cuda_env):
    return lambda *args, device="cuda", options=None: run_suite(device, *args, options=options, env=cuda_env)


def others_than_passed(result):
    return {
        name: case["message"] for name, case in result.cases.items() if case["outcome"] not in ("passed", "differs")
    }


def test_a_quick_run_in_fp32(run, on_gpu):
    result = run("--device-level=quick", "--device-profile=fp32")
    assert others_than_passed(result) == {}
    assert (result.status, result.report["verdict"]) == (0, "conformant")
    assert result.report["device"]["kind"] == ("hardware" if on_gpu else "simulator")
    layers = [f"conv2d/C{number}[fp32]" for number in range(1, 13)]
    for name in [*layers, HARRIS, "resnet/resnet18-seeded[fp32]", "resnet/resnet50-seeded[fp32]"]:
        assert result.outcomes[name] == "passed"
    assert 0 < result.cases["conv2d/C2[fp32]"]["latency_seconds"] < result.cases[name]["latency_seconds"]


def test_a_quick_run_in_int8_without_its_largest_cases(run):
    # Both profiles use the same kernels, and each int8 kernel is launched twice.
    result = run(
        "--device-level=quick", "-k", "[int8] and not (conv2d/C or resnet or mobilenet) or operators/ and pow2"
    )
    assert others_than_passed(result) == {}
    assert result.status == 0
    assert {case["profile"] for case in result.cases.values()} == {"int8", "int8-pow2"}


def test_the_harris_example(run):
    result = run("-k", "mosaic-3x20x27 or mosaic-1x24x29", options={"kernel.harris": EXAMPLES / "harris_tiled.cu"})
    assert list(result.outcomes.values()) == ["passed", "passed"]
    device = result.report["device"]
    assert device["name"].endswith(" with harris from harris_tiled.cu")
    assert device["versions"]["harris kernel"].startswith("harris_tiled.cu, SHA-256 ")
    assert [profile["name"] for profile in device["profiles"]] == ["fp32"]


def test_the_conv2d_example_declines_what_it_does_not_know(run):
    result = run("-k", "same-k3-s2-p0x1 or same-k2-s1-p0x1", options={"kernel.conv2d": EXAMPLES / "conv2d_3x3.cu"})
    assert result.outcomes == {"conv2d/same-k3-s2-p0x1[fp32]": "passed", "conv2d/same-k2-s1-p0x1[fp32]": "unsupported"}


def test_a_short_grid_is_caught(run):
    result = run("-k", HARRIS, options={"kernel.harris": FAULTY / "harris_short_grid.cu"})
    assert (result.status, result.report["verdict"]) == (1, "nonconformant")
    assert "left 888 of 19,320 elements unwritten, the first at [0, 0, 114, 78]" in result.cases[HARRIS]["message"]


def test_an_overrun_is_caught_although_every_pixel_is_right(run, tmp_path):
    right = (_kernels.FOLDER / "harris.cu").read_text()
    (tmp_path / "harris.cu").write_text(
        right.replace("if (image >= p.batch) return;", "if (image >= p.batch) { y[i] = 0; return; }")
    )
    result = run("-k", HARRIS, options={"kernel.harris": tmp_path / "harris.cu"})
    assert (result.status, result.report["verdict"]) == (1, "nonconformant")
    assert "136 in the guard bands, from y[19320] to y[19455]" in result.cases[HARRIS]["message"]


@pytest.mark.parametrize(("dtype", "outcome"), [("float32", "passed"), ("float64", "failed")])
def test_float64_data_handed_to_a_float_kernel_is_caught(run, dtype, outcome):
    result = run("-k", HARRIS, device=FAULTY / "host_dtype.py", options={"dtype": dtype})
    assert result.outcomes == {HARRIS: outcome}
