"""The shared cases that every device runs: one module per group. Nothing in here is public."""

from collections.abc import Collection, Iterator
from importlib import import_module

from conformance._device import GROUPS
from conformance._profile import Profile
from conformance._results import Level
from conformance.suite._catalog import Case


def cases(profile: Profile, level: Level = "full", groups: Collection[str] = GROUPS) -> Iterator[Case]:
    """The cases for one profile, in the order in which they run."""
    for group in GROUPS:
        if group in groups:
            for case in import_module(f"{__name__}.{group}").group.members:
                if case.applies(profile) and (case.quick or level == "full"):
                    yield case
