"""Crashes, hangs, leaks and trampled inputs. These harm the process that they run in."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from conformance import Arrays, DeviceLost, Program, Run, nodes
from conformance_numpy._catalogue import FAULTS, Register
from conformance_numpy._faults._bases import PerRun
from conformance_numpy._kernels import Kernels
from conformance_numpy._rounding import Array

fault = Register(FAULTS, "runtime")

_LEAK_LIMIT = 2**29  # bytes: enough to be seen, and no danger to the host


@fault("relu-overwrites-input")
class ReluOverwritesInput(Kernels):
    """ReLU works in place, also on the caller's input. Its outputs are right."""

    def run(self, program: Program, inputs: Arrays) -> Arrays:
        outputs = super().run(program, inputs)
        for node in program.nodes:
            if isinstance(node, nodes.Relu) and (x := inputs.get(node.inputs[0].name)) is not None:
                x.flags.writeable = True  # a driver has only the address
                np.maximum(x, self.encode(node, 0.0), out=x)
        return outputs


@fault("aborts-on-single-pixel")
class AbortsOnSinglePixel(Kernels):
    """The compiler aborts on a strided, padded convolution of a single pixel."""

    def compile(self, program: Program) -> Program:
        for node in program.nodes:
            strided = isinstance(node, nodes.Conv2d) and min(node.strides) > 1 and any(node.pads)
            if strided and node.inputs[0].shape[2:] == (1, 1):
                print("tiler: assertion `extent > 0` failed", file=sys.stderr, flush=True)
                os.abort()
        return program


@fault("segfault-on-run-900")
class SegfaultOnRun900(PerRun):
    """A loaded program's 900th run ends in a segmentation fault."""

    def answer(self, program: Program, inputs: Arrays, number: int, previous: Arrays) -> Arrays:
        if number == 900:
            print("driver: command ring is full", file=sys.stderr, flush=True)
            signal.raise_signal(signal.SIGSEGV)
        return self.run(program, inputs)


@fault("hangs-on-first-axis")
class HangsOnFirstAxis(Kernels):
    """Softmax along the first axis never returns."""

    def softmax(self, node: nodes.Softmax, x: Array) -> Array:
        if node.axis == 0 and x.ndim > 1:
            threading.Event().wait()
        return super().softmax(node, x)


@fault("lost-with-two-programs")
class LostWithTwoPrograms(Kernels):
    """The device drops off the bus when a program runs while another is loaded."""

    loaded = 0

    @contextmanager
    def load(self, program: Program) -> Iterator[Run]:
        self.loaded += 1
        try:
            with super().load(program) as run:
                yield run
        finally:
            self.loaded -= 1

    def run(self, program: Program, inputs: Arrays) -> Arrays:
        if self.loaded > 1:
            raise DeviceLost("the device no longer answers")
        return super().run(program, inputs)


class Leaking(Kernels):
    leaked: tuple[bytes, ...] = ()

    def leak(self, size: int) -> None:
        if len(self.leaked) * size < _LEAK_LIMIT:
            self.leaked += (b"\xff" * size,)


@fault("leaks-on-every-run", advisory=True)
class LeaksOnEveryRun(Leaking):
    """Every run leaks 64 KiB."""

    def run(self, program: Program, inputs: Arrays) -> Arrays:
        self.leak(2**16)
        return super().run(program, inputs)


@fault("leaks-on-every-load", advisory=True)
class LeaksOnEveryLoad(Leaking):
    """Every load leaks 512 KiB."""

    def compile(self, program: Program) -> Program:
        self.leak(2**19)
        return program
