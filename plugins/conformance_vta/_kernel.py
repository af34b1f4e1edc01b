"""Compiling a layer with VTA's own conv2d schedule."""

from collections.abc import Callable, Sequence
from typing import Any

import tvm
import vta
from tvm import autotvm, te, topi

from conformance_vta._layer import Layer
from conformance_vta._tiling import Tiling

ENTRY = "conv2d"


def build(layer: Layer, tiling: Tiling, shapes: Sequence[tuple[int, ...]]) -> Any:
    """A module whose entry takes packed images, weights and bias of these shapes, and fills a packed output."""
    environment = vta.get_env()
    dtypes = (environment.inp_dtype, environment.wgt_dtype, environment.acc_dtype)
    operands = list(map(te.placeholder, shapes, dtypes, ("images", "weights", "bias")))
    with environment.target, autotvm.task.ApplyConfig(_knobs(tiling)):
        output = _compute(layer, *operands)
        schedule = vta.top.schedule_conv2d_packed([output])
    target = tvm.target.Target(environment.target, host=environment.target_host)
    with vta.build_config(disabled_pass={"tir.CommonSubexprElimTIR"}):  # VTA's passes cannot read its Let nodes
        return vta.build(schedule, [*operands, output], target=target, name=ENTRY)


def _compute(layer: Layer, images: Any, weights: Any, bias: Any) -> Any:
    environment = vta.get_env()
    top, left, bottom, right = layer.conv.pads
    if any(layer.conv.pads):
        # conv2d_packed takes only symmetric pads. Its schedule turns this stage into a padded load just the same.
        images = topi.nn.pad(images, [0, 0, top, left, 0, 0], [0, 0, bottom, right, 0, 0], name="pad_data")
    layout = f"NCHW{environment.BATCH}n{environment.BLOCK_IN}c"
    sums = vta.top.conv2d_packed(images, weights, layer.conv.strides, (0, 0), (1, 1), layout, environment.acc_dtype)
    result = topi.add(sums, bias)
    for shift in layer.shifts:
        result = topi.right_shift(result, shift)
    result = _stage(te.max, _stage(te.min, result, layer.high), layer.low)
    return topi.cast(result, environment.out_dtype)


def _stage(operation: Callable[[Any, Any], Any], source: Any, constant: int) -> Any:
    """One ALU instruction. topi.clip would put two into one stage, which VTA cannot lower."""
    operand = tvm.tir.const(constant, source.dtype)
    return te.compute(
        source.shape, lambda *index: operation(source(*index), operand), name=operation.__name__, tag=topi.tag.ELEMWISE
    )


def _knobs(tiling: Tiling) -> Any:
    splits = {"tile_b": 1, "tile_ci": 1, "tile_co": tiling.filters, "tile_h": tiling.height, "tile_w": tiling.width}
    threads = {"oc_nthread": "filters", "h_nthread": "height"}
    entities = {
        **{knob: autotvm.task.space.SplitEntity([-1, size]) for knob, size in splits.items()},
        **{
            knob: autotvm.task.space.OtherOptionEntity(2 if tiling.threaded == axis else 1)
            for knob, axis in threads.items()
        },
    }
    return autotvm.task.ConfigEntity(0, None, entities, [])
