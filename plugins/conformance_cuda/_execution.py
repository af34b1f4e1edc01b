"""A program on the GPU: one checked launch per node."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance import Arrays, Program, Unsupported, nodes
from conformance_cuda import _arguments
from conformance_cuda._gpu import KernelFault, blamed
from conformance_cuda._kernels import Kernels
from conformance_cuda._memory import Buffer, Memory

_THREADS = 256
_NOTHING_UNWRITTEN = np.array([0, 2**32 - 1], np.uint32)


@dataclass(frozen=True)
class _Step:
    description: str
    function: Any
    launch: dict[str, Any]
    output: Buffer
    twin: Buffer | None
    operands: dict[str, Buffer]
    structs: list[np.void]


class LoadedProgram:
    def __init__(self, driver: Any, kernels: Kernels, memory: Memory, program: Program) -> None:
        self._driver, self._kernels, self._memory, self._program = driver, kernels, memory, program
        self._suffix = "i8" if program.profile.quantized else "f32"
        self._find_poison = kernels.find("find_poison", self._suffix)
        self._unwritten = memory.holding(_NOTHING_UNWRITTEN)
        self._launch = memory.empty((8,), np.dtype(np.uint32))
        self._start, self._end = driver.Event(), driver.Event()
        self._tensors = {tensor.name: memory.empty(tensor.shape, tensor.dtype) for tensor in program.inputs}
        self._steps = []
        for node in program.nodes:
            if isinstance(node, nodes.Constant):
                self._tensors[node.output.name] = memory.holding(node.value)
            else:
                self._tensors[node.output.name] = memory.empty(node.output.shape, node.output.dtype)
                self._steps.append(self._plan(node))

    def run(self, inputs: Arrays) -> tuple[Arrays, float]:
        """The outputs, and the seconds that the kernels took."""
        for tensor in self._program.inputs:
            self._tensors[tensor.name].write(inputs[tensor.name])
        seconds = sum(map(self._execute, self._steps))
        return {tensor.name: self._tensors[tensor.name].read() for tensor in self._program.outputs}, seconds

    def _plan(self, node: nodes.Node) -> _Step:
        operator = _arguments.OPERATORS.get(type(node))
        if operator is None:
            raise Unsupported(f"there is no kernel for {type(node).__name__}")
        name, structs = f"{operator}_{self._suffix}", _arguments.structs(node)
        function = self._kernels.find(operator, self._suffix)
        if function is None:
            raise Unsupported(f"there is no kernel {name}")
        with blamed(self._driver, f"{name}_launch"):
            launch = self._ask_launch(operator, node, structs[0])
            self._allow_shared(function, launch["shared"])
        operands = {role: self._tensors[tensor.name] for role, tensor in zip(("x", "x2"), node.inputs, strict=False)}
        operands |= {role: self._memory.holding(values) for role, values in _arguments.parameters(node).items()}
        output = self._tensors[node.output.name]
        twin = self._memory.twin(output) if node.output.quantization else None
        description = f"{name} (grid {launch['grid']}, block {launch['block']}, output {output.shape})"
        return _Step(description, function, launch, output, twin, operands, structs)

    def _ask_launch(self, operator: str, node: nodes.Node, args: np.void) -> dict[str, Any]:
        fields = [_blocks(node.output.size), 1, 1, _THREADS, 1, 1, 0, 0]  # struct Launch
        if (choose := self._kernels.find(operator, f"{self._suffix}_launch")) is not None:
            self._launch.write(np.array(fields, np.uint32))
            choose(self._launch.pointer, args, block=(1, 1, 1))
            fields = self._launch.read().tolist()
        if fields[7]:
            raise Unsupported(f"{operator}_{self._suffix}_launch declines an input of shape {node.inputs[0].shape}")
        return {"grid": tuple(fields[:3]), "block": tuple(fields[3:6]), "shared": fields[6]}

    def _allow_shared(self, function: Any, size: int) -> None:
        # Over 48 KiB must be asked for. The allowance is the kernel's, so one node must not lower it for another.
        attribute = self._driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
        if size and size > function.get_attribute(attribute):
            function.set_attribute(attribute, size)

    def _execute(self, step: _Step) -> float:
        with blamed(self._driver, step.description):
            seconds = self._launch_into(step.output, step)
            if step.twin:
                self._launch_into(step.twin, step)
            for role, operand in step.operands.items():
                _check_bands(step, role, operand)
            self._check_written(step)
        return seconds

    def _launch_into(self, output: Buffer, step: _Step) -> float:
        pointers = [buffer.pointer for buffer in (output, *step.operands.values())]
        output.spoil()
        self._start.record()
        step.function(*pointers, *step.structs, **step.launch)
        self._end.record()
        self._end.synchronize()
        _check_bands(step, "y", output)
        return float(self._end.time_since(self._start)) / 1000

    def _check_written(self, step: _Step) -> None:
        outputs = [step.output, step.twin] if step.twin else [step.output]
        size = step.output.size
        self._unwritten.write(_NOTHING_UNWRITTEN)
        self._find_poison(
            self._unwritten.pointer,
            *(output.pointer for output in outputs),
            *(np.uint32(output.poison) for output in outputs),
            np.int32(size),
            grid=(_blocks(size), 1, 1),
            block=(_THREADS, 1, 1),
        )
        count, first = self._unwritten.read().tolist()
        if count:
            where = [int(index) for index in np.unravel_index(first, step.output.shape)]
            raise KernelFault(f"{step.description} left {count:,} of {size:,} elements unwritten, the first at {where}")


def _check_bands(step: _Step, role: str, buffer: Buffer) -> None:
    if len(indices := buffer.trespasses()):
        raise KernelFault(
            f"{step.description} wrote outside {role}, which has {buffer.size:,} elements: "
            f"{len(indices):,} in the guard bands, from {role}[{indices[0]}] to {role}[{indices[-1]}]"
        )


def _blocks(threads: int) -> int:
    return -(-threads // _THREADS)
