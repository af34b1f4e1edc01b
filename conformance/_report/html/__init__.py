"""Results as pages: one file each, which loads nothing. A page depends on its results alone, so it can be verified."""

import base64
import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any

import jinja2
from markupsafe import Markup

from conformance._base.text import counted
from conformance._report.coverage import by_operator, covered
from conformance._report.html import cases, numbers
from conformance._report.terminal import caveats, describe_formats, looser_profiles
from conformance._run.figures import CORNER_COLOURS, HEAT_SCALE
from conformance._run.results import CaseResult, Figure, Report
from conformance._run.verdict import objection

_MOST_LAYERS = 100
_FIGURE_SIDE = 340  # CSS pixels


def render_report(report: Report) -> str:
    timed = [case for case in report.cases if case.group == "conv2d" and case.gops and case.latency_seconds]
    reasons = cases.reasons(report)
    records = json.dumps(list(_records(report, reasons)), ensure_ascii=False, separators=(",", ":"))
    return render(
        "report.html",
        report=report,
        coverage=by_operator(report),
        hints=list(looser_profiles(report)),
        objection=objection(report),
        counts=_counts(report),
        cells={(cell.group, cell.profile): cell for cell in report.cells},
        groups=list(dict.fromkeys(cell.group for cell in report.cells)),
        own_profiles={profile.name for profile in report.device.profiles if not profile.built_in},
        repeats={case.id: case.repeat for case in report.cases},
        known={case.id for case in report.cases if case.known},
        reasons=reasons,
        records=Markup(records.replace("</", "<\\/").replace("<!", "\\u003c!")),  # the two that could end a script
        layers=dict(islice(_by_name(timed).items(), _MOST_LAYERS)),
        most_gops=max((case.gops or 0 for case in timed), default=0),
        corners=[case for case in report.cases if case.figures and case.outcome == "passed"],
    )


def render_certificate(report: Report, digest: str, signer: str | None, is_signed: bool, notes: Sequence[str]) -> str:
    """For a report that has been verified. `signer` is the key whose signature was checked."""
    tallies, reasons = by_operator(report), cases.reasons(report)
    return render(
        "certificate.html",
        report=report,
        objection=objection(report),
        counts=_counts(report),
        operators=covered(tallies),
        by_profile=[f"{len(covered(tallies, profile))} in {profile}" for profile in report.scope.profiles],
        unsupported=[reason for reason in reasons if reason.outcome == "unsupported"],
        waived=[reason for reason in reasons if reason.outcome == "waived"],
        notes=notes,
        digest=digest,
        signer=signer,
        is_signed=is_signed,
    )


def _counts(report: Report) -> dict[str, int]:
    counts = Counter[str](case.outcome for case in report.cases)
    return {outcome: counts[outcome] for outcome in cases.ORDER if outcome in counts}


def _records(report: Report, reasons: Sequence[cases.Reason]) -> Iterator[list[str]]:
    """In the order in which cases.js reads them. A browser would take long to lay out thousands of cases."""

    def sortable(value: float | None) -> str:
        return "-1" if value is None else "Infinity" if value == math.inf else f"{value:.4g}"

    one = _environment().get_template("case.html").module.one  # type: ignore[attr-defined]
    cause_of = {case_id: str(n) for n, cause in enumerate(report.causes, 1) for case_id in cause.cases}
    reason_of = {case_id: str(n) for n, reason in enumerate(reasons, 1) for case_id in reason.cases}
    for case in sorted(report.cases, key=lambda c: (cases.ORDER.index(c.outcome), -(cases.used_share(c) or 0))):
        cause = cause_of.get(case.id, "")
        summary = report.causes[int(cause) - 1].summary if cause else ""
        words = " ".join(filter(None, [case.outcome, case.message, *case.diagnosis, case.waiver, summary]))
        keys = [case.id, case.outcome, case.group, case.profile, cause, reason_of.get(case.id, "")]
        yield [*keys, sortable(cases.largest_error(case)), sortable(cases.used_share(case)), words, one(case, cause)]


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("conformance._report", "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = (files(__name__).joinpath(name).read_text("utf-8") for name in ("page.css", "cases.js"))
    environment.filters |= {
        "number": numbers.number,
        "share": numbers.share,
        "duration": numbers.duration,
        "count": "{:,}".format,
    }
    environment.globals |= {
        "style": Markup(style),
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "MEANINGS": cases.MEANINGS,
        "counted": counted,
        "used_share": cases.used_share,
        "is_legal_rounding": cases.is_legal_rounding,
        "HEAT_SCALE": HEAT_SCALE,
        "CORNER_COLOURS": CORNER_COLOURS,
        "caveats": caveats,
        "formats": describe_formats,
        "measures": cases.measures,
        "wrong_layer": cases.wrong_layer,
        "shown_size": _shown_size,
    }
    return environment


def _by_name(cases: Sequence[CaseResult]) -> dict[str, dict[str, CaseResult]]:
    table: dict[str, dict[str, CaseResult]] = {}
    for case in cases:
        table.setdefault(case.id.partition("/")[2].partition("[")[0], {})[case.profile] = case
    return table


def _shown_size(figure: Figure) -> tuple[int, int]:
    """To scale, except that no side is too thin to see and no cell is huge."""
    zoom = min(_FIGURE_SIDE / max(figure.width, figure.height), 28)
    return max(round(figure.width * zoom), 28), max(round(figure.height * zoom), 28)
