"""What a device says of itself, and which programs it may therefore be sent."""

import re
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from conformance._base.errors import Declined, Mistake, Unclaimed
from conformance._base.records import OpenRecord
from conformance._base.text import storable, suggestion
from conformance._ir.operations import Operation
from conformance._ir.profile import Profile, Rounding, as_profile, exact_twin, is_built_in, profile_opset
from conformance._ir.program import DEFAULT_OPSET, Program, operators_in
from conformance._ir.view import RELEASED_OPERATORS
from conformance._ops.operator import OLDEST_OPSET, lowest_opset, operators
from conformance._worker.device import GROUPS, KINDS, LATER_GROUPS, Device

Operators = list[str] | Literal["all"] | None


@dataclass(frozen=True)
class Reach:
    operators: Operators = None
    opset: int = DEFAULT_OPSET
    formats: tuple[str, ...] = ()

    def admit(self, program: Program) -> Program:
        """The program as this device gets it. Raises `Declined` for one that it must not be sent."""
        if any(map(program.original, self.formats)):
            return program
        if self.operators is None:
            new = [node.operator for node in program.nodes if isinstance(node, Operation)]
            if new := new or sorted(operators_in(program) - RELEASED_OPERATORS):
                raise Unclaimed(
                    "the device sets no `operators`, so it gets only the first release's nodes, ranks and dtypes, "
                    f"and not this {new[0]}"
                )
        elif self.operators != "all" and (missing := sorted(operators_in(program) - set(self.operators))):
            raise Unclaimed(f"the device does not claim {', '.join(missing)}")
        if program.opset <= self.opset:
            return program
        if program._source:
            raise Declined(f"the model has opset {program.opset}, and the device takes up to {self.opset}")
        for op in program.lowered().operations:
            if (needed := max(lowest_opset(op), profile_opset(program.profile))) > self.opset:
                raise Declined(f"this {op.operator} needs opset {needed}, and the device takes up to {self.opset}")
        return replace(program, opset=self.opset)


class ProfileInfo(OpenRecord):
    name: str
    operand: str
    accumulator: str
    result: str
    rounding: Rounding
    flush_to_zero: bool
    power_of_two: bool
    weights: str = "int8"
    scaled: bool = False
    built_in: bool


class DeviceInfo(OpenRecord):
    name: str
    kind: Literal["hardware", "cpu", "simulator"]
    plugin: str
    profiles: list[ProfileInfo]
    groups: list[str]
    operators: Operators = Field(None, description="Null for a device that gets the first release's nodes only.")
    opset: int = DEFAULT_OPSET
    versions: dict[str, str] = {}
    options: dict[str, str] = {}
    optional_profiles: SkipJsonSchema[list[ProfileInfo]] = Field(default=[], exclude=True)
    model_formats: SkipJsonSchema[list[str]] = Field(default=[], exclude=True)

    @property
    def reach(self) -> Reach:
        return Reach(self.operators, self.opset, tuple(self.model_formats))

    @property
    def declared(self) -> list[Profile]:
        return [Profile(**profile.model_dump(exclude={"built_in"})) for profile in self.profiles]

    def held_to(self, names: Collection[str]) -> "DeviceInfo":
        """With each of these profiles added that it has on request."""
        asked = [profile for profile in self.on_request if profile.name in names]
        return self.model_copy(update={"profiles": [*self.profiles, *asked], "optional_profiles": []})

    @property
    def on_request(self) -> list[ProfileInfo]:
        """Its optional profiles, and the exact twins of its faithful ones."""
        declared = [profile.name for profile in self.profiles]
        twins = filter(None, (exact_twin(p.name) for p in (*self.profiles, *self.optional_profiles) if p.built_in))
        offered = {profile.name: profile for profile in (*map(_described, twins), *self.optional_profiles)}
        return [profile for name, profile in offered.items() if name not in declared]

    def names_for(self, profile: str) -> list[str]:
        """A faithful profile also answers to the name of its exact twin, unless the device has that too."""
        twin = exact_twin(profile)
        return [profile, twin] if twin and all(twin != declared.name for declared in self.profiles) else [profile]


