"""Paths as users type them, and writing files so that a failure costs nothing that was there before."""

import os
from pathlib import Path


def expanded(path: str | Path) -> Path:
    """A shell leaves `~` alone in a config file, and after the `=` of a flag."""
    return Path(os.path.expanduser(path))


def write_atomically(path: Path, *parts: bytes | memoryview) -> None:
    """Replace a file whole, or leave it as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:32]}.{os.getpid()}")  # the name itself may be as long as names get
    try:
        with draft.open("wb") as file:
            file.writelines(parts)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
