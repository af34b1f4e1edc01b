"""What a run found: the content of report.json, from which every other report is rendered."""

from typing import Any, Literal

from pydantic import Field

from conformance._base.errors import Outcome
from conformance._base.records import OpenRecord, Record
from conformance._judge.expected import Limits
from conformance._worker.claims import DeviceInfo

Verdict = Literal["conformant", "conformant-with-waivers", "nonconformant", "incomplete"]
Tier = Literal["core", "extended", "advisory"]
Level = Literal["quick", "full"]
Failure = Literal["failed", "crashed", "timeout", "error"]

FAILURES = ("failed", "crashed", "timeout", "error")
HEADLINE_METRICS = ("max_abs_error", "max_error", "fail_ratio")


class Waiver(Record):
    cases: str = Field(min_length=1, description="A pattern of case ids, in which * stands for any text.")
    reason: str = Field(pattern=r"\S")
    outcomes: list[Failure] | None = Field(
        None, min_length=1, exclude_if=lambda given: given is None, description="Those that it excuses; default: all."
    )


class CaseName(OpenRecord):
    id: str
    group: str
    profile: str
    tier: Tier


class Figure(OpenRecord):
    kind: Literal["errors", "corners"]
    caption: str
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    png: str = Field(pattern=r"^[A-Za-z0-9+/=]*$", description="In base64.")


class Programs(OpenRecord):
    """How the programs that a search drew fared, if none failed."""

    passed: int = 0
    declined: int = 0
    inconclusive: int = 0
    unclaimed: int = 0


class CaseResult(CaseName):
    outcome: Outcome
    message: str = ""
    inconclusive: bool = Field(False, description="For `not-run`: it was tried, but its limits can tell nothing.")
    unclaimed: bool = Field(False, description="For `unsupported`: it is outside the device's `operators`.")
    unanswered: bool = Field(False, description="For `not-run`: a file of its vectors is missing, or cannot be used.")
    max_abs_error: float | None = Field(None, description="Null where nothing was compared, or if not finite.")
    max_error: float | None = None
    fail_ratio: float | None = None
    measured: dict[str, float | None] = Field({}, description="The other measures, each from its worst call.")
    limits: dict[str, float | None] = Field({}, description="The limit of each measure, the three above included.")
    limit_used: float | None = Field(None, description="The largest share of any limit that was used; over 1 fails.")
    user_limits: Limits | None = None
    loosened: bool = Field(False, description="Whether the user's limits admit something that the derived ones do not.")
    calls: int = Field(0, description="How many of the device's answers were judged.")
    operators: list[str] = Field([], description="Those in its programs, by ONNX's names. Release 0.1 kept none.")
    compile_seconds: float | None = None
    latency_seconds: float | None = None
    gops: float | None = None
    examples: list[dict[str, Any]] = Field([], description="What a search case drew, in order.")
    programs: Programs | None = None
    diagnosis: list[str] = []
    meets: list[str] = Field(
        [], description="Looser profiles that admit this wrong answer, and the profile's earlier ones."
    )
    figures: list[Figure] = []
    repeat: str | None = Field(None, description="The command that runs a failed case again.")
    artifacts: str | None = Field(None, description="A failure's model and data, relative to the report's folder.")
    waiver: str | None = None
    waived_outcome: Outcome | None = None
    known: bool = Field(False, description="For a failure: the baseline has it too, and it is no worse.")
    ran_on: str | None = Field(None, description="The device that ran it, where a run used several.")


class Reproducer(OpenRecord):
    case: str = Field(description="The one that it was taken from.")
    program: str
    artifacts: str | None = Field(description="Its model and data, relative to the report's folder.")
    confirmed: bool = Field(False, description="Whether it was shrunk on the device, and fails there alone.")


class Cause(OpenRecord):
    summary: str
    cases: list[str] = Field(description="Every failure is in exactly one cause. The smallest comes first.")
    reproducers: list[Reproducer] = Field([], description="The smallest comes first.")
    waiver: str = Field("", description="For the config file, in TOML.")


class Scope(OpenRecord):
    level: Level
    profiles: list[str]
    groups: list[str]


class Cell(OpenRecord):
    """One profile and group."""

    profile: str
    group: str
    verdict: Verdict
    counts: dict[Outcome, int]
    deselected: int

    @property
    def rests_on_parts(self) -> bool:
        """Whether it conforms only by the programs that passed in searches which had others declined."""
        return self.verdict == "conformant" and "passed" not in self.counts


class Certification(OpenRecord):
    """Present where the run kept evidence."""

    case_set: int
    finished: bool = Field(description="Whether every case has its evidence. If not, the run can be resumed.")
    resumed: list[str] = Field(description="When the run was taken up again.")
    code: str | None = Field(None, description="A digest of the suite's own files, which wrote report.html.")


class UnseenDevice(DeviceInfo):
    """Whatever answered exported vectors. The suite did not see it run, and no plugin can claim this kind."""

    kind: Literal["unseen"] = "unseen"  # type: ignore[assignment]


class Report(OpenRecord):
    """The report.json of accel-conformance."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    verdict: Verdict
    seed: int
    device: DeviceInfo | UnseenDevice = Field(discriminator="kind")
    scope: Scope
    started: str
    suite_version: str
    host: dict[str, str]
    stopped: str | None = Field(None, description="Why the run ended before its last case.")
    certification: Certification | None = None
    notes: list[str] = []
    waivers: list[Waiver] = []
    baseline: str | None = Field(None, description="The report whose failures are `known`.")
    causes: list[Cause] = Field([], description="The one with the most cases comes first. Release 0.1 kept none.")
    cells: list[Cell]
    cases: list[CaseResult]
    deselected: list[CaseName] = []

    @property
    def artifacts(self) -> list[str]:
        """The failures' folders that the run saved."""
        owners = (*self.cases, *(reproducer for cause in self.causes for reproducer in cause.reproducers))
        return list(dict.fromkeys(owner.artifacts for owner in owners if owner.artifacts))  # type: ignore[attr-defined]
