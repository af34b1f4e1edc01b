"""A digest of a program or its inputs that depends on no library's version, no byte order, and no later field."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from conformance._ir.nodes import Weighted
from conformance._ir.operations import Initializer, Operation
from conformance._ir.profile import Profile
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays, Quantization, Tensor

# The fields that were added after digests had been stored. Each counts only where it is not at its default.
_LATER_FIELDS = {
    Program: ["opset", "_source"],
    Tensor: ["element"],
    Quantization: ["dtype"],
    Profile: ["weights", "scaled"],
    Weighted: ["input_scale"],
    Operation: ["opset", "among"],
    Initializer: ["axis"],
}


def fingerprint(value: Program | Arrays) -> str:
    digest = hashlib.sha256()

    def add(part: Any) -> None:
        if isinstance(part, np.ndarray):
            stored = np.ascontiguousarray(part, part.dtype.newbyteorder("<"))
            add((stored.dtype.str, part.shape))
            digest.update(stored.data)
        elif is_dataclass(part):
            add((type(part).__name__, *_values(part)))
        elif isinstance(part, Mapping):
            add(sorted(part.items()))
        elif isinstance(part, tuple | list):
            digest.update(b"%d(" % len(part))
            for item in part:
                add(item)
        else:
            digest.update(f"{part.item() if isinstance(part, np.generic) else part!r},".encode())

    add(value)
    return digest.hexdigest()


def _values(record: Any) -> list[Any]:
    values = [(field, getattr(record, field.name)) for field in fields(record)]
    later = {name for kind, names in _LATER_FIELDS.items() if isinstance(record, kind) for name in names}
    return [value for f, value in values if f.name not in later] + [
        (f.name, value) for f, value in values if f.name in later and value != f.default
    ]
