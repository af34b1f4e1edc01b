from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def faulty(run_suite):
    """Runs level quick on the faulty device; keywords are its options."""

    def run(*args, **options):
        return run_suite(Path(__file__).with_name("faulty_device.py"), "--device-level=quick", *args, options=options)

    return run
