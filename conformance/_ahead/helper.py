"""A process that rehearses cases, and leaves their scripts in the cache."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

import psutil

from conformance import suite
from conformance._ahead import stored
from conformance._ahead.script import rehearse
from conformance._ir.profile import Profile
from conformance._run.exam import Body
from conformance._run.trial import Trial

_BOOT = """
import sys
sys.path[:] = sys.argv[1:]
replies, sys.stdout = sys.stdout.buffer, sys.stderr
from conformance._ahead.helper import serve
serve(sys.stdin.buffer, replies)
"""
_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
# Otherwise glibc returns each array's memory to the system, and the next one pays for every page again.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}


class Helper:
    def __init__(self) -> None:
        # In a group of its own, it gets no Ctrl-C, and is hung up on if the run is killed while it is paused.
        self._process = psutil.Popen(
            [sys.executable, "-c", _BOOT, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_CORE | _KEEP_MEMORY,
            process_group=0,
        )

    def prepare(self, trial: Trial, folder: Path) -> bool:
        """Waits for it. False if the process has gone."""
        with suppress(OSError, ValueError):
            pickle.dump((trial, folder), self._process.stdin)
            self._process.stdin.flush()
            return bool(self._process.stdout.read(1))
        return False

    @contextmanager
    def paused(self) -> Iterator[None]:
        try:
            with suppress(psutil.Error):
                self._process.suspend()
            yield
        finally:
            with suppress(psutil.Error):
                self._process.resume()

    def close(self) -> None:
        with suppress(OSError, psutil.Error), self._process:
            self._process.kill()


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    with suppress(EOFError, BrokenPipeError):
        while True:
            trial, folder = pickle.load(requests)
            if body := _bodies(trial.profile).get(trial.name.id):
                with suppress(OSError):
                    stored.write(folder / stored.name_of(trial), rehearse(trial, body))
            replies.write(b".")
            replies.flush()


@cache
def _bodies(profile: Profile) -> dict[str, Body]:
    return {case.named_for(profile).id: case.body for case in suite.cases(profile, operators="all")}
