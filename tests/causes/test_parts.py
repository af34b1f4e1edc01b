import pytest

from conformance._causes.rules import Passes
from conformance._report.pace import Pace
from conformance._run.clues import Casebook, gist
from conformance._run.facts import Facts

C2, C3 = "conv2d/C2[fp32]", "conv2d/C3[fp32]"


@pytest.mark.parametrize(
    ("fails", "rule"),
    [
        (lambda width, padded: True, []),
        (lambda width, padded: padded, ["it has pads"]),
        (lambda width, padded: width > 64, ["width is over 64"]),
        (lambda width, padded: width >= 64, ["width is over 63"]),
        (lambda width, padded: width % 8 == 1, ["width is 1 more than a multiple of 8"]),
        (lambda width, padded: padded and width > 32, ["it has pads", "width is over 32"]),
    ],
)
def test_the_rule_that_made_the_failures_is_found(fails, rule):
    rows = {
        Facts("Conv", "fp32", ("it has pads",) * padded, (("width", width),)): fails(width, padded)
        for width in range(1, 100)
        for padded in (False, True)
    }
    passes = Passes(Casebook(passed={facts for facts, failed in rows.items() if not failed}))
    assert sorted(map(str, passes.rule_for([facts for facts in rows if rows[facts]]).conditions)) == rule


def test_one_bug_gives_one_text():
    assert gist("no kernel for t12 of (1, 3, 8) in /tmp/a1/m.onnx") == gist("no kernel for t7 of (2,) in /tmp/b/m.onnx")
    assert gist("no kernel for int8") != gist("no kernel for int16")


def test_the_time_left_is_shown_now_and_then():
    clock = iter(range(0, 10_000, 10))
    pace = Pace(100, lambda: next(clock))
    lines = [line for _ in range(100) if (line := pace.step())]
    assert lines[:2] == [
        f"{done} of 100 cases done, about {left} min left at this pace" for done, left in ((3, 16), (9, 15))
    ]


@pytest.mark.parametrize(
    "choice",
    [
        ["-k", "conv2d::C2[fp32]"],
        ["conv2d::C2[fp32]"],
        ["conv2d/C2"],
        [C2, C3, f"--deselect={C3}"],
        [C2, C3, "--deselect=conv2d::C3[fp32]"],
    ],
)
def test_both_spellings_of_an_id(faulty, choice):
    assert faulty(*choice).outcomes == {C2: "passed"}


def test_an_id_that_no_case_has(faulty):
    run = faulty("conv2d::C2[fp23]")
    assert (run.status, f"Did you mean {C2}?" in run.output) == (4, True), run.output
