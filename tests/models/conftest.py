from pathlib import Path

import pytest


@pytest.fixture
def altered(run_suite):
    plugin = Path(__file__).with_name("altered_runtime.py")
    return lambda *args, **options: run_suite(plugin, *args, options=options)
