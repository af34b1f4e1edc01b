"""The plaidml plugin on the real plaidml-keras: its LLVM device, and its OpenCL one over the Oclgrind simulator."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import public_faults
from conformance_plaidml import _kind

WAIVERS = Path(__file__).with_name("waivers.toml")
REPRODUCER = Path(__file__).parents[2] / "docs" / "reproducers" / "plaidml_faults.py"
OCLGRIND = "opencl_oclgrind_oclgrind_simulator.0"

CORE = [
    *(f"conv2d/C{layer}[fp32]" for layer in range(1, 13)),
    "harris/mosaic-1x120x161-block2[fp32]",
    "resnet/resnet18-seeded[fp32]",
    "resnet/resnet50-seeded[fp32]",
]
OTHER_BRANCHES = [
    "conv2d/groups3-5to2-k3-n1[fp32]",
    "conv2d/groups8-1to3-k3-n2[fp32]",
    "operators/broadcast-sub-2x1x5x1-1x4x1x6[fp32]",
    "operators/clip-negative[fp32]",
    "operators/reshape-swap[fp32]",
    "operators/softmax-2x5x6x7-axis2[fp32]",
    "operators/softmax-9x4-axis0[fp32]",
    "operators/tail-pad-1x67x35x37[fp32]",
    "fusion/same-weights-other-pads[fp32]",
    "fusion/sibling-convs[fp32]",
    "lifecycle/twins-conv-window[fp32]",
    "lifecycle/twins-pool[fp32]",
    "lifecycle/setup-after-teardown[fp32]",
    "precision/significand-sub[fp16-acc16]",
]
FAULTS = {
    "conv2d/skipping-p0x2x1x1[fp32]": "failed",
    "conv2d/tiny-1x1-k1-s2-p1[fp32]": "crashed",
    "precision/significand-conv[fp16-acc16]": "failed",
    "precision/rounding-mul[fp16-acc16]": "failed",
    "operators/resnet-max_pool[fp16-acc16]": "crashed",
    "fusion/square-dense-dense[fp16-acc16]": "error",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def llvm(run_suite, home):
    chosen = " or ".join([*CORE, *OTHER_BRANCHES, *FAULTS])
    options = {"device": "llvm_cpu.0"}
    return run_suite("plaidml", f"--device-config={WAIVERS}", "-k", chosen, options=options, env={"HOME": home})


@pytest.fixture
def opencl(tmp_path):
    """An environment in which Oclgrind is the OpenCL library, and PlaidML has settings for it."""
    (tmp_path / "libOpenCL.so").symlink_to(Path("/usr/lib/oclgrind/liboclgrind-rt.so").resolve(strict=True))
    hardware = {"sel": {"name_regex": ".*Oclgrind.*"}, "settings": {"threads": 16, "mem_width": 64}}
    platform = {"@type": "type.vertex.ai/vertexai.tile.local_machine.proto.Platform", "hardware_configs": [hardware]}
    (tmp_path / "config.json").write_text(json.dumps({"platform": platform}))
    return {"HOME": tmp_path, "LD_LIBRARY_PATH": tmp_path, "PLAIDML_CONFIG_FILE": tmp_path / "config.json"}


def test_its_faults_fail_as_a_users_models(run_suite, home, tmp_path):
    flags = public_faults.flags(tmp_path, "skipping-stride", "only-padding", "long-conv")
    run = run_suite("plaidml", *flags, options={"device": "llvm_cpu.0"}, env={"HOME": home})
    cases = ["skipping-stride[fp32]", "only-padding[fp32]", "long-conv[fp32]", "long-conv[fp16-acc16]"]
    assert [run.outcomes[f"model/{case}"] for case in cases] == ["failed", "crashed", "passed", "failed"], run.output


@pytest.mark.parametrize("case", CORE + OTHER_BRANCHES)
def test_passes(llvm, case):
    assert llvm.outcomes[case] == "passed", llvm.cases[case]["message"]


@pytest.mark.parametrize(("case", "outcome"), FAULTS.items())
def test_fault_is_found_and_waived(llvm, case, outcome):
    assert (llvm.cases[case]["outcome"], llvm.cases[case]["waived_outcome"]) == ("waived", outcome)


def test_the_run_outlives_the_aborts(llvm):
    assert llvm.status == 0, llvm.output
    assert llvm.report["device"]["kind"] == "cpu"
    assert llvm.report["notes"] == []  # no waiver is stale


def test_no_settings_are_written(llvm, home):
    assert not {".keras", ".plaidml"} & {path.name for path in home.iterdir()}


def test_opencl_is_chosen_as_set_up_and_is_right_where_llvm_is_wrong(run_suite, opencl):
    (opencl["HOME"] / ".plaidml").write_text(json.dumps({"PLAIDML_DEVICE_IDS": [OCLGRIND]}))
    run = run_suite("plaidml", "-k", "precision/rounding-mul[fp16-acc16]", env=opencl)
    assert run.outcomes == {"precision/rounding-mul[fp16-acc16]": "passed"}, run.output
    assert OCLGRIND in run.report["device"]["name"]
    assert run.report["device"]["kind"] == "simulator"


def test_several_devices_are_listed_and_none_is_guessed(run_suite, opencl):
    run = run_suite("plaidml", "-k", "conv2d/C11", env=opencl)
    assert run.status != 0
    for text in ("--device-option device=ID", "llvm_cpu.0: CPU (via LLVM)", f"{OCLGRIND}: Oclgrind"):
        assert text in run.output


def test_a_device_without_a_driver_gets_a_remedy(run_suite):
    run = run_suite("plaidml", "-k", "conv2d/C11", options={"device": "opencl_absent.0"})
    assert run.status != 0
    assert "cannot use 'opencl_absent.0'. Check that its OpenCL or Metal driver is installed" in run.output


def test_missing_plaidml_gets_a_remedy(run_suite, tmp_path):
    (tmp_path / "plaidml.py").write_text("raise ModuleNotFoundError(\"No module named 'plaidml'\")")
    run = run_suite("plaidml", "-k", "conv2d/C11", env={"PYTHONPATH": tmp_path})
    assert run.status != 0
    assert "pip install plaidml-keras==0.7.0" in run.output


@pytest.mark.parametrize(
    ("device_id", "details", "kind"),
    [
        ("opencl_nvidia_tesla_t4.0", {"type": "GPU"}, "hardware"),
        ("metal_amd_radeon_pro_560.0", {}, "hardware"),
        ("opencl_unknown.0", {}, "cpu"),
    ],
)
def test_kind(device_id, details, kind):
    assert _kind(device_id, details) == kind


def test_the_padding_fault_reproduces_without_the_suite(tmp_path):
    env = os.environ | {"HOME": str(tmp_path)}
    done = subprocess.run([sys.executable, REPRODUCER, "padding"], env=env, capture_output=True, text=True)
    assert "PlaidML: [[0.0, 20.0, 32.0], [0.0, 80.0, 66.0]]" in done.stdout, done.stderr
