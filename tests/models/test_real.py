"""A real transformer, as its exporter wrote it. It is downloaded once."""

import pytest
from huggingface_hub import hf_hub_download

TOKENS = "--device-model-shape=input_ids=1x16"


def mini_lm(name):
    return f"--device-model={hf_hub_download('Xenova/all-MiniLM-L6-v2', f'onnx/{name}.onnx')}"


@pytest.mark.parametrize("device", ["onnxruntime", "openvino"])
def test_it_passes_in_floats_and_quantised(run_suite, device):
    run = run_suite(device, "--device-profile=fp32", mini_lm("model"), mini_lm("model_quantized"), TOKENS)
    assert (run.status, list(run.outcomes.values())) == (0, ["passed"] * 4), run.output


def test_it_fails_with_weights_in_float16(altered):
    case = altered(mini_lm("model"), TOKENS, "-k", "not segments", fault="half-weights").cases["model/model[fp32]"]
    assert case["outcome"] == "failed"
    assert "_embeddings/Gather" in case["diagnosis"][0]


def test_it_fails_with_gelus_approximation(run_suite):
    options = {"session.optimization.enable_gelu_approximation": 1}
    run = run_suite("onnxruntime", mini_lm("model"), TOKENS, options=options)
    assert list(run.outcomes.values()) == ["failed"] * 2
    assert "first wrong node: /encoder/layer.0/intermediate/intermediate_act_fn/" in run.output
