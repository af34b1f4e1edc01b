"""pytest rewrites the assertions in every module of a plugin's distribution. Ours have no use for that.

It slows each start, and by seconds where the installation is read-only and the result cannot be kept.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder


class _PlainFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith(("conformance.", "conformance_golden.")) else None


def import_without_rewriting() -> None:
    sys.meta_path[:] = [_PlainFinder, *(finder for finder in sys.meta_path if finder is not _PlainFinder)]
