"""Judging stored outputs again, and holding the report against what comes of it."""

from collections import Counter
from collections.abc import Iterator

from conformance import suite
from conformance._base.errors import Mistake, NotRun
from conformance._base.text import storable
from conformance._certify import NotAuthentic
from conformance._certify.corrections import as_in_case_set_1, as_today
from conformance._certify.evidence import LARGEST_RECORD, PackedCase, Run, Sealed, case_path, parse
from conformance._certify.examples import require_modest
from conformance._certify.page import code_digest, misstatements, stray_text
from conformance._certify.transcript import Replay
from conformance._ir.profile import Profile, as_profile, is_built_in
from conformance._judge.limits import is_deep
from conformance._report.assembly import describe_host
from conformance._report.folder import EVIDENCE, JSON, PAGE, RUN
from conformance._report.html import render_report
from conformance._run.conclusion import conclude
from conformance._run.exam import end_case, perform
from conformance._run.results import FAILURES, HEADLINE_METRICS, CaseResult, Report, Scope
from conformance._run.settings import Settings, ids_of
from conformance._run.trial import Trial
from conformance._run.verdict import cells, covered_groups, overall_verdict
from conformance._spec.spec import Premises
from conformance._worker.claims import Reach
from conformance._worker.device import GROUPS
from conformance.suite._catalog import Case

TOLERANCE = 1e-4
"""Of a figure itself or of its limit, whichever is larger. Another BLAS moves a float64 golden by far less."""
DEEP_TOLERANCE = 0.05
"""For what rests on a deep float graph's limits. In their reference run, one rounding that flips changes many more."""

_MOST_PROFILES = 64
_BY_THE_RULES = ("outcome", "waived_outcome", "waiver", "inconclusive", "unclaimed", "programs")
_EXACT = ("id", "group", "profile", "tier", *_BY_THE_RULES, "user_limits", "loosened", "calls", "operators", "known")
_TIMES = ("compile_seconds", "latency_seconds", "gops")


