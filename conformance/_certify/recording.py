"""A run that keeps each case's evidence as it goes, so that it can be resumed."""

import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from conformance import suite
from conformance._certify import CASE_SET, NotAuthentic, evidence
from conformance._certify.evidence import MANIFEST, RUN, CaseRecord, PackedCase, Run, case_path
from conformance._certify.transcript import Recorder
from conformance._errors import Mistake, NotRun
from conformance._files import write_atomically
from conformance._profile import Profile
from conformance._report import claimed_cases, describe_host, profiles_of
from conformance._results import CaseName, CaseResult, Certification, DeviceInfo, Report
from conformance._runner import Runner
from conformance._settings import Settings
from conformance._trial import Trial
from conformance._worker.bench import Bench

_ELSEWHERE = "Name another folder with --device-report, or move or delete that one."


def require_no_evidence(folder: Path) -> None:
    """Evidence took long to gather and may be signed, so no other run writes over it."""
    if (folder / RUN).is_file():
        raise Mistake(f"{folder} holds the evidence of a certification, which this run would spoil. {_ELSEWHERE}")


def choose_seed(folder: Path, issued: int | None) -> int:
    earlier = _unfinished(folder)
    if issued is not None:
        return issued
    return earlier.seed if earlier else secrets.randbits(52)  # every JSON reader holds that many bits


def _unfinished(folder: Path) -> Run | None:
    if not (folder / RUN).is_file():
        return None
    if (folder / MANIFEST).exists():
        require_no_evidence(folder)
    try:
        return evidence.parse(Run, evidence.read_file(folder, RUN, evidence.LARGEST_RECORD), RUN)
    except NotAuthentic as problem:
        raise Mistake(f"the certification in {folder} cannot be resumed: {problem}. {_ELSEWHERE}") from None


class CertifyingRunner(Runner):
    def __init__(self, bench: Bench, settings: Settings) -> None:
        super().__init__(bench, settings)
        assert settings.folder is not None
        self.folder = settings.folder
        self.record: Run | None = None
        self.kept: dict[str, CaseResult] = {}
        """The results that have evidence. Such a case never runs again, however it ended."""

    def begin(self, device: DeviceInfo, profiles: Sequence[str], selected: Sequence[CaseName]) -> None:
        """Start the certification, or resume the one in the folder."""
        claimed = [name.id for name in claimed_cases(device, profiles, "full")]
        _require_all(claimed, [name.id for name in selected])
        _require_weights(device, profiles)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        record = Run(
            case_set=CASE_SET,
            suite_version=version("accel-conformance"),
            seed=self.settings.seed,
            device=device,
            profiles=list(profiles),
            waivers=list(self.settings.waivers),
            host=describe_host(),
            cases=claimed,
            started=now,
        )
        if earlier := _unfinished(self.folder):
            record.started, record.resumed = earlier.started, earlier.resumed
            if changed := [name for name, value in record if value != getattr(earlier, name)]:
                raise Mistake(
                    f"the unfinished certification in {self.folder} cannot be resumed, since this run differs from it "
                    f"in: {', '.join(changed)} (see {RUN}). {_ELSEWHERE}"
                )
            record.resumed.append(now)
            self._read_kept(claimed)
        self._write(RUN, record.model_dump_json(indent=1).encode())
        self.record = record

    def run(self, name: CaseName, profile: Profile, body: Callable[[Trial], None]) -> CaseResult:
        if name.id in self.kept:
            return self.kept[name.id]
        recorder = Recorder(self.bench)
        trial = self.new_trial(name, profile)
        trial.device = recorder
        result = self.run_trial(name, trial, body)
        if result.outcome != "not-run":
            record = CaseRecord(result=result, calls=recorder.calls)
            try:
                self._write(case_path(name.id), evidence.pack_case(record, recorder.contents))
                self.kept[name.id] = result
            except Mistake as problem:
                self.stopped = str(problem)
        return result

    @property
    def unfinished(self) -> str | None:
        assert self.record is not None
        missing = len(self.record.cases) - len(self.kept)
        return f"{missing:,} cases have no evidence yet; the same command resumes the run" if missing else None

    def stamp(self, report: Report) -> None:
        assert self.record is not None
        report.started = self.record.started
        report.certification = Certification(
            case_set=CASE_SET, finished=not self.unfinished, resumed=self.record.resumed
        )

    def seal(self) -> None:
        """Call it once the reports are written."""
        if self.record and not self.unfinished:
            evidence.seal(self.folder, CASE_SET, self.record.suite_version)

    def _read_kept(self, case_ids: Sequence[str]) -> None:
        for case_id in case_ids:
            path = self.folder / case_path(case_id)
            try:
                if path.exists():
                    self.kept[case_id] = PackedCase(path.read_bytes()).record.result
            except (NotAuthentic, OSError) as problem:
                raise Mistake(f"{path} is damaged ({problem}). Delete it to run {case_id} again.") from None

    def _write(self, name: str, content: bytes) -> None:
        try:
            write_atomically(self.folder / name, content)
        except OSError as error:
            raise Mistake(f"the evidence cannot be written to {self.folder}: {error.strerror}") from None


def _require_all(claimed: Sequence[str], selected: Sequence[str]) -> None:
    if missing := sorted(set(claimed) - set(selected)):
        raise Mistake(
            f"--device-certify runs every case that the device claims, but {len(missing):,} are deselected, such as "
            f"{missing[0]}. Leave out paths, -k, -m and --deselect."
        )
    if others := sorted(set(selected) - set(claimed)):
        raise Mistake(f"--device-certify runs the shipped suite alone, since nobody else could verify {others[0]}")


def _require_weights(device: DeviceInfo, profiles: Sequence[str]) -> None:
    chosen = [profile for profile in profiles_of(device) if profile in profiles]
    try:
        for weights in {case.weights for p in chosen for case in suite.cases(p, "full", device.groups) if case.weights}:
            weights.load()
    except NotRun as error:
        raise Mistake(f"--device-certify leaves no case out, but {error}") from None
