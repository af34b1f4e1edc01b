"""Public bugs of onnxruntime 1.19.2 and OpenVINO 2025.2.0, each with a case of `quick` and what it must say."""

import pytest

import public_faults

BUGS = {
    "onnxruntime": {
        "fusion/qdq/conv-bias-scales[fp32]": "Conv, with a bias scale of its own",  # 24711
        "operators/Softmax/scales[int8]": "device -128, golden 127",  # 29727
        "fusion/qdq/moved-weights-opset21[fp32]": "(DequantizeLinear, Reshape, MatMul)",  # 27845
    },
    "openvino": {
        "operators/Softmax/opset11[fp32]": "6 of 6 elements are outside their limit",  # 37823
        "fusion/moved/transposed-reductions[fp32]": "has shape (1, 3), but must have (3, 1)",  # 37959
        "operators/ConvTranspose/same-of-2x2[fp32]": "has shape (1, 1, 5, 5), but must have (1, 1, 4, 4)",  # 31007
        "operators/MatMul/int32-past-float32[fp32]": "35 of 35 elements are outside their limit",  # 37956
    },
}


@pytest.mark.parametrize("device", BUGS)
def test_quick_catches_them(run_suite, device):
    run = run_suite(device, "--device-level=quick", "-k", " or ".join(BUGS[device]))
    for case, words in BUGS[device].items():
        if "moved-weights" in case and run.outcomes[case] == "crashed":  # without VNNI, another of its graphs aborts
            words = "SIGABRT (Aborted) during load"
        else:
            assert run.outcomes[case] == "failed", run.output
        assert words in run.cases[case]["message"]


@pytest.mark.parametrize(
    ("device", "names"),
    [
        ("onnxruntime", ["bias-scale", "int8-softmax", "moved-weights"]),
        ("openvino", ["old-softmax", "transposed-reduction", "same-conv-transpose", "int32-matmul"]),
    ],
)
def test_they_fail_as_a_users_models(run_suite, tmp_path, device, names):
    run = run_suite(device, "--device-profile=fp32", *public_faults.flags(tmp_path, *names))
    assert [run.outcomes[f"model/{name}[fp32]"] for name in names] == ["failed"] * len(names), run.output
