"""What users stored with the first release, commit baf6513, which wrote everything under stored/."""

import json
import re
import shutil
from pathlib import Path

import pytest

from conformance._cli import main
from released.pin import STORED
from reports.forgery import edited, edited_case, replace_output, reseal

CORRECTED = STORED / "evidence-corrected"  # by first_plugin.py, with certification.toml and seed 3
PLUGIN = Path(__file__).with_name("first_plugin.py")


def test_plain_evidence(capsys):
    assert main(["verify", str(STORED / "evidence-plain")]) == 0
    assert "verdict: conformant (" in capsys.readouterr().out


def test_corrected_rules_give_the_verdict_then_and_today(capsys, tmp_path):
    key, page = STORED / "vendor.pub", tmp_path / "page.html"
    assert main(["verify", str(CORRECTED), f"--key={key}", "--seed=3", f"--html={page}"]) == 0
    output = capsys.readouterr().out
    assert output.startswith("authentic: ")
    assert re.search(
        r"^verdict then: conformant-with-waivers \(.*; 34 unsupported, 0 skipped; acme8 has operands e4m3", output, re.M
    )
    assert re.search(r"^verdict today: incomplete \(.*; 51 unsupported, 0 skipped, 7 inconclusive;", output, re.M)
    assert "signature: valid" in output
    assert "<h1>incomplete on a simulator</h1>" in page.read_text("utf-8")


def in_report(case_id, **change):
    def forge(folder):
        with edited_case(folder, case_id) as (record, _):
            record["result"] |= change

    return forge


def in_page(old, new):
    def forge(folder):
        page = (folder / "report.html").read_text("utf-8")
        assert old in page
        (folder / "report.html").write_text(page.replace(old, new), "utf-8")

    return forge


def in_output(folder):
    with edited_case(folder, "harris/mosaic-1x16x16-block4[fp32]") as (record, contents):
        replace_output(record, contents, lambda content: bytes(len(content)))


def in_verdict(folder):
    with edited(folder / "report.json") as report:
        report["verdict"] = "conformant"


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (in_verdict, "verdict is conformant, but its cases give conformant-with-waivers"),
        (in_output, "outcome is passed, but the evidence gives"),
        (in_report("search/conv2d-2[fp32]", message="14 programs passed, 0 were declined"), "message is"),
        (in_report("harris/mosaic-1x16x16-block4[fp32]", limit_used=0.0), "limit_used is 0.0"),
        (in_page("<h1>conformant-with-waivers", "<h1>conformant"), "holds: verdict"),
        (in_page('<div class="simulated"', "<div"), "holds: device"),
        (in_page("<b>First</b>", "<b>Second</b>"), "holds: device"),
        (in_page("seed 3", "seed 4"), "holds: scope"),
        (in_page("<b>0</b> of 2", "<b>2</b> of 2"), "holds: table"),
        (in_page('<b class="waived">waived', '<b class="passed">passed'), "holds: cases"),
        (in_page("<dt>Waiver</dt>", ""), "holds: waivers"),
        (in_page("</h1>", "</h1>Certified on real hardware"), "does not: 'Certified on real hardware'"),
    ],
    ids=range(12),
)
def test_a_forgery_of_old_evidence_is_still_refused(capsys, tmp_path, monkeypatch, forge, cause):
    monkeypatch.setattr("conformance._cli._MOST_PROBLEMS", 1)
    folder = shutil.copytree(CORRECTED, tmp_path / "evidence")
    forge(folder)
    reseal(folder)
    assert main(["verify", str(folder)]) == 1
    assert cause in capsys.readouterr().out


def test_the_config_file_gives_the_report_that_it_gave(run_suite):
    run = run_suite(PLUGIN, f"--device-config={STORED / 'lab.toml'}", "-k", "reuse[ or twins-clip or twins-pad")
    then = json.loads((STORED / "lab-report.json").read_text("utf-8"))
    assert run.status == 0, run.output
    for field in ("schema", "verdict", "scope", "waivers", "deselected"):
        assert run.report[field] == then[field]
    for profile, was in zip(run.report["device"]["profiles"], then["device"].pop("profiles"), strict=True):
        assert profile.items() >= was.items()
    assert run.report["device"].items() >= (then["device"] | {"plugin": str(PLUGIN)}).items()
    for old, new in zip(then["cases"], run.report["cases"], strict=True):
        assert old.keys() <= new.keys()
        assert old["limits"] == pytest.approx(new["limits"], rel=1e-4)
        for field in ("id", "outcome", "waiver", "user_limits", "loosened", "calls"):
            assert new[field] == old[field]
    assert main(["compare", str(STORED / "lab-report.json"), str(run.folder)]) == 0


def test_a_plugin_for_the_released_nodes_stays_conformant(run_suite, tmp_path):
    groups = "harris,operators,fusion,precision,search"
    run = run_suite(shutil.copy(PLUGIN, tmp_path), "--device-level=quick", options={"groups": groups})
    assert (run.status, run.report["verdict"]) == (0, "conformant"), run.output
    assert set(run.outcomes.values()) == {"passed"}
