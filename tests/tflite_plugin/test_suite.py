"""`pytest --device=tflite` with an external delegate, from end to end."""

RELU, ADD = "operators/relu-matrix[fp32]", "operators/resnet-add[fp32]"


def test_only_what_the_delegate_computes_can_pass(run_suite, delegate):
    run = run_suite("tflite", "-k", f"{RELU} or {ADD}", options={"delegate": delegate})
    assert run.outcomes == {RELU: "passed", ADD: "unsupported"}, run.output
    assert run.status != 0  # a core case was declined
    assert "leaves ADD on the CPU" in run.output
    assert run.report["device"]["kind"] == "simulator"


def test_a_wrong_delegate_fails(run_suite, delegate):
    run = run_suite("tflite", "-k", RELU, options={"delegate": delegate, "delegate_option.floor": "1e-3"})
    assert run.outcomes == {RELU: "failed"}, run.output


def test_the_reference_kernels_round_legally(run_suite):
    """They round twice everywhere, shift their means by a bit less, and move a trained network's logits together."""
    cases = [
        "operators/resnet-global_average_pool[int8]",
        "lifecycle/reuse-block[int8]",
        "resnet/resnet50-trained[int8]",
    ]
    run = run_suite("tflite", "-k", " or ".join(cases), options={"kernels": "reference"})
    assert run.outcomes == dict.fromkeys(cases, "passed"), run.output
