"""Baselines, and waivers for one kind of failure."""

import shutil

import pytest

CASES = ("-k", "operators/ and (relu or softmax)")


@pytest.fixture(scope="module")
def before(faulty):
    run = faulty(*CASES, on="Relu", act="0.5")
    assert run.status == 1
    return run


@pytest.mark.parametrize(
    ("on", "act", "status", "words"),
    [
        ("Relu", "0.5", 0, "which the verdict still counts"),
        ("Relu", "0.1", 0, "0 new"),
        ("Relu", "5", 1, "worse than in the baseline: max_abs_error grew from 0.5 to 5"),
        ("Relu", "crash", 1, "worse than in the baseline: it ended in failed, and now in crashed"),
        ("Relu,Softmax", "0.5", 1, "which the baseline does not excuse"),
    ],
)
def test_only_what_is_new_decides_the_status(faulty, before, on, act, status, words):
    run = faulty(*CASES, f"--device-baseline={before.folder}", on=on, act=act)
    assert (run.status, run.report["verdict"], words in run.output) == (status, "nonconformant", True), run.output


def test_a_mended_failure_asks_for_a_new_baseline(faulty, before):
    run = faulty(*CASES, f"--device-baseline={before.folder / 'report.json'}")
    assert (run.status, "note: renew the baseline" in run.output) == (0, True)


def test_workers_know_a_baseline_that_the_run_replaces(faulty, before, tmp_path):
    folder = shutil.copytree(before.folder, tmp_path / "report")
    run = faulty(*CASES, "-n2", f"--device-baseline={folder}", f"--device-report={folder}", on="Relu", act="0.5")
    assert (run.status, "has replaced the baseline" in run.output) == (0, True), run.output


def test_a_baseline_that_cannot_be_used(faulty, run_suite, before, tmp_path):
    run = faulty(f"--device-baseline={tmp_path}")
    assert (run.status, "there is no report at" in run.output) == (4, True)
    run = run_suite("numpy", "--device-certify", f"--device-baseline={before.folder}")
    assert (run.status, "Leave out --device-baseline" in run.output) == (4, True)


@pytest.mark.parametrize(
    ("outcomes", "act", "status", "is_noted"),
    [
        ("", "crash", 0, True),
        ('outcomes = ["failed"]', "0.5", 0, False),
        ('outcomes = ["failed"]', "crash", 1, False),
        ('outcomes = ["failed", "crashed"]', "crash", 0, False),
        ('outcomes = ["wrong"]', "0.5", 4, False),
    ],
)
def test_a_waiver_excuses_the_outcomes_that_it_names(faulty, tmp_path, outcomes, act, status, is_noted):
    (tmp_path / "lab.toml").write_text(f'[[waivers]]\ncases = "operators::*relu*"\nreason = "erratum 3"\n{outcomes}\n')
    run = faulty(*CASES, f"--device-config={tmp_path / 'lab.toml'}", on="Relu", act=act)
    assert (run.status, "covers a crash in" in run.output) == (status, is_noted), run.output
