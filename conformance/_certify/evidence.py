"""The files of a certification. Whoever made them is not trusted: no pickle, no path outside, no unbounded read."""

import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from conformance._base.errors import Mistake
from conformance._base.files import write_atomically
from conformance._base.records import OpenRecord, Record, first_problem
from conformance._certify import CASE_SET, NotAuthentic
from conformance._certify.transcript import Call
from conformance._report.failures import FAILURES_FOLDER
from conformance._report.folder import EVIDENCE, LARGEST_REPORT, MANIFEST, RUN
from conformance._run.results import CaseResult, Waiver
from conformance._worker.claims import DeviceInfo

LARGEST_FILE = 2**30  # bytes, and also the most that one case's evidence may unpack to
LARGEST_RECORD = 2**25  # bytes of JSON in the manifest, the run's record, a signature or a case's calls
_PATH = rf"^(report\.json|report\.html|({EVIDENCE}|{FAILURES_FOLDER})(/[A-Za-z0-9_][A-Za-z0-9_.+-]{{0,119}}){{1,2}})$"
_CASE_RECORD = "case.json"

Model = TypeVar("Model", bound=BaseModel)


class Run(Record):
    """What is settled before the first case, and must not change when the run is resumed."""

    case_set: int
    suite_version: str
    seed: int
    device: DeviceInfo
    profiles: list[str]
    waivers: list[Waiver]
    host: dict[str, str]
    cases: list[str]
    started: str
    resumed: list[str] = []


class CaseRecord(Record):
    result: CaseResult
    calls: list[Call]


class Manifest(OpenRecord):
    format: Literal[1] = 1
    case_set: int
    suite_version: str
    sha256: dict[Annotated[str, Field(pattern=_PATH)], str]


def case_path(case_id: str) -> str:
    """The digest tells apart ids that differ only in what a file name cannot hold."""
    name = re.sub(r"[^\w.-]+", "-", case_id, flags=re.ASCII)[:80].strip("-.")
    return f"{EVIDENCE}/cases/{name}-{hashlib.sha256(case_id.encode()).hexdigest()[:8]}.zip"


def pack_case(record: CaseRecord, contents: Mapping[str, bytes]) -> bytes:
    """A zip file of the record, and of each distinct output's raw bytes under their digest."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {_CASE_RECORD: record.model_dump_json(exclude_defaults=True).encode(), **contents}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


class PackedCase:
    def __init__(self, packed: bytes) -> None:
        with self._reading():
            self._archive = zipfile.ZipFile(io.BytesIO(packed))
            members = self._archive.infolist()
            if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
                raise NotAuthentic("its evidence is compressed by a method other than deflate")
            if sum(member.file_size for member in members) > LARGEST_FILE:
                raise NotAuthentic(f"its evidence unpacks to more than the limit of {LARGEST_FILE:,} bytes")
            if self._archive.getinfo(_CASE_RECORD).file_size > LARGEST_RECORD:
                raise NotAuthentic(f"its {_CASE_RECORD} is over the limit of {LARGEST_RECORD:,} bytes")
        self.record = parse(CaseRecord, self._member(_CASE_RECORD), _CASE_RECORD)
        self._contents: dict[str, bytes] = {}

    def content(self, sha256: str) -> bytes:
        if sha256 not in self._contents:
            content = self._member(sha256)
            if hashlib.sha256(content).hexdigest() != sha256:
                raise NotAuthentic("a stored output does not match its digest")
            self._contents[sha256] = content
        return self._contents[sha256]

    def with_result(self, result: CaseResult) -> bytes:
        contents = {name: self.content(name) for name in self._archive.namelist() if name != _CASE_RECORD}
        return pack_case(self.record.model_copy(update={"result": result}), contents)

    def _member(self, name: str) -> bytes:
        with self._reading(), self._archive.open(name) as member:
            return member.read(self._archive.getinfo(name).file_size)

    @staticmethod
    @contextmanager
    def _reading() -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError) as error:
            raise NotAuthentic(f"its evidence cannot be unpacked: {error}") from None


def seal(folder: Path, case_set: int, suite_version: str, failures: Collection[str] = ()) -> None:
    """Write the manifest, which marks the certification as finished. `failures` are the folders that the run saved."""
    digests = {name: _digest(folder / name) for name in _covered(folder, failures)}
    manifest = Manifest(case_set=case_set, suite_version=suite_version, sha256=digests)
    write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=1).encode())


class Sealed:
    """A finished certification whose files are those in its manifest."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise Mistake(f"{folder} is not a folder. Name the report folder of a run with --device-certify.")
        if not (folder / MANIFEST).exists():
            if (folder / RUN).exists():
                raise Mistake(f"{folder} has no {MANIFEST}: its run did not finish. The same command resumes it.")
            raise Mistake(f"{folder} holds no evidence. Only a run with --device-certify keeps any.")
        self.folder = folder
        content = read_file(folder, MANIFEST, LARGEST_RECORD)
        self.digest = hashlib.sha256(content).hexdigest()
        self.manifest = parse(Manifest, content, MANIFEST)
        if not 1 <= self.manifest.case_set <= CASE_SET:
            raise Mistake(
                f"this evidence is of case set {self.manifest.case_set}, and this release has those up to {CASE_SET}. "
                f"Verify it with accel-conformance {self.manifest.suite_version}, which made it, or a later release."
            )
        for name in _covered(folder, {name.rpartition("/")[0] for name in self.manifest.sha256}):
            if name not in self.manifest.sha256:
                raise NotAuthentic(f"{name} is not in the manifest")
        for name in self.manifest.sha256:
            self.read(name)

    def read(self, name: str, limit: int = LARGEST_FILE) -> bytes:
        if name not in self.manifest.sha256:
            raise NotAuthentic(f"{name} is missing")
        content = read_file(self.folder, name, LARGEST_REPORT if name.startswith("report.") else limit)
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256[name]:
            raise NotAuthentic(f"{name} does not match its digest in the manifest")
        return content


def read_file(folder: Path, name: str, limit: int) -> bytes:
    path = folder / name
    try:
        if path.resolve() != folder.resolve() / name:
            raise NotAuthentic(f"{name} is a link, or lies behind one")
        if not path.is_file():
            raise NotAuthentic(f"{name} is {'not a plain file' if path.exists() else 'missing'}")
        if path.stat().st_size > limit:
            raise NotAuthentic(f"{name} is over the limit of {limit:,} bytes")
        return path.read_bytes()
    except RuntimeError:
        raise NotAuthentic(f"{name} is a loop of links") from None
    except OSError as error:
        raise Mistake(f"{path} cannot be read: {error.strerror}") from None


def parse(model: type[Model], content: bytes, name: str) -> Model:
    try:
        return model.model_validate_json(content, strict=True)
    except ValidationError as error:
        raise NotAuthentic(f"{name} is malformed: {first_problem(error)}") from None


def _covered(folder: Path, failures: Collection[str]) -> list[str]:
    """A killed run's drafts, a file browser's notes and a user's own failure folders are no part of the evidence."""
    paths = [*folder.glob("report.*")]
    for top in (folder / EVIDENCE, folder / FAILURES_FOLDER):
        if top.is_symlink():
            raise NotAuthentic(f"{top.name} is a link")
        paths += top.rglob("*")
    names = (path.relative_to(folder).as_posix() for path in paths if not path.is_dir())
    ours = (name for name in names if not name.startswith(FAILURES_FOLDER) or name.rpartition("/")[0] in failures)
    return sorted(name for name in ours if re.fullmatch(_PATH, name))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
