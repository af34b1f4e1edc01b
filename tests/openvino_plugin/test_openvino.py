"""The openvino plugin on OpenVINO's real CPU device."""

import os
import re
import runpy
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import conformance
import conformance_openvino as plugin
import public_faults
from conformance._worker.options import resolve_options

WAIVERS = Path(__file__).with_name("waivers.toml")
REPRODUCER = Path(__file__).parents[2] / "docs" / "reproducers" / "openvino_faults.py"
# int8 kernels differ by instruction set, and every x86 machine can act as this one.
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2"}
BF16_DIAGNOSIS = "declared fp32, but operands keep 8 significand bits, as in bf16"
ONE_CONV = ("--device-profile=fp32", "-k", "precision/significand-conv")


def opened(**options):
    return contextmanager(plugin.conformance_device)(resolve_options(plugin.conformance_options(), options))


def doubling(profile="fp32"):
    graph = conformance.Graph()
    return graph.program(graph.mul(graph.input((1, 4)), 2), profile=profile)


def cpu_precision(**config):
    """What OpenVINO itself says that it would compute in, on this machine."""
    with opened() as device:
        model = device._core.read_model(doubling().to_onnx().SerializeToString())
        return device._core.compile_model(model, "CPU", config).get_property("INFERENCE_PRECISION_HINT").get_type_name()


def test_float32_passes(run_suite):
    chosen = "conv2d/C or skipping or groups or 120x161 or resnet18-seeded or operators/resnet or precision or fusion"
    chosen = f"({chosen} or reuse or twins or interleaved or setup-after) and not strided-padded and not nan-"
    chosen += "".join(f" and not {name}" for name in ("near/", "moved/some-sel", "qdq/some", "no-op-crop"))
    run = run_suite("openvino", "--device-level=quick", "--device-profile=fp32", "-k", chosen)
    assert set(run.outcomes.values()) == {"passed"}, run.output
    assert run.report["device"]["kind"] == "cpu"
    assert run.status == 0


def test_faults_are_found_and_other_int8_cases_pass(run_suite):
    faulty = "tiny-1x1-k1-s2-p1[int8] or clip-negative[int8] or zero-point-average_pool or resnet-dense"
    sound = "conv2d/C3[int8] or conv2d/C11[int8] or operators/resnet or broadcast-sub or 120x161"
    chosen = f"relu-strided-padded-pointwise[fp32] or int8 and ({faulty} or {sound})"
    run = run_suite("openvino", f"--device-config={WAIVERS}", "-k", chosen, env=AVX2)
    assert {case for case, outcome in run.outcomes.items() if outcome != "passed"} == {
        "conv2d/tiny-1x1-k1-s2-p1[int8]",
        "fusion/relu-strided-padded-pointwise[fp32]",
        "operators/clip-negative[int8]",
        "operators/resnet-dense[int8]",
        "operators/resnet-dense[int8-pow2]",
        "precision/highest-zero-point-average_pool[int8]",
        "precision/lowest-zero-point-average_pool[int8]",
    }, run.output
    assert run.status == 0, run.output


def test_the_default_precision_is_named_where_it_is_bf16(run_suite):
    run = run_suite("openvino", *ONE_CONV, options={"precision": "default"})
    is_bf16 = cpu_precision() == "bf16"
    assert (BF16_DIAGNOSIS in run.output) == is_bf16, run.output
    assert run.status == is_bf16


def test_public_faults_fail_as_a_users_models(run_suite, tmp_path):
    flags = public_faults.flags(tmp_path, "conv", "int32-matmul")
    run = run_suite("openvino", "--device-profile=fp32", *flags, options={"precision": "default"})
    is_bf16 = cpu_precision() == "bf16"
    assert list(run.outcomes.values()) == ["failed" if is_bf16 else "passed", "failed"], run.output
    assert ("8 significand bits, as in bfloat16" in run.output) == is_bf16


def test_bf16_that_is_forced_is_named(run_suite):
    if cpu_precision(INFERENCE_PRECISION_HINT="bf16") != "bf16":
        pytest.skip("OpenVINO emulates bf16 only with AVX-512")
    run = run_suite("openvino", *ONE_CONV, options={"config.INFERENCE_PRECISION_HINT": "bf16"})
    assert run.outcomes == {"precision/significand-conv[fp32]": "failed"}
    assert BF16_DIAGNOSIS in run.output


