"""A hand-written PyCUDA host for the shipped Harris kernel, which hands it arrays of whatever dtype it is told."""

from contextlib import contextmanager

import numpy as np

import conformance
from conformance_cuda import _arguments, _gpu, _kernels


class Harris(conformance.Device):
    profiles = ("fp32",)
    groups = ("harris",)

    def __init__(self, driver, gpu, dtype):
        from pycuda.compiler import SourceModule

        self.name, self.kind = gpu.name(), _gpu.kind(gpu.name())
        self.driver, self.dtype = driver, dtype
        source = _kernels.source([_kernels.FOLDER / "harris.cu"])
        self.kernel = SourceModule(source, no_extern_c=True, include_dirs=[str(_kernels.FOLDER)]).get_function(
            "harris_f32"
        )

    @contextmanager
    def load(self, program):
        node, *others = program.nodes
        if others or not isinstance(node, conformance.nodes.Harris):
            raise conformance.Unsupported("only Harris")

        def run(inputs):
            image = inputs[node.inputs[0].name].astype(self.dtype)
            response = np.zeros_like(image)
            arguments = self.driver.InOut(response), self.driver.In(image), *_arguments.structs(node)
            self.kernel(*arguments, block=(256, 1, 1), grid=(image.size // 256 + 1, 1))
            with np.errstate(all="ignore"):
                return {node.output.name: response.astype(np.float32)}

        yield run


@conformance.hookimpl
def conformance_device(options):
    driver = _gpu.start_driver()
    gpu = driver.Device(0)
    with _gpu.own_context(driver, gpu):
        yield Harris(driver, gpu, options["dtype"])
