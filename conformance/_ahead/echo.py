"""A link that can go back to a case's start, without asking the device anything twice."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from conformance._base.errors import CaseEnded, Mistake, SetupFailed
from conformance._certify.fingerprint import fingerprint
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays
from conformance._worker.link import Answer, Link, Loaded, nothing

T = TypeVar("T")


class _Call(NamedTuple):
    name: tuple[object, ...]
    given: Program | Arrays
    result: Any


class Echo:
    """After `rewind`, it answers as the device did for as long as it is asked the same. Then it asks the device."""

    def __init__(self, device: Link) -> None:
        self._device = device
        self._calls = deque[_Call]()
        self._is_rewound = False

    def rewind(self) -> None:
        self._is_rewound = True

    def begin_case(self, case_id: str) -> None:
        self._ask(("begin",), {}, lambda: self._device.begin_case(case_id))

    def end_case(self) -> None:
        self._device.end_case()

    def load(self, program: Program) -> Loaded:
        return self._ask(("load",), program, lambda: self._device.load(program))

    def run(self, handle: int, inputs: Arrays, meanwhile: Callable[[], object] = nothing) -> Answer:
        return self._ask(("run", handle), inputs, lambda: self._device.run(handle, inputs, meanwhile))

    def unload(self, handle: int) -> None:
        self._ask(("unload", handle), {}, lambda: self._device.unload(handle))

    def restart(self, case_id: str) -> None:
        self._ask(("restart",), {}, lambda: self._device.restart(case_id))

    def memory(self) -> dict[str, int]:
        return self._ask(("memory",), {}, self._device.memory)

    def _ask(self, name: tuple[object, ...], given: Program | Arrays, call: Callable[[], T]) -> T:
        if not self._is_rewound:
            try:
                result: Any = call()
            except (CaseEnded, Mistake, SetupFailed) as error:
                result = error
            self._calls.append(_Call(name, given, result))
        elif self._calls and self._calls[0].name == name and fingerprint(self._calls[0].given) == fingerprint(given):
            result = self._calls.popleft().result
        else:
            self._calls.clear()
            result = call()
        if isinstance(result, Exception):
            raise result
        return result  # type: ignore[no-any-return]
