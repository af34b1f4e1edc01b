"""TFLite's operators that only move values, or that make them from shapes."""

import numpy as np
import onnx

from conformance import Unsupported
from conformance_tflite._reading.graph import Step, translates

_FAR = np.iinfo(np.int64).max

translates("SHAPE", stored=True)(lambda s, x: s.as_result(s("Shape", x)))
translates("RANK", stored=True)(lambda s, x: s.as_result(s("Size", s("Shape", x))))
translates("EXPAND_DIMS", stored=True)(lambda s, x, axis: s("Unsqueeze", x, s.sizes(axis)))
translates("TRANSPOSE", stored=True)(lambda s, x, _: s("Transpose", x, perm=np.mod(s.known(1), len(s.known(1)))))
translates("TILE", stored=True)(lambda s, x, repeats: s("Tile", x, s.sizes(repeats)))
translates("BROADCAST_TO", stored=True)(lambda s, x, shape: s("Expand", x, s.sizes(shape)))
translates("BROADCAST_ARGS")(
    lambda s, a, b: s.as_result(s("Shape", s("Expand", s("Expand", 0, s.sizes(a)), s.sizes(b))))
)
translates("FILL", stored=True)(lambda s, shape, value: s("Expand", value, s.sizes(shape)))
translates("RANGE")(lambda s, *operands: s("Range", *operands))
translates("CONCATENATION")(lambda s, *parts: s("Concat", *parts, axis=s.options["axis"]))
translates("EMBEDDING_LOOKUP")(lambda s, ids, table: s("Gather", table, ids))
translates("GATHER_ND", stored=True)(lambda s, x, at: s("GatherND", x, s("Cast", at, to=onnx.TensorProto.INT64)))
translates("WHERE")(lambda s, x: s("Transpose", s("NonZero", x)))


@translates("RESHAPE", stored=True)
def _reshape(s: Step, x: str, shape: str | None = None) -> str:
    given = shape and len(s.tensor(1).shape) == 1
    return s("Reshape", x, s.sizes(shape) if shape and given else s.options["shape"].astype(np.int64))


@translates("SQUEEZE", stored=True)
def _squeeze(s: Step, x: str) -> str:
    return s("Squeeze", x, *[s.options["axes"].astype(np.int64)] * bool(s.options["axes"].size))


@translates("PACK", stored=True)
def _pack(s: Step, *parts: str) -> str:
    return s("Concat", *(s("Unsqueeze", x, [s.options["axis"]]) for x in parts), axis=s.options["axis"])


@translates("UNPACK", stored=True)
def _unpack(s: Step, x: str) -> list[str]:
    return [s("Gather", x, index, axis=s.options["axis"]) for index in range(len(s.node.outputs))]


@translates("SPLIT", stored=True)
def _split(s: Step, axis: str, x: str) -> list[str]:
    count = len(s.node.outputs)
    return s.several(count, "Split", x, axis=np.ravel(s.known(0)).item(), num_outputs=count)


@translates("SPLIT_V", stored=True)
def _split_by_sizes(s: Step, x: str, sizes: str, axis: str) -> list[str]:
    """One size may be −1, for what the others leave."""
    sizes, along = s.sizes(sizes), np.ravel(s.known(2)).item()
    rest = s("Sub", s("Gather", s("Shape", x), along), s("Add", s("ReduceSum", sizes), 1))
    return s.several(len(s.node.outputs), "Split", x, s("Where", s("Less", sizes, 0), rest, sizes), axis=along)


@translates("SLICE", stored=True)
def _slice(s: Step, x: str, begin: str, sizes: str) -> str:
    begin, sizes = s.sizes(begin), s.sizes(sizes)
    return s("Slice", x, begin, s("Where", s("Less", sizes, 0), _FAR, s("Add", begin, sizes)))


@translates("STRIDED_SLICE", stored=True)
def _strided_slice(s: Step, x: str, begin: str, end: str, _: str) -> str:
    """As Python's subscripts: each entry is a slice, an index, a new axis or an ellipsis."""
    steps, begin, end, axis = s.known(3), s.sizes(begin), s.sizes(end), 0
    end = s("Add", begin, end) if s.options["offset"] else end
    for entry, step in enumerate(steps):
        has = {name.removesuffix("_mask"): mask >> entry & 1 for name, mask in s.options.items()}
        if has["ellipsis"]:
            axis += len(s.tensor(0).shape) - (len(steps) - 1 - s.options["new_axis_mask"].bit_count())
        elif has["new_axis"]:
            x, axis = s("Unsqueeze", x, [axis]), axis + 1
        elif has["shrink"]:
            x = s("Gather", x, 0 if has["begin"] else s("Gather", begin, entry), axis=axis)
        else:
            first = [0 if step > 0 else -1] if has["begin"] else s("Gather", begin, [entry])
            last = [_FAR if step > 0 else -_FAR] if has["end"] else s("Gather", end, [entry])
            x = x if has["begin"] and has["end"] and step == 1 else s("Slice", x, first, last, [axis], [step])
            axis += 1
    return x


