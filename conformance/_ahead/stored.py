"""Scripts as files in the cache, under names that change with all that they depend on."""

import hashlib
import io
import pickle
import platform
import sys
import zlib
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

import conformance
import conformance_golden
from conformance._ahead.script import Script
from conformance._base.files import write_atomically
from conformance._run.trial import Trial

_LIBRARIES = ("hypothesis", "ml_dtypes", "numpy", "onnx", "pydantic")
_ALIGNMENT = 64
_WORD = np.dtype("<u8")
_ARRAY_MAKERS = {"_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"}


class Unusable(Exception):
    """The file is gone, or damaged."""


def name_of(trial: Trial) -> str:
    return hashlib.sha256(_installation() + repr(trial).encode()).hexdigest()


@cache
def _installation() -> bytes:
    digest = hashlib.sha256(repr([sys.version, platform.machine(), *map(version, _LIBRARIES)]).encode())
    for package in (conformance, conformance_golden):
        root = Path(package.__path__[0])
        for path in sorted(path for path in root.rglob("*") if path.suffix in (".py", ".npz")):
            digest.update(path.relative_to(root).as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


def write(path: Path, script: Script | None) -> None:
    """A checksum, the number of parts and their sizes, the pickle, and then its arrays, which are not copied."""
    arrays: list[pickle.PickleBuffer] = []
    parts = [memoryview(pickle.dumps(script, 5, buffer_callback=arrays.append)), *(array.raw() for array in arrays)]
    sizes = np.array([len(parts), *map(len, parts)], _WORD).data.cast("B")
    pieces, checksum = list[bytes | memoryview](), zlib.crc32(path.name.encode())
    for part, before in [(sizes, _WORD.itemsize), *((part, 0) for part in parts)]:
        pieces += [part, bytes(-(before + len(part)) % _ALIGNMENT)]
        checksum = zlib.crc32(pieces[-1], zlib.crc32(part, checksum))
    write_atomically(path, np.array(checksum, _WORD).tobytes(), *pieces)


def fetch(path: Path) -> memoryview:
    """This part of reading needs no interpreter lock."""
    try:
        content = np.fromfile(path, np.uint8).data
    except OSError:
        raise Unusable from None
    checksum, rest = content[: _WORD.itemsize], content[_WORD.itemsize :]
    if not rest or int.from_bytes(checksum, "little") != zlib.crc32(rest, zlib.crc32(path.name.encode())):
        raise Unusable
    return content


def parse(content: memoryview) -> Script | None:
    with suppress(Exception):
        count = int(np.frombuffer(content, _WORD, 2)[1])
        parts, end = [], (2 + count) * _WORD.itemsize
        for size in np.frombuffer(content, _WORD, 2 + count)[2:].tolist():
            start = end + -end % _ALIGNMENT
            parts.append(content[start : (end := start + size)])
        if isinstance(script := _OnlyData(io.BytesIO(parts[0]), buffers=parts[1:]).load(), Script | None):
            return script
    raise Unusable


class _OnlyData(pickle.Unpickler):
    """A cache may be shared, or restored from elsewhere, so it must not be able to run code."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package in ("numpy", "conformance") and module in sys.modules and "." not in name:
            found = super().find_class(module, name)
            is_record = isinstance(found, type) and (is_dataclass(found) or issubclass(found, BaseModel | tuple))
            if is_record if package == "conformance" else name in _ARRAY_MAKERS:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a script")
