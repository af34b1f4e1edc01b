"""Finding the first wrong layer, and leaving files that show a failure without this suite."""

import hashlib
import re
import shutil
from pathlib import Path

import numpy as np

from conformance import nodes
from conformance._errors import CaseEnded, Declined, Unjudgeable
from conformance._program import cut
from conformance._trial import Attempt, Subject, Trial

FAILURES_FOLDER = "failures"


def first_wrong_layer(trial: Trial, attempt: Attempt) -> list[str]:
    """Bisect the graph by cutting it short. Exposing all layers at once would undo the fusion that may be at fault."""
    program, inputs = attempt.subject.program, attempt.subject.samples[attempt.index]
    layers = [node for node in program.nodes if not isinstance(node, nodes.Constant)]
    if len(layers) < 2:
        return []

    def failure(node: nodes.Node) -> str | None:
        part = cut(program, [node.output])
        try:
            Trial(trial.device, trial.profile, *trial.key, trial.limits).run_all(
                Subject(part, [{tensor.name: inputs[tensor.name] for tensor in part.inputs}])
            )
        except Declined:
            raise
        except CaseEnded as error:
            return str(error)
        return None

    def upstream(node: nodes.Node) -> set[nodes.Node]:
        return set(cut(program, [node.output]).nodes)

    ends = (node for node in layers if node.output in program.outputs)
    wrong, how = next(((node, found) for node in ends if (found := failure(node))), (None, ""))
    if wrong is None:
        return ["each output is right when loaded afresh and alone: look at state, or at tensors with several readers"]
    suspects = [node for node in layers if node in upstream(wrong) - {wrong}]
    while suspects:
        middle = suspects[len(suspects) // 2]
        before = upstream(middle)
        if found := failure(middle):
            wrong, how = middle, found
            suspects = [node for node in suspects if node in before and node is not middle]
        else:
            suspects = [node for node in suspects if node not in before]
    place = "".join(f"; {line}" for line in how.splitlines() if line.startswith("where: "))
    return [f"first wrong layer: {layers.index(wrong) + 1} of {len(layers)}, {describe_node(wrong)}{place}"]


def describe_node(node: nodes.Node) -> str:
    def dimensions(shape: tuple[int, ...]) -> str:
        return "×".join(map(str, shape))

    window = ""
    if isinstance(node, nodes.Conv2d | nodes.Pool):
        kernel = node.kernel if isinstance(node, nodes.Pool) else node.weights.shape[2:]
        window = f" {dimensions(kernel)}, stride {dimensions(node.strides)},"
    shapes = f"{dimensions(node.inputs[0].shape)} → {dimensions(node.output.shape)}"
    return f"{node.output.name} = {type(node).__name__}{window} {shapes}"


def save_failure(folder: Path, case_id: str, attempt: Attempt) -> str:
    """Write the model with its inputs, golden and output. Returns their folder, relative to the report's."""
    # The digest tells apart ids that differ only in what a file name cannot hold.
    name = re.sub(r"[^\w.-]+", "-", case_id, flags=re.ASCII)[-80:].strip("-.")
    relative = f"{FAILURES_FOLDER}/{name}-{hashlib.sha256(case_id.encode()).hexdigest()[:6]}"
    target = folder / relative
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    (target / "model.onnx").write_bytes(attempt.subject.program.to_onnx().SerializeToString())
    arrays = {"inputs": attempt.subject.samples[attempt.index], "output": attempt.outputs}
    try:
        arrays["golden"] = {name: e.golden for name, e in attempt.subject.expected(attempt.index).items()}
    except Unjudgeable:
        arrays["golden"] = None
    for role, values in arrays.items():
        if values is not None:
            np.savez(target / f"{role}.npz", **values)  # type: ignore[arg-type, unused-ignore]
    return relative
