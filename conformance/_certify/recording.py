"""A run that keeps each case's evidence as it goes, so that it can be resumed."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from conformance import suite
from conformance._base.errors import Mistake, NotRun
from conformance._base.files import write_atomically
from conformance._certify import CASE_SET, NotAuthentic, evidence
from conformance._certify.evidence import CaseRecord, PackedCase, Run, case_path
from conformance._certify.page import code_digest
from conformance._certify.transcript import Recorder
from conformance._report.assembly import claimed_names, describe_host
from conformance._report.folder import ELSEWHERE, EVIDENCE, MANIFEST, RUN, holds_evidence
from conformance._run.exam import Body
from conformance._run.referee import Keep
from conformance._run.results import CaseName, CaseResult, Certification, Report
from conformance._run.runner import Runner
from conformance._run.settings import Settings
from conformance._run.trial import Trial
from conformance._worker.bench import Bench
from conformance._worker.claims import DeviceInfo
from conformance._worker.link import Link


def choose_seed(folder: Path, issued: int | None) -> int:
    earlier = _unfinished(folder)
    if issued is not None:
        return issued
    return earlier.seed if earlier else secrets.randbits(52)  # every JSON reader holds that many bits


def _unfinished(folder: Path) -> Run | None:
    if not holds_evidence(folder) or (folder / MANIFEST).exists():
        return None
    try:
        return evidence.parse(Run, evidence.read_file(folder, RUN, evidence.LARGEST_RECORD), RUN)
    except NotAuthentic as problem:
        raise Mistake(f"the certification in {folder} cannot be resumed: {problem}. {ELSEWHERE}") from None


class CertifyingRunner(Runner):
    def __init__(self, bench: Bench, settings: Settings, keep: Keep) -> None:
        super().__init__(bench, settings, keep)
        assert settings.folder is not None
        self.folder = settings.folder
        self.record: Run | None = None
        self.kept: dict[str, CaseResult] = {}
        """The results that have evidence. Such a case never runs again, however it ended."""

    def begin(self, device: DeviceInfo, profiles: Sequence[str], selected: Sequence[CaseName]) -> None:
        """Start the certification, or resume the one in the folder."""
        claimed = [name.id for name in claimed_names(device, profiles, "full")]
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
                    f"in: {', '.join(changed)} (see {RUN}). {ELSEWHERE}"
                )
            record.resumed.append(now)
            self._read_kept(claimed)
        elif any((self.folder / EVIDENCE).glob("[!.]*")):
            raise Mistake(f"{self.folder / EVIDENCE} holds other files, which would pass for evidence. {ELSEWHERE}")
        self._write(RUN, record.model_dump_json(indent=1).encode())
        self.record = record

    def run(self, trial: Trial, body: Body, link: Link | None = None) -> CaseResult:
        name = trial.name
        if name.id in self.kept:
            return self.kept[name.id]
        recorder = Recorder(link or self.bench)
        result = super().run(trial, body, recorder)
        if result.outcome != "not-run" or result.inconclusive:
            record = CaseRecord(result=result, calls=recorder.calls)
            try:
                self._write(case_path(name.id), evidence.pack_case(record, recorder.contents))
                self.kept[name.id] = result
            except Mistake as problem:
                self.stopped = str(problem)
        return result

    def amend(self, result: CaseResult, repeat: str, remark: str) -> None:
        if result.id in self.kept:
            super().amend(result, repeat, remark)
            amended, name = self.casebook.amended.pop(result.id), case_path(result.id)
            self._write(name, PackedCase((self.folder / name).read_bytes()).with_result(amended))
            self.kept[result.id] = amended

    @property
    def unfinished(self) -> str | None:
        assert self.record is not None
        missing = len(self.record.cases) - len(self.kept)
        return f"{missing:,} cases have no evidence yet; the same command resumes the run" if missing else None

    def stamped(self, report: Report, interrupted: bool) -> Report:
        """An interrupted run is left to be resumed, even if only its teardown is missing."""
        assert self.record is not None
        finished = not (self.unfinished or interrupted)
        stamp = Certification(case_set=CASE_SET, finished=finished, resumed=self.record.resumed, code=code_digest())
        return report.model_copy(update={"started": self.record.started, "certification": stamp})

    def seal(self, report: Report) -> None:
        """Call it once the stamped report is written."""
        if report.certification and report.certification.finished:
            evidence.seal(self.folder, CASE_SET, report.suite_version, set(report.artifacts))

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
    try:
        for weights in {case.weights for case, _ in suite.claimed_cases(device, profiles, "full") if case.weights}:
            weights.load()
    except NotRun as error:
        raise Mistake(f"--device-certify leaves no case out, but {error}") from None
