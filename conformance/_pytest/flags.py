"""From pytest's command line to settings."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import ValidationError

from conformance._base.errors import Mistake
from conformance._base.files import expanded
from conformance._base.text import storable
from conformance._certify.recording import choose_seed
from conformance._models.ports import parse_shapes
from conformance._pytest.ids import take_ids
from conformance._pytest.options import DEVICE_FLAGS, flag
from conformance._report.folder import read_baseline
from conformance._run.baseline import Baseline
from conformance._run.settings import ConfigFile, LimitRule, Settings, read_config

_LONGEST_TIMEOUT = 7 * 24 * 3600.0
_NEEDED_TO_REPEAT = ("--device-seed", "--device-timeout", "--max-abs-error", "--fail-ratio", "--device-config")
_OF_MODELS = ("--device-model", "--device-model-shape", "--device-model-data")


def read_settings(config: pytest.Config) -> Settings:
    named = {name: flag(config, name) for name in DEVICE_FLAGS if flag(config, name) is not None}
    if len(set(named.values())) > 1:
        raise Mistake("--device and --conformance-device name different devices")
    device_flag, plugin = named.popitem()
    here, ids = config.invocation_params.dir, take_ids(config)
    path = flag(config, "--device-config")
    file = ConfigFile() if path is None else read_config(here / expanded(path))
    options = dict(_pair("--device-option", text) for text in flag(config, "--device-option") or ())
    options |= _own_share(config)
    if config.getoption("tx", None) and any(storable(text) != text for text in options.values()):
        raise Mistake("pytest-xdist cannot pass an option that is not UTF-8 to its workers. Rename it, or add -n 0.")
    timeout = flag(config, "--device-timeout")
    if timeout is not None and not 0 < timeout <= _LONGEST_TIMEOUT:
        raise Mistake(f"--device-timeout must be above 0 and at most {_LONGEST_TIMEOUT:.0f} seconds")
    command = [
        "pytest",
        f"{device_flag}={plugin}",
        *(f"--device-option={key}={value}" for key, value in options.items()),
    ]
    command += [f"{name}={flag(config, name)}" for name in _NEEDED_TO_REPEAT if flag(config, name) is not None]
    models, shapes, data = (flag(config, name) or [] for name in _OF_MODELS)
    if (shapes or data) and not models:
        raise Mistake("--device-model-shape and --device-model-data need a model: add --device-model PATH")
    if models and config.args_source == pytest.Config.ArgsSource.ARGS:
        raise Mistake(f"{config.args[0]} is left over. Give each model its own --device-model, and choose cases by -k.")
    command += [f"{name}={value}" for name in _OF_MODELS for value in flag(config, name) or ()]
    name = Path(plugin).stem if plugin.endswith(".py") else plugin
    folder = here / expanded(flag(config, "--device-report") or Path("conformance-report", name))
    settings = Settings(
        plugin=plugin,
        options=file.options | options,
        profiles=tuple(dict.fromkeys(flag(config, "--device-profile") or ())),
        mentioned_profiles=tuple(re.findall(r"\[([\w.+-]+)\]", " ".join([config.option.keyword, *config.args, *ids]))),
        level=flag(config, "--device-level") or "full",
        seed=flag(config, "--device-seed") or 0,
        timeout=timeout or Settings.timeout,
        in_process=bool(flag(config, "--device-in-process")),
        limits=(*file.limits, *_limits(config)),
        waivers=file.single_waivers,
        models=tuple(here / expanded(path) for path in models),
        model_shapes=parse_shapes(shapes),
        model_data=tuple(here / expanded(path) for path in data),
        baseline=_baseline(config, folder),
        folder=folder,
        command=tuple(command),
        ids=ids,
        selection=(*_selection(config), *ids),
    )
    return _certifying(config, settings) if flag(config, "--device-certify") else settings


def _baseline(config: pytest.Config, folder: Path) -> Baseline | None:
    """A worker gets it from its controller, which may have moved the report aside by then."""
    if (path := flag(config, "--device-baseline")) is None:
        return None
    if hasattr(config, "workerinput"):
        return Baseline.model_validate_json(config.workerinput["conformance_baseline"])
    if not path:
        raise Mistake("--device-baseline needs the folder of an earlier report")
    return read_baseline(config.invocation_params.dir / expanded(path), folder).model_copy(
        update={"name": storable(path)}
    )


def _selection(config: pytest.Config) -> Iterator[str]:
    option = config.option
    yield from (f"--device-profile={name}" for name in flag(config, "--device-profile") or ())
    yield from (f"--device-level={level}" for level in filter(None, [flag(config, "--device-level")]))
    for name, value in (("-k", option.keyword), ("-m", option.markexpr)):
        yield from (name, value) if value else ()
    yield from (f"--deselect={prefix}" for prefix in option.deselect or ())
    if config.args_source == pytest.Config.ArgsSource.ARGS:
        yield from ("--pyargs", *config.args) if option.pyargs else config.args


def _certifying(config: pytest.Config, settings: Settings) -> Settings:
    if settings.baseline:
        raise Mistake("--device-certify counts every failure. Leave out --device-baseline, or waive the known ones.")
    if settings.level != "full":
        raise Mistake("--device-certify runs level full. Leave out --device-level.")
    if settings.models:
        raise Mistake("--device-certify runs the shared suite. Leave out --device-model.")
    if settings.limits:
        raise Mistake(
            "--device-certify takes derived limits only, never loosened ones. Leave out --max-abs-error, --fail-ratio "
            "and the config file's [[limits]]. A waiver, which the verdict shows, can excuse a case."
        )
    if config.getoption("tx", None):
        raise Mistake("--device-certify speaks for one device in one process, so it refuses pytest-xdist. Add -n 0.")
    assert settings.folder is not None
    issued = flag(config, "--device-seed")
    seed = choose_seed(settings.folder, issued)
    # Repeating a failure needs the seed, and a folder other than the evidence's.
    more = [f"--device-seed={seed}"] * (issued is None) + ["--device-report=conformance-report/repeat"]
    return replace(settings, certify=True, seed=seed, command=(*settings.command, *more))


def _pair(name: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise Mistake(f"{name} takes KEY=VALUE, not {text!r}")
    return key, value


def _own_share(config: pytest.Config) -> dict[str, str]:
    """This worker's value of --device-each."""
    if flag(config, "--device-each") is None:
        return {}
    key, text = _pair("--device-each", flag(config, "--device-each"))
    values = text.split(",")
    if hasattr(config, "workerinput"):
        count = config.workerinput["workercount"]
        if len(values) != count:
            raise Mistake(f"--device-each has {len(values)} values for {count} workers")
        return {key: values[config.workerinput["conformance_index"]]}
    if not config.getoption("tx", None) and not config.option.collectonly:
        raise Mistake(f"--device-each needs pytest-xdist's workers: add -n {len(values)}")
    return {}


def _limits(config: pytest.Config) -> list[LimitRule]:
    given = {"max_abs_error": flag(config, "--max-abs-error"), "fail_ratio": flag(config, "--fail-ratio")}
    try:
        return [LimitRule(cases="*", **given)] if set(given.values()) != {None} else []
    except ValidationError as error:
        problem = error.errors()[0]
        raise Mistake(f"--{str(problem['loc'][0]).replace('_', '-')}: {problem['msg']}") from None
