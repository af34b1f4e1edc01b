"""What pytest does once a device is named."""

import pytest

from conformance._base.errors import Mistake
from conformance._base.text import escape_what_the_terminal_lacks
from conformance._pytest import fixtures
from conformance._pytest.execution import EXECUTION, Execution
from conformance._pytest.flags import read_settings
from conformance._pytest.reporting import Reporting


class _Refusal:
    """A worker's own mistake, such as a config file that its host lacks. Raised there, it would be a traceback."""

    def __init__(self, message: str) -> None:
        self._message = message

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self) -> pytest.CollectReport:
        return pytest.CollectReport("device", "failed", self._message, [])


def activate(config: pytest.Config) -> None:
    """Under pytest-xdist the workers execute and the controller reports. Otherwise one process does both."""
    escape_what_the_terminal_lacks()
    try:
        settings = read_settings(config)
        execution = Execution(config, settings)
    except Mistake as mistake:
        if not hasattr(config, "workerinput"):
            raise pytest.UsageError(str(mistake)) from None
        config.pluginmanager.register(_Refusal(str(mistake)))
        return
    config.addinivalue_line("markers", "device_profiles(*names): run a test that uses `check` in these profiles only")
    config.stash[EXECUTION] = execution
    config.pluginmanager.register(execution, "conformance-execution")
    config.pluginmanager.register(fixtures, "conformance-fixtures")
    if not hasattr(config, "workerinput") and not config.option.collectonly:
        config.pluginmanager.register(Reporting(config, settings, execution), "conformance-reporting")
