"""Where a converted model's operators run. atc moves what the AI Core lacks to a CPU, and still reports success."""

from collections import defaultdict
from typing import Any

import conformance

_KERNEL_LIBRARY = "_ge_attr_op_kernel_lib_name"
_ACCELERATED = {
    "AIcoreEngine",
    "VectorEngine",
    "ffts_plus",  # schedules a subgraph, whose operators are listed too
    # Inputs, constants, views and copies, which compute nothing.
    "DNN_VM_GE_LOCAL_OP_STORE",
    "DNN_VM_RTS_OP_STORE",
    "DNN_VM_RTS_FFTS_PLUS_OP_STORE",
}


def require_placement(description: Any, *, ai_cpu: bool) -> None:
    """Decline a model, as `atc --mode=1` describes it, unless all of it is known to run where it should."""
    operators: dict[str, set[str]] = defaultdict(set)
    for graph in description.get("graph", ()):
        for operator in graph.get("op", ()):
            for attribute in operator.get("attr", ()):
                # An operator without a kernel library gets no task.
                if attribute.get("key") == _KERNEL_LIBRARY and (library := attribute.get("value", {}).get("s")):
                    operators[library].add(operator["type"])
    if not operators:
        raise RuntimeError(f"atc --mode=1 lists no {_KERNEL_LIBRARY}, so nothing shows where this model would run")
    refused = [name for name in sorted(operators) if name not in _ACCELERATED and not (ai_cpu and _is_ai_cpu(name))]
    if refused:
        places = "; ".join(f"{', '.join(sorted(operators[name]))} to {_place(name)} ({name})" for name in refused)
        remedy = ". The option ai_cpu=true accepts that" if all(map(_is_ai_cpu, refused)) else ""
        raise conformance.Unsupported(f"atc leaves {places}{remedy}")


def _is_ai_cpu(library: str) -> bool:
    return "aicpu" in library.lower()


def _place(library: str) -> str:
    if _is_ai_cpu(library):
        return "the AI CPU"
    return "the host" if "HOST_CPU" in library else "an unknown engine"
