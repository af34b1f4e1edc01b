"""Apache TVM through its ONNX importer, on this machine or on a board that runs TVM's RPC server."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from importlib import import_module
from typing import Any

import conformance
from conformance import DeviceUnavailable, Option
from conformance_tvm import rpc

_OLDEST = (0, 27)
_INSTALL = "Run `pip install --upgrade 'apache-tvm[rpc]'`."


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("target", "a kind such as cuda, a tag such as raspberry-pi/4b-aarch64, or JSON", default="llvm"),
        Option("device_id", "which of the target's devices", int, default=0),
        Option("profiles", "the profiles that the target promises, with commas", default="fp32,int8,int8-pow2"),
        Option(
            "pipeline",
            "default is what tvm.compile picks; target is the target's own, which fuses operators on a CPU too",
            default="default",
            choices=("default", "target"),
        ),
        Option("host", "the host of an RPC server"),
        Option("tracker", "the host of an RPC tracker, in place of `host`"),
        Option("port", "the server's port (9090 unless given) or the tracker's (9190)", int),
        Option("key", "the server's --key", default=""),
        Option("wait", "seconds to wait for a free server", float, default=60.0),
        Option("cc", "a cross-compiler that links for the board; without one, the board links"),
    ]


@conformance.hookimpl
def conformance_identity(options: conformance.Options) -> str | None:
    """A server takes one client at a time. A tracker queues its clients itself."""
    return f"tvm-rpc {_address(options)}" if options["host"] else None


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[conformance.Device]:
    _check_place(options)
    tvm = _import_tvm()
    from conformance_tvm._device import Tvm

    try:
        target = tvm.target.Target(options["target"])
    except (ValueError, TypeError, RuntimeError) as error:
        raise DeviceUnavailable(
            f"TVM rejects the target: {rpc.gist(error)}\n"
            'Give a kind, a tag, or JSON such as {"kind": "llvm", "mtriple": "aarch64-linux-gnu"}.'
        ) from None
    remote = _connect(tvm, options)
    with closing(remote) if remote else nullcontext():
        yield Tvm(target, remote, options)


def _check_place(options: conformance.Options) -> None:
    if options["host"] and options["tracker"]:
        raise DeviceUnavailable("`host` and `tracker` each name a board. Give one of them.")
    stray = [name for name in ("port", "key", "cc") if options[name]]
    if stray and not (options["host"] or options["tracker"]):
        raise DeviceUnavailable(f"`{stray[0]}` is for a board, and none is named. Set `host` or `tracker` too.")


def _import_tvm() -> Any:
    try:
        tvm = import_module("tvm")
    except (ImportError, OSError, RuntimeError) as error:
        raise DeviceUnavailable(f"TVM cannot be imported ({rpc.gist(error)}). {_INSTALL}") from None
    if rpc.release(tvm.__version__) < _OLDEST:
        raise DeviceUnavailable(
            f"TVM {tvm.__version__} is older than {_OLDEST[0]}.{_OLDEST[1]}. {_INSTALL} For VTA, use --device=vta."
        )
    return tvm


def _address(options: conformance.Options) -> rpc.Address:
    usual = 9190 if options["tracker"] else 9090
    return rpc.Address(options["tracker"] or options["host"], usual if options["port"] is None else options["port"])


def _connect(tvm: Any, options: conformance.Options) -> rpc.Remote | None:
    if options["tracker"]:
        return rpc.request(tvm, _address(options), options["key"], options["wait"])
    if options["host"]:
        return rpc.connect(tvm, _address(options), options["key"], options["wait"], "tvm.exec.rpc_server")
    return None
