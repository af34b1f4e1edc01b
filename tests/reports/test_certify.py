import json
import shlex

import pytest


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--device-level=quick"], "runs level full"),
        (["--fail-ratio=0.1"], "derived limits only"),
        (["-k", "reuse"], "are deselected"),
        (["-n", "2"], "refuses pytest-xdist"),
    ],
)
def test_refusals(run_sample, args, cause):
    run = run_sample("--device-certify", *args)
    assert (run.status, cause in run.output) == (4, True), run.output
    assert not run.folder.exists()


def test_no_run_writes_over_evidence(run_sample, folder):
    before = (folder / "report.json").read_bytes()
    for args in ([], ["--device-certify"]):
        run = run_sample(*args, f"--device-report={folder}")
        assert (run.status, "holds the evidence of a certification" in run.output) == (4, True), run.output
    assert (folder / "report.json").read_bytes() == before


def test_a_users_own_files_do_not_become_evidence(run_sample, cli, few, tmp_path):
    for name in ("evidence/photo.txt", "failures/bug-17/notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("mine")
    assert "holds other files" in run_sample("--device-certify", f"--device-report={tmp_path}").output
    (tmp_path / "evidence/photo.txt").unlink()
    assert run_sample("--device-certify", f"--device-report={tmp_path}").status == 0
    (tmp_path / "failures/bug-17/notes.txt").write_text("edited")
    assert cli("verify", tmp_path)[0] == 0


def test_a_conformant_device_with_a_fresh_seed(run_sample, cli, few):
    run = run_sample(
        "--device-certify", "--device-profile=int8", options={"groups": "conv2d,harris", "profiles": "fp32,int8"}
    )
    assert (run.status, run.report["verdict"]) == (0, "conformant"), run.output
    assert run.report["seed"] > 2**20
    status, output = cli("verify", run.folder)
    assert status == 0, output
    assert "also declares fp32, which this certification does not cover" in output


def test_a_claimed_group_that_is_wholly_declined_is_incomplete(run_sample, cli, few):
    options = {"groups": "conv2d,search", "trouble.operator-1": "decline", "trouble.operator-2": "decline"}
    run = run_sample("--device-certify", options=options)
    assert (run.status, "the certification is incomplete" in run.output) == (1, True), run.output
    assert run.report["verdict"] == "incomplete"
    status, output = cli("verify", run.folder)
    assert (status, "verdict: incomplete (" in output, "2 unsupported, 0 skipped" in output) == (0, True, True), output


def test_a_resumed_run_keeps_its_seed_and_its_failures(run_sample, cli, few, tmp_path):
    folder = tmp_path / "report"

    def certify(*args, **env):
        return run_sample("--device-certify", f"--device-report={folder}", *args, env=env, cwd=tmp_path)

    assert certify(SAMPLE_WRONG="reuse", SAMPLE_STOP="twins-clip:SIGKILL").status == -9
    seed = json.loads((folder / "evidence/run.json").read_text())["seed"]
    assert "the same command resumes" in certify(SAMPLE_STOP="twins-pad:SIGINT").output
    status, output = cli("verify", folder)
    assert (status, "did not finish" in output) == (2, True)
    assert "differs from it in: seed, device" in certify("--device-seed=1", "--device-option=name=Other").output

    assert certify().status == 1
    report = json.loads((folder / "report.json").read_text())
    (failed,) = (case for case in report["cases"] if case["outcome"] != "passed")
    assert failed["id"] == "lifecycle/reuse[fp32]"
    assert (folder / failed["artifacts"] / "model.onnx").is_file()
    assert f"--device-seed={seed}" in shlex.split(failed["repeat"])
    assert (report["seed"], report["stopped"], len(report["certification"]["resumed"])) == (seed, None, 2)
    assert (tmp_path / "cases.log").read_text().split().count("reuse") == 1
    status, output = cli("verify", folder)
    assert (status, "resumed 2 times)" in output) == (0, True), output
