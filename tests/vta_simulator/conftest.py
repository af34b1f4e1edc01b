"""These tests need TVM 0.18 with VTA's simulator: docs/devices/vta.md says how to build it."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _no_real_board():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("VTA_") and "_RPC_" in name]:
            patch.delenv(name)
        patch.setenv("TOPHUB_LOCATION", "NONE")
        yield


@pytest.fixture(scope="session")
def board(tmp_path_factory):
    """The options that name VTA's own RPC server on loopback, with the simulator where a board has its driver."""
    import vta
    from vta.environment import get_vta_hw_path
    from vta.libinfo import find_libvta

    folder = tmp_path_factory.mktemp("board")
    simulator = Path(find_libvta("libvta_fsim")[0]).resolve()
    shutil.copy(simulator, folder / "libvta.so")
    for library in simulator.parent.glob("libtvm*"):
        (folder / library.name).symlink_to(library)
    # Asked to reconfigure, the server reads and may rewrite the configuration beside its package, so it gets a copy.
    shutil.copytree(Path(vta.__file__).parent, folder / "vta/python/vta")
    config = folder / "3rdparty/vta-hw/config/vta_config.json"
    config.parent.mkdir(parents=True)
    config.write_text(vta.get_env().pkg.cfg_json)
    variables = {
        "PYTHONPATH": os.pathsep.join([str(folder / "vta/python"), *sys.path]),
        "TVM_LIBRARY_PATH": str(folder),
        "VTA_HW_PATH": get_vta_hw_path(),
    }
    with serving("vta.exec.rpc_server", folder, **variables) as options:
        yield options


@pytest.fixture
def plain_server(tmp_path):
    with serving("tvm.exec.rpc_server", tmp_path) as options:
        yield options


@contextmanager
def serving(module, folder, **variables):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", module, "--host=127.0.0.1", f"--port={port}", f"--port-end={port + 1}"]
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, stderr=output, env=os.environ | variables, start_new_session=True)
    try:
        while "bind to" not in log.read_text():
            with suppress(subprocess.TimeoutExpired):
                server.wait(0.1)
                pytest.fail(f"{module} did not start:\n{log.read_text()}")
        yield {"host": "127.0.0.1", "port": port}
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
