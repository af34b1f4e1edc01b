"""Prints the table of operators in docs/limits.md: `python tests/core/operator_table.py`."""

import pkgutil
from collections import defaultdict
from importlib import import_module

from conformance import _ops
from conformance._ops.operator import _OPERATORS

SECTIONS = dict.fromkeys(["movement", "indexing", "constants"], "Movement")
SECTIONS |= dict.fromkeys(["arithmetic", "logic", "activations"], "Elementwise")

if __name__ == "__main__":
    families, seen = defaultdict(list), set()
    for module in pkgutil.iter_modules(_ops.__path__):  # each adds its own as it is imported
        import_module(f"{_ops.__name__}.{module.name}")
        if new := _OPERATORS.keys() - seen:
            families[SECTIONS.get(module.name, module.name.capitalize())] += new
            seen |= new

    from conformance._spec.spec import specs

    print("| family | in float and integer profiles | in float profiles only |\n| --- | --- | --- |")
    for family, names in sorted(families.items()):
        columns = (", ".join(name for name in sorted(names) if specs()[name].stepped == kind) for kind in (True, False))
        print(f"| [{family}](#{family.lower()}) | {' | '.join(columns)} |")
