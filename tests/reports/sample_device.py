"""A plugin that claims little, so that certifying it is quick. Its options make it misbehave."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import conformance
from conformance import Option
from conformance_numpy import NumpyDevice


class Sample(NumpyDevice):
    def __init__(self, options):
        super().__init__(fault=options["fault"])
        self.name, self.kind = options["name"], options["kind"]
        self.groups, self.profiles = options["groups"].split(","), options["profiles"].split(",")
        self.troubles = options["trouble"]
        self.trouble = None

    @contextmanager
    def load(self, program):
        if self.trouble == "decline":
            raise conformance.Unsupported(f"{self.name} has no such kernel")
        if self.trouble == "raise":
            raise RuntimeError(f"{self.name} is confused")
        if self.trouble == "crash":
            os._exit(7)
        with super().load(program) as run:
            if self.trouble == "wrong":
                yield lambda inputs: {name: -output for name, output in run(inputs).items()}
            else:
                yield run


@conformance.hookimpl
def conformance_options():
    return [
        Option("name", "the device's name", default="Sample"),
        Option("kind", "the device's kind", default="cpu"),
        Option("groups", "the groups that it claims", default="lifecycle"),
        Option("profiles", "the profiles that it claims", default="fp32"),
        Option("fault", "one of the numpy plugin's"),
        Option("trouble", "trouble.CASE=wrong, decline, raise, crash or teardown", type=dict),
    ]


@conformance.hookimpl
def conformance_device(options):
    yield Sample(options)


@conformance.hookimpl
def conformance_case(device, case_id):
    """$SAMPLE_WRONG and $SAMPLE_STOP name cases too, since a resumed run must have the same options."""
    name = case_id.partition("/")[2].partition("[")[0]
    device.trouble = "wrong" if name == os.environ.get("SAMPLE_WRONG") else device.troubles.get(name)
    with Path("cases.log").open("a") as log:
        print(name, file=log)
    stop_at, _, how = os.environ.get("SAMPLE_STOP", "").partition(":")
    if name == stop_at:
        os.kill(os.getppid(), signal.Signals[how])
    yield
    if device.trouble == "teardown":
        raise RuntimeError("the case's teardown failed")
