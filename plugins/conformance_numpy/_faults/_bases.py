"""The shapes that many faults share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, ClassVar

import numpy as np

from conformance import Arrays, Profile, Program, Run, nodes
from conformance_numpy._float import FloatKernels
from conformance_numpy._kernels import Kernels
from conformance_numpy._rounding import Array


class Misread(Kernels):
    """The kernels are right, but are handed a node that is not the program's."""

    def misread(self, node: nodes.Node) -> nodes.Node | None:
        raise NotImplementedError

    def compile(self, program: Program) -> Program:
        return replace(program, nodes=tuple(self.misread(node) or node for node in program.nodes))


class Spoiled(Kernels):
    """A node's result is changed in place after it was computed."""

    def spoil(self, node: nodes.Node, result: Array, stored: Sequence[Array]) -> None:
        raise NotImplementedError

    def execute(self, node: nodes.Node, stored: Sequence[Array]) -> Array:
        result = np.array(super().execute(node, stored), order="C")
        self.spoil(node, result, stored)
        return result


class Downgraded(FloatKernels):
    """Some nodes run in other arithmetic than the profile promises."""

    arithmetic: ClassVar[Mapping[str, Any]]
    affected: ClassVar[tuple[type[nodes.Node], ...]] = (nodes.Weighted,)

    def affects(self, node: nodes.Node) -> bool:
        return isinstance(node, self.affected)

    def execute(self, node: nodes.Node, stored: Sequence[Array]) -> Array:
        if not self.affects(node):
            return super().execute(node, stored)
        return FloatKernels(Profile(**{**vars(self.profile), **self.arithmetic})).execute(node, stored)


class PerRun(Kernels):
    """A loaded program's runs are numbered from 1, and each can see the one before."""

    def answer(self, program: Program, inputs: Arrays, number: int, previous: Arrays) -> Arrays:
        """`previous` holds the last run's inputs and outputs."""
        raise NotImplementedError

    @contextmanager
    def load(self, program: Program) -> Iterator[Run]:
        numbers = count(1)
        previous: dict[str, Array] = {}

        def run(inputs: Arrays) -> Arrays:
            outputs = self.answer(program, inputs, next(numbers), previous)
            previous.update({name: values.copy() for name, values in {**inputs, **outputs}.items()})
            return outputs

        yield run


def whole(items: int, tile: int) -> int:
    """How many items the full tiles cover. Less than one tile goes to a scalar kernel, which is right."""
    return items if items < tile else items - items % tile


def without_terms(node: nodes.Weighted, index: Any) -> nodes.Weighted:
    weights = node.weights.copy()
    weights[index] = 0
    return replace(node, weights=weights)


def is_depthwise(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Conv2d) and node.groups > 1 and node.weights.shape[1] == 1


def shifted(pads: Sequence[int], top: int, left: int) -> tuple[int, int, int, int]:
    """The same amount of padding, with this much of it at the top and the left."""
    return top, left, pads[0] + pads[2] - top, pads[1] + pads[3] - left
