"""`python -m conformance_numpy` lists the variants and faults."""

from conformance_numpy import FAULTS, VARIANTS

for option, entries in (("variant", VARIANTS), ("fault", FAULTS)):
    for entry in entries.values():
        kind = f"{entry.kind}, advisory" if entry.advisory else entry.kind
        print(f"{option}={entry.name} ({kind}; {', '.join(entry.profiles)})\n    {entry.description}")
