"""The judge: what a program's outputs may be under its profile, and how a device's compare. See docs/limits.md."""

from conformance import nodes
from conformance._device import Arrays
from conformance._judge import floats, int8, networks
from conformance._judge.expected import Expected
from conformance._program import Program
from conformance._reference import walk

# Through more layers than this, propagated errors grow too pessimistic to be of use.
_SHALLOW = 3


def expect(program: Program, inputs: Arrays) -> dict[str, Expected]:
    """Each output's golden and limits."""
    depths = walk(
        program.lowered(),
        dict.fromkeys(inputs, 0),
        lambda node, before: max(before, default=0) + isinstance(node, nodes.Weighted),
    )
    if max(depths.values()) > _SHALLOW:
        return networks.expect(program, inputs)
    return int8.expect(program, inputs) if program.profile.quantized else floats.expect(program, inputs)
