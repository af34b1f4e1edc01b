"""Holding a stored report.html against its report."""

import hashlib
import html
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

import conformance
from conformance._report.html.numbers import number, share
from conformance._run.results import Report


@cache
def code_digest() -> str:
    """Of this installation's own files. Only the same code must give the same page, whatever its version says."""
    root = Path(conformance.__file__).parent
    files = sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.suffix in _SOURCES)
    return hashlib.sha256("\0".join((root / name).read_text("utf-8") for name in files).encode()).hexdigest()


_SOURCES = (".py", ".html", ".css", ".js")
_RECORDS = re.compile('<script id="records" type="application/json">(.*?)</script>', re.DOTALL)


def _as_markup(records: re.Match[str]) -> str:
    """The cases as the page's script shows them."""
    try:
        return "".join(record[-1] for record in json.loads(records[1]))
    except (ValueError, TypeError, LookupError, RecursionError):
        return ""


class _Element(NamedTuple):
    tag: str
    attributes: dict[str, str | None]
    texts: list[str]

    @property
    def text(self) -> str:
        """Up to the next tag."""
        return "".join(self.texts)

    def is_a(self, name: str) -> bool:
        return name in (self.attributes.get("class") or "").split()


class _Elements(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.found: list[_Element] = []
        self.texts: list[str] = []
        """All that a reader sees."""
        self._texts: list[str] = []
        self.feed(_RECORDS.sub(_as_markup, page))
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._texts = []
        self.found.append(_Element(tag, dict(attrs), self._texts))

    def handle_endtag(self, tag: str) -> None:
        self._texts = []

    def handle_data(self, data: str) -> None:
        self._texts.append(data)
        if self.cdata_elem not in ("script", "style"):
            self.texts.append(data)


def misstatements(page: str, report: Report) -> Iterator[str]:
    """For a page from other code: what it says that the report does not. Every release's page has these parts."""
    elements = _Elements(page).found
    device, scope, simulated = report.device, report.scope, report.device.kind == "simulator"

    def after(place: int, tag: str) -> str:
        return next((elements[later].text for later in range(place, len(elements)) if elements[later].tag == tag), "")

    def places(name: str) -> list[int]:
        return [place for place, element in enumerate(elements) if element.is_a(name)]

    headings = [element.text for element in elements if element.tag in ("title", "h1")]
    title = f"{'SIMULATOR: ' * simulated}{device.name}: {report.verdict}"
    if headings != [title, report.verdict + " on a simulator" * simulated]:
        yield "verdict"
    kinds = [elements[place].is_a(device.kind) for place in places("kind")]
    if ([after(p, "b") for p in places("device")], kinds, len(places("simulated"))) != (
        [device.name],
        [True],
        simulated,
    ):
        yield "device"
    shown = "".join(elements[place].text for place in places("scope")[:1])
    if not shown.endswith(
        f"{', '.join(scope.profiles)} · groups {', '.join(scope.groups) or 'none'} · seed {report.seed}"
    ):
        yield "scope"
    cells = {
        (
            link.attributes.get("data-group"),
            link.attributes.get("data-profile"),
            link.attributes.get("title"),
            after(p, "b"),
        )
        for p, link in enumerate(elements)
        if link.tag == "a" and "data-group" in link.attributes
    }
    if cells != {(c.group, c.profile, c.verdict, f"{c.counts.get('passed', 0):,}") for c in report.cells}:
        yield "table of profiles and groups"
    if Counter((after(p, "code"), after(p, "b")) for p in places("case")) != Counter(
        (c.id, c.outcome) for c in report.cases
    ):
        yield "cases"
    if sum(element.text == "Waiver" for element in elements) != len(report.waivers) or not all(
        waiver.reason.replace("\r", "") in html.unescape(page).replace("\r", "") for waiver in report.waivers
    ):
        yield "waivers"


def stray_text(page: str, todays: str, report: Report) -> str | None:
    """The first text on a page that today's page for the same report lacks.

    A release that rewords the page must go on admitting the old words here. tests/released has such a page.
    """
    today = _Elements(todays).texts
    known = " ".join(" ".join([*today, *_released_words(today, report)]).split())
    whole = set(today)  # most are, and that is quick to see
    others = (" ".join(raw.split()) for raw in dict.fromkeys(_Elements(page).texts) if raw not in whole)
    return next((text for text in others if text not in known), None)


def _released_words(today: list[str], report: Report) -> Iterator[str]:
    """Those of release 0.1."""
    yield "Case: failures first, then the least margin"
    yield from (re.sub(r"(?<=\d )unsupported", "declined", text) for text in today if " unsupported" in text)
    if lacking := [case for case in report.cases if case.tier == "core" and case.outcome == "unsupported"]:
        yield f"The device declined {len(lacking)} of its core cases, first {lacking[0].id}: {lacking[0].message}"
    for case in report.cases:
        yield from ("∞" if case.limit_used is None else share(case.limit_used), *map(number, case.limits.values()))
