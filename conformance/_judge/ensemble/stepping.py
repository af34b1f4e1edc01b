"""One operation, applied to the golden and to every run."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._base.random import Random
from conformance._ir.formats import FLOAT32, Floats, Format, parse_format
from conformance._ir.operations import Operation
from conformance._ir.profile import PROFILES, Profile
from conformance._ir.program import Program
from conformance._ir.tensors import is_real
from conformance._judge.ensemble.kernels import in_kernels, kernel_of
from conformance._judge.ensemble.noise import noises
from conformance._judge.ensemble.quantisers import quantised
from conformance._judge.ensemble.values import Array, Values
from conformance._judge.expected import Expected
from conformance._judge.reference import apply, constant_of, operands_for
from conformance._spec._floats import whole
from conformance._spec.quantisation import Quantize
from conformance._spec.spec import ELEMENT_SIGMAS, Arithmetic, Estimate, Premises, spec_of

_FLOAT16 = parse_format("float16")
_WEIGHTS = 2**16  # elements from which a constant counts as learnt, and so has no pattern that a sum could lean on
_NARROW = 2 / 3  # in a narrow format the roundings are all of the error, and those are known well
_ROUNDING = 0.5  # a rounding's RMS error, as a share of its largest


class Stepper:
    def __init__(
        self, profile: Profile, parts: Sequence[Operation], count: int, dynamic: Collection[Operation]
    ) -> None:
        """A device may quantise the first operand of the `dynamic` operations to 8 bits, on a grid of its choice."""
        self.count, self.dynamic = count, dynamic
        self._faithful = profile.rounding == "faithful"
        # An integer profile says nothing of floats. ONNX has them in float32, and NPUs in float16.
        self._profile = PROFILES["fp16" if self._faithful else "fp32"] if profile.quantized else profile
        self._in_kernels = in_kernels(parts) if self._faithful else set()

    def step(self, op: Operation, operands: list[Values]) -> Values:
        spec = spec_of(op)
        if not op.operands:
            return Values(constant_of(op), given=is_real(op.output), constant=True)
        operands = [self._unrounded(x, op) if x.observed else x for x in operands]
        if isinstance(spec, Quantize):
            held = self.held(operands[0], op)
            return quantised(spec, op, self._arithmetic(op, operands), operands, held, self.count, self._faithful)
        goldens = operands_for(op, [x.golden for x in operands])
        runs = range(self.count if any(x.runs for x in operands) else 0)
        values = Values(
            apply(op, goldens),
            [apply(op, [x.run(k) if x.runs else g for x, g in zip(operands, goldens, strict=True)]) for k in runs],
            constant=all(x.constant for x in operands),
            tipped=any(x.tipped for x in operands),
            graded=any(x.graded for x in operands),
        )
        if spec.selects(op):
            return self._selected(op, operands, values)
        if is_real(op.output):
            return self._computed(op, operands, goldens, values)
        return self._decided(op, operands, goldens, values)

    def expected(self, values: Values, answer: Array) -> Expected:
        with np.errstate(all="ignore"):
            return values.judge(answer) if values.judge else values.expected(self.held(values))

    def held(self, x: Values, op: Operation | None = None) -> Floats:
        """σ of storing values as operands, where no run has done that yet."""
        arithmetic = self._arithmetic(op, [])
        number = arithmetic.operand
        if x.golden.dtype.kind != "f" or not (x.given or (op and number != arithmetic.result)):
            return np.zeros(1)
        if number == FLOAT32 and x.golden.size > _WEIGHTS and op:
            return np.zeros(1)
        size = np.abs(x.golden, dtype=np.float64, where=np.isfinite(x.golden), out=np.zeros(x.golden.shape))
        if size.max() > number.largest * (1 + 2 * number.roundoff):  # just beyond is the lowest float32, as in a mask
            raise Unjudgeable(f"values reach {size.max():.3g}, but {arithmetic.profile} ends at {number.largest:.5g}")
        sigma = _ROUNDING * arithmetic.roundoff(number) * size * (number.round(size) != size)
        return np.where(size < number.smallest_normal, size, sigma)

    def _unrounded(self, x: Values, op: Operation) -> Values:
        number = _FLOAT16 if x.golden.dtype == np.float16 else self._arithmetic(None, []).result
        if x.golden.dtype.kind != "f" or number == FLOAT32 or whole(x.golden):
            return x
        golden = np.asarray(x.golden, np.float64)
        sigma = _rounding(number, number.roundoff, golden)
        return Values(golden, [golden + sigma * noise for noise in noises(golden, self.count, Random(op.output.name))])

    def _arithmetic(self, op: Operation | None, operands: Sequence[Values]) -> Arithmetic:
        """For one operation, since a model may have some in float16."""
        profile = PROFILES["fp32"] if op in self._in_kernels else self._profile
        alone = Program((), (op,) if op else (), (), profile)  # type: ignore[arg-type]
        weights = [x.golden for x in operands if x.constant] + [x.value for x in op.initializers.values()] if op else []
        learnt = op is not None and spec_of(op).is_layer and any(x.size > _WEIGHTS for x in weights)
        return Arithmetic(alone, Premises(drawn=learnt), roundings=2)

    def _selected(self, op: Operation, operands: list[Values], values: Values) -> Values:
        data = [x for x, tensor in zip(operands, op.inputs, strict=True) if tensor.element == op.output.element]
        kernels = [x.kernel for x in data if x.kernel]
        kernel = max(kernels, key=lambda k: (k.lost or 0, k.unit)) if kernels else None
        given = any(x.given for x in data) or any(x.value.dtype.kind == "f" for x in op.initializers.values())
        ends = _ends(op, operands) if all(x in data or not x.runs for x in operands) else None
        return replace(values, given=given, ends=ends, kernel=kernel)

    def _computed(self, op: Operation, operands: list[Values], goldens: list[Array], values: Values) -> Values:
        spec, golden = spec_of(op), values.golden
        values = replace(values, kernel=kernel_of(op, operands))
        if values.constant and not values.runs and golden.size > _WEIGHTS and (spec.decodes or not spec.rounds):
            return replace(values, given=True)  # weights that are only unpacked
        arithmetic = self._arithmetic(op, operands)
        held = [self.held(x, op) for x in operands]
        is_plain = not values.runs and not spec.has_inner_steps and spec.terms(op) == 1
        if is_plain and whole(*goldens) and _is_mask(goldens, held):
            return replace(values, given=True)
        if op in self.dynamic:
            held[0] = held[0] + np.abs(goldens[0]).max() / 127 / math.sqrt(12)
        sigma = np.atleast_1d(spec.error(op, arithmetic, golden, *_estimates(goldens, held)))
        if not math.isfinite(sigma.sum()):
            if (np.isinf(sigma) & np.isfinite(golden)).any():
                raise Unjudgeable("no limit can be derived for these results")
            sigma = np.nan_to_num(sigma, posinf=0.0)
        if spec.is_rounded(op):
            sigma = sigma + _rounding(arithmetic.result, arithmetic.roundoff(arithmetic.result), golden)
        if spec.jumps and op.output.element == op.inputs[0].element:
            values = self._tipped(op, operands, goldens, values)
        ends = _ends(op, operands) if spec.decodes else None
        if ends:
            ends = ends[0] - ELEMENT_SIGMAS * sigma, ends[1] + ELEMENT_SIGMAS * sigma
        return replace(values, runs=self._erring(op, arithmetic, values, sigma), ends=ends)

    def _erring(self, op: Operation, arithmetic: Arithmetic, values: Values, sigma: Floats) -> Sequence[Array]:
        golden = values.golden
        if not sigma.any():
            return values.runs
        sigma = sigma if arithmetic.operand == FLOAT32 else _NARROW * sigma
        largest = arithmetic.result.largest * (1 + 2 * arithmetic.result.roundoff)
        overflows = not max(golden.max(), -golden.min()) <= largest
        runs = []
        for index, noise in enumerate(noises(golden, self.count, Random("noise", op.output.name))):
            if arithmetic.truncates:
                noise -= np.sign(golden) / 2
            noise *= sigma
            noise += values.run(index)
            np.copysign(noise, values.run(index), out=noise)  # a root or a logarithm may follow
            runs.append(np.where(np.abs(golden) > largest, golden * np.inf, noise) if overflows else noise)
        return runs

    def _decided(self, op: Operation, operands: list[Values], goldens: list[Array], values: Values) -> Values:
        """For integers and truths. From integers they are exact."""
        spec = spec_of(op)
        if not any(map(is_real, op.inputs)):
            values = replace(values, graded=values.graded and op.output.dtype.kind != "b")
            if spec.exact_in_integers and not op.position and not (values.graded and spec.jumps):
                return values
        estimates = self._doubted(op, operands, goldens)
        judge = partial(self._choices, op, operands, estimates, values.golden)
        return replace(self._tipped(op, operands, goldens, values), graded=False, judge=judge)

    def _tipped(self, op: Operation, operands: list[Values], goldens: list[Array], values: Values) -> Values:
        """The first runs take every result that could jump, since by chance they would take too few."""
        spec, golden, estimates = spec_of(op), values.golden, self._doubted(op, operands, goldens)
        if not any(x.sigma.any() for x in estimates):
            return values
        if golden.dtype.kind == "b":
            others = [golden ^ (spec.error(op, self._arithmetic(op, operands), golden, *estimates) > 0)]
        else:
            others = list(map(np.atleast_1d, spec.tipped(op, golden, *estimates)))
        runs = [*others, *(values.run(index) for index in range(len(others), self.count))]
        if all(np.array_equal(run, golden) for run in runs):
            return replace(values, runs=(), tipped=False)
        return replace(values, runs=runs, tipped=True)

    def _doubted(self, op: Operation, operands: list[Values], goldens: list[Array]) -> list[Estimate]:
        """An element on which all runs agree, as a ReLU's zero, is taken for exact."""
        sigmas = (
            np.where(x.squares > 0, x.sigma, 0.0) + self.held(x, op) if x.golden.dtype.kind == "f" else x.reach()
            for x in operands
        )
        return _estimates(goldens, list(sigmas))

    def _choices(
        self, op: Operation, operands: list[Values], estimates: list[Estimate], golden: Array, answer: Array
    ) -> Expected:
        spec = spec_of(op)
        if (settled := spec.settled(op, golden, answer, *estimates)) is not None:
            return Expected(settled, 0.0, 0.0)
        bound = np.atleast_1d(spec.error(op, self._arithmetic(op, operands), golden, *estimates))
        return Expected(golden, bound, bound)


def _is_mask(operands: Sequence[Array], held: Sequence[Floats]) -> bool:
    """Arithmetic on whole numbers that need no rounding, or that only 0 and 1 meet, rounds no more than its result."""
    return not any(sigma.any() for sigma in held) or any(np.abs(x).max() <= 1 for x in operands)


def _estimates(goldens: Sequence[Array], sigmas: Sequence[Floats]) -> list[Estimate]:
    return [Estimate(x, np.broadcast_to(sigma, x.shape)) for x, sigma in zip(goldens, sigmas, strict=True)]


def _rounding(number: Format, roundoff: float, golden: Floats) -> Floats:
    size = np.abs(golden, where=np.isfinite(golden), out=np.zeros(golden.shape))
    sigma = _ROUNDING * roundoff * size
    np.copyto(sigma, size, where=size < number.smallest_normal)
    return sigma


def _ends(op: Operation, operands: list[Values]) -> tuple[Array, Array] | None:
    if not any(x.ends for x in operands) or any(x.runs and not x.ends for x in operands):
        return None
    one, other = (
        apply(op, operands_for(op, [x.ends[side] if x.ends else x.golden for x in operands])) for side in (0, 1)
    )
    return np.minimum(one, other), np.maximum(one, other)