def test_a_precision_that_openvino_drops_is_declined(run_suite):
    if cpu_precision(INFERENCE_PRECISION_HINT="f16") == "f16":
        pytest.skip("this CPU computes in float16")
    run = run_suite("openvino", "-k", "conv2d/C11", options={"profiles": "fp16"})
    assert run.outcomes == {"conv2d/C11[fp16]": "unsupported"}
    assert "was asked for f16 and chose " in run.output
    assert run.status != 0


@pytest.mark.parametrize(
    ("options", "profile", "hint"),
    [
        ({}, conformance.Profile("fp32"), "f32"),
        ({}, conformance.Profile("half", operand="float16"), "f16"),
        ({}, conformance.Profile("int8", operand="int8", accumulator="int32", result="int8"), "f32"),
        ({"precision": "default"}, conformance.Profile("fp32"), None),
    ],
)
def test_the_precision_asked_for(options, profile, hint):
    with opened(**options) as device:
        assert device._precision(profile) == hint


def test_outputs_keep_their_names_when_a_node_is_optimised_away():
    graph = conformance.Graph()
    x = graph.input((1, 4))
    positive = graph.relu(x)
    outputs = graph.mul(x, 1), positive, graph.reshape(positive, (1, 4))
    values = np.array([[-1, 2, -3, 4]], np.float32)
    with opened() as device, device.load(graph.program(*outputs)) as run:
        answer = run({x.name: values})
    assert [answer[tensor.name].tolist() for tensor in outputs] == [[[-1, 2, -3, 4]], [[0, 2, 0, 4]], [[0, 2, 0, 4]]]


@pytest.mark.parametrize("name", ["AUTO", "HETERO:GPU,CPU", "MULTI:CPU", "GPU.7", "NPU.7"])
def test_no_device_but_a_listed_one_is_opened(name):
    with (
        pytest.raises(conformance.DeviceUnavailable, match=f"no device '{re.escape(name)}'.*choose from: CPU"),
        opened(device=name),
    ):
        pass


def test_gpu_stands_for_the_first_of_several():
    plugin._require_listed(SimpleNamespace(available_devices=["CPU", "GPU.0", "GPU.1"]), "GPU")
    plain, first, second = (plugin.conformance_identity({"device": name}) for name in ("GPU", "GPU.0", "GPU.1"))
    assert plain == first != second


def test_missing_openvino_gets_a_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(conformance.DeviceUnavailable, match="pip install openvino"), opened():
        pass


@pytest.mark.parametrize(
    ("target", "full_name", "kind"),
    [
        ("GPU.1", "Intel(R) Arc(TM) A770 Graphics (dGPU)", "hardware"),
        ("NPU", "Intel(R) AI Boost", "hardware"),
        ("GPU", "Oclgrind Simulator", "simulator"),
        ("TEMPLATE", "Template Device Full Name", "cpu"),
    ],
)
def test_kind(target, full_name, kind):
    assert plugin._kind(target, full_name) == kind


def test_telemetry_is_never_imported(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry was imported')")

    def complaint(code):
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True).stderr

    assert "telemetry was imported" in complaint("import openvino")
    assert not complaint(
        "import conformance_openvino as p; next(p.conformance_device(dict(device='CPU', profiles='')))"
    )


def test_every_reproducer_switches_telemetry_off_first():
    scripts = {path.name: path.read_text("utf-8") for path in REPRODUCER.parent.glob("*.py")}
    heads = {name: text.partition("import openvino")[0] for name, text in scripts.items() if "import openvino" in text}
    assert heads
    assert [name for name, head in heads.items() if 'sys.modules["openvino_telemetry"] = None' not in head] == []


@pytest.mark.parametrize("fault", ["moved_stride", "clip_bound", "average_padding", "pad_value", "skipped_rounding"])
def test_faults_of_every_instruction_set_reproduce_without_the_suite(fault):
    right, seen = runpy.run_path(str(REPRODUCER))["FAULTS"][fault]()
    assert not np.array_equal(seen, right)
