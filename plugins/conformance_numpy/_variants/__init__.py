"""Other correct ways to compute. The suite must pass every one."""

from conformance_numpy._variants import floats, int8, sums, winograd  # noqa: F401
