"""The `check` and `device` fixtures, for vendors' own tests."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from conformance._device import Arrays, Run
from conformance._errors import CaseEnded
from conformance._profile import Profile
from conformance._program import Program
from conformance._pytest.execution import EXECUTION, TRIAL
from conformance._trial import Sample, Trial
from conformance.suite._data import realistic


class Check:
    """Runs a program on the device and judges it like any shared case."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial

    @property
    def profile(self) -> Profile:
        """The profile of this run of the test."""
        return self._trial.profile

    def __call__(self, program: Program, *samples: Sample) -> list[Arrays]:
        """Load the program once, in this run's profile, and return the judged outputs for each sample.

        A sample is an array, or for several inputs a tuple of arrays. Without samples, two are drawn from the seed.
        For int8 the program is quantised, with scales calibrated on the samples.
        """
        __tracebackhide__ = True
        trial = self._trial
        drawn = samples or realistic(self.profile)(trial.random, self.profile).samples(
            [x.shape for x in program.inputs]
        )
        try:
            return trial.check(program, *drawn)
        except CaseEnded as error:
            trial.swallowed = error
            raise


class RemoteDevice:
    """The plugin's `Device`, which lives in the worker. Arguments and results must be picklable."""

    _trial: Trial

    def __init__(self, trial: Trial) -> None:
        vars(self)["_trial"] = trial

    def __getattr__(self, name: str) -> Any:
        kind, value = ("missing", None) if name.startswith("__") else self._call("attribute", name)
        if kind == "missing":
            raise AttributeError(f"the device has no attribute {name!r}")
        return (
            value if kind == "value" else lambda *arguments, **keywords: self._call("invoke", name, arguments, keywords)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        self._call("assign", name, value)

    @contextmanager
    def load(self, program: Program) -> Iterator[Run]:
        """As `Device.load`. Nothing judges these answers."""
        handle, _ = self._call("load", program)
        try:
            yield lambda inputs: self._call("run", handle, inputs).outputs
        finally:
            self._call("unload", handle)

    def _call(self, method: str, *arguments: Any) -> Any:
        self._trial.touched = True
        return self._trial.device.call(method, *arguments)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_conformance_profile" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("device_profiles")
        profiles = [p for p in metafunc.config.stash[EXECUTION].profiles if marker is None or p in marker.args]
        metafunc.parametrize("_conformance_profile", profiles, ids=[profile.name for profile in profiles])


@pytest.fixture
def _conformance_trial(request: pytest.FixtureRequest) -> Trial:
    execution = request.config.stash[EXECUTION]
    name = execution.name_of(request.node)
    if name is None:
        pytest.fail("name `check` or `device` among the test's arguments, so that the report knows it", pytrace=False)
    request.node.stash[TRIAL] = trial = execution.runner.new_trial(name, execution.profile_of(request.node))
    execution.bench.call("begin_case", name.id)
    return trial


@pytest.fixture
def check(_conformance_trial: Trial, _conformance_profile: Profile) -> Check:
    """Runs a program on the device and judges it. The test runs once for each profile."""
    return Check(_conformance_trial)


@pytest.fixture
def device(_conformance_trial: Trial) -> RemoteDevice:
    """The device, set up once for the whole run and torn down whatever happens."""
    return RemoteDevice(_conformance_trial)
