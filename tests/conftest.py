import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from forked import run_pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# These come with dependencies, and would add a fifth to each of hundreds of short runs.
_IDLE_PLUGINS = {"PYTEST_ADDOPTS": "-pno:anyio -pno:huggingface_hub -pno:hypothesispytest -pno:platformdirs"}
# A shell's background jobs ignore Ctrl-C, and so would the runs that these tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ.setdefault("CONFORMANCE_CACHE", str(tmp_path_factory.mktemp("cache")))


@dataclass
class SuiteRun:
    status: int
    output: str
    folder: Path

    @property
    def report(self):
        assert (self.folder / "report.json").is_file(), self.output
        return json.loads((self.folder / "report.json").read_text("utf-8"))

    @property
    def cases(self):
        return {case["id"]: case for case in self.report["cases"]}

    @property
    def outcomes(self):
        return {case_id: case["outcome"] for case_id, case in self.cases.items()}


@pytest.fixture(scope="session")
def run_suite(tmp_path_factory):
    """Runs `pytest --device=DEVICE` as a user would: in a process of its own, by default in an empty folder."""

    def run(device, *args, options=None, env=None, cwd=None):
        folder = tmp_path_factory.mktemp("run")
        flags = [f"--device={device}", f"--device-report={folder / 'report'}"]
        flags += [f"--device-option={key}={value}" for key, value in (options or {}).items()]
        env = os.environ | _IDLE_PLUGINS | {key: str(value) for key, value in (env or {}).items()}
        return SuiteRun(*run_pytest([*flags, *map(str, args)], cwd or folder, env), folder / "report")

    return run
