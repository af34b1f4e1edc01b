"""A device may run whatever lies between stored integers and the next quantiser as one integer kernel."""

from collections.abc import Sequence

import numpy as np

from conformance._ir.formats import Floats
from conformance._ir.operations import Operation
from conformance._ir.tensors import Tensor, is_real
from conformance._judge.ensemble.values import Kernel, Values
from conformance._spec import _integers
from conformance._spec.quantisation import Quantize
from conformance._spec.spec import spec_of

_WIDEST_SHIFT = 0.25  # steps: the most that double rounding moves a result
_TABLE_WINDOWS = {1: _integers.TABLE_WINDOW, 2: 8.0}  # steps, by the bytes of a result


def in_kernels(parts: Sequence[Operation]) -> set[Operation]:
    """Those that such a kernel would stand for, with its quantiser."""
    floats: set[Tensor] = set()
    made = {op.output for op in parts}
    inside = set()
    for op in parts:
        if not spec_of(op).decodes and any(is_real(x) and (x in floats or x not in made) for x in op.inputs):
            floats.add(op.output)
    quantised: set[Tensor] = set()
    for op in reversed(parts):
        if op.output not in floats and (op.output in quantised or isinstance(spec_of(op), Quantize)):
            inside.add(op)
            quantised.update(filter(is_real, op.inputs))
    return inside


def kernel_of(op: Operation, operands: list[Values]) -> Kernel | None:
    spec = spec_of(op)
    if spec.decodes:
        return Kernel(float(np.abs(operands[1].golden).max()))
    reals = [x for x, tensor in zip(operands, op.inputs, strict=True) if is_real(tensor)]
    varying = [x.kernel for x in reals if not x.constant]
    if not varying or not all(varying):
        return None
    peaks = [float(np.abs(x.golden).max()) for x in reals]
    units = [x.kernel.unit if x.kernel else peak / 127 or 1.0 for x, peak in zip(reals, peaks, strict=True)]
    before = sum(kernel.lost or 0.0 for kernel in varying if kernel)
    return Kernel(min(units), before + spec.kernel_error(op, units, peaks))


def window_of(op: Operation, x: Values, steps: Floats, scale: float) -> Floats | float:
    """The window of an integer kernel that ends in this rounding, in steps."""
    if x.kernel is None:
        return 0.0
    lost = x.kernel.unit if x.kernel.lost is None else x.kernel.lost
    window = _TABLE_WINDOWS.get(op.output.dtype.itemsize, 0.0) if np.isinf(lost) else min(lost / scale, _WIDEST_SHIFT)
    return np.asarray(window + _integers.MULTIPLIER_ERROR * np.abs(np.nan_to_num(steps)))
