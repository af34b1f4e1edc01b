"""How long a run still has to go."""

import time
from collections.abc import Callable

_FIRST, _INTERVAL = 30.0, 60.0  # seconds


class Pace:
    def __init__(self, total: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._total, self._done, self._clock = total, 0, clock
        self._start = clock()
        self._due = self._start + _FIRST

    def step(self) -> str | None:
        """Call it after each case. Now and then it has a line to show."""
        self._done += 1
        now, left = self._clock(), self._total - self._done
        if now < self._due or left <= 0:
            return None
        self._due = now + _INTERVAL
        minutes = (now - self._start) / self._done * left / 60
        span = (
            "under a minute"
            if minutes < 1
            else f"about {minutes:.0f} min"
            if minutes < 120
            else f"about {minutes / 60:.1f} h"
        )
        return f"{self._done:,} of {self._total:,} cases done, {span} left at this pace"
