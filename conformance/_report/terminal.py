"""Results as lines of text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from conformance._base.text import counted
from conformance._report.causes import count_causes
from conformance._report.coverage import by_operator, covered, describe_coverage
from conformance._run.results import FAILURES, CaseResult, Cell, Report, UnseenDevice
from conformance._worker.claims import DeviceInfo, ProfileInfo

_KINDS = {
    "hardware": "hardware",
    "cpu": "cpu",
    "simulator": "simulator, NOT real hardware",
    "unseen": "unseen, known only by the files that were handed in",
}
_MOST_REASONS = {"unsupported": 6, "not-run": 6, "unanswered": 40, "waived": 6}
_LONGEST_REASON = 600  # characters; the report has the rest


def describe_device(device: DeviceInfo) -> str:
    return f"device: {device.name} (kind: {_KINDS[device.kind]})"


def describe_case(result: CaseResult) -> str:
    """A failure: how wrong, where, why, and how to see it again."""
    message = result.message if result.outcome == "failed" else f"{result.outcome}: {result.message}"
    lines = [message, *(f"diagnosis: {line}" for line in result.diagnosis)]
    if result.user_limits:
        lines.append("these limits are the user's own")
    if result.artifacts:
        lines.append(f"model and data: {result.artifacts}, in the report's folder")
    return "\n".join([*lines, f"repeat: {result.repeat}"])


def describe_verdict(report: Report) -> str:
    """A verdict never appears without its scope."""
    scope = report.scope
    own = {profile.name for profile in report.device.profiles if not profile.built_in}
    profiles = ", ".join(f"{name} (the vendor's own)" if name in own else name for name in scope.profiles)
    parts = [f"level {scope.level}", f"profiles {profiles}", f"groups {', '.join(scope.groups) or 'none'}"]
    if report.deselected:
        parts.append(f"{len(report.deselected):,} shared cases deselected")
    parts += [f"kind {report.device.kind}", f"seed {report.seed}", *caveats(report)]
    return f"{report.verdict} ({'; '.join(parts)})"


def caveats(report: Report) -> Iterator[str]:
    """What a reader must know, besides the scope, to weigh a verdict."""
    if isinstance(report.device, UnseenDevice):
        yield "the suite did not see the device run"
    if tallies := by_operator(report):
        count = len(covered(tallies))
        yield f"covers {count} operator{'s' * (count != 1)}"
    qualifiers = ("inconclusive", "unclaimed", "unanswered")
    counts = Counter(next((word for word in qualifiers if getattr(case, word)), case.outcome) for case in report.cases)
    rare = "".join(f", {counts[word]:,} {word}" for word in qualifiers if counts[word])
    yield f"{counts['unsupported']:,} unsupported, {counts['not-run']:,} skipped{rare}"
    if isinstance(report.device.operators, list):
        yield f"operators {', '.join(report.device.operators)}"
    for profile in report.device.profiles:
        if not profile.built_in and profile.name in report.scope.profiles:
            yield f"{profile.name} has {describe_formats(profile)}"
    if resumes := len(report.certification.resumed) if report.certification else 0:
        yield f"resumed {resumes:,} time{'s' * (resumes > 1)}"


def describe_formats(profile: ProfileInfo) -> str:
    formats = f"operands {profile.operand}, accumulator {profile.accumulator}, results {profile.result}"
    traits = {"power-of-two scales": profile.power_of_two, "int4 weights": profile.weights == "int4"}
    traits["scaled operands"] = profile.scaled
    return ", ".join([formats, f"rounding {profile.rounding}", *filter(traits.get, traits)])


def summarize(report: Report) -> list[str]:
    cells = {(cell.group, cell.profile): cell for cell in report.cells}
    rows = [["passed", *report.scope.profiles]]
    rows += [
        [group, *(describe_cell(cells.get((group, p))) for p in report.scope.profiles)] for group in report.scope.groups
    ]
    lines = [describe_device(report.device), "", *table(rows), "", *describe_coverage(report)]
    lines += [*_reasons(report), *looser_profiles(report)]
    if own := sum(case.user_limits is not None for case in report.cases):
        loosened = sum(case.loosened for case in report.cases)
        lines.append(f"{own:,} cases were judged by the user's own limits, {loosened:,} of them loosened")
    if report.causes:
        lines.append(f"{count_causes(report)}, listed above; the report has every failure")
    if report.baseline:
        known = sum(case.known for case in report.cases)
        lines.append(f"baseline {report.baseline}: {counted(known, 'known failure')}, which the verdict still counts")
    return [*lines, *(f"note: {note}" for note in report.notes), f"verdict: {describe_verdict(report)}"]


def looser_profiles(report: Report) -> Iterator[str]:
    """For each profile that failed, the strictest one that would admit every one of its wrong answers."""
    for profile in report.scope.profiles:
        wrong = [case.meets for case in report.cases if case.profile == profile and case.outcome == "failed"]
        if met := [name for name in (wrong[0] if wrong else ()) if all(name in others for others in wrong)]:
            yield (
                f"every wrong answer in {profile} is within the limits of {met[0]}. "
                "If the device is meant to compute so, claim that profile and run again."
            )


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def describe_cell(cell: Cell | None) -> str:
    if cell is None or not cell.counts:
        return "-"
    others = Counter[str]()
    for outcome, count in cell.counts.items():
        if outcome != "passed":
            others["FAILED" if outcome in FAILURES else outcome] += count
    tally = f"{cell.counts.get('passed', 0)}/{sum(cell.counts.values())}"
    return (
        ", ".join([tally, *(f"{count} {outcome}" for outcome, count in sorted(others.items()))])
        + " in part" * cell.rests_on_parts
    )


def _first_of(ids: Sequence[str]) -> str:
    return ids[0] + (f" and {len(ids) - 1:,} more" if ids[1:] else "")


def _reasons(report: Report) -> Iterator[str]:
    """Why cases neither passed nor failed, each reason once, and what the failures' diagnoses have in common."""
    for outcome, most in _MOST_REASONS.items():
        cases: dict[str, tuple[str, list[str]]] = {}
        for case in report.cases:
            if ("unanswered" if case.unanswered else case.outcome) == outcome:
                reason = case.waiver or case.message.partition("\n")[0]
                alike = reason.partition(": ")[0] if case.unanswered else reason  # one missing file stands for all
                cases.setdefault(alike, (reason, []))[1].append(case.id)
        for reason, ids in sorted(cases.values(), key=lambda found: -len(found[1]))[:most]:
            yield f"{outcome}: {_first_of(ids)}: {reason[:_LONGEST_REASON]}{'...' * (len(reason) > _LONGEST_REASON)}"
        if len(cases) > most:
            yield f"{outcome}: {len(cases) - most:,} more reasons are in the report"
    if differing := [case.id for case in report.cases if case.outcome == "differs"]:
        yield f"differs: {_first_of(differing)}: advisory, and never part of the verdict"
    for sentence, count in Counter(line for case in report.cases for line in case.diagnosis).items():
        if count > 1 and sentence.startswith("declared "):
            yield f"diagnosis: {sentence}"
