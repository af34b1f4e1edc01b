"""Case ids where pytest expects its own: as arguments, and after --deselect."""

import pytest

from conformance._base.errors import Mistake
from conformance._run.settings import as_id, matches
from conformance._worker.device import GROUPS


def as_node_id(case_id: str) -> str:
    return case_id.replace("/", "::", 1)


def take_ids(config: pytest.Config) -> tuple[str, ...]:
    """Those among the arguments, which pytest would look for as files."""
    prefixes = config.option.deselect or ()
    config.option.deselect = [as_node_id(as_id(text)) if _is_id(config, text) else text for text in prefixes]
    given = config.args if config.args_source == pytest.Config.ArgsSource.ARGS and not config.option.pyargs else []
    ids = tuple(as_id(argument) for argument in given if _is_id(config, argument))
    if ids and len(ids) < len(given):
        raise Mistake(
            f"{ids[0]} is a case of the shared suite. Beside paths, choose it by --pyargs conformance.suite -k."
        )
    if ids:
        config.args, config.args_source = [str(config.invocation_params.dir)], pytest.Config.ArgsSource.INVOCATION_DIR
    return ids


def is_chosen(by: str, *ids: str) -> bool:
    """As with pytest's own, the start of an id stands for all below it."""
    return matches(by, *ids) or matches(f"{by.rstrip('/')}/*", *ids)


def _is_id(config: pytest.Config, text: str) -> bool:
    path = config.invocation_params.dir / text.partition("::")[0]
    is_in_a_group = as_id(text).partition("/")[0] in (*GROUPS, "model")
    return is_in_a_group and (as_id(text) != text or not path.exists())
