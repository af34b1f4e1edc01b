"""A crash or a hang costs one case, and nothing is left behind."""

import json

import pytest

from conformance._base.errors import Mistake
from conformance._ir.profile import PROFILES
from conformance._run.runner import Runner
from conformance._run.settings import Settings
from conformance._worker.bench import Bench
from conformance.suite import cases
from core.background import eventually, gone, logged, start

TWO = ("-k", "/reuse[ or twins-clip")


@pytest.mark.parametrize(
    ("act", "outcome", "words"),
    [
        ("segfault", "crashed", ["SIGSEGV", "driver: page fault at 0x0"]),
        ("hang-in-c", "timeout", ["no answer to run within 5 s", "in misbehave"]),
        ("lost", "crashed", ["the device was lost: unplugged"]),
    ],
)
def test_a_death_costs_one_case(scripted, act, outcome, words):
    run = scripted(*TWO, "--device-timeout=5", act=act, on="reuse")
    assert run.outcomes == {"lifecycle/reuse[fp32]": outcome, "lifecycle/twins-clip[fp32]": "passed"}
    assert (run.status, run.report["verdict"]) == (1, "nonconformant")
    assert all(word in run.output for word in words), run.output
    assert "reset setup begin end" in " ".join(run.events)
    assert "Traceback" not in run.output


@pytest.mark.parametrize(
    ("act", "outcome", "words"),
    [
        ("shape", "failed", "has shape (16, 8, 8), but must have (1, 16, 8, 8)"),
        ("dtype", "failed", "has dtype float64, but must have float32"),
        ("name", "failed", "the device returned ['output'], but the program has ['t0']"),
        ("list", "failed", "returned a list"),
        ("scribble", "failed", "changed its input input0"),
        ("nan", "failed", "NaN or infinite"),
        ("first-run", "failed", "call 1"),
        ("raise", "error", "ZeroDivisionError"),
        ("exit", "error", "SystemExit"),
        ("decline", "unsupported", "no such kernel"),
    ],
)
def test_misbehaviour_is_named(plugin_file, act, outcome, words):
    bench = Bench(str(plugin_file), {"act": act}, in_process=True)
    case = next(cases(PROFILES["fp32"], groups=["lifecycle"]))
    runner = Runner(bench, Settings("scripted"))
    result = runner.run(runner.trial(case.named_for(PROFILES["fp32"]), PROFILES["fp32"]), case.body)
    assert bench.close() is None
    assert result.outcome == outcome
    assert words in result.message


def test_ten_deaths_in_a_row_stop_the_run(scripted):
    run = scripted(act="lost")
    outcomes = list(run.outcomes.values())
    assert outcomes == ["crashed"] * 10 + ["not-run"] * (len(outcomes) - 10)
    assert "10 cases in a row killed the worker" in run.output


def test_a_device_that_does_not_come_back_stops_the_run(scripted):
    run = scripted(act="lost", setup="once")
    assert list(run.outcomes.values())[:3] == ["crashed", "not-run", "not-run"]
    assert run.events.count("setup") == 3
    assert "Plug one in" in run.report["stopped"]


def test_a_failing_teardown_is_not_a_success(scripted):
    run = scripted(*TWO, teardown="stuck")
    assert run.status == 1
    assert "the card is stuck" in run.output


def test_search_shrinks_through_crashes(scripted):
    run = scripted("-k", "conv2d-1", groups="search", act="abort-on-stride")
    (case,) = run.cases.values()
    assert case["outcome"] == "crashed"
    smallest = json.loads(case["message"].rpartition("smallest failing example: ")[2])
    assert max(smallest["steps"][0]["strides"]) > 1
    assert smallest["shape"][:2] == [1, 1]


def test_a_second_run_waits_until_the_holder_is_killed(plugin_file, tmp_path):
    first_folder, second_folder = tmp_path / "first", tmp_path / "second"
    first_folder.mkdir()
    second_folder.mkdir()
    with start(plugin_file, first_folder, *TWO, act="hang", lock=tmp_path) as first:
        eventually(lambda: "hanging" in logged(first_folder))
        with start(plugin_file, second_folder, *TWO, lock=tmp_path) as second:
            assert (
                f"waiting for {tmp_path}, which another run is using (process {first.pid})" in second.stdout.readline()
            )
            assert not logged(second_folder)
            first.kill()
            second.communicate()
    assert second.returncode == 0
    eventually(lambda: gone(logged(first_folder)["setup"]))
    assert "teardown" in logged(first_folder)


GOOD = """
import conformance
class Acme(conformance.Device):
    name, kind, profiles = "Acme", "cpu", ("fp32",)
    def load(self, program): ...
@conformance.hookimpl
def conformance_device(options):
    yield Acme()
"""


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("def conformance_device", "def conformance_devcie", "Did you mean conformance_device?"),
        ("yield Acme", "return Acme", "has no `yield`"),
        ("@conformance.hookimpl", "", "needs the decorator"),
        ("import conformance", "import conformance, acme_sdk", "No module named 'acme_sdk'"),
        ("class Acme", "clas Acme", "SyntaxError"),
        ('("fp32",)', '("fp23",)', "unknown profile 'fp23'"),
        ('("fp32",)', '("fp32")', "with the comma"),
        ('"cpu"', '"npu"', "must be one of hardware, cpu, simulator"),
        ("(options)", "(config)", "config"),
        ("Acme()", "Acme", "must yield a conformance.Device"),
    ],
)
def test_a_mistake_in_a_plugin_is_named(tmp_path, right, wrong, words):
    (tmp_path / "acme.py").write_text(GOOD.replace(right, wrong))
    with pytest.raises(Mistake) as caught:
        Bench(str(tmp_path / "acme.py"), {}, in_process=True).open()
    assert words in str(caught.value)
