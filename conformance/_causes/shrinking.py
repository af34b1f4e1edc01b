"""Making a failure as small as the device will still get wrong."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from conformance._base.errors import CaseEnded, Unjudgeable
from conformance._causes.smaller import Slot, resized, simplified, slots_of
from conformance._run.diagnosis import Probe
from conformance._run.exam import Exam
from conformance._run.facts import Facts, facts_of
from conformance._run.trial import Attempt, Subject

_MOST_PROGRAMS = 64
_CRASH_COST = 4  # programs: each crash takes a new worker


class Shrinking:
    def __init__(self, attempt: Attempt, probe: Probe, has_time: Callable[[], bool]) -> None:
        self.smallest = attempt
        self.failed: list[Facts] = []
        self.passed: list[Facts] = []
        self._probe, self._has_time, self._left = probe, has_time, _MOST_PROGRAMS

    def run(self) -> "Shrinking":
        """The largest numbers go first, since they make every later try cheaper."""
        values = slots_of(self.smallest.subject.program)
        for slot in sorted(values, key=lambda slot: -values[slot]):
            self._lower(slot)
        while self._may_go_on() and any(map(self._fails, simplified(self.smallest.subject))):
            pass
        for slot in values:  # a smaller kernel has made room for a smaller image
            self._lower(slot, hastily=True)
        return self

    def _lower(self, slot: Slot, hastily: bool = False) -> None:
        """Up from the least by doubling, since most sizes do not matter, and then by bisection."""
        high = slots_of(self.smallest.subject.program).get(slot, slot.least)
        low, is_doubling = slot.least - 1, True
        while high - low > 1 and self._may_go_on():
            value = max(low + 1, 2 * low - 1) if is_doubling and 2 * low < high else (low + high) // 2
            smaller = resized(self.smallest.subject, slot, value, self._wrong_indices())
            if smaller and self._fails(smaller):
                high, is_doubling = value, False
            elif smaller and hastily:
                return
            else:
                low = value

    def _fails(self, subject: Subject) -> bool:
        if not self._may_go_on():
            return False
        self._left -= 1
        exam, facts = Exam(self._probe.trial, self._probe.device), facts_of(subject.program)[-1]
        with suppress(Unjudgeable):
            try:
                exam.run_all(subject)
            except CaseEnded as error:
                self._left -= {"crashed": _CRASH_COST, "timeout": _MOST_PROGRAMS}.get(error.outcome, 0)
                if self._probe.is_alike(error) and exam.latest:
                    self.smallest = exam.latest
                    self.failed.append(facts)
                    return True
            else:
                self.passed += [] if exam.latest_doubt else [facts]
        return False

    def _wrong_indices(self) -> dict[int, int]:
        """Of the first wrong element, in case it is the data there that matters."""
        comparison = self.smallest.comparison
        if comparison is None or not comparison.outside.any():
            return {}
        index = np.unravel_index(np.argmax(comparison.outside), comparison.outside.shape)
        return dict(zip(comparison.outside.shape, map(int, index), strict=True))

    def _may_go_on(self) -> bool:
        return self._left > 0 and self._has_time()
