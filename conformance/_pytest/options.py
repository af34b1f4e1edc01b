"""The command line's flags. Like `entry`, it is loaded in every project, and so imports nothing."""

from typing import Any

import pytest

DEVICE_FLAGS = ("--device", "--conformance-device")
FLAGS: dict[str, dict[str, Any]] = {
    "--device": {"metavar": "NAME", "help": "check this device: a plugin's name, or its .py file"},
    "--conformance-device": {"metavar": "NAME", "help": "the same, for projects with a --device of their own"},
    "--device-option": {"metavar": "KEY=VALUE", "action": "append", "help": "passed to the plugin; repeatable"},
    "--device-each": {"metavar": "KEY=A,B", "help": "with pytest-xdist, an option with one value for each worker"},
    "--device-profile": {"metavar": "NAME", "action": "append", "help": "repeatable; default: all that it declares"},
    "--device-level": {"choices": ["quick", "full"], "help": "default: full; quick downloads nothing"},
    "--device-model": {"metavar": "PATH", "action": "append", "help": "judge this model in place of the suite"},
    "--device-model-shape": {"metavar": "NAME=1x3x224x224", "action": "append", "help": "of an input; repeatable"},
    "--device-model-data": {"metavar": "FILE.npz", "action": "append", "help": "real inputs; repeatable"},
    "--device-seed": {"metavar": "N", "type": int, "help": "default: 0"},
    "--device-timeout": {"metavar": "SECONDS", "type": float, "help": "per call to the device; default: 300"},
    "--device-in-process": {"action": "store_true", "help": "run the plugin without a worker, for debuggers"},
    "--max-abs-error": {"metavar": "X", "type": float, "help": "replace every element's derived limit"},
    "--fail-ratio": {"metavar": "X", "type": float, "help": "allow this share of elements outside their limit"},
    "--device-config": {"metavar": "FILE", "help": "TOML with options, limits and waivers"},
    "--device-report": {"metavar": "DIR", "help": "default: conformance-report/NAME"},
    "--device-baseline": {"metavar": "DIR", "help": "an earlier report, whose failures do not decide the exit status"},
    "--device-certify": {"action": "store_true", "help": "a full run that keeps its evidence, or resumes doing so"},
}


def flag(config: pytest.Config, name: str) -> Any:
    """A flag's value, or None if it was not given or belongs to the user's project."""
    return getattr(config.option, destination(name), None)


def destination(name: str) -> str:
    return "accel_conformance" + name[1:].replace("-", "_")
