"""TVM's own RPC server and tracker, on loopback."""

from contextlib import ExitStack

import pytest
import tvm.rpc
import tvm.rpc.tracker

PORTS = {"host": "127.0.0.1", "port": 21000, "port_end": 22000, "silent": True}


@pytest.fixture(scope="session")
def tracker():
    started = tvm.rpc.tracker.Tracker(**PORTS)
    yield started
    started.terminate()


@pytest.fixture
def start_server():
    with ExitStack() as stack:

        def start(**settings):
            started = tvm.rpc.Server(**PORTS, **settings)
            stack.callback(started.terminate)
            return started

        yield start


@pytest.fixture(scope="session")
def board():
    """The options that name a server which every test leaves running."""
    started = tvm.rpc.Server(**PORTS)
    yield {"host": started.host, "port": started.port}
    started.terminate()
