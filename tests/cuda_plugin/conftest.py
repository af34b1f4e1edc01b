"""These tests run on the stand-in driver, or with CUDA_TESTS_ON_GPU=1 on the machine's own."""

import os
from contextlib import ExitStack

import pytest

from conformance._worker.bench import Bench
from cuda_plugin import stand_in


@pytest.fixture(scope="session")
def stand_in_env(tmp_path_factory):
    return stand_in.build(tmp_path_factory.mktemp("stand_in"))


@pytest.fixture(scope="session")
def on_gpu():
    return os.environ.get("CUDA_TESTS_ON_GPU") == "1"


@pytest.fixture(scope="session")
def cuda_env(request, on_gpu, tmp_path_factory):
    if on_gpu:
        return {"PYCUDA_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    return request.getfixturevalue("stand_in_env")


@pytest.fixture(scope="module")
def bench_with(cuda_env):
    """Gives a function from options to the plugin in a worker, which is not yet set up."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as benches:
        for name, value in cuda_env.items():
            patch.setenv(name, value)

        def close(bench):
            assert bench.close() is None

        def bench_with(options):
            bench = Bench("cuda", options)
            benches.callback(close, bench)
            return bench

        yield bench_with
