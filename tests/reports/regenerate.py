"""Writes what the tests pin: `python tests/reports/regenerate.py`, after a change to the cases, limits or results.

Once a case set is released, its stored evidence stands for what users have, and must go on verifying: raise CASE_SET in
conformance/_certify, and keep a copy of stored/certification under test. stored/report-1.json is never written again.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from conformance import suite
from conformance._certify import CASE_SET, evidence
from conformance._certify.transcript import fingerprint
from conformance._device import GROUPS
from conformance._profile import PROFILES
from conformance._results import Report
from conformance._trial import Trial

HERE = Path(__file__).parent
STORED = HERE / "stored"
SCHEMA = HERE.parents[1] / "conformance" / "report.schema.json"
_WITH_DATA = ("fp32", "fp16", "int8", "int8-pow2")  # one for each kind of data


def schema():
    def opened(part):  # later releases may add fields
        if not isinstance(part, dict):
            return part
        return {key: opened(value) for key, value in part.items() if (key, value) != ("additionalProperties", False)}

    found = opened(Report.model_json_schema(by_alias=True))
    found["required"].insert(0, "schema")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": "urn:accel-conformance:report:1"} | found


class _Loaded(Exception):
    pass


class _FirstProgram(Trial):
    @contextmanager
    def load(self, subject):
        raise _Loaded(fingerprint(subject.program), *map(fingerprint, subject.samples))


def case_set():
    """For each group, a digest of all its ids and tiers, and of the first program and inputs of some of its cases."""
    digests = {}
    for group in GROUPS:
        parts = [
            case.named_for(p).id + case.tier for p in PROFILES.values() for case in suite.cases(p, "full", [group])
        ]
        # Hypothesis draws the search's programs, and the networks take long to calibrate.
        for turn, name in enumerate(_WITH_DATA if group not in ("search", "resnet", "mobilenet") else ()):
            for case in list(suite.cases(PROFILES[name], "quick", [group]))[turn :: len(_WITH_DATA)]:
                try:
                    case.body(_FirstProgram(None, PROFILES[name], 0, case.named_for(PROFILES[name]).id))
                except _Loaded as loaded:
                    parts += loaded.args
        digests[group] = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
    return {"case_set": CASE_SET, "groups": digests}


def _store_evidence():
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(HERE / "sample_device.py", scratch)
        command = [sys.executable, "-m", "pytest", "-q", "--device=sample_device.py", "--device-certify"]
        options = ["--device-option=groups=mobilenet", "--device-seed=1", "--device-report=report"]
        subprocess.run([*command, *options], cwd=scratch, check=True)
        Path(scratch, "report/report.html").unlink()  # its looks may change within a version, before the release
        evidence.seal(Path(scratch, "report"), CASE_SET, version("accel-conformance"))
        shutil.rmtree(STORED / "certification", ignore_errors=True)
        shutil.copytree(Path(scratch, "report"), STORED / "certification")


if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(schema(), indent=1) + "\n")
    (STORED / "case-set.json").write_text(json.dumps(case_set(), indent=1) + "\n")
    _store_evidence()
