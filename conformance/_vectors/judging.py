"""Running the cases on the answers in a folder."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from conformance._base.errors import NotRun
from conformance._base.text import storable
from conformance._certify.examples import require_modest
from conformance._ir.profile import Profile
from conformance._report.failures import save_failure
from conformance._run.conclusion import conclude
from conformance._run.exam import perform
from conformance._run.referee import Referee
from conformance._run.results import FAILURES, CaseResult
from conformance._run.settings import Settings
from conformance._run.trial import Ending, Findings, Trial
from conformance._vectors.answers import Answers
from conformance._vectors.manifest import MANIFEST, Entry, Manifest, case_folder
from conformance._vectors.offline import OfflineExam
from conformance._worker.claims import DeviceInfo
from conformance.suite._catalog import Case


class FileReferee(Referee):
    def __init__(self, root: Path, manifest: Manifest, device_name: str, settings: Settings) -> None:
        assert settings.folder is not None
        super().__init__(settings, partial(save_failure, settings.folder))
        self._root, self._manifest, self._device = root, manifest, manifest.device(device_name)

    @property
    def device(self) -> DeviceInfo:
        return self._device

    def judge(self, case: Case, profile: Profile) -> CaseResult:
        trial = case.trial(self.trial(case.named_for(profile), profile))
        entry = self._manifest.cases.get(trial.name.id)
        link = Answers(self._root, self._manifest, case_folder(case, profile), entry.models if entry else [])
        findings = _findings(trial, case, entry, link)
        gaps = link.gaps(ended_early=findings.ending.error is not None)
        if link.misshapen and case.tier == "advisory":  # or a file that was cut short would cost nothing
            gaps.insert(0, link.misshapen)
        # A wrong answer stands, whatever else is missing.
        waivers = self.waivers(trial)
        if gaps and conclude(trial, findings, waivers).outcome not in FAILURES:
            ending = Ending(NotRun("\n".join(gaps)), examples=findings.ending.examples)
            result = conclude(trial, replace(findings, ending=ending), waivers)
            return result.model_copy(update={"unanswered": True})
        result = self.decide(trial, findings, ["--case", trial.name.id], link)
        if result.outcome in FAILURES:
            files = link.files_of(findings.attempt) if findings.attempt and findings.attempt.outputs else []
            more = [*(f"the answer is {file}" for file in files), *map(storable, gaps)]
            return result.model_copy(update={"diagnosis": [*result.diagnosis, *more]})
        return result


def _findings(trial: Trial, case: Case, entry: Entry | None, link: Answers) -> Findings:
    def without_running(reason: str = "") -> Findings:
        return OfflineExam(trial, link).findings(Ending(NotRun(reason)))

    if entry is None:
        link.refuse_as_stale("cases")
        return without_running()
    if case.weights and entry.skipped is not None:
        return without_running(f"it was not exported: {entry.skipped}")
    if not case.draws:
        return perform(trial, case.body, link, OfflineExam)
    try:
        require_modest(entry.examples, trial.profile)
        if not entry.examples:
            raise ValueError("a search has no examples")
    except Exception as error:  # stored values reach the code that builds programs
        link.refuse(f"{MANIFEST} is damaged: {error}")
        return without_running()
    # Nothing can be shrunk, and a search shows its last failure. So the smallest example comes last.
    script = sorted(entry.examples, key=lambda example: -len(json.dumps(example)))
    findings = perform(replace(trial, script=script), case.body, link, OfflineExam)
    return replace(findings, ending=replace(findings.ending, examples=entry.examples))
