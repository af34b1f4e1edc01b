"""The judge as a function."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike

from conformance._base.errors import Declined, Mistake, Unjudgeable, WrongAnswer
from conformance._ir.profile import Profile, as_profile
from conformance._ir.program import Program
from conformance._ir.source import Source, is_outside, tensors_in
from conformance._ir.tensors import Arrays
from conformance._models.model import Model
from conformance._models.ports import Port, converted, ports_of
from conformance._models.profiles import fitting
from conformance._models.reading import read_model, source_of
from conformance._models.subject import ModelSubject, whole
from conformance._run.answers import comparisons
from conformance._run.trial import Subject
from conformance._spec.spec import Premises
from conformance._worker.device import Unsupported

Tensors = Mapping[str, ArrayLike] | Sequence[ArrayLike] | ArrayLike


def assert_conforms(
    model: Program | onnx.ModelProto | str | os.PathLike[str], inputs: Tensors, outputs: Tensors, profile: str = "fp32"
) -> None:
    """Assert that these outputs are what a correct device with this profile may compute from these inputs.

    Both are arrays by name, a list of arrays in the model's order, or one array. `AssertionError` explains a wrong
    answer, or one that says nothing. `Unsupported` names what has no golden, and `ValueError` a bad argument.
    """
    __tracebackhide__ = True
    try:
        subject = _subject(model, inputs, as_profile(profile))
        answer = _by_name(outputs, [y.name for y in subject.program.outputs], "outputs")
        list(comparisons(subject, 0, answer, None))
        doubt = subject.testimony.doubt() if isinstance(subject, ModelSubject) else subject.doubt(None)
    except WrongAnswer as error:
        raise AssertionError(str(error)) from None
    except Unjudgeable as error:
        doubt = str(error)
    except Declined as reason:
        raise Unsupported(str(reason)) from None
    except Mistake as mistake:
        raise ValueError(str(mistake)) from None
    if doubt:
        raise AssertionError(f"inconclusive: {doubt}")


def _subject(model: Any, inputs: Tensors, profile: Profile) -> Subject:
    if isinstance(model, Program) and model._source is None:
        sample = _sample(inputs, [Port(x.name, x.dtype, x.shape) for x in model.inputs])
        if model.profile.quantized or model.profile.scaled:  # its scales are for its own types
            is_default = profile == "fp32"
            return Subject(model if is_default else replace(model, profile=profile), [sample], Premises())
        if profile.quantized or profile.scaled:
            raise Mistake(f"this is a float program, which {profile} does not describe")
        return Subject(replace(model, profile=profile), [sample], Premises())
    source = _source(model)
    (traced,) = Model("the model", source, [_sample(inputs, ports_of(source.graph.graph))]).samples
    if not fitting(traced.trace, [profile]):
        raise Mistake(f"the model is not quantised as {profile} describes")
    return whole(source, traced.trace, [traced.inputs], profile)


def _source(model: Any) -> Source:
    if isinstance(model, Program) and model._source:
        return model._source
    if isinstance(model, str | os.PathLike):
        return read_model(Path(model))
    if not isinstance(model, onnx.ModelProto):
        raise TypeError(f"a model is a Program, an onnx.ModelProto or a path, not a {type(model).__name__}")
    if any(map(is_outside, tensors_in(model))):
        raise Mistake("the model's external data is not loaded. Load it, or give the model's path.")
    return source_of(model)


def _sample(inputs: Tensors, ports: Sequence[Port]) -> Arrays:
    sample = converted(_by_name(inputs, [port.name for port in ports], "inputs"), ports, "`inputs`")
    if lacking := [port for port in ports if port.name not in sample]:
        raise Mistake(f"`inputs` lacks {', '.join(map(str, lacking))}")
    return sample


def _by_name(given: Tensors, names: Sequence[str], role: str) -> Arrays:
    if not isinstance(given, Mapping):
        listed: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
        if len(listed) != len(names):
            raise Mistake(f"`{role}` has {len(listed)} arrays, and the model has {len(names)}: {', '.join(names)}")
        given = dict(zip(names, listed, strict=True))
    return {name: np.asarray(values) for name, values in given.items()}