@translates("REVERSE_V2", stored=True)
def _reverse(s: Step, x: str, _: str) -> str:
    count = len(axes := np.ravel(s.known(1)).tolist())
    return s("Slice", x, [-1] * count, [-_FAR] * count, axes, [-1] * count)


@translates("GATHER", stored=True)
def _gather(s: Step, x: str, indices: str) -> str:
    axis, batches = s.options["axis"] % len(s.tensor(0).shape), s.options["batch_dims"]
    if not batches:
        return s("Gather", x, indices, axis=axis)
    if batches % len(s.tensor(1).shape) != axis:
        raise Unsupported("with axes between its batch and its axis")
    return s("GatherND", x, s("Unsqueeze", s("Cast", indices, to=onnx.TensorProto.INT64), [-1]), batch_dims=axis)


@translates("ONE_HOT")
def _one_hot(s: Step, indices: str, depth: str, on: str, off: str) -> str:
    """A negative index is off throughout."""
    values = s("Concat", s("Reshape", off, [1]), s("Reshape", on, [1]), axis=0)
    beyond = s("CastLike", depth, indices)
    indices = s("Where", s("Less", indices, s.like(0)), beyond, indices)
    return s("OneHot", indices, depth, values, axis=s.options["axis"])


def _sides(s: Step, pads: str) -> str:
    return s.sizes(s("Transpose", pads))


@translates("PAD", "PADV2")
def _pad(s: Step, x: str, pads: str, value: str | None = None) -> str:
    return s("Pad", x, _sides(s, pads), value)


@translates("MIRROR_PAD", stored=True)
def _mirror_pad(s: Step, x: str, pads: str) -> str:
    if not s.options["symmetric"]:
        return s("Pad", x, _sides(s, pads), mode="reflect")
    for axis, (before, after) in enumerate(s.known(1)):
        first = [s("Slice", x, [before - 1], [-_FAR], [axis], [-1])] if before else []
        last = [s("Slice", x, [-1], [-after - 1], [axis], [-1])] if after else []
        x = s("Concat", *first, x, *last, axis=axis)
    return x


@translates("SPACE_TO_DEPTH", "DEPTH_TO_SPACE", stored=True)
def _blocks(s: Step, x: str) -> str:
    operator = "SpaceToDepth" if s.node.operator == "SPACE_TO_DEPTH" else "DepthToSpace"
    return s.in_planes(x, lambda planes: s(operator, planes, blocksize=s.options["block"]))


@translates("SPACE_TO_BATCH_ND")
def _space_to_batch(s: Step, x: str, *_: str) -> str:
    """Each offset within a block becomes a batch of its own."""
    blocks, sides = s.known(1), np.transpose(s.known(2)).ravel()
    axes = list(range(1, len(blocks) + 1))
    padded, ends = s("Pad", x, sides, None, axes), [_FAR] * len(blocks)
    return s("Concat", *(s("Slice", padded, list(at), ends, axes, blocks) for at in np.ndindex(*blocks)), axis=0)


@translates("BATCH_TO_SPACE_ND", stored=True)
def _batch_to_space(s: Step, x: str, *_: str) -> str:
    blocks, (before, after) = s.known(1), np.transpose(s.known(2))
    count, rank = len(blocks), len(s.tensor(0).shape)
    x_sizes = s("Shape", x, start=1)
    apart = s("Reshape", x, s("Concat", [*blocks, -1], x_sizes, axis=0))
    woven = [
        count,
        *(axis for at in range(count) for axis in (count + 1 + at, at)),
        *range(2 * count + 1, count + rank),
    ]
    sizes = s("Concat", [-1], s("Mul", x_sizes, [*blocks, *[1] * (rank - 1 - count)]), axis=0)
    whole = s("Reshape", s("Transpose", apart, perm=woven), sizes)
    return s("Slice", whole, before, np.where(after, -after, _FAR), list(range(1, count + 1)))
