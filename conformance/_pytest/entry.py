"""The pytest entry point. It is loaded in every project, so without a device option it does and imports nothing."""

from collections.abc import Generator

import pytest

from conformance._pytest.options import DEVICE_FLAGS, FLAGS, destination, flag


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, None, None]:
    """Add only flags that are in use and still free: adding one that any conftest defines would crash its project."""
    yield
    used = {str(argument).partition("=")[0] for argument in args}
    group = parser.getgroup("conformance", "accelerator conformance")
    groups = [parser._anonymous, *parser._groups]  # pytest has no public list of its options
    taken = {name for other in groups for option in other.options for name in option.names()}
    for name, attributes in FLAGS.items():
        if name not in taken and used & {name, "-h", "--help"}:
            group.addoption(name, dest=destination(name), **attributes)


def pytest_configure(config: pytest.Config) -> None:
    if any(flag(config, name) is not None for name in DEVICE_FLAGS) and not config.option.help:
        from conformance._pytest.importing import import_without_rewriting

        import_without_rewriting()
        from conformance._pytest.activation import activate

        activate(config)
