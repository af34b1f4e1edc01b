import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build_delegate(tmp_path_factory):
    def build(*flags):
        library = tmp_path_factory.mktemp("delegate") / "librelu.so"
        source = Path(__file__).with_name("relu_delegate.c")
        subprocess.run(["gcc", "-shared", "-fPIC", "-Wall", "-Werror", *flags, "-o", library, source], check=True)
        return str(library)

    return build


@pytest.fixture(scope="session")
def delegate(build_delegate):
    return build_delegate()
