import shlex
import subprocess
import sys
from pathlib import Path

import pytest

SOME = ("conv2d/border*", "conv2d/tail*", "operators", "fusion", "resnet/resnet18-seeded", "mobilenet")
TWO = "groups-share-bias,max-pool-pads-with-zero"


def summaries(run):
    """After a check that every failure is in exactly one cause."""
    failures = [name for name, outcome in run.outcomes.items() if outcome in ("failed", "crashed", "timeout", "error")]
    assert sorted(name for cause in run.report["causes"] for name in cause["cases"]) == sorted(failures)
    return [cause["summary"] for cause in run.report["causes"]]


@pytest.fixture(scope="module")
def two(faulty):
    return faulty(*SOME, faults=TWO)


def test_two_faults_are_two_causes(two):
    conv, pool = sorted(summaries(two))
    assert conv.startswith("Conv gives wrong values when it is grouped but not depthwise")
    assert pool.startswith("MaxPool ")
    assert "it has pads" in pool


def test_two_faults_of_one_operator_are_told_apart(faulty):
    run = faulty("conv2d", faults="groups-share-bias,16-bit-operands-in-depthwise")
    assert [("precision" in text, "not depthwise" in text) for text in sorted(summaries(run))] == [(0, 1), (1, 0)]


def test_the_terminal_leads_with_them_and_shows_few_failures(two):
    assert list(two.outcomes.values()).count("failed") > 10
    assert two.output.index("2 causes of") < two.output.index("= FAILURES =")
    assert two.output.count("\nworst at ") == two.output.count("\nFAILED ") == 3
    assert "Failed: " not in two.output


def test_the_reproducer_is_small_and_fails_alone(two, faulty):
    (smallest,) = next(cause for cause in two.report["causes"] if cause["summary"].startswith("Conv"))["reproducers"]
    assert smallest["confirmed"]
    assert "×1×1, weights 2×" in smallest["program"]
    model = f"--device-model={two.folder / smallest['artifacts']}"
    assert (faulty(model, faults=TWO).status, faulty(model).status) == (1, 0)


def test_the_waivers_can_be_pasted(two, faulty, tmp_path):
    (tmp_path / "waivers.toml").write_text("\n".join(cause["waiver"] for cause in two.report["causes"]), "utf-8")
    run = faulty(*SOME, f"--device-config={tmp_path / 'waivers.toml'}", faults=TWO)
    assert (run.status, run.report["causes"], run.report["notes"]) == (0, [], []), run.output


def test_a_network_belongs_to_the_cause_that_it_holds(faulty):
    run = faulty("conv2d/tail*", "conv2d/C1", "resnet/resnet18-seeded", faults="padding-channel-summed")
    assert len(summaries(run)) == 1
    assert "resnet/resnet18-seeded[fp32]" in run.report["causes"][0]["cases"]


@pytest.mark.parametrize(("act", "words"), [("raise", "Softmax ends in an error"), ("crash", "Softmax crashes")])
def test_errors_and_crashes_are_bisected(faulty, act, words):
    run = faulty("fusion", "-k", "softmax", on="Softmax", act=act)
    (summary,) = summaries(run)
    assert summary.startswith(words)
    assert any("= Softmax" in line for case in run.cases.values() for line in case["diagnosis"])


def test_a_wrong_fusion_is_named(faulty):
    (summary,) = summaries(faulty("fusion", faults="pad-folded-into-max-pool"))
    assert summary.startswith("MaxPool behind Pad ")


def test_workers_find_the_same_causes(two, faulty):
    run = faulty(*SOME, "-n2", faults=TWO)
    assert len(summaries(run)) == 2
    assert sorted(sorted(c["cases"]) for c in run.report["causes"]) == sorted(
        sorted(c["cases"]) for c in two.report["causes"]
    )


def test_the_repeat_commands_repeat_a_stale_cache(faulty, tmp_path):
    run = faulty("operators", "lifecycle/twins*", faults="cache-key-without-pool-type")
    assert "stale" in summaries(run)[0]
    failures = [case for case in run.cases.values() if case["outcome"] == "failed"]
    assert any(" or " in case["repeat"] for case in failures)
    for case in failures[:: max(len(failures) // 6, 1)]:
        command = [sys.executable, "-m", *shlex.split(case["repeat"]), "-v"]
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        assert f"FAILED {case['id'].replace('/', '::', 1)}" in output, case["repeat"]


def test_opencv_has_two_bugs(run_suite):
    device = Path(__file__).with_name("opencv_device.py")
    run = run_suite(device, "--device-level=quick", "--device-profile=int8", "operators", "fusion", "harris")
    assert sorted(summary.partition(" ")[0] for summary in summaries(run)) == ["Gemm", "Sub"]