class Verification:
    """Raises `NotAuthentic` where the evidence as a whole is unsound, and `Mistake` where it cannot be judged here."""

    def __init__(self, sealed: Sealed) -> None:
        self.case_set = sealed.manifest.case_set
        self.sealed = sealed
        self.run = parse(Run, sealed.read(RUN, LARGEST_RECORD), RUN)
        self.report = parse(Report, sealed.read(JSON), JSON)
        self._corrected: dict[str, CaseResult] = {}
        self.notes: list[str] = []
        self.settings = Settings(self.run.device.plugin, seed=self.run.seed, waivers=tuple(self.run.waivers))
        self._require_valid_claims()
        claimed = suite.claimed_cases(self.run.device, self.run.profiles, "full")
        self.cases = {case.named_for(profile).id: (case, profile) for case, profile in claimed}
        # Hypothesis promises the same draws only within one version.
        here = describe_host()
        self._redraws = self.run.host.get("hypothesis") == here["hypothesis"]
        if not self._redraws and "search" in self.run.device.groups:
            self.notes.append(
                "the search cases' examples were taken from the evidence. To check that the seed draws them, "
                f"verify with Hypothesis {self.run.host.get('hypothesis')}."
            )
        if left := [profile.name for profile in self.run.device.profiles if profile.name not in self.run.profiles]:
            self.notes.append(f"the device also declares {', '.join(left)}, which this certification does not cover")

    def problems(self) -> Iterator[str]:
        """The cheap checks come first."""
        yield from self._header()
        yield from self._coverage()
        yield from self._verdicts()
        self._require_weights()
        for claimed in {case.id: case for case in self.report.cases if case.id in self.cases}.values():
            try:
                yield from (f"{claimed.id}: {problem}" for problem in self._case(claimed))
            except NotAuthentic as problem:
                yield f"{claimed.id}: {problem}"
            except Exception as error:  # stored values reach the suite's code, which expects a device's
                yield f"{claimed.id}: its evidence cannot be replayed ({type(error).__name__}: {error})"
        yield from self._causes()
        yield from self._page()

    def today(self) -> Report:
        """The report as today's rules give it. Call it once `problems` has found none."""
        cases = [self._corrected.get(case.id, case) for case in self.report.cases]
        verdict = overall_verdict(cases, [], stopped=self.report.stopped is not None)
        notes = list(self.report.notes)
        if changed := [
            case for case in self.report.cases if case.outcome != self._corrected.get(case.id, case).outcome
        ]:
            now = self._corrected[changed[0].id]
            notes.append(
                f"rules corrected since case set {self.case_set} change the outcome of {len(changed):,} of its cases. "
                f"{now.id} was {changed[0].outcome}, and is {now.outcome} today: {now.message.splitlines()[0]}"
            )
        if verdict != self.report.verdict:
            notes.append(f"the verdict was {self.report.verdict} then, and is {verdict} today")
        update = {"verdict": verdict, "cases": cases, "cells": cells(cases, []), "notes": notes}
        return self.report.model_copy(update=update | ({"causes": []} if changed else {}))

    def _require_valid_claims(self) -> None:
        device = self.run.device
        try:
            declared = {profile.name: as_profile(profile) for profile in device.declared}
        except ValueError as error:
            raise NotAuthentic(f"the device's profiles are not valid: {error}") from None
        if not len(declared) == len(device.profiles) <= _MOST_PROFILES:
            raise NotAuthentic(f"the device's profiles repeat, or are over the limit of {_MOST_PROFILES}")
        for profile in device.profiles:
            if profile.built_in != is_built_in(declared[profile.name]):
                raise NotAuthentic(f"the profile {profile.name} is wrongly marked as built in or as the vendor's own")
        if unknown := sorted((set(self.run.profiles) - set(declared)) | (set(device.groups) - set(GROUPS))):
            raise NotAuthentic(f"the run names an unknown profile or group, {unknown[0]}")
        if self.case_set == 1 and device.reach != Reach():
            raise NotAuthentic("case set 1 knew no claims of operators or of an opset")

    def _header(self) -> Iterator[str]:
        run, report = self.run, self.report
        for name in ("seed", "device", "waivers", "host", "started", "suite_version"):
            if getattr(report, name) != getattr(run, name):
                yield f"report.json and {RUN} differ in: {name}"
        if (run.case_set, run.suite_version) != (self.case_set, self.sealed.manifest.suite_version):
            yield f"the manifest and {RUN} differ in the suite's version"
        stamp = report.certification
        if not stamp or (stamp.case_set, stamp.finished, stamp.resumed) != (self.case_set, True, run.resumed):
            yield f"report.json and {RUN} differ in: certification"
        groups = covered_groups(report.cases)
        if report.scope != Scope(level="full", profiles=run.profiles, groups=groups) or report.deselected:
            yield "the report's scope is not that of its cases at level full"

    def _coverage(self) -> Iterator[str]:
        reported = Counter(case.id for case in self.report.cases)
        yield from (f"{case_id}: missing from the report" for case_id in self.cases if case_id not in reported)
        for case_id, count in reported.items():
            if case_id not in self.cases:
                yield f"{case_id}: no such case is among those that the device claims"
            elif count > 1:
                yield f"{case_id}: reported {count} times"
        if sorted(self.run.cases) != sorted(self.cases):
            yield f"the list of cases in {RUN} is not that of case set {self.case_set} for the device's claims"
        expected = {RUN, *map(case_path, self.cases)}
        for name in self.sealed.manifest.sha256:
            if name.startswith(f"{EVIDENCE}/") and name not in expected:
                yield f"{name} belongs to no case that the device claims"

    def _verdicts(self) -> Iterator[str]:
        report = self.report
        found = overall_verdict(report.cases, [], stopped=report.stopped is not None, gaps_count=self.case_set > 1)
        if found != report.verdict:
            yield f"the report's verdict is {report.verdict}, but its cases give {found}"
        if cells(report.cases, []) != report.cells:
            yield "the report's table of profiles and groups is not what its cases give"

    def _causes(self) -> Iterator[str]:
        report = self.report
        failures = sorted(case.id for case in report.cases if case.outcome in FAILURES)
        explained = sorted(case_id for cause in report.causes for case_id in cause.cases)
        if explained != failures and (report.causes or self.case_set > 1):
            yield "the report's causes do not hold each of its failures once"
        if report.baseline is not None:
            yield "a certification has no baseline"

    def _require_weights(self) -> None:
        try:
            for weights in {case.weights for case, _ in self.cases.values() if case.weights}:
                weights.load()
        except NotRun as error:
            raise Mistake(f"the cases with trained weights cannot be judged here: {error}") from None

    def _case(self, claimed: CaseResult) -> Iterator[str]:
        packed = PackedCase(self.sealed.read(case_path(claimed.id)))
        replay = Replay(packed.record.calls, packed.content)
        found = self._replay(*self.cases[claimed.id], claimed, replay)
        deep = any(not program.profile.quantized and is_deep(program) for program in replay.programs)
        differences = list(_differences(claimed, found, DEEP_TOLERANCE if deep else TOLERANCE))
        yield from differences[:1]
        if not differences and packed.record.result != claimed:
            yield "the report differs from the result that was stored with the evidence"

    def _replay(self, case: Case, profile: Profile, claimed: CaseResult, replay: Replay) -> CaseResult:
        """The result by the rules of the evidence's own case set."""
        script = None
        # Shrinking a failure also depends on the clock, so only a search that found none is drawn again.
        if case.draws and not (self._redraws and claimed.outcome in ("passed", "unsupported", "not-run")):
            require_modest(script := claimed.examples, profile)
        premises = Premises(ieee_ranges=self.case_set == 1)
        general = Trial(case.named_for(profile), profile, self.run.seed, self.run.device.reach, None, premises, script)
        trial, waivers = case.trial(general), self.settings.waivers_for(*ids_of(general.name, self.run.device))
        findings = perform(trial, case.body, replay)
        then = as_in_case_set_1(findings, claimed.message) if self.case_set == 1 else findings
        result = conclude(trial, then, waivers)
        if result.outcome != claimed.outcome and "failed" in (result.outcome, result.waived_outcome):
            return result  # where the device's answer is wrong, that says more than the calls that follow it
        late = end_case(replay)
        replay.require_end()
        today = conclude(trial, as_today(findings) if self.case_set == 1 else findings, waivers, late)
        if any(getattr(today, name) != getattr(claimed, name) for name in _BY_THE_RULES):
            self._corrected[claimed.id] = today
        return conclude(trial, then, waivers, late)

    def _page(self) -> Iterator[str]:
        if PAGE not in self.sealed.manifest.sha256:
            return
        page, todays = self.sealed.read(PAGE).decode(errors="replace"), render_report(self.report)
        if page == todays:
            return
        if self.report.certification and self.report.certification.code == code_digest():
            yield f"{PAGE} does not show what {JSON} holds"
        elif wrong := list(misstatements(page, self.report)):
            yield f"{PAGE} does not show what {JSON} holds: {', '.join(wrong)}"
        elif stray := stray_text(page, todays, self.report):
            yield f"{PAGE} says what {JSON} does not: {stray[:200]!r}"
        else:
            self.notes.append(
                f"{PAGE} was made by other code (release {self.run.suite_version}). What it says agrees with the "
                "report, but its style and script were not checked. --html FILE writes a verified page."
            )


