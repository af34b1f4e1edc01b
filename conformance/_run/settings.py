"""What the user asked for, by flag and by config file."""

import fnmatch
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from conformance._base.errors import Mistake
from conformance._base.records import Record
from conformance._judge.expected import Limits
from conformance._run.baseline import Baseline
from conformance._run.results import CaseName, Level, Waiver
from conformance._worker.claims import DeviceInfo
from conformance._worker.device import GROUPS

_LARGEST_CONFIG = 2**20  # bytes
_AS_PRINTED = re.compile(rf"(?<![\w/.:-])({'|'.join((*GROUPS, 'model'))})::")


class LimitRule(Limits):
    cases: str = Field(min_length=1)

    @model_validator(mode="after")
    def _sets_a_limit(self) -> Self:
        if self.max_abs_error is None and self.fail_ratio is None:
            raise ValueError("give max_abs_error, fail_ratio or both")
        return self


class WaiverRule(Waiver):
    cases: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1)  # type: ignore[assignment]

    @field_validator("cases", mode="before")
    @classmethod
    def _one_or_more(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given


class ConfigFile(Record):
    options: dict[str, Any] = {}
    limits: list[LimitRule] = []
    waivers: list[WaiverRule] = []

    @property
    def single_waivers(self) -> tuple[Waiver, ...]:
        """One for each pattern."""
        return tuple(
            Waiver(cases=pattern, reason=rule.reason, outcomes=rule.outcomes)
            for rule in self.waivers
            for pattern in rule.cases
        )


@dataclass(frozen=True)
class Settings:
    plugin: str
    options: dict[str, Any] = field(default_factory=dict)
    profiles: tuple[str, ...] = ()
    mentioned_profiles: tuple[str, ...] = ()
    """Those that stand in the ids by which the user selects cases."""
    level: Level = "full"
    seed: int = 0
    timeout: float = 300.0
    in_process: bool = False
    certify: bool = False
    limits: tuple[LimitRule, ...] = ()
    """Where several match a case, the last one counts."""
    waivers: tuple[Waiver, ...] = ()
    baseline: Baseline | None = None
    models: tuple[Path, ...] = ()
    """The user's own, which run in place of the shared suite."""
    model_shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    model_data: tuple[Path, ...] = ()
    folder: Path | None = None
    """Where reports and failures' files go."""
    command: tuple[str, ...] = ()
    """The start of a command that runs the same device in the same way."""
    ids: tuple[str, ...] = ()
    """The cases that the command's arguments choose."""
    selection: tuple[str, ...] = ()
    """The rest of this run's own command."""

    def limits_for(self, *ids: str) -> Limits | None:
        chosen: dict[str, float] = {}
        for rule in self.limits:
            if matches(rule.cases, *ids):
                chosen |= rule.model_dump(exclude={"cases"}, exclude_none=True)
        return Limits(**chosen) if chosen else None

    def waivers_for(self, *ids: str) -> list[Waiver]:
        return [waiver for waiver in self.waivers if matches(waiver.cases, *ids)]

    def repeat(self, *selection: str) -> str:
        return " ".join(map(_quoted, [*self.command, *selection]))


def _quoted(word: str) -> str:
    """Bytes that are not UTF-8 cannot stand in a report, so the shell is asked to make them."""
    parts = re.split("([\udc80-\udcff])", word)
    if len(parts) == 1:
        return shlex.quote(word)
    return "".join(
        f'"$(printf \\\\{ord(part) - 0xDC00:o})"' if place % 2 else shlex.quote(part)
        for place, part in enumerate(parts)
        if part
    )


def ids_of(name: CaseName, device: DeviceInfo) -> list[str]:
    """All that a case answers to, so that rules written for `int8` hold on a device that has come to claim its twin."""
    return [name.id.replace(f"[{name.profile}]", f"[{profile}]") for profile in device.names_for(name.profile)]


def matches(pattern: str, *ids: str) -> bool:
    """`*` and `?` are wildcards. Brackets are not, since every id ends in `[profile]`."""
    return any(map(_matcher(pattern), ids))


@cache
def _matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(fnmatch.translate(as_id(pattern).replace("[", "[[]"))).match


def as_id(text: str) -> str:
    """pytest prints `fusion/x` as `fusion::x`."""
    return _AS_PRINTED.sub(r"\1/", text)


def read_config(path: Path) -> ConfigFile:
    try:
        if path.stat().st_size > _LARGEST_CONFIG:
            raise Mistake(f"{path} is over the limit of {_LARGEST_CONFIG:,} bytes for a config file")
        config = ConfigFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")), strict=True)
    except OSError as error:
        raise Mistake(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise Mistake(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Mistake(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise Mistake("\n".join(f"{path}: {problem}" for problem in _problems(error))) from None
    return config.model_copy(update={"options": dict(_dotted(config.options))})


def _problems(error: ValidationError) -> Iterator[str]:
    wording = {"extra_forbidden": "unknown key", "missing": "missing", "string_pattern_mismatch": "must not be blank"}
    for problem in error.errors():
        place = ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in problem["loc"])
        yield f"{place}: {wording.get(problem['type'], problem['msg'])}"


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `a.b = 1` as a table in a table; on the command line it is one key."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
