"""`python -m pytest` in a process of its own, forked from one that has imported the large libraries already.

Hundreds of tests run a case or two, and those imports would be half of their time. The suite itself is imported afresh.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["filelock", "jinja2", "onnx", "PIL.Image", "psutil", "pydantic.main", "pytest"])


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(("PYTHON", "LANG", "LC_", "LD_"))}


_STARTED_WITH = _read_at_start(os.environ)
_IS_WANTED = "FORKED_RUNS" in os.environ  # vendors' plugins are tested from a true start


def run_pytest(arguments, cwd, env):
    """Its exit status, and what it printed."""
    with tempfile.NamedTemporaryFile("r") as output:
        if not _IS_WANTED or _read_at_start(env) != _STARTED_WITH:
            command = [sys.executable, "-m", "pytest", *arguments]
            status = subprocess.run(command, cwd=cwd, env=env, stdout=output, stderr=output).returncode
        else:
            process = _CONTEXT.Process(target=_main, args=(arguments, cwd, env, output.name))
            process.start()
            process.join()
            status = process.exitcode
        return status, Path(output.name).read_text()


def _main(arguments, cwd, env, output):
    import pytest

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    tempfile.tempdir = None
    sys.argv[1:], sys.path[:] = arguments, [str(cwd), *(p for p in sys.path if p != str(Path(__file__).parent))]
    sys.exit(int(pytest.main()))
