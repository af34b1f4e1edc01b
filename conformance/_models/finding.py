"""From the paths that a user names to model files, their names, and the inputs that lie beside them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from conformance._base.errors import Mistake
from conformance._base.text import storable
from conformance._ir.source import ONNX
from conformance._worker.plugins import installed_plugins

SAVED_INPUTS = "inputs.npz"


@dataclass(frozen=True)
class Found:
    name: str
    path: Path
    data: tuple[Path, ...] = ()
    """For each sample, a test-data folder or an .npz file."""

    @property
    def format(self) -> str:
        return self.path.suffix[1:].lower()


def find_models(paths: Sequence[Path]) -> list[Found]:
    found: dict[Path, Found] = {}
    for path in paths:
        try:
            if not path.exists():
                raise Mistake(f"there is no model at {path}")
            models = list(_in_folder(path)) if path.is_dir() else [Found(path.stem, path)]
        except OSError as error:
            raise Mistake(f"{error.filename or path} cannot be read: {error.strerror}") from None
        if not models:
            raise Mistake(f"{path} holds no model: neither a file such as model.onnx, nor folders that have one")
        found |= {model.path.absolute(): model for model in models}
    return _named_apart(list(found.values()))


def _in_folder(folder: Path) -> Iterator[Found]:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))  # macOS leaves ._ files
    formats = {f".{name}" for name in (ONNX, *installed_plugins())}
    files = [entry for entry in entries if entry.suffix.lower() in formats and not entry.is_dir()]
    sets = sorted((entry for entry in entries if re.fullmatch(r"test_data_set_\d+", entry.name)), key=_number)
    if len(files) == 1:
        yield Found(folder.resolve().name, files[0], (*sets, *(x for x in entries if x.name == SAVED_INPUTS)))
    else:
        yield from (Found(file.stem, file) for file in files)
    for entry in entries:
        if entry.is_dir() and entry not in sets and not folder.resolve().is_relative_to(entry.resolve()):
            yield from _in_folder(entry)


def _number(test_data_set: Path) -> int:
    return int(test_data_set.name.rpartition("_")[2])


def _named_apart(models: list[Found]) -> list[Found]:
    """Many are called model.onnx. Those take their folder's name too, or else their format, or else a number."""
    names = [storable(model.name) for model in models]
    longer = (
        [f"{model.path.absolute().parent.name}-{model.path.stem}" for model in models],
        [storable(model.path.name) for model in models],
        [f"{name}-{number}" for number, name in enumerate(names, 1)],
    )
    for others in longer:
        counts, distinct = Counter(names), Counter([*others, *names])
        names = [
            storable(other) if counts[name] > 1 and distinct[other] == 1 else name
            for name, other in zip(names, others, strict=True)
        ]
    return [replace(model, name=name) for model, name in zip(models, names, strict=True)]
