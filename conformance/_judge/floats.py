"""Limits for float programs of a few layers: a standard error σ for each element, carried through the graph."""

import numpy as np

from conformance._base.errors import Unjudgeable
from conformance._ir.operations import Operation
from conformance._ir.program import Program
from conformance._ir.tensors import Arrays, is_real
from conformance._judge.expected import Expected, independent_errors
from conformance._judge.reference import apply, golden_outputs, roundings, walk
from conformance._spec.spec import Arithmetic, Estimate, Premises, spec_of


def expect(program: Program, inputs: Arrays, premises: Premises) -> dict[str, Expected]:
    lowered = program.lowered()
    rounding = roundings(lowered)
    arithmetic = Arithmetic(lowered, premises, len(rounding))
    computed = {op.output for op in rounding}

    def step(op: Operation, operands: list[Estimate]) -> Estimate:
        if arithmetic.operand != arithmetic.result:
            operands = [
                arithmetic.rounded(operand, arithmetic.operand) if tensor in computed else operand
                for tensor, operand in zip(op.inputs, operands, strict=True)
            ]
        spec, value = spec_of(op), apply(op, [operand.value for operand in operands])
        exact = spec.exact_in_integers and not any(map(is_real, (*op.inputs, op.output)))
        if exact and not any(operand.sigma.any() for operand in operands):
            return Estimate(value, np.zeros(value.shape))
        result = Estimate(value, np.atleast_1d(spec.error(op, arithmetic, value, *operands)))
        return arithmetic.rounded(result, arithmetic.result) if op.output in computed else result

    with np.errstate(all="ignore"):  # NaN and infinity are legal inputs
        estimates = walk(lowered, {x.name: arithmetic.given(inputs[x.name]) for x in program.inputs}, step)
        # What is spelled out gives the limits, but its own golden gives the answer.
        goldens = (
            {name: e.value for name, e in estimates.items()} if lowered is program else golden_outputs(program, inputs)
        )
    tail = max(spec_of(op).tail(op, arithmetic) for op in program.parts)
    producers = {op.output.name: op for op in program.parts}
    expected = {}
    for name, estimate in estimates.items():
        op, golden = producers[name], goldens[name]
        if not is_real(op.output):
            expected[name] = Expected(golden, estimate.sigma, estimate.sigma)
            continue
        sigma = estimate.sigma
        if not (known := np.isfinite(sigma)).all():
            if not premises.drawn and (np.isfinite(golden) & ~known).any():
                raise Unjudgeable("no limit can be derived for finite results that follow from NaN or infinity here")
            sigma = np.where(known, sigma, 0.0)
        limit = sigma * (spec_of(op).own_tail(op, arithmetic) or tail) if sigma.any() else sigma
        independent = None if premises.drawn else independent_errors(golden[np.broadcast_to(sigma, golden.shape) > 0])
        expected[name] = Expected(golden, limit, limit, sigma, None, spec_of(op).has_corners, independent)
    return expected
