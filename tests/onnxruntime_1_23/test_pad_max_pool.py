"""onnxruntime 1.23.2 folds a Pad of zeros into the MaxPool after it, where padding never wins."""

import public_faults


def test_the_fault_is_caught_and_located(run_suite):
    run = run_suite("onnxruntime", "--device-profile=fp32", "fusion/pad*")
    assert run.report["device"]["versions"]["onnxruntime"] == "1.23.2"
    assert (run.status, run.report["verdict"]) == (1, "nonconformant")
    case = run.cases["fusion/pad-max_pool[fp32]"]
    assert case["outcome"] == "failed"
    assert "first wrong layer: 2 of 2, t1 = MaxPool" in case["diagnosis"][0]


def test_it_fails_as_a_users_model_on_generated_inputs(run_suite, tmp_path):
    case = run_suite("onnxruntime", *public_faults.flags(tmp_path, "pad-max-pool")).cases["model/pad-max-pool[fp32]"]
    assert case["outcome"] == "failed"
    assert case["diagnosis"][:2] == [
        "first wrong node: MaxPool (y), number 2 of 2, which gives y",
        "it goes wrong behind Pad (p)",
    ]