def _described(profile: Profile) -> ProfileInfo:
    return ProfileInfo(**asdict(profile), built_in=is_built_in(profile))


def read_claims(device: object, plugin: str, versions: dict[str, str], options: dict[str, object]) -> DeviceInfo:
    if not isinstance(device, Device):
        raise Mistake(f"conformance_device must yield a conformance.Device, not {device!r}")
    owner = type(device).__name__
    for attribute in ("name", "kind", "profiles", "groups"):
        if not getattr(device, attribute, None):
            raise Mistake(f"{owner} declares no `{attribute}`")
    if device.kind not in KINDS:
        raise Mistake(f"{owner}.kind is {device.kind!r}; it must be one of {', '.join(KINDS)}")
    if any(isinstance(claim, str) for claim in (device.profiles, device.optional_profiles, device.groups)):
        raise Mistake(f'{owner}.profiles and .groups are tuples: write ("fp32",), with the comma')
    if isinstance(device.model_formats, str):
        raise Mistake(f'{owner}.model_formats is a tuple: write ("{device.model_formats}",), with the comma')
    if unknown := sorted(set(device.groups) - set(GROUPS)):
        raise Mistake(f"{owner} claims an unknown group {unknown[0]!r}. The groups are: {', '.join(GROUPS)}")
    try:
        profiles = [as_profile(profile) for profile in dict.fromkeys(device.profiles)]
        optional = [as_profile(profile) for profile in device.optional_profiles]
    except ValueError as error:
        raise Mistake(f"{owner}: {error}") from None
    claimed = _operators(owner, device.operators)
    if not (groups := groups_with_cases(device.groups, claimed)):
        raise Mistake(f"{owner} claims only {', '.join(device.groups)}, for which it must also set `operators`")
    return DeviceInfo(
        name=storable(device.name),
        kind=device.kind,  # type: ignore[arg-type]
        plugin=storable(plugin),
        profiles=list(map(_described, profiles)),
        groups=groups,
        operators=claimed,
        optional_profiles=list(map(_described, optional)),
        model_formats=list(map(storable, device.model_formats)),
        opset=_opset(device, [*profiles, *optional]),
        versions={storable(key): storable(value) for key, value in {**versions, **device.versions}.items()},
        options={storable(key): storable(value) for key, value in options.items()},
    )


def groups_with_cases(groups: Collection[str], claimed: Operators) -> list[str]:
    """In the order in which they run."""
    return [group for group in GROUPS if group in groups and (claimed or group not in LATER_GROUPS)]


def _opset(device: Device, profiles: list[Profile]) -> int:
    is_set = any("opset" in vars(owner) for owner in (device, *type(device).__mro__) if owner is not Device)
    # A plugin from before `opset` and `operators` may keep something of its own under those names.
    if not is_set or not isinstance(device.opset, int):
        return max(DEFAULT_OPSET, *map(profile_opset, profiles))
    if device.opset < OLDEST_OPSET:
        owner = type(device).__name__
        raise Mistake(f"{owner}.opset is {device.opset!r}; it must be a whole number from {OLDEST_OPSET}")
    return device.opset


def _operators(owner: str, given: object) -> Operators:
    if isinstance(given, str):
        if given != "all":
            raise Mistake(f'{owner}.operators is "all" or a tuple of names: write ("{given}",), with the comma')
        return "all"
    if not isinstance(given, Collection) or not all(isinstance(name, str) for name in given):
        return None
    spelled_like_onnx = any(name in operators() or re.match("[A-Z][a-z]|(GRU|LRN|LSTM)$", name) for name in given)
    if not spelled_like_onnx or {"Conv2d", "Dense"} & set(given):  # a table of the plugin's own kernels
        return None
    if strangers := sorted(set(given) - set(operators())):
        import onnx.defs

        known = {schema.name for schema in onnx.defs.get_all_schemas()}
        if unknown := [name for name in strangers if name not in known]:
            raise Mistake(f"{owner} claims {unknown[0]!r}, which is no ONNX operator.{suggestion(unknown[0], known)}")
    return sorted(set(given))
