"""The stored answers that a golden does not give, each with the reason."""

DIFFERENCES = {}

DIFFERENCES["test_gridsample_bicubic"] = "its answer has only four decimals"
DIFFERENCES["test_averagepool_2d_ceil_last_window_starts_on_pad"] = "its answer has only four decimals"

# ONNX has since corrected these, and its text and reference now agree with the goldens.
_CACHED = "test_attention_4d_with_past_and_present_qk_matmul_bias"
DIFFERENCES |= dict.fromkeys(
    [
        "test_attention_3d_with_past_and_present_qk_matmul_bias",
        "test_attention_4d_with_qk_matmul_bias",
        *(_CACHED + mask for mask in ("", "_3d_mask", "_3d_mask_causal", "_4d_mask", "_4d_mask_causal")),
    ],
    "it was stored when qk_matmul_output_mode 1 and 2 had each other's meaning",
)
DIFFERENCES |= dict.fromkeys(
    ["test_attention_3d_with_past_and_present_qk_matmul_softcap", "test_attention_4d_with_qk_matmul_softcap"],
    "it was stored when the softcap came after the mask",
)
DIFFERENCES |= dict.fromkeys(
    [f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")],
    "it aligns the corners of an output whose size is not yet rounded down",
)

DIFFERENCES |= {
    f"test_qlinearmatmul_{rank}D_int8_float{bits}": "the stored answer wraps around where ONNX says to saturate"
    for rank in (2, 3)
    for bits in (16, 32)
}

DIFFERENCES["test_l2normalization_axis_0"] = "it has NaN for a norm of zero, where ONNX has since defined zero"

UNTOLD = {
    "says nothing on these inputs": "an output is flat, or rounding decides which pixel a nearest Resize takes",
    "with it a shape or a branch": "a rounded quotient gives the length of a loop",
    "index 10 is out of bounds": "ONNX's own expansion gathers at the index that is to be ignored",
}
"""Words of the message of a test that is inconclusive, each with the reason."""
