"""A subject with its goldens and limits, in as few bytes as lose nothing."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from conformance._base.blocks import blocks
from conformance._judge.expected import Expected, Limits
from conformance._run.trial import Subject

_WORTH_PACKING = 2**10  # elements


@dataclass(frozen=True)
class _Tailed:
    """Its limit is a multiple of σ, and is left out."""

    rest: Expected
    tail: float


@dataclass(frozen=True, eq=False)
class Packed(Subject):
    """Fit only for `compare`, which takes any dtype."""

    outputs: Mapping[int, Mapping[str, Expected | _Tailed]] = field(default_factory=dict)
    known_doubt: str | None = None

    def expected(self, index: int) -> dict[str, Expected]:
        if index not in self._expected:
            self._expected.clear()
            self._expected[index] = {name: _unpacked(one) for name, one in self.outputs[index].items()}
        return self._expected[index]

    def doubt(self, limits: Limits | None) -> str | None:
        return self.known_doubt


def packed(subject: Subject, samples: Collection[int], doubt: str | None) -> Packed:
    outputs = {index: {name: _packed(e) for name, e in subject.expected(index).items()} for index in samples}
    return Packed(subject.program, subject.samples, subject.premises, outputs=outputs, known_doubt=doubt)


def _packed(e: Expected) -> Expected | _Tailed:
    if e.golden.size < _WORTH_PACKING or e.has_corners:
        return _changed(e)
    golden = _narrowed(e.golden)
    if e.above is e.below and isinstance(e.sigma, np.ndarray) and e.outline.uncertain:
        tail = float(np.rint(e.outline.widest / e.sigma.max()))
        if all((limit == sigma * tail).all() for limit, sigma in blocks(e.above, e.sigma)):
            return _Tailed(_changed(e, golden=golden, below=0.0, above=0.0), tail)
    above = _narrowed_limit(e.above)
    below = above if e.above is e.below else _narrowed_limit(e.below)
    return _changed(e, golden=golden, below=below, above=above, sigma=e.sigma if e.outline.uncertain else None)


def _unpacked(one: Expected | _Tailed) -> Expected:
    if isinstance(one, Expected):
        return one
    limit = np.multiply(one.rest.sigma, one.tail)  # type: ignore[arg-type]
    return _changed(one.rest, below=limit, above=limit)


def _changed(expected: Expected, **fields: Any) -> Expected:
    """With the outline that it had."""
    changed = replace(expected, **fields)
    vars(changed)["outline"] = expected.outline
    return changed


def _narrowed_limit(limit: Any) -> Any:
    return _narrowed(np.asarray(limit)) if np.any(limit) else 0.0


def _narrowed(values: Any) -> Any:
    """Most goldens of integer profiles are bytes, and those of operators that only move values are float32."""
    for dtype in (np.int8, np.uint8, np.int16, np.float32) if values.dtype == np.float64 else ():
        with np.errstate(invalid="ignore", over="ignore"):
            first = values.flat[:64]
            if (first.astype(dtype) == first).all() and ((narrow := values.astype(dtype)) == values).all():
                return narrow
    return values
