"""report.html in headless Chromium."""

import base64
import hashlib
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

from conformance._judge.compare import compare
from conformance._judge.expected import Expected
from conformance._ops.operator import operators
from conformance._report.folder import read_report
from conformance._report.html import render_certificate, render_report
from conformance._run.figures import CORNER_COLOURS, HEAT_SCALE, heat_maps
from released.pin import STORED
from reports.conftest import SAMPLE

MARKUP = '</script></title><b id="injected">"{{ 7*7 }}\'</b>'
HARRIS = "harris/mosaic-1x120x161-block2[fp32]"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a file, which must load nothing else and report no error."""
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert not problems


@pytest.fixture(scope="module")
def simulated(run_suite, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "waivers.toml"
    config.write_text(f"[[waivers]]\ncases = '*/twins-clip*'\nreason = '''{MARKUP} '''\n")
    options = {"name": MARKUP, "kind": "simulator", "groups": "conv2d,harris,lifecycle"}
    options |= {"fault": "harris-grid-rounded-down", "trouble.twins-clip": "raise", "trouble.twins-pad": "decline"}
    options |= {"trouble.reuse-block": "wrong"}
    chosen = "C8 or C11 or 1x120x161 or twins-clip or twins-pad or reuse-block"
    return run_suite(SAMPLE, "-k", chosen, f"--device-config={config}", options=options)


@pytest.fixture
def page(visit, simulated):
    return visit(simulated.folder / "report.html")


def _case(page, case_id):
    case = page.locator(".case", has=page.locator("summary", has_text=case_id))
    if case.get_attribute("open") is None:
        case.locator("summary").click()
    return case


def _is(png, colour):
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"))
    return (pixels == list(bytes.fromhex(colour[1:]))).all(axis=-1)


def test_a_simulator_is_named_wherever_one_looks(page):
    assert page.title().startswith("SIMULATOR")
    assert page.inner_text("h1") == "nonconformant on a simulator"
    page.locator("#run").scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 0
    assert page.get_by_role("alert").bounding_box()["y"] == 0


def test_hardware_has_no_such_warning():
    report = read_report(STORED / "report-1.json")
    report.device.kind = "hardware"
    assert "simulator" not in render_report(report).partition("<body>")[2].lower()


def test_text_from_plugins_and_waivers_stays_text(page):
    assert page.locator("#injected").count() == 0
    assert page.inner_text(".device b") == MARKUP
    assert _case(page, "twins-clip").inner_text().count(MARKUP) >= 2


def test_the_table_counts_and_filters(page):
    cell = page.locator('#matrix a[data-group="lifecycle"]')
    assert all(words in cell.inner_text() for words in ("0 of 3 passed", "1 unsupported", "1 waived", "1 failed"))
    shown = page.locator(".case:visible")
    assert shown.count() == 6
    cell.click()
    expect(shown).to_have_count(3)
    page.select_option("[name=outcome]", "waived")
    assert "twins-clip" in shown.inner_text()
    page.locator('#matrix a[data-group="conv2d"]').click()
    page.fill("[name=text]", "c11")
    assert "%" in shown.locator(".used").inner_text()
    assert page.locator("output").evaluate("output => output.value") == "1 of 6 cases"


def test_a_harris_failure_shows_its_corners_its_errors_and_its_command(page, simulated):
    case, result = _case(page, HARRIS), simulated.cases[HARRIS]
    assert case.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)") == [True, True]
    assert case.locator(".command").inner_text() == result["repeat"]
    missed = _is(result["figures"][0]["png"], CORNER_COLOURS["missed"])
    assert missed.sum() == result["measured"]["missed_corners"] > 0
    assert f"{missed.sum():,} missed" in case.inner_text()


def test_the_first_wrong_layer_is_marked(page):
    case = _case(page, "reuse-block")
    assert "first wrong layer: 1 of" in case.inner_text()
    assert case.locator(".layers i").first.get_attribute("class") == "wrong"


def test_each_layer_has_its_speed(page, simulated):
    assert f"{simulated.cases['conv2d/C8[fp32]']['gops']:.3g}" in page.locator("#layers tr", has_text="C8").inner_text()
    assert "a simulator's times" in page.inner_text("#layers")


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 380, "height": 700})
    case = _case(page, HARRIS)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert case.locator("summary code").bounding_box()["width"] > 280


def test_totals_and_causes_are_on_the_first_screen(page, simulated):
    assert " ".join(page.inner_text(".totals").split()).startswith("6 cases 2 failed 1 waived 1 unsupported 2 passed")
    first, cause = page.locator(".cause").first, simulated.report["causes"][0]
    assert first.bounding_box()["y"] < page.viewport_size["height"]
    assert cause["summary"] in first.inner_text()
    first.locator("a").click()
    expect(page.locator(".case summary code")).to_have_text(cause["cases"])


def test_the_address_holds_the_view_and_back_returns(page, browser):
    page.select_option("[name=outcome]", "failed")
    _case(page, HARRIS)
    other = browser.new_page()
    other.goto(page.url)
    assert other.input_value("[name=outcome]") == "failed"
    expect(other.locator(".case[open] summary", has_text=HARRIS)).to_be_in_viewport()
    other.close()
    page.go_back()
    expect(page.locator(".case[open]")).to_have_count(0)
    expect(page.locator(".case")).to_have_count(2)
    page.go_back()
    expect(page.locator(".case")).to_have_count(6)


def test_a_diagnosis_is_found_by_its_words(page):
    page.fill("[name=text]", "First wrong LAYER")
    assert "reuse-block" in page.locator(".case").inner_text()
    assert page.inner_text("output") == "1 of 6 cases"
    page.fill("[name=text]", HARRIS.replace("/", "::"))
    assert HARRIS in page.locator(".case").inner_text()


def test_the_keyboard_opens_a_case(page):
    page.focus("[name=sort]")
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.locator(".case").evaluate_all("all => all.findIndex(element => element.open)") == 1
    assert "case=" in page.url


def test_a_command_is_copied(page, simulated):
    _case(page, HARRIS).get_by_role("button", name="Copy the command").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    page.focus("[name=text]")
    page.keyboard.press("Control+V")
    assert page.input_value("[name=text]") == simulated.cases[HARRIS]["repeat"].replace("\n", " ")


def test_each_measure_is_explained_beside_its_value(page):
    row = _case(page, HARRIS).locator("tr.over", has_text="fail_ratio")
    assert "outside their own limit" in row.inner_text()


@pytest.fixture(scope="module")
def large(simulated, tmp_path_factory):
    """20,000 cases, of which the last has a NaN."""
    report = read_report(simulated.folder)
    passed, failed = (next(case for case in report.cases if case.outcome == name) for name in ("passed", "failed"))
    failed = failed.model_copy(update={"figures": [], "limit_used": 5})
    lacking = {"outcome": "unsupported", "limits": {}, "limit_used": None, "max_abs_error": None}
    report.causes, report.cases = (
        [],
        [
            *(passed.model_copy(update={"id": f"conv2d/right-{n}[fp32]", "figures": []}) for n in range(19_950)),
            *(
                passed.model_copy(update={"id": f"a/{n}", "message": f"no {'pad' if n < 3 else 'rank'} {n}", **lacking})
                for n in range(10)
            ),
            *(failed.model_copy(update={"id": f"conv2d/wrong-{n}[fp32]", "max_abs_error": n}) for n in range(39)),
            failed.model_copy(update={"id": "conv2d/nan[fp32]", "max_abs_error": None, "limit_used": None}),
        ],
    )
    path = tmp_path_factory.mktemp("large") / "report.html"
    path.write_text(render_report(report), "utf-8")
    return path


def test_a_large_report_lays_out_only_what_is_in_view(visit, large):
    page = visit(large)
    assert page.inner_text("output") == "20,000 of 20,000 cases, 25 shown"
    assert page.evaluate("document.querySelectorAll('*').length") < 5000
    page.fill("[name=text]", "right-19949")
    assert page.locator(".case").count() == 1


def test_infinity_sorts_first(visit, large):
    page = visit(large)
    assert "conv2d/nan" in page.locator(".case").first.inner_text()
    page.select_option("[name=sort]", "error")
    assert page.locator(".case summary code").all_inner_texts()[:2] == ["conv2d/nan[fp32]", "conv2d/wrong-38[fp32]"]


def test_reasons_come_by_their_count(visit, large):
    page = visit(large)
    assert page.locator("#reasons a").all_inner_texts() == ["7", "3"]
    page.locator("#reasons a").last.click()
    expect(page.locator(".case")).to_have_count(3)


def _printed(page):
    return [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages]


def test_printing_gives_everything_in_light_colours(visit, large):
    page = visit(large)
    page.emulate_media(color_scheme="dark")
    page.select_option("[name=outcome]", "failed")
    text = "".join(_printed(page))
    assert (text.count("worst at"), "The mean signed error" in text) == (40, True)
    assert (page.locator(".case").count(), page.locator(".case[open]").count()) == (25, 0)
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


def test_the_certificate_is_one_page(cli, visit, folder, tmp_path):
    status, output = cli("verify", folder, "--certificate", tmp_path / "certificate.html")
    digest = hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest()
    assert (status, f"digest: {digest}" in output) == (0, True), output
    (text,) = _printed(visit(tmp_path / "certificate.html"))
    for words in (
        "nonconformant",
        "Sample",
        "fp32",
        "erratum 12",
        "no such kernel",
        "not signed",
        "conformance verify",
    ):
        assert words in text.replace("ﬁ", "fi")
    assert digest in "".join(text.split())


def test_a_crowded_certificate_is_one_page_too(visit, certified, tmp_path):
    report = read_report(certified.folder)
    report.cases[0].outcome, report.cases[0].operators = "passed", sorted(operators())
    for n in range(40):
        change = {"outcome": ("waived", "unsupported")[n % 2], "waiver": f"{'abcdefghij'[n // 4] * 5} " * 200}
        report.cases.append(report.cases[0].model_copy(update=change))
    report.device.versions = report.device.options = {f"library{n}": "1.2.3" for n in range(50)}
    page = render_certificate(report, "0" * 64, "1" * 64, True, ["a note " * 100] * 9)
    (tmp_path / "certificate.html").write_text(page, "utf-8")
    (text,) = _printed(visit(tmp_path / "certificate.html"))
    assert "1" * 64 in "".join(text.split())


def test_the_comparison_page(cli, visit, simulated, tmp_path):
    status, _ = cli(
        "compare", STORED / "report-1.json", simulated.folder, "--format=html", "--output", tmp_path / "c.html"
    )
    page = visit(tmp_path / "c.html")
    assert (status, page.locator("#injected").count()) == (1, 0)
    assert page.locator("h2").first.inner_text().startswith("New failures")
    assert "simulator, not real hardware" in page.inner_text("#verdicts")
    assert "elements are outside their limit" in page.locator(".changes").first.inner_text()


@pytest.mark.parametrize("shape", [(1000,), (3, 70_000), (2, 5, 7), (2, 300, 1, 1), (1, 4, 500, 333)])
def test_no_heat_map_hides_a_single_wrong_element(shape):
    output = np.zeros(shape, np.float32)
    output.flat[-1] = np.nan
    figures = heat_maps(compare(output, Expected(np.zeros(shape), 1.0, 1.0)))
    assert figures
    for figure in figures:
        worst = _is(figure.png, HEAT_SCALE[-1][1])
        assert (worst.sum(), worst[-1, -1]) == (1, True)
