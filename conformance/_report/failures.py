"""A failure's folder, which shows it to someone who does not have this suite."""

import hashlib
import itertools
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.source import ONNX
from conformance._models.finding import SAVED_INPUTS
from conformance._run.trial import Attempt
from conformance._worker.plugins import installed_plugins

FAILURES_FOLDER = "failures"
_DATA = (SAVED_INPUTS, "output.npz", "golden.npz")


def files_in(failure: Path) -> list[Path]:
    """Those that a run may have written there."""
    models = (f"model.{format}" for format in (ONNX, f"{ONNX}.data", *installed_plugins()))
    return [failure / name for name in (*models, *_DATA)]


def save_failure(folder: Path, case_id: str, attempt: Attempt) -> str:
    """Write the model with its inputs, output and golden. Returns their folder, relative to the report's."""
    subject, goldens = attempt.subject, None
    source = subject.program._source
    model = b"" if source else subject.program.to_onnx().SerializeToString()
    with suppress(Unjudgeable):
        goldens = subject.goldens(attempt.index)
    target = _new_folder(folder / FAILURES_FOLDER, case_id)
    if source:
        source.save(target)
    else:
        (target / f"model.{ONNX}").write_bytes(model)
    for name, values in zip(_DATA, (subject.given(attempt.index), attempt.outputs, goldens), strict=True):
        if values is not None:
            np.savez(target / name, **values)  # type: ignore[arg-type, unused-ignore]
    return f"{FAILURES_FOLDER}/{target.name}"


def _new_folder(parent: Path, case_id: str) -> Path:
    """Never one that exists: nobody knows whose that is."""
    # The digest tells apart ids that differ only in what a file name cannot hold.
    name = re.sub(r"[^\w.-]+", "-", case_id, flags=re.ASCII)[-80:].strip("-.")
    name += f"-{hashlib.sha256(case_id.encode()).hexdigest()[:6]}"
    parent.mkdir(parents=True, exist_ok=True)
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    while True:
        with suppress(FileExistsError):
            (target := parent / next(names)).mkdir()
            return target
