"""Faults of PlaidML 0.7.0 on llvm_cpu.0. Needs only `pip install plaidml-keras==0.7.0`.

    python plaidml_faults.py NAME

Prints the right answer and PlaidML's. Exits with 1 if they differ; two of the faults abort the process instead.
"""

import collections
import collections.abc
import os
import sys

import numpy as np

collections.Iterable = collections.abc.Iterable  # for Keras 2.2.4
os.environ["KERAS_BACKEND"] = "plaidml.keras.backend"
os.environ.setdefault("PLAIDML_DEVICE_IDS", "llvm_cpu.0")

import keras.backend as K  # noqa: E402
from plaidml import op  # noqa: E402


def image(rows, dtype="float32"):
    return K.variable(np.array(rows)[None, :, :, None], dtype)


def sum_windows(x, size, stride, pads):
    """A convolution with a kernel of ones. Pads are (top, left, bottom, right)."""
    return op.convolution(
        x,
        K.ones((size, size, 1, 1)),
        strides=(stride, stride),
        pads=pads,
        data_format=op.ConvolutionDataFormat.CHANNELS_LAST,
        kernel_format=op.ConvolutionKernelFormat.CHANNELS_LAST,
        winograd_allowed=False,
    )


def padding():
    """A window that reaches into the right pad takes in the start of the next row."""
    return [[0, 20, 15], [0, 80, 45]], sum_windows(image(np.arange(1, 26).reshape(5, 5)), 2, 3, (0, 2, 0, 2))


def only_padding():
    """Aborts when no window touches the image."""
    return [[0, 0], [0, 0]], sum_windows(image([[1]]), 1, 2, (1, 1, 1, 1))


def float16_rounding():
    """Results are truncated: 1 + 0.75 ulp must round up to the next float16."""
    ulp = 2.0**-10
    return [1 + ulp, -1 - ulp], image([[1, -1]], "float16") + image([[0.75 * ulp, -0.75 * ulp]], "float16")


def float16_maximum():
    """Aborts on any maximum over float16 values, so on every max pool and softmax."""
    return [4, 6], K.pool2d(image([[1, 2, 5], [3, 4, 6]], "float16"), (2, 2), data_format="channels_last")


def float16_type():
    """A sum of float16 tensors is labelled bfloat16, so a dense layer after it raises ValueError."""
    x = K.variable([[1]], "float16")
    return 2, K.dot(x + x, x)


FAULTS = {fault.__name__: fault for fault in (padding, only_padding, float16_rounding, float16_maximum, float16_type)}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in FAULTS:
        sys.exit(f"give one of: {', '.join(FAULTS)}")
    right, value = FAULTS[sys.argv[1]]()
    print("right:  ", np.array(right, float).tolist(), flush=True)
    seen = K.function([], [value])([])[0].squeeze()
    print("PlaidML:", seen.tolist())
    sys.exit(not np.array_equal(seen, right))
