"""VTA, the open accelerator of TVM 0.18 and earlier: its simulator, or an FPGA board through TVM's RPC."""

import os
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any

import conformance
from conformance import DeviceUnavailable, Option
from conformance_tvm import rpc
from conformance_vta._board import board_address

_SERVER = "vta.exec.rpc_server"
_BUILD = (
    "Build TVM 0.18 with USE_LLVM and USE_VTA_FSIM, put its python/ and vta/python/ folders on PYTHONPATH, "
    "and run `pip install 'accel-conformance[vta]'`, which brings NumPy 1.26 and the rest that it imports."
)


@conformance.hookimpl
def conformance_options() -> list[Option]:
    return [
        Option("host", "the board; VTA_RPC_HOST unless given, and without either, VTA's simulator"),
        Option("port", "the port of its RPC server; VTA_RPC_PORT or 9091 unless given", int),
        Option("key", "the server's --key", default=""),
        Option("wait", "seconds to wait for a free server", float, default=60.0),
        Option("bitstream", "a file to program the FPGA with; without one, it stays as it is", Path),
        # Off unless asked for: TVM 0.18's server leaves the runtime's own sources out of the library that it rebuilds.
        Option("reconfigure", "whether the board rebuilds its runtime if vta_config.json differs", bool, default=False),
    ]


@conformance.hookimpl
def conformance_identity(options: conformance.Options) -> str | None:
    address = board_address(options, os.environ)
    return f"tvm-rpc {address}" if address else None


@conformance.hookimpl
def conformance_device(options: conformance.Options) -> Iterator[conformance.Device]:
    address = board_address(options, os.environ)
    if options["bitstream"] and not options["bitstream"].is_file():
        raise DeviceUnavailable(f"the bitstream {options['bitstream']} is not a file. Give the path of a .bit file.")
    tvm, vta = _import_vta()
    from conformance_vta._device import Vta

    _check_widths(vta.get_env())
    remote = rpc.connect(tvm, address, options["key"], options["wait"], _SERVER) if address else _simulator(tvm, vta)
    with closing(remote):
        if address:
            _prepare_board(vta, remote, options)
        yield Vta(remote, over_network=address is not None)


def _check_version(version: str) -> None:
    if rpc.release(version) > (0, 18):
        raise DeviceUnavailable(f"TVM {version} has no VTA: 0.18 was the last release with it. {_BUILD}")


def _import_vta() -> tuple[Any, Any]:
    os.environ["TOPHUB_LOCATION"] = "NONE"  # or TVM may download tuned schedules
    tvm = _import("tvm", _BUILD)
    _check_version(tvm.__version__)
    return tvm, _import("vta", f"{_BUILD} VTA_HW_PATH, if it is set, must hold config/vta_config.json.")


def _import(name: str, remedy: str) -> Any:
    try:
        return import_module(name)
    except (ImportError, OSError, RuntimeError, AttributeError) as error:  # the last is from NumPy 2
        cause = (str(error) or repr(error)).splitlines()[0]
        raise DeviceUnavailable(f"{name} cannot be imported ({cause}). {remedy}") from None


def _check_widths(environment: Any) -> None:
    widths = (environment.INP_WIDTH, environment.WGT_WIDTH, environment.ACC_WIDTH)
    if widths != (8, 8, 32):
        raise DeviceUnavailable(
            f"this VTA's inputs, weights and sums have {widths} bits, and int8-pow2 needs (8, 8, 32). "
            "Set LOG_INP_WIDTH and LOG_WGT_WIDTH to 3 and LOG_ACC_WIDTH to 5 in vta_config.json."
        )


def _simulator(tvm: Any, vta: Any) -> rpc.Remote:
    target = vta.get_env().TARGET
    if target not in ("sim", "tsim"):
        raise DeviceUnavailable(
            f"vta_config.json has TARGET {target}, and no board is named. Set `host` or VTA_RPC_HOST, "
            "or set TARGET to sim for the simulator."
        )
    _import("vta.testing.simulator", "Build TVM with USE_VTA_FSIM, and set TVM_LIBRARY_PATH to its build folder.")
    return rpc.Remote(tvm.rpc.LocalSession(), "this machine")


def _prepare_board(vta: Any, remote: rpc.Remote, options: conformance.Options) -> None:
    """In this order, and before anything loads the board's runtime."""
    try:
        if options["reconfigure"]:
            vta.reconfig_runtime(remote.session)
        if options["bitstream"]:  # given none, program_fpga would download one
            vta.program_fpga(remote.session, str(options["bitstream"]))
    except AttributeError:
        raise DeviceUnavailable(f"{remote.where} is not VTA's. Start `python -m {_SERVER}` in its place.") from None
    except RuntimeError as error:
        raise DeviceUnavailable(
            f"{remote.where} could not rebuild its runtime or program its FPGA. Check that it runs as root, "
            f"and that the bitstream is for this board. Its own output has the cause.\n{error}"
        ) from None
