"""Facts of TFLite's schema: the operators' numbers, their options, and the tensors' types."""

import numpy as np

_NAMES = """
ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM
MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS
SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND
TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT
LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL
LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW
ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV
REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS
SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG
ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS
HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE
ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE
RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST
BITWISE_XOR RIGHT_SHIFT
"""
BUILTINS = dict(enumerate(_NAMES.split()))
TYPES = {
    0: "float32", 1: "float16", 2: "int32", 3: "uint8", 4: "int64", 5: "string", 6: "bool", 7: "int16", 8: "complex64",
    9: "int8", 10: "float64", 11: "complex128", 12: "uint64", 13: "resource", 14: "variant", 15: "uint32", 16: "uint16",
    17: "int4",
}  # fmt: skip
PLAIN_TYPES = {name for name in TYPES.values() if name.startswith(("float", "int", "uint", "bool"))}
SCALARS = {"b": np.int8, "?": np.bool_, "i": np.int32, "f": np.float32}

# A table's fields in order: a name, a letter of SCALARS or v for a vector of int32, and a default other than 0.
_STRIDES = "padding:b stride_w:i stride_h:i"
_DILATIONS = "dilation_w:i:1 dilation_h:i:1"
_LAYOUTS = {
    "CONV_2D": f"{_STRIDES} fused:b {_DILATIONS} bias_type:b",
    "DEPTHWISE_CONV_2D": f"{_STRIDES} multiplier:i fused:b {_DILATIONS}",
    "TRANSPOSE_CONV": f"{_STRIDES} fused:b bias_type:b",
    "CONV_3D": f"padding:b stride_d:i stride_w:i stride_h:i fused:b dilation_d:i:1 {_DILATIONS}",
    "AVERAGE_POOL_2D MAX_POOL_2D": f"{_STRIDES} width:i height:i fused:b",
    "FULLY_CONNECTED": "fused:b weights_format:b keep_dims:? asymmetric:? bias_type:b",
    "BATCH_MATMUL": "adj_x:? adj_y:? asymmetric:?",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "activation:b cell_clip:f proj_clip:f time_major:? asymmetric:? diagonal:?",
    "SOFTMAX": "beta:f",
    "CONCATENATION": "axis:i fused:b",
    "ADD SUB": "fused:b power_of_two:?:1",
    "MUL DIV L2_NORMALIZATION": "fused:b",
    "LOCAL_RESPONSE_NORMALIZATION": "radius:i bias:f alpha:f beta:f",
    "RESIZE_BILINEAR": "new_height:i new_width:i align_corners:? half_pixel:?",
    "RESIZE_NEAREST_NEIGHBOR": "align_corners:? half_pixel:?",
    "RESHAPE": "shape:v",
    "SPACE_TO_DEPTH DEPTH_TO_SPACE": "block:i",
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL": "keep_dims:?",
    "SQUEEZE": "axes:v",
    "STRIDED_SLICE": "begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_mask:i offset:?",
    "SPLIT SPLIT_V": "count:i",
    "MIRROR_PAD": "symmetric:b",
    "LEAKY_RELU": "alpha:f",
    "GATHER": "axis:i batch_dims:i",
    "PACK UNPACK": "count:i axis:i",
    "CAST": "from_type:b to_type:b",
    "ARG_MAX ARG_MIN SHAPE": "to_type:b",
    "ONE_HOT": "axis:i",
    "CUMSUM": "exclusive:? reverse:?",
    "GELU": "approximate:?",
}
OPTIONS = {
    name: [(*field.split(":"), "0")[:3] for field in layout.split()]
    for names, layout in _LAYOUTS.items()
    for name in names.split()
}
