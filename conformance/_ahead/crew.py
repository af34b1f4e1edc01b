"""Helpers that work through a run's cases in order, ahead of the device."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from conformance._ahead.helper import Helper
from conformance._run.trial import Trial


class Crew:
    def __init__(self, wanted: Mapping[Path, Trial], helpers: int, lead: int) -> None:
        """They rest while `lead` bytes of scripts are waiting for their turn."""
        self._waiting, self._lead = dict(wanted), lead
        self._begun: set[Path] = set()
        self._ready: dict[Path, int] = {}
        self._change = threading.Condition()
        self._helpers = [Helper() for _ in range(helpers)]
        for helper in self._helpers:
            threading.Thread(target=self._direct, args=[helper], daemon=True).start()

    def claim(self, path: Path) -> None:
        """Wait for a script that a helper has begun. One that none has is left to the caller."""
        with self._change:
            self._waiting.pop(path, None)
            self._change.wait_for(lambda: path not in self._begun)
            self._ready.pop(path, None)
            self._change.notify_all()

    @contextmanager
    def paused(self) -> Iterator[None]:
        with ExitStack() as stack:
            for helper in self._helpers:
                stack.enter_context(helper.paused())
            yield

    def close(self) -> None:
        with self._change:
            self._waiting.clear()
            self._change.notify_all()
        for helper in self._helpers:
            helper.close()

    def _direct(self, helper: Helper) -> None:
        is_alive = True
        while is_alive and (job := self._next()):
            path, trial = job
            size = 0
            try:
                is_alive = path.exists() or helper.prepare(trial, path.parent)  # another run may have made it
                with suppress(OSError):
                    size = path.stat().st_size
            finally:
                with self._change:
                    self._begun.remove(path)
                    self._ready[path] = size
                    self._change.notify_all()
        helper.close()

    def _next(self) -> tuple[Path, Trial] | None:
        with self._change:
            self._change.wait_for(lambda: not self._waiting or sum(self._ready.values()) < self._lead)
            if not self._waiting:
                return None
            self._begun.add(path := next(iter(self._waiting)))
            return path, self._waiting.pop(path)
