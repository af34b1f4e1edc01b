import json

import pytest
from markdown_it import MarkdownIt

from released.pin import STORED

CASE = "conv2d/C3[fp32]"


@pytest.fixture
def variant(tmp_path):
    """Writes the stored report with one case, and the device, changed."""

    def write(name, device=None, **change):
        report = json.loads((STORED / "report-1.json").read_text("utf-8"))
        report["device"] |= device or {}
        case = next(case for case in report["cases"] if case["id"] == CASE)
        case |= {"limit_used": 0.1} | change
        if case["outcome"] is None:
            report["cases"].remove(case)
        (tmp_path / name).mkdir()
        (tmp_path / name / "report.json").write_text(json.dumps(report))
        return tmp_path / name

    return write


OTHER = {"plugin": "other"}


def loosened(limit):
    return {"loosened": True, "user_limits": {"max_abs_error": limit}}


def failed(error):
    return {"outcome": "failed", "max_abs_error": error}


@pytest.mark.parametrize(
    ("before", "after", "status", "section"),
    [
        ({}, {"outcome": "failed"}, 1, "New failures"),
        ({}, {"outcome": "crashed", "device": OTHER}, 1, "New failures"),
        ({"outcome": "unsupported"}, {"outcome": "timeout"}, 1, "New failures"),
        ({"outcome": None}, {"outcome": "failed"}, 1, "New failures"),
        ({}, {"outcome": "unsupported"}, 1, "No longer passing"),
        ({}, {"outcome": "waived"}, 1, "No longer passing"),
        ({}, {"outcome": None, "device": {"groups": ["harris"]}}, 1, "No longer passing"),
        ({}, {"outcome": "unsupported", "device": OTHER}, 0, "Other differences"),
        ({}, {"loosened": True}, 0, "Loosened limits"),
        (loosened(0.1), loosened(0.5), 0, "Loosened limits"),
        (loosened(0.1), loosened(0.1), 0, None),
        ({"outcome": "failed"}, loosened(0.1), 0, "Loosened limits"),
        ({"outcome": "failed"}, {"outcome": "crashed"}, 1, "Worse failures"),
        (failed(0.1), failed(3), 1, "Worse failures"),
        (failed(0.1), failed(None), 1, "Worse failures"),
        (failed(0.1), failed(0.11), 0, None),
        ({"latency_seconds": 0.01}, {"latency_seconds": 0.03}, 0, "Slower"),
        ({"latency_seconds": 0.01}, {"latency_seconds": 0.03, "device": OTHER}, 0, None),
        ({}, {"limit_used": 0.8}, 0, "Shrinking margins"),
        ({"outcome": "failed"}, {}, 0, "Newly passing"),
        ({}, {"limit_used": 0.12}, 0, None),
        ({}, {"outcome": None}, 0, "Disappeared"),
        ({"outcome": "failed"}, {"outcome": "failed"}, 0, None),
    ],
)
def test_each_kind_of_change(cli, variant, before, after, status, section):
    found, output = cli("compare", variant("before", **before), variant("after", **after))
    assert found == status, output
    assert f"{section} (1)" in output if section else CASE not in output


def test_three_reports_and_what_changed_in_the_driver(cli, variant):
    folders = variant("a"), variant("b", limit_used=0.9), variant("c", {"versions": {"driver": "2"}}, outcome="error")
    status, output = cli("compare", *folders)
    assert status == 1
    (row,) = (line for line in output.splitlines() if line.startswith(CASE))
    assert row.index("passed, 10%") < row.index("passed, 90%") < row.index("error")
    assert "c has driver 2, the baseline none" in output
    assert output.endswith("1 regression against a\n")


def test_text_stays_text_in_markdown(cli, variant):
    name = "a | <b>b</b> [c](d) *e* `f` \\"
    _, output = cli("compare", variant("before"), variant("after", {"name": name}), "--format=markdown")
    page = MarkdownIt().enable("table").render(output)
    assert "<td>a | &lt;b&gt;b&lt;/b&gt; [c](d) *e* `f` \\ (kind: cpu)</td>" in page


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no report at"), ("{", "Invalid JSON"), ('{"schema": 2}', "schema")]
)
def test_what_is_not_a_report(cli, variant, tmp_path, content, cause):
    if content:
        (tmp_path / "report.json").write_text(content)
    status, output = cli("compare", variant("before"), tmp_path)
    assert (status, cause in output) == (2, True), output
