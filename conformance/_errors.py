"""The ways in which a case or a run ends early."""

from typing import ClassVar

from conformance._results import Outcome


class CaseEnded(Exception):
    outcome: ClassVar[Outcome]


class WrongAnswer(CaseEnded):
    outcome = "failed"


class DeviceError(CaseEnded):
    outcome = "error"


class Crashed(CaseEnded):
    outcome = "crashed"


class TimedOut(CaseEnded):
    outcome = "timeout"


class Declined(CaseEnded):
    outcome = "unsupported"


class NotRun(CaseEnded):
    outcome = "not-run"


class Mistake(Exception):
    """Something that the user or the plugin's author must correct. Trying again would not help."""


class SetupFailed(Exception):
    """The device could not be set up."""


class Unjudgeable(ValueError):
    """The program's values do not fit the profile, so no limit would mean anything."""