def _differences(claimed: CaseResult, found: CaseResult, tolerance: float) -> Iterator[str]:
    def differ(name: str, said: object, given: object) -> str:
        return f"the report's {name} is {said}, but the evidence gives {given}"

    for name in _EXACT:
        if getattr(claimed, name) != getattr(found, name):
            cause = f" ({found.message.splitlines()[0]})" if name == "outcome" and found.message else ""
            yield differ(name, getattr(claimed, name), getattr(found, name)) + cause
    if claimed.examples != found.examples:
        yield "the report's examples are not those that were run"
    # A wrong answer's description quotes figures, whose last digits may differ.
    if (found.waived_outcome or found.outcome) not in ("failed", "differs") and storable(claimed.message) != storable(
        found.message
    ):
        yield differ("message", repr(claimed.message), repr(found.message))
    said, given = _figures(claimed), _figures(found)
    for name in given | said:
        one, other = said.get(name), given.get(name)
        if one is None or other is None:
            agree = one is other
        else:
            share = TOLERANCE if name in ("max_abs_error", "max_error", *_TIMES) else tolerance
            scale = 1.0 if name == "limit_used" else found.limits.get(name) or 0.0
            agree = abs(one - other) <= max(share * abs(other), TOLERANCE * scale)
            agree |= name == "fail_ratio" and found.outcome != "passed" and abs(one - other) <= share
        if not agree:
            yield differ(name, one, other)


def _figures(result: CaseResult) -> dict[str, float | None]:
    own = {name: getattr(result, name) for name in (*HEADLINE_METRICS, "limit_used", *_TIMES)}
    return result.measured | own | {f"limit of {name}": limit for name, limit in result.limits.items()}
