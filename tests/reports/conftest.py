import os
import shutil
from pathlib import Path

import pytest

from conformance._cli import main
from reports import few_cases

HERE = Path(__file__).parent
SAMPLE = HERE / "sample_device.py"


@pytest.fixture(scope="session")
def run_sample(run_suite):
    """Runs the sample device on the few cases."""

    def run(*args, env=None, **more):
        path = os.pathsep.join([str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])])
        return run_suite(SAMPLE, "-p", "few_cases", *args, env={"PYTHONPATH": path, **(env or {})}, **more)

    return run


@pytest.fixture
def few(monkeypatch):
    few_cases.shrink(monkeypatch.setattr)


@pytest.fixture
def cli(capsys):
    """Runs the `conformance` command, and gives its status and output."""

    def run(*args):
        status = main([str(arg) for arg in args])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def certified(run_sample, tmp_path_factory):
    """A certification with every kind of outcome."""
    config = tmp_path_factory.mktemp("config") / "waivers.toml"
    config.write_text('[[waivers]]\ncases = "*/twins-clip*"\nreason = "erratum 12"\n')
    troubles = {
        "twins-pad": "wrong",
        "twins-clip": "crash",
        "twins-pool": "teardown",
        "reuse-softmax": "decline",
        "operator-2": "wrong",
    }
    options = {"groups": "lifecycle,search"} | {f"trouble.{name}": how for name, how in troubles.items()}
    return run_sample("--device-certify", "--device-seed=7", f"--device-config={config}", options=options)


@pytest.fixture
def folder(certified, tmp_path, few):
    """A copy of that certification."""
    return shutil.copytree(certified.folder, tmp_path / "evidence")
