"""The `conformance` command."""

import argparse
import sys
import textwrap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from conformance._errors import Mistake, NotRun, SetupFailed
from conformance._weights import ALL_WEIGHTS
from conformance._worker.bench import Bench
from conformance._worker.plugins import installed_plugins

_PROBE_TIMEOUT = 60.0  # seconds


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="conformance", description="Companion of `pytest --device=NAME`.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    devices = commands.add_parser("devices", help="list the plugins, and whether each can run here")
    devices.add_argument("names", nargs="*", metavar="NAME", help="default: all that are installed")
    devices.set_defaults(run=_devices)

    fetch = commands.add_parser("fetch", help="download the trained weights, for a lab with no network")
    fetch.set_defaults(run=_fetch)

    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (Mistake, NotRun) as error:
        print(f"conformance: {error}", file=sys.stderr)
        return 2


def _devices(arguments: argparse.Namespace) -> int:
    """Each plugin is set up in a worker of its own, so a broken one cannot affect the others."""
    names = arguments.names or installed_plugins()
    indent = max(map(len, names)) + 2
    with ThreadPoolExecutor(4) as pool:
        for name, status in zip(names, pool.map(_status, names), strict=True):
            print(name.ljust(indent) + textwrap.indent(status, " " * indent).lstrip(), flush=True)
    return 0


def _status(name: str) -> str:
    def in_use(message: str) -> None:
        raise Mistake(message.replace("waiting for", "cannot open"))

    bench = Bench(name, {}, _PROBE_TIMEOUT, say=in_use)
    try:
        device = bench.open()
    except (Mistake, SetupFailed) as error:
        return f"not available: {str(error).removeprefix(f'{name} is not available: ')}"
    finally:
        bench.close()
    return f"ready: {device.name} (kind: {device.kind}; {', '.join(profile.name for profile in device.profiles)})"


def _fetch(arguments: argparse.Namespace) -> int:
    for weights in ALL_WEIGHTS:
        path = weights.fetch()
        try:
            weights.load()
        except NotRun:
            weights.fetch(again=True)
            weights.load()
        print(f"{weights.repository}: SHA-256 verified")
    print(f"For a machine with no network, copy {path.parents[3]} and point HF_HUB_CACHE at the copy.")
    return 0
