"""pytest-xdist: one device for each worker."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

SOME = ("--device-level=quick", "-k", "twins or /reuse[")
SETUP = {"act": "offset", "on": "twins-pad"}
OWN_TO_A_RUN = ("ran_on", "repeat", "compile_seconds")


def judged(run):
    cases = [{key: value for key, value in case.items() if key not in OWN_TO_A_RUN} for case in run.report["cases"]]
    return run.status, run.report["verdict"], run.report["cells"], cases


@pytest.fixture(scope="module")
def serial(run_suite, plugin_file):
    return judged(run_suite(plugin_file, *SOME, options=SETUP))


def test_two_workers_equal_a_serial_run(scripted, serial, tmp_path):
    run = scripted(*SOME, "-n2", "--device-each=index=0,1", lock=tmp_path, **SETUP)
    assert judged(run) == serial, run.output
    assert {case["ran_on"].partition(" ")[0] for case in run.report["cases"]} == {"Scripted0", "Scripted1"}
    assert run.events.count("setup") == run.events.count("teardown") >= 2  # a failure is tried afresh too


def test_two_hosts_equal_a_serial_run(scripted, serial, tmp_path):
    with ExitStack() as stack:
        hosts = []
        for _ in range(2):
            with socket.create_server(("127.0.0.1", 0)) as probe:
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
            server = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
            stack.callback(server.kill)
            assert any("Accept" in line for line in server.stdout)
            hosts.append(f"--tx=socket={address}")
        run = scripted(*SOME, "--dist=load", *hosts, "--device-each=index=0,1", **SETUP)
    assert judged(run) == serial, run.output
    assert len({case["ran_on"] for case in run.report["cases"]}) == 2


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (["-n2"], {"lock": "the test's card"}, "Give each its own"),
        (["-n2"], {"setup": "never"}, "Plug one in"),
        (["-n2", "--device-each=index=0,1,2"], {}, "3 values for 2 workers"),
        (["--device-each=index=0,1"], {}, "add -n 2"),
    ],
)
def test_workers_without_a_device_of_their_own(scripted, arguments, options, words):
    run = scripted(*SOME, *arguments, **options)
    assert run.status != 0
    assert words in run.output
    assert "Traceback" not in run.output
    assert "INTERNALERROR" not in run.output
