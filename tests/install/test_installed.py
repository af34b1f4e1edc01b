"""A new user's first minutes, in a fresh environment, outside the checkout."""

import json
import os
import re
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a command where the base package has been installed from a git URL, and nothing else."""
    home = tmp_path_factory.mktemp("home")
    venv.create(home / "venv", with_pip=True)
    env = os.environ | {"PATH": f"{home / 'venv/bin'}{os.pathsep}{os.environ['PATH']}"}
    env |= {"PIP_CONSTRAINT": (ROOT / "constraints.txt").as_uri(), "PIP_COMPILE": "0"}

    def run(command, cwd, status=0):
        done = subprocess.run(command, shell=True, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout + done.stderr

    run(f"pip install git+{ROOT.as_uri()}", home)
    return run


def test_a_missing_runtime_names_the_remedy(shell, tmp_path):
    assert "pip install" in shell("pytest --device=tflite", tmp_path, status=4)
    listing = shell("conformance devices numpy tflite edgetpu", tmp_path)
    assert re.findall(r"^(\w+) +(ready|not available)", listing, re.MULTILINE) == [
        ("numpy", "ready"),
        ("tflite", "not available"),
        ("edgetpu", "not available"),
    ]


FENCE = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```console" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual(shell, tmp_path, page):
    """Blocks with a title are saved as files. In `console` blocks each command runs, and prints what is shown.

    `...` stands for any text. A command must succeed, unless a failure is shown.
    """
    for language, title, text in FENCE.findall(page.read_text("utf-8")):
        if title:
            (tmp_path / title).parent.mkdir(exist_ok=True)
            (tmp_path / title).write_text(text, "utf-8")
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, *shown = step.splitlines()
            output = shell(command, tmp_path, status=int("nonconformant" in step))
            for line in shown:
                assert re.search(".*".join(map(re.escape, line.split("..."))), output), f"{line!r} is not in\n{output}"


def test_a_new_plugin_passes_quick_at_once(shell, tmp_path):
    steps = shell("conformance new my-npu", tmp_path).splitlines()[1:]
    for step in steps:
        shell(step.strip(), tmp_path)
    report = json.loads((tmp_path / "conformance-report/my-npu/report.json").read_text("utf-8"))
    assert (report["verdict"], report["scope"]["level"], report["device"]["kind"]) == ("conformant", "quick", "cpu")
    shell("pytest --device=my-npu tests", tmp_path / "conformance-my-npu")
    assert "installed already" in shell("conformance new my-npu", tmp_path, status=2)
    assert "cannot name a plugin" in shell("conformance new ../npu", tmp_path, status=2)
