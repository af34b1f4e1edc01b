"""The pytest entry point. It is loaded in every project, so without a device option it does and imports nothing."""

from collections.abc import Generator
from typing import Any

import pytest

DEVICE_FLAGS = ("--device", "--conformance-device")
_FLAGS: dict[str, dict[str, Any]] = {
    "--device": {"metavar": "NAME", "help": "check this device: a plugin's name, or its .py file"},
    "--conformance-device": {"metavar": "NAME", "help": "the same, for projects with a --device of their own"},
    "--device-option": {"metavar": "KEY=VALUE", "action": "append", "help": "passed to the plugin; repeatable"},
    "--device-each": {"metavar": "KEY=A,B", "help": "with pytest-xdist, an option with one value for each worker"},
    "--device-profile": {"metavar": "NAME", "action": "append", "help": "repeatable; default: all that it declares"},
    "--device-level": {"choices": ["quick", "full"], "help": "default: full; quick downloads nothing"},
    "--device-seed": {"metavar": "N", "type": int, "help": "default: 0"},
    "--device-timeout": {"metavar": "SECONDS", "type": float, "help": "per call to the device; default: 300"},
    "--device-in-process": {"action": "store_true", "help": "run the plugin without a worker, for debuggers"},
    "--max-abs-error": {"metavar": "X", "type": float, "help": "replace every element's derived limit"},
    "--fail-ratio": {"metavar": "X", "type": float, "help": "allow this share of elements outside their limit"},
    "--device-config": {"metavar": "FILE", "help": "TOML with options, limits and waivers"},
    "--device-report": {"metavar": "DIR", "help": "default: conformance-report/NAME"},
    "--device-certify": {"action": "store_true", "help": "a full run that keeps its evidence, or resumes doing so"},
}


def flag(config: pytest.Config, name: str) -> Any:
    """A flag's value, or None if it was not given or belongs to the user's project."""
    return getattr(config.option, _destination(name), None)


def _destination(name: str) -> str:
    return "accel_conformance" + name[1:].replace("-", "_")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, None, None]:
    """Add only flags that are in use and still free: adding one that any conftest defines would crash its project."""
    yield
    used = {str(argument).partition("=")[0] for argument in args}
    group = parser.getgroup("conformance", "accelerator conformance")
    groups = [parser._anonymous, *parser._groups]  # pytest has no public list of its options
    taken = {name for other in groups for option in other.options for name in option.names()}
    for name, attributes in _FLAGS.items():
        if name not in taken and used & {name, "-h", "--help"}:
            group.addoption(name, dest=_destination(name), **attributes)


def pytest_configure(config: pytest.Config) -> None:
    if any(flag(config, name) is not None for name in DEVICE_FLAGS) and not config.option.help:
        from conformance._pytest import activate

        activate(config)
