"""Harris in terms of the other nodes."""

from dataclasses import replace

import numpy as np

from conformance._graph import Graph
from conformance.nodes import Harris, Node, Tensor

_SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])


def spell_out_harris(node: Harris) -> list[Node]:
    graph = Graph()
    image = graph.input(node.inputs[0].shape)
    framed = graph.pad(image, 1, mode="reflect")
    dx, dy = (graph.conv2d(framed, kernel[None, None] / (4 * node.block)) for kernel in (_SOBEL, _SOBEL.T))
    before, after = node.block // 2, (node.block - 1) // 2
    block = np.ones((1, 1, node.block, node.block))
    xx, xy, yy = (
        graph.conv2d(graph.pad(graph.mul(a, b), (before, before, after, after), mode="reflect"), block)
        for a, b in ((dx, dx), (dx, dy), (dy, dy))
    )
    determinant = graph.sub(graph.mul(xx, yy), graph.mul(xy, xy))
    trace = graph.add(xx, yy)
    response = graph.sub(determinant, graph.mul(graph.mul(trace, trace), node.k))

    def placed(tensor: Tensor) -> Tensor:
        ends = {image: node.inputs[0], response: node.output}
        return ends.get(tensor) or replace(tensor, name=f"{node.output.name}_{tensor.name}")

    steps = graph.program(response).nodes
    return [replace(step, inputs=tuple(map(placed, step.inputs)), output=placed(step.output)) for step in steps]
