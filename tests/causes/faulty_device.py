"""The numpy plugin with several faults at once, or one whose kind and size can be chosen."""

import os
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

import conformance
from conformance import Option
from conformance_numpy import FAULTS, NumpyDevice


class Faulty(NumpyDevice):
    profiles = ("fp32",)

    def __init__(self, options):
        super().__init__()
        self.options = options
        if faults := [FAULTS[name] for name in options["faults"].split(",") if name]:
            self._entry = replace(faults[0], overrides=type("All", tuple(fault.overrides for fault in faults), {}))

    @contextmanager
    def load(self, program):
        hit = {type(node).__name__ for node in program.nodes} & set(self.options["on"].split(","))
        act = self.options["act"] if hit else "0"
        if act == "crash":
            os.abort()
        if act == "raise":
            raise RuntimeError(f"no kernel for a tensor of {program.inputs[0].shape}")
        with super().load(program) as run:
            yield lambda inputs: {name: y + np.float32(act) for name, y in run(inputs).items()}


@conformance.hookimpl
def conformance_options():
    return [
        Option("faults", "the numpy plugin's, with commas", default=""),
        Option("on", "node classes, with commas", default=""),
        Option("act", "for a program with one of those: crash, raise, or a number to add", default="0"),
    ]


@conformance.hookimpl
def conformance_device(options):
    yield Faulty(options)
