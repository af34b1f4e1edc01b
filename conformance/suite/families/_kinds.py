"""From an operator's forms and dimensions, a case for each kind of fault. See docs/cases.md.

Compiling is what is slow on a device, so one program holds many instances of the operator.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from conformance._ir.profile import Profile
from conformance._run.exam import Exam
from conformance._run.trial import Subject
from conformance._spec.spec import specs
from conformance.suite._catalog import FEW_NEAR_TILES, NEAR_TILES, PAST_REGISTERS, floats, integers
from conformance.suite._data import Data, realistic, structural
from conformance.suite.families import group
from conformance.suite.families._specimen import Made, Specimen
from conformance.suite.families._surroundings import Lopsided, Moved, OneScale, ReadAgain, Sparse
from conformance.suite.families._twins import attribute_twins, optional_attributes, take_turns

Form = Callable[..., Made]
"""Builds one instance in a `Specimen`, from a size of at least 1 for each dimension."""
Sizes = tuple[int, ...]
Instance = tuple[Form, Sizes]
Row = tuple[str, list[Instance], dict[str, Any]]

COVERED: dict[str, "Coverage"] = {}
"""By operator, once the families are imported."""

_SMALL = (2, 3, 5, 7, 4, 6)
_TILED = 2**17  # elements: half a MiB, which no longer fits on a small chip
_PAST_TILES = 1100  # a length that is cut into tiles of any width
_PAST_FLOAT16 = 4500  # a length that float16 cannot count
_ALIGNMENTS = (1, 2, 4, 8, 16, 32)
# In each octave and for each alignment, a size away from the ends that has that alignment and no more.
_BANDS = [
    (round(2**octave * (1.2 + 0.1 * ((octave + place) % 6)) / (2 * step) - 0.5) * 2 + 1) * step
    for octave in range(3, 12)
    for place, step in enumerate(_ALIGNMENTS)
    if step < 2**octave
]


def unscaled(profile: Profile) -> bool:
    """In fp8, all but convolutions and dense layers would only repeat their cases of fp32."""
    return floats(profile) and not profile.scaled


def with_integers(profile: Profile) -> bool:
    return not profile.scaled


@dataclass(frozen=True)
class Coverage:
    operator: str
    usual: Mapping[str, int]
    """Each dimension, with its size in the plain case."""
    forms: Mapping[str, Form]
    """Its attributes, ranks and optional operands. The first is the plain one."""
    common: int = 3
    """How many of the first forms are those that exporters write most. They are in `quick`, and meet every size."""
    large: Sizes | None = None
    """Sizes that give operands of several hundred KiB, where their product is not the operands' size."""
    most: Mapping[str, int] = field(default_factory=dict)
    """For dimensions whose cost, or whose legal error, rules out the longest sizes."""
    dtypes: Collection[str] = ()
    """Besides float32."""
    dtype: str = "float32"
    bits: float = 1.0
    """The share of their bits that integers may use without overflow."""
    opsets: Mapping[int, Collection[str]] = field(default_factory=dict)
    """Those in which it is spelled in another way, each with the forms that it has there."""
    applies: Callable[[Profile], bool] = with_integers
    """Where its spec covers the profile too."""
    floats_only: Collection[str] = ()
    """The forms that integer profiles do not cover."""
    joins: bool = False
    """Whether it takes values from several operands, which may then share a scale."""
    seldom: Collection[str] = ()
    """Forms that exporters hardly write and that stacks refuse. They stay out of the case that has all the others."""
    needed: Collection[str] = ()
    """Attributes without which its forms' data would be illegal."""
    has_plain: bool = False
    """Whether it has its plain case from the first release."""

    def register(self) -> None:
        COVERED[self.operator] = self
        self._register(lambda profile: floats(profile) and self.applies(profile), self._for_floats())
        stepped = replace(self, forms=self._stepped_forms)
        if stepped.forms:
            self._register(lambda profile: integers(profile) and self.applies(profile), stepped._for_integers())

    def forms_in(self, profile: Profile) -> Mapping[str, Form]:
        return {} if not self.applies(profile) else self._stepped_forms if profile.quantized else self.forms

    @property
    def tiled(self) -> Sizes:
        """Sizes at which its operands no longer fit on a small chip."""
        factor = (_TILED / math.prod(_SMALL[: len(self.usual)])) ** (1 / len(self.usual))
        grown = zip(self.usual, (int(size * factor) | 1 for size in _SMALL), strict=False)
        return self.large or tuple(min(size, self.most.get(name, size)) for name, size in grown)

    @property
    def _usual_forms(self) -> list[Form]:
        return [form for name, form in self.forms.items() if name not in self.seldom]

    @property
    def _stepped_forms(self) -> Mapping[str, Form]:
        in_integers = specs()[self.operator].stepped and self.dtype == "float32"
        return {name: form for name, form in self.forms.items() if in_integers and name not in self.floats_only}

    def _for_floats(self) -> Iterator[Row]:
        yield from self._for_all(Specimen)
        forms, small = list(self.forms.values()), _SMALL[: len(self.usual)]
        sizes = [tuple(self.usual.values()), *self._each_alone(_PAST_FLOAT16)]
        typed = [*((form, small) for form in forms[: self.common]), *((forms[0], each) for each in sizes)]
        if defaulted := [name for name in optional_attributes(self.operator) if name not in self.needed]:
            alike = itertools.product(self._usual_forms, [small, (4,) * len(small)])
            yield "attribute-twins", list(alike), {"defaulted": defaulted}
        for dtype in self.dtypes:
            yield dtype, typed, {"dtype": dtype}
        for opset, names in self.opsets.items():
            yield f"opset{opset}", [(self.forms[name], small) for name in names], {"opset": opset}

    def _for_integers(self) -> Iterator[Row]:
        yield from self._for_all(OneScale if self.joins else Specimen)
        usual = [(form, tuple(self.usual.values())) for form in list(self.forms.values())[: self.common]]
        yield "scales", usual * 3, {"quick": True, "graph": Lopsided}

    def _for_all(self, simplest: type[Specimen]) -> Iterator[Row]:
        forms, count = list(self.forms.values()), len(self.usual)
        common, small, large = forms[: self.common], _SMALL[:count], self.tiled
        everyday = [(form, small) for form in common]
        if not self.has_plain:
            yield "", [(forms[0], tuple(self.usual.values()))], {"quick": True, "graph": simplest}
        middling = tuple(round(math.sqrt(low * high)) for low, high in zip(small, large, strict=True))
        lengthy = self._each_alone(_PAST_TILES)
        yield "forms", list(itertools.product(self._usual_forms, [small, middling, *lengthy])), {"quick": True}
        some = [s for place in range(count) for s in self._along(place, [*FEW_NEAR_TILES, *_BANDS][place % 13 :: 13])]
        some += self._each_alone(PAST_REGISTERS[1])
        sampled = [*_in_turn(common, some), (common[-1], large)]
        yield "some-sizes", sampled, {"quick": True, "data": structural, "graph": simplest}
        by_chance = [(1,) * count, (4,) * count, *(self._along(place, [1], (4, 3))[0] for place in range(count))]
        sizes = list(dict.fromkeys([small, self._doubled(large), *by_chance, *lengthy]))
        for name, form in self.forms.items():
            yield name, [(form, each) for each in sizes], {}
        for place, dimension in enumerate(self.usual):
            for name, lengths, rest in (("tails", NEAR_TILES, (2, 3)), ("bands", _BANDS, self._several)):
                if along := self._along(place, lengths, rest):
                    yield f"{name}-{dimension}", list(itertools.product(common, along)), {"data": structural}
        long = [s for place in range(count) for s in self._along(place, PAST_REGISTERS[1:], rest=(1, 2))]
        if long:
            yield "long", _in_turn(common[:1], long), {"data": structural}
        yield "sparse", [*everyday, (forms[0], large)], {"data": lambda profile: Sparse}
        yield "beside-movement", [*everyday, *((form, (4,) * count) for form in common)], {"graph": Moved}
        yield "read-again", [*everyday, (forms[0], large)], {"graph": ReadAgain}
        yield "twins", everyday, {"twice": True}

    @property
    def _several(self) -> Sizes:
        """Enough rows for a kernel that takes four at once."""
        return tuple(2 if name == "batch" else 5 - place % 2 for place, name in enumerate(self.usual))

    def _doubled(self, sizes: Sizes) -> Sizes:
        """In the first dimension that has room."""
        for place, (name, size) in enumerate(zip(self.usual, sizes, strict=True)):
            if 2 * size < self.most.get(name, math.inf):
                return *sizes[:place], 2 * size + size % 2, *sizes[place + 1 :]
        return sizes

    def _each_alone(self, length: int) -> list[Sizes]:
        """Each dimension in turn has this length, or the most that it may."""
        return [self._along(p, [min(length, self.most.get(name, length))])[0] for p, name in enumerate(self.usual)]

    def _along(self, place: int, lengths: Sequence[int], rest: Sizes = (2, 3)) -> list[Sizes]:
        others, most = np.resize(rest, len(self.usual)).tolist(), self.most.get(list(self.usual)[place], math.inf)
        return [(*others[:place], length, *others[place + 1 :]) for length in lengths if length <= most]

    def _register(self, applies: Callable[[Profile], bool], rows: Iterable[Row]) -> None:
        """The row without a name is the plain case."""
        for name, instances, traits in rows:
            title, quick = f"{self.operator}/{name}" if name else f"plain-{self.operator}", traits.pop("quick", False)
            adding = group.cases(
                {title: instances}, quick=int(quick) or (), applies=applies, operator=self.operator, plain=not name
            )
            adding(partial(self._check, **traits))

    def _check(
        self,
        exam: Exam,
        instances: list[Instance],
        *,
        data: Callable[[Profile], type[Data]] = realistic,
        graph: type[Specimen] = Specimen,
        dtype: str | None = None,
        opset: int | None = None,
        twice: bool = False,
        defaulted: Collection[str] = (),
    ) -> None:
        def written() -> Subject:
            g = graph(data(exam.profile)(exam.random, exam.profile), dtype or self.dtype, self.bits, opset)
            return g.subject(exam, [form(g, *sizes) for form, sizes in instances])

        first = written()
        if twice:
            take_turns(exam, first, written())
            return
        exam.run_instances(first)
        for twin in attribute_twins(first.program, self.operator, defaulted):
            exam.run_all(Subject(twin, first.samples, exam.trial.premises))


