"""The examples in docs/limits.md have the judge's own numbers."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from conformance import Graph
from conformance._ir.profile import PROFILES
from conformance._judge.calibration import for_profile
from conformance._judge.compare import compare
from conformance._judge.limits import expect
from conformance._spec._integers import window
from conformance._spec.spec import Premises

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "limits.md").read_text("utf-8")
RAMP = np.arange(1, 65) / 10
SQUARE = np.pad(np.ones((1, 1, 2, 2)), [(0, 0), (0, 0), (0, 3), (0, 3)])


def section(title):
    return " ".join(re.search(rf"^#+ {title}\n(.*?)^#", PAGE, re.MULTILINE | re.DOTALL)[1].split())


def expected(operator, inputs, *constants, profile="fp32", **attributes):
    graph, sample = Graph(), {f"input{n}": np.asarray(x, np.float32) for n, x in enumerate(inputs)}
    y = graph.operator(operator, *(graph.input(x.shape) for x in sample.values()), *constants, **attributes)
    program, (sample,) = for_profile(graph.program(y), [sample], PROFILES[profile])
    return expect(program, sample, Premises(drawn=True))[y.name]


def dense():
    return expected("Gemm", [RAMP[None]], np.full((1, 64), 0.3), transB=1)


def normalised(mean):
    return expected("LayerNormalization", [[[mean - 1.1, mean + 0.1, mean + 1]]], np.ones(3))


def quantised(x):
    return expected("QuantizeLinear", [[x]], np.float32(0.1), np.int8(0))


@pytest.mark.parametrize(
    ("title", "example", "place"),
    [
        ("Movement", lambda: expected("Transpose", [[[0.1]]], profile="fp16"), 0),
        ("Elementwise", lambda: expected("Add", [[0.1], [0.2]]), 0),
        ("Elementwise", lambda: expected("Exp", [[1]]), 0),
        ("Products", dense, 0),
        ("Reductions", lambda: expected("ReduceSum", [RAMP]), 0),
        ("Pools", lambda: expected("GlobalAveragePool", [RAMP.reshape(1, 1, 8, 8)]), 0),
        ("Normalisation", lambda: normalised(0), 2),
        ("Normalisation", lambda: normalised(1000), 2),
        ("Sampling", lambda: expected("Resize", [[[[[1, 2]]]]], None, None, [1, 1, 1, 3], mode="linear"), 1),
        ("Sequences", lambda: expected("Attention", [[[[[1]]]], [[[[0], [1]]]], [[[[10], [20]]]]]), 0),
        ("Quantisation", lambda: quantised(0.25), 0),
        ("Quantisation", lambda: quantised(0.24), 0),
        ("Harris", lambda: expected("Harris", [SQUARE], block=2, k=0.04), 12),
    ],
)
def test_an_example(title, example, place):
    found = example()
    sigma = "" if found.sigma is None else f"σ {np.ravel(found.sigma)[place]:.3g}, "
    assert f"golden {found.golden.flat[place]:.6g}, {sigma}limit {np.ravel(found.above)[place]:.3g}." in section(title)


def test_the_formula_of_a_sum_gives_its_example():
    terms = RAMP * 0.3
    total, squares = terms.sum(), (terms**2).sum()
    assert f"S = {total:.3g} and Q = {squares:.3g}" in section("Products")
    error = 2**-25 * (np.sqrt(66 * (total**2 / 3 + squares / 6)) + np.sqrt(squares))
    assert error + np.spacing(np.float32(total)) / 2 == pytest.approx(dense().sigma.item(), rel=0.01)


def test_the_narrow_operands_fail():
    answer = np.float32(RAMP.astype(np.float16).astype(float) @ np.full(64, 0.3, np.float16).astype(float))
    comparison = compare(answer.reshape(1, 1), dense())
    assert not comparison.passed
    assert f"put it {abs(comparison.error.item()):.3g} off" in section("Products")


def test_the_window_of_a_tie():
    width = float(window(np.float64(0.01), np.float64(50.5)))
    assert f"a window of {width:.3g}." in section("Integer profiles")
    assert 50.48 < 50.5 - width < 50.49


def test_the_table_of_operators_is_current():
    table = subprocess.check_output([sys.executable, "-Xutf8", Path(__file__).with_name("operator_table.py")])
    assert table.decode() in PAGE, "paste what tests/core/operator_table.py prints"


@pytest.mark.parametrize("page", [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor
