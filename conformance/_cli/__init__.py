"""The `conformance` command."""

import argparse
import sys
import textwrap
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import get_args

from conformance._base.errors import Mistake, NotRun, SetupFailed
from conformance._base.files import expanded, write_atomically
from conformance._base.text import escape_what_the_terminal_lacks, printable
from conformance._certify import NotAuthentic
from conformance._report.terminal import describe_device, describe_verdict
from conformance._run.results import Level
from conformance._worker.bench import Bench
from conformance._worker.plugins import installed_plugins
from conformance.suite._weights import ALL_WEIGHTS

_PROBE_TIMEOUT = 60.0  # seconds
_MOST_PROBLEMS = 20
_USAGE_ERROR_OF_A_RUN = 4


def main(argv: Sequence[str] | None = None) -> int:
    escape_what_the_terminal_lacks()
    parser = argparse.ArgumentParser(prog="conformance", description="Companion of `pytest --device=NAME`.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    devices = commands.add_parser("devices", help="list the plugins, and whether each can run here")
    devices.add_argument("names", nargs="*", metavar="NAME", help="default: all that are installed")
    devices.set_defaults(run=_devices)

    fetch = commands.add_parser("fetch", help="download the trained weights, for a lab with no network")
    fetch.set_defaults(run=_fetch)

    new = commands.add_parser("new", help="start a plugin for your own device, in the current folder")
    new.add_argument("name", metavar="NAME")
    new.set_defaults(run=_new)

    verify = commands.add_parser(
        "verify",
        help="judge a certification's evidence again, without the device",
        epilog="Exit status: 0 authentic, whatever the verdict; 1 not authentic; 2 it cannot be checked here.",
    )
    verify.add_argument("folder", metavar="DIR", type=expanded)
    verify.add_argument("--key", metavar="FILE", type=expanded, help="require a signature by this Ed25519 public key")
    verify.add_argument("--seed", metavar="N", type=int, help="require the seed that you issued")
    verify.add_argument("--html", metavar="FILE", type=expanded, help="write a page from the verified results")
    verify.add_argument("--certificate", metavar="FILE", type=expanded, help="write them as one HTML page, to print")
    verify.set_defaults(run=_verify)

    sign = commands.add_parser("sign", help="sign a certification's evidence")
    sign.add_argument("folder", metavar="DIR", type=expanded)
    sign.add_argument("--key", metavar="FILE", type=expanded, required=True, help="an Ed25519 private key in PEM")
    sign.set_defaults(run=_sign)

    compare = commands.add_parser(
        "compare",
        help="show reports side by side, with what got worse first",
        epilog="Exit status: 0 no regression against the first report; 1 a regression; 2 a report cannot be read.",
    )
    compare.add_argument("folders", nargs="+", metavar="DIR", type=expanded, help="the first is the baseline")
    compare.add_argument("--format", choices=["terminal", "markdown", "html"], default="terminal")
    compare.add_argument("--output", metavar="FILE", type=expanded, help="default: standard output")
    compare.set_defaults(run=_compare)

    _add_vector_commands(commands)

    words = sys.argv[1:] if argv is None else argv
    try:
        arguments = parser.parse_args(words)
    except SystemExit as ending:
        if ending.code and list(words[:1]) == ["judge"]:
            return _USAGE_ERROR_OF_A_RUN
        raise
    try:
        return int(arguments.run(arguments))
    except KeyboardInterrupt:
        print("conformance: interrupted", file=sys.stderr)
        return 2
    except NotAuthentic as problem:
        print(printable(f"NOT AUTHENTIC: {problem}"))
        return 1
    except (Mistake, NotRun) as error:
        print(printable(f"conformance: {error}"), file=sys.stderr)
        return 2
    except OSError as error:
        print(printable(f"conformance: {error.filename or 'input or output'}: {error.strerror}"), file=sys.stderr)
        return 2


def _add_vector_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    export = commands.add_parser("export", help="write the cases as files, for a device that the suite cannot reach")
    judge = commands.add_parser(
        "judge",
        help="judge the outputs that a device gave for exported cases",
        epilog="Exit status, as for a run: 0 conformant; 1 wrong or missing answers; 2 interrupted; 4 a mistake in the "
        "command; 5 no case selected.",
    )
    for command, profiles in ((export, "fp32"), (judge, "all that were exported")):
        command.add_argument("folder", metavar="DIR", type=expanded)
        for flag, metavar, text in (
            ("--profile", "NAME", f"repeatable; default: {profiles}"),
            ("--group", "NAME", "repeatable; default: all"),
            ("--case", "PATTERN", "repeatable; ids such as conv2d/C2 or 'harris/*[int8]'"),
        ):
            command.add_argument(flag, metavar=metavar, action="append", default=[], help=text)
    export.add_argument("--level", choices=get_args(Level), default="full", help="default: full")
    export.add_argument("--seed", metavar="N", type=int, default=0, help="default: 0")
    export.add_argument("--format", metavar="NAME", default="onnx", help="onnx (default), or a plugin's, as in tflite")
    export.add_argument("--opset", metavar="N", type=int, help="the highest that the device takes; default: any")
    export.add_argument(
        "--operator",
        metavar="NAME",
        action="append",
        default=[],
        help="one that the device takes, or all; default: the cases that a plugin with no `operators` gets",
    )
    export.set_defaults(run=_export)
    judge.add_argument("--name", default="an unnamed device", help="the device's, for the report")
    judge.add_argument("--config", "--device-config", metavar="FILE", type=expanded, help="limits and waivers")
    judge.add_argument(
        "--baseline", "--device-baseline", metavar="DIR", type=expanded, help="a report whose failures are known"
    )
    judge.add_argument(
        "--report",
        "--device-report",
        metavar="DIR",
        type=expanded,
        default="conformance-report/vectors",
        help="default: %(default)s",
    )
    judge.set_defaults(run=_judge)


def _export(arguments: argparse.Namespace) -> int:
    from conformance._cli import vectors

    return vectors.export(arguments)


def _judge(arguments: argparse.Namespace) -> int:
    from conformance._cli import vectors

    return vectors.judge(arguments)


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


def _new(arguments: argparse.Namespace) -> int:
    from conformance._cli import scaffold

    scaffold.create(arguments.name, Path.cwd())
    print(scaffold.next_steps(arguments.name))
    return 0


def _verify(arguments: argparse.Namespace) -> int:
    from conformance._certify.evidence import Sealed
    from conformance._certify.signing import SIGNATURE, require_signature
    from conformance._certify.verifying import Verification
    from conformance._report.html import render_certificate, render_report
    from conformance._run.verdict import objection

    sealed = Sealed(arguments.folder)
    is_signed, signer = (sealed.folder / SIGNATURE).exists(), arguments.key and require_signature(sealed, arguments.key)
    signature = (
        f"valid, by key {signer}" if signer else "present, but NOT checked without --key" if is_signed else "none"
    )
    verification = Verification(sealed)
    report = verification.report
    if arguments.seed not in (None, report.seed):
        raise NotAuthentic(f"the run has seed {report.seed}, not {arguments.seed}")
    count = 0
    for problem in islice(verification.problems(), _MOST_PROBLEMS):
        print(printable(problem), flush=True)
        count += 1
    if count:
        raise NotAuthentic(f"{count}{' or more' * (count == _MOST_PROBLEMS)} problem{'s' * (count > 1)}, listed above")
    today = verification.today()
    if arguments.html:
        _save(arguments.html, render_report(today))
    if arguments.certificate:
        notes = [*today.notes[len(report.notes) :], *report.notes]
        _save(arguments.certificate, render_certificate(today, sealed.digest, signer, is_signed, notes))
    verdicts = (
        {"verdict": today} if today.verdict == report.verdict else {"verdict then": report, "verdict today": today}
    )
    lines = [
        f"authentic: the evidence of all {len(report.cases):,} cases supports the report",
        describe_device(report.device),
        *(f"{when}: {describe_verdict(version)}" for when, version in verdicts.items()),
        *filter(None, [objection(today)]),
        *(f"waiver: {waiver.cases}: {waiver.reason}" for waiver in report.waivers),
        f"digest: {sealed.digest}",
        f"signature: {signature}",
        *(f"note: {note}" for note in (*today.notes[len(report.notes) :], *verification.notes)),
    ]
    print("\n".join(map(printable, lines)))
    return 0


def _sign(arguments: argparse.Namespace) -> int:
    from conformance._certify.evidence import Sealed
    from conformance._certify.signing import SIGNATURE, sign

    key_id = sign(Sealed(arguments.folder), arguments.key)
    print(f"signed with key {key_id}: {arguments.folder / SIGNATURE}")
    return 0


def _compare(arguments: argparse.Namespace) -> int:
    from conformance._report.compare import SideBySide, labelled
    from conformance._report.folder import read_report

    sides = SideBySide({label: read_report(folder) for label, folder in labelled(arguments.folders).items()})
    text = {"terminal": sides.terminal, "markdown": sides.markdown, "html": sides.html}[arguments.format]()
    if arguments.output:
        _save(arguments.output, text + "\n")
    print(sides.conclusion if arguments.output else text)
    return 1 if sides.regressions else 0


def _save(path: Path, text: str) -> None:
    from conformance._report.folder import evidence_around

    if owner := evidence_around(path):
        raise Mistake(f"{path} would spoil the evidence in {owner}. Name another file.")
    try:
        write_atomically(path, text.encode(errors="backslashreplace"))
    except (OSError, ValueError) as error:
        raise Mistake(f"{path} cannot be written: {error}") from None
