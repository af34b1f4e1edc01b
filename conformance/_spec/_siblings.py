"""The judge takes an operation's outputs one by one, but they are computed together."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from conformance._ir.operations import Operation

T = TypeVar("T")


class Siblings:
    """Holds one computation for the later outputs of the same operation, given the very same objects."""

    def __init__(self) -> None:
        self._held: tuple[Sequence[object], int, Any] | None = None

    def once(self, op: Operation, given: Sequence[object], compute: Callable[[], T]) -> T:
        if not op.among:
            return compute()
        key, held = (op.among, op.operands, op.attributes, *given), self._held
        is_held = held and held[1] < op.position and len(held[0]) == len(key) and all(map(operator.is_, held[0], key))
        found: T = held[2] if held and is_held else compute()
        self._held = (key, op.position, found) if op.position + 1 < len(op.among) else None
        return found
