from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def plugin_file():
    return Path(__file__).with_name("scripted_plugin.py")


@pytest.fixture
def scripted(run_suite, plugin_file, tmp_path):
    """Runs the scripted plugin; keywords are its options. The result's `events` are what it logged."""

    def run(*args, cwd=None, env=None, **options):
        log = tmp_path / "events"
        log.write_text("")
        result = run_suite(plugin_file, *args, options={"log": log, **options}, cwd=cwd, env=env)
        result.events = log.read_text().split()[::2]
        return result

    return run
