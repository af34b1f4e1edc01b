"""A disk cache of a bounded size, for what vendors' compilers produce and for prepared cases."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from conformance._base.errors import Mistake
from conformance._base.files import expanded, write_atomically

_DIGEST_SIZE = hashlib.sha256().digest_size
_ROOM, _USUAL_ROOM = "CONFORMANCE_CACHE_GB", "4"
_ENTRY, _DRAFT = re.compile("[0-9a-f]{64}"), re.compile(r"\.[0-9a-f]{32}\.\d+")
_ABANDONED = 600  # seconds after which a draft must be a killed run's
_SHARE_OF_DISK = 1 / 4  # of the space that would be free without it


class Shelf:
    """One folder of the cache. Any run may take any file away at any time, and nothing else there is touched."""

    def __init__(self, namespace: str) -> None:
        root = expanded(os.environ.get("CONFORMANCE_CACHE") or platformdirs.user_cache_dir("accel-conformance"))
        self.folder = root.absolute() / namespace
        given = os.environ.get(_ROOM) or _USUAL_ROOM
        if not re.fullmatch(r"\d{1,9}(\.\d*)?", given):
            raise Mistake(f"{_ROOM} must be a number, such as 4 or 0.5, or 0 for no cache. It is {given!r}.")
        self.room = int(float(given) * 1e9)
        self._sizes: dict[str, int] = {}
        """The least recently used come first."""
        self._spared: set[str] = set()
        self._total = 0

    def open(self) -> None:
        """Raises `OSError` if it cannot be written."""
        self.folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.folder).close()
        self.trim()

    def spare(self, paths: Iterable[Path]) -> None:
        """New entries do not displace these. A run that does not fit would else lose each just before it needs it."""
        self._spared = {path.name for path in paths}

    def used(self, path: Path) -> None:
        with suppress(OSError):
            os.utime(path)
            self._total -= self._sizes.pop(path.name, 0)
            self._sizes[path.name] = path.stat().st_size
            self._total += self._sizes[path.name]
        if self._total > self.room:
            self._remove([*(name for name in self._sizes if name not in self._spared), path.name])

    def trim(self) -> None:
        """Count afresh, since other runs write here too."""
        found = []
        with suppress(OSError):
            for entry in list(os.scandir(self.folder)):
                with suppress(OSError):
                    status = entry.stat()
                    if _ENTRY.fullmatch(entry.name):
                        found.append((status.st_mtime, entry.name, status.st_size))
                    elif _DRAFT.fullmatch(entry.name) and time.time() - status.st_mtime > _ABANDONED:
                        Path(entry).unlink()
            self._sizes = {name: size for _, name, size in sorted(found)}
            self._total = sum(self._sizes.values())
            self.room = min(self.room, int((shutil.disk_usage(self.folder).free + self._total) * _SHARE_OF_DISK))
        self._remove(list(self._sizes))

    def _remove(self, names: Iterable[str]) -> None:
        for name in names:
            if self._total <= self.room:
                return
            self._total -= self._sizes.pop(name, 0)
            with suppress(OSError):
                (self.folder / name).unlink()


def cached(namespace: str, key: Iterable[bytes | str], build: Callable[[], bytes]) -> bytes:
    """What `build` returns, kept on disk under a key that must hold all that it depends on: model, flags, versions.

    A damaged entry is built again. The cache lies in `$CONFORMANCE_CACHE`, or else in the user's cache folder.
    """
    digests = (hashlib.sha256(part.encode() if isinstance(part, str) else part).digest() for part in key)
    shelf = Shelf(namespace)
    if not shelf.room:
        return build()
    entry = shelf.folder / hashlib.sha256(b"".join(digests)).hexdigest()
    with suppress(OSError):
        stored = entry.read_bytes()
        if hashlib.sha256(stored[_DIGEST_SIZE:]).digest() == stored[:_DIGEST_SIZE]:
            shelf.used(entry)
            return stored[_DIGEST_SIZE:]
    content = build()
    write_atomically(entry, hashlib.sha256(content).digest(), content)
    shelf.trim()
    return content
