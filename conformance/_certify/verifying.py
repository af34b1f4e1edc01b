"""Judging stored outputs again, and holding the report against what comes of it."""

from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version

from conformance import nodes, suite
from conformance._certify import CASE_SET, NotAuthentic
from conformance._certify.evidence import EVIDENCE, LARGEST_RECORD, RUN, PackedCase, Run, Sealed, case_path, parse
from conformance._certify.examples import require_modest
from conformance._certify.transcript import Replay
from conformance._device import GROUPS
from conformance._errors import Mistake, NotRun
from conformance._html import render_report
from conformance._profile import PROFILES, Profile, as_profile
from conformance._report import describe_host, profiles_of
from conformance._results import HEADLINE_METRICS, CaseResult, Certification, Report, Scope
from conformance._runner import conclude, end_case, perform
from conformance._settings import Settings
from conformance._trial import Trial
from conformance._verdict import cells, overall_verdict
from conformance.suite._catalog import Case

TOLERANCE = 1e-4
"""Of a figure itself or of its limit, whichever is larger. Another BLAS moves a float64 golden by far less."""
DEEP_TOLERANCE = 0.05
"""For what rests on a deep float graph's limits. In their reference run, one rounding that flips changes many more."""

_SHALLOW = 3  # layers with weights
_MOST_PROFILES = 64
_EXACT = ("id", "group", "profile", "tier", "outcome", "waived_outcome", "waiver", "user_limits", "loosened", "calls")
_TIMES = ("compile_seconds", "latency_seconds", "gops")


class Verification:
    """Raises `NotAuthentic` where the evidence as a whole is unsound, and `Mistake` where it cannot be judged here."""

    def __init__(self, sealed: Sealed) -> None:
        manifest = sealed.manifest
        if manifest.case_set != CASE_SET:
            raise Mistake(
                f"this evidence is of case set {manifest.case_set}, and this release has case set {CASE_SET}. "
                f"Verify it with accel-conformance {manifest.suite_version}, which made it, or a later release."
            )
        self.sealed = sealed
        self.run = parse(Run, sealed.read(RUN, LARGEST_RECORD), RUN)
        self.report = parse(Report, sealed.read("report.json"), "report.json")
        self.notes: list[str] = []
        self.settings = Settings(self.run.device.plugin, seed=self.run.seed, waivers=tuple(self.run.waivers))
        self.cases = {
            case.named_for(profile).id: (case, profile)
            for profile in self._profiles()
            for case in suite.cases(profile, "full", self.run.device.groups)
        }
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
        yield from self._page()

    def _profiles(self) -> list[Profile]:
        device = self.run.device
        try:
            declared = {profile.name: as_profile(profile) for profile in profiles_of(device)}
        except ValueError as error:
            raise NotAuthentic(f"the device's profiles are not valid: {error}") from None
        if not len(declared) == len(device.profiles) <= _MOST_PROFILES:
            raise NotAuthentic(f"the device's profiles repeat, or are over the limit of {_MOST_PROFILES}")
        for profile in device.profiles:
            if profile.built_in != (profile.name in PROFILES):
                raise NotAuthentic(f"the profile {profile.name} is wrongly marked as built in or as the vendor's own")
        if unknown := sorted((set(self.run.profiles) - set(declared)) | (set(device.groups) - set(GROUPS))):
            raise NotAuthentic(f"the run names an unknown profile or group, {unknown[0]}")
        return [declared[name] for name in dict.fromkeys(self.run.profiles)]

    def _header(self) -> Iterator[str]:
        run, report = self.run, self.report
        for name in ("seed", "device", "waivers", "host", "started", "suite_version"):
            if getattr(report, name) != getattr(run, name):
                yield f"report.json and {RUN} differ in: {name}"
        if (run.case_set, run.suite_version) != (CASE_SET, self.sealed.manifest.suite_version):
            yield f"the manifest and {RUN} differ in the suite's version"
        if report.certification != Certification(case_set=CASE_SET, finished=True, resumed=run.resumed):
            yield f"report.json and {RUN} differ in: certification"
        groups = list(dict.fromkeys(case.group for case in report.cases))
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
            yield f"the list of cases in {RUN} is not that of case set {CASE_SET} for the device's claims"
        expected = {RUN, *map(case_path, self.cases)}
        for name in self.sealed.manifest.sha256:
            if name.startswith(f"{EVIDENCE}/") and name not in expected:
                yield f"{name} belongs to no case that the device claims"

    def _verdicts(self) -> Iterator[str]:
        report = self.report
        found = overall_verdict(report.cases, [], stopped=report.stopped is not None)
        if found != report.verdict:
            yield f"the report's verdict is {report.verdict}, but its cases give {found}"
        if cells(report.cases, []) != report.cells:
            yield "the report's table of profiles and groups is not what its cases give"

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
        deep = any(
            not program.profile.quantized and sum(isinstance(n, nodes.Weighted) for n in program.nodes) > _SHALLOW
            for program in replay.programs
        )
        differences = list(_differences(claimed, found, DEEP_TOLERANCE if deep else TOLERANCE))
        yield from differences[:1]
        if not differences and packed.record.result != claimed:
            yield "the report differs from the result that was stored with the evidence"

    def _replay(self, case: Case, profile: Profile, claimed: CaseResult, replay: Replay) -> CaseResult:
        name = case.named_for(profile)
        trial = Trial(replay, profile, self.run.seed, name.id)
        # Shrinking a failure also depends on the clock, so only a search that found none is drawn again.
        if case.group == "search" and not (self._redraws and claimed.outcome in ("passed", "unsupported")):
            require_modest(claimed.examples)
            trial.script = claimed.examples
        error = perform(trial, case.body)
        result = conclude(name, trial, error, self.settings)
        if error is not None and result.outcome != claimed.outcome:
            return result  # where the device's answer is wrong, that says more than the calls that follow it
        result = end_case(result, trial, self.settings)
        replay.require_end()
        return result

    def _page(self) -> Iterator[str]:
        if "report.html" not in self.sealed.manifest.sha256:
            return
        if self.run.suite_version != version("accel-conformance"):
            self.notes.append(
                f"report.html comes from release {self.run.suite_version}, and only its digest was checked. "
                "Use --html FILE for a page that shows the verified results."
            )
        elif self.sealed.read("report.html") != render_report(self.report).encode():
            yield "report.html does not show what report.json holds"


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
    if (found.waived_outcome or found.outcome) not in ("failed", "differs") and claimed.message != found.message:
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