def covers(operator: str, usual: Mapping[str, int], forms: Mapping[str, Form], **more: Any) -> None:
    """`more` are further fields of `Coverage`."""
    Coverage(operator, usual, forms, **more).register()


def special(
    operator: str,
    table: Mapping[str, Form],
    *,
    quick: Collection[str] = (),
    in_integers: Collection[str] = (),
    **more: Any,
) -> None:
    """Cases that only this operator needs, as for its whole domain or for ties. Their forms take no sizes.

    Those whose names start with one of `in_integers` run in integer profiles too. `more` may hold `tier` and
    `applies`, and the `Specimen`'s `dtype` and `opset`.
    """
    traits = {name: more.pop(name) for name in ("dtype", "opset") if name in more}
    usual = more.pop("applies", unscaled)

    def body(exam: Exam, form: Form) -> None:
        g = Specimen(realistic(exam.profile)(exam.random, exam.profile), **traits)
        g.check(exam, [form(g)])

    assert set(quick) <= set(table)
    for name, form in table.items():
        applies = with_integers if name.startswith(tuple(in_integers)) else usual
        row = {f"{operator}/{name}": form}
        group.cases(row, quick=int(name in quick) or (), applies=applies, operator=operator, **more)(body)


def _in_turn(forms: Sequence[Form], sizes: Sequence[Sizes]) -> list[Instance]:
    return list(zip(itertools.cycle(forms), sizes, strict=False))
