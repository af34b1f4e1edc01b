"""What a lab reads: README.txt for the whole folder, and tensors.txt beside each model."""

from importlib.resources import files
from string import Template

from conformance._base.text import dimensions
from conformance._ir.program import Program
from conformance._report.terminal import table
from conformance._vectors.manifest import Manifest
from conformance._vectors.tensors import Axes, as_stored

README, TENSORS = "README.txt", "tensors.txt"


def readme(manifest: Manifest) -> str:
    template = Template(files(__package__).joinpath(f"{README}.in").read_text("utf-8"))
    return template.substitute(vars(manifest), model=manifest.model_file, profiles=", ".join(manifest.profiles))


def tensor_table(program: Program, axes: Axes) -> str:
    rows = [["file", "name", "dtype", "shape", "bytes", "scale", "zero_point"]]
    for role, tensors in (("input", program.inputs), ("output", program.outputs)):
        for place, tensor in enumerate(tensors):
            steps = tensor.quantization
            form = [tensor.dtype, dimensions(as_stored(tensor, axes).shape), tensor.size * tensor.dtype.itemsize]
            scaling = [f"{steps.scale:.9g}", steps.zero_point] if steps else ["-", "-"]
            rows.append([f"{role}_{place}.bin", tensor.name, *map(str, [*form, *scaling])])
    return "\n".join(["# Raw files have no header, and are little-endian, in C order.", *table(rows), ""])
