"""Uploading, running and timing a layer on VTA."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tvm
import vta

import conformance
from conformance import Arrays, DeviceUnavailable, nodes
from conformance_tvm.rpc import Remote
from conformance_vta import _kernel
from conformance_vta._hardware import Hardware, unpack_images
from conformance_vta._layer import Layer, read_layer
from conformance_vta._tiling import choose_tiling

_SIMULATORS = {"vta.simulator.profiler_status": "functional", "vta.tsim.profiler_status": "cycle-accurate"}


class Vta(conformance.Device):
    profiles = ("int8-pow2",)
    groups = ("conv2d", "lifecycle", "search")

    def __init__(self, remote: Remote, over_network: bool) -> None:
        environment = vta.get_env()
        self._remote = remote
        self._over_network = over_network
        self._hardware = Hardware.of(environment)
        self._device = remote.session.ext_dev(0)
        self._time_latest: Callable[[], float] | None = None
        self._try_toolchain()  # before the question below: a server loads VTA's driver on first use
        simulator = next((name for function, name in _SIMULATORS.items() if remote.has(function)), None)
        self.kind = "simulator" if simulator else "hardware"
        self.name = f"VTA ({f'{simulator} simulator' if simulator else environment.TARGET}) on {remote.where}"
        self.versions = {"tvm": tvm.__version__, "hardware": environment.HW_VER, "configuration": environment.MODEL}

    def load(self, program: conformance.Program) -> AbstractContextManager[conformance.Run]:
        return self._load_layer(read_layer(program))

    @contextmanager
    def _load_layer(self, layer: Layer) -> Iterator[conformance.Run]:
        hardware = self._hardware
        tiling = choose_tiling(layer.conv, hardware)
        source, result = layer.conv.inputs[0], layer.output
        operands = [
            hardware.pack_images(np.zeros(source.shape, np.int8)),
            hardware.pack_weights(layer.conv.weights, tiling.filter_blocks),
            hardware.pack_bias(layer.bias, tiling.filter_blocks),
        ]
        images, _, *size = result.shape
        blank = hardware.pack_images(np.zeros((images, tiling.filter_blocks * hardware.block, *size), np.int8))
        built = _kernel.build(layer, tiling, [operand.shape for operand in operands])
        with self._remote.watched(), tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "layer.o")
            built.save(str(file))
            module = self._remote.load_module(file)
            kernel = module[_kernel.ENTRY]
            buffers = [tvm.nd.array(array, self._device) for array in (*operands, blank)]

        def run(inputs: Arrays) -> Arrays:
            with self._remote.watched():
                buffers[0].copyfrom(hardware.pack_images(inputs[source.name]))
                buffers[-1].copyfrom(blank)  # or the previous answer would stand in for one that was never stored
                kernel(*buffers)
                packed = buffers[-1].numpy()
            self._time_latest = time_latest
            return {result.name: unpack_images(packed, result.shape)}

        def time_latest() -> float:
            with self._remote.watched():
                judged = buffers[-1].numpy()
                seconds = module.time_evaluator(_kernel.ENTRY, self._device, number=1)(*buffers).mean
                if not np.array_equal(buffers[-1].numpy(), judged):
                    raise RuntimeError("VTA gave another answer when the same input ran again to be timed")
            return float(seconds)

        try:
            yield run
        finally:
            self._time_latest = None
            buffers.clear()  # a board has little contiguous memory

    def elapsed(self) -> float | None:
        """A layer takes about as long as a round trip to the board, so the board times a repeat of the run."""
        return self._time_latest() if self._over_network and self._time_latest else None

    def _try_toolchain(self) -> None:
        """Compile, link and run a small layer, so that a board that cannot do so stops the run once."""
        source, result = (nodes.Tensor(name, (1, 1, 4, 4)) for name in ("source", "result"))
        window: dict[str, Any] = {"strides": (1, 1), "pads": (0, 0, 0, 0), "dilations": (1, 1), "groups": 1}
        conv = nodes.Conv2d(inputs=(source,), output=result, weights=np.ones((1, 1, 1, 1), np.int8), **window)
        try:
            with self._load_layer(Layer(conv, result, np.zeros(1, np.int32), (1,), -128, 127)) as run:
                run({source.name: np.ones(source.shape, np.int8)})
        except (RuntimeError, OSError, conformance.DeviceLost) as error:
            remedy = (
                "Check that it is the board that TARGET names in vta_config.json, that its server is "
                f"`vta.exec.rpc_server` from TVM {tvm.__version__}, and that its FPGA has a bitstream."
                if self._over_network
                else "TVM must be built with USE_LLVM, and g++ must be on the PATH."
            )
            raise DeviceUnavailable(
                f"a small layer for TARGET {vta.get_env().TARGET} does not build and run on {self._remote.where}. "
                f"{remedy}\n{error}"
            ) from None
