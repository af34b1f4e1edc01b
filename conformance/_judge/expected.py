"""What one output may be."""

from dataclasses import dataclass

from conformance._formats import Floats

ELEMENT_SIGMAS = 16.0
RMS_SIGMAS = 2.0


@dataclass(frozen=True)
class Expected:
    golden: Floats
    below: Floats | float
    """How far under the golden each element may lie."""
    above: Floats | float
    sigma: Floats | float | None = None
    """Each element's standard error on the least accurate correct device. The RMS error is judged in these units."""
    mean_limit: float | None = None
    """The bound on the mean signed error."""
    has_corners: bool = False

    @classmethod
    def around(cls, golden: Floats, sigma: Floats) -> "Expected":
        limit = ELEMENT_SIGMAS * sigma
        return cls(golden, limit, limit, sigma)
