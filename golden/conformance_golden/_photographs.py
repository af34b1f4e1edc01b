"""The sample photographs. photographs/CREDITS.md names their authors."""

from importlib.resources import files
from typing import Literal

import numpy as np
from numpy.typing import NDArray


def photograph(name: Literal["camera", "chelsea", "coffee"]) -> NDArray[np.uint8]:
    """`camera` as 1×1×512×512, or `chelsea` or `coffee` as 1×3×224×224 in RGB."""
    with files("conformance_golden").joinpath(f"photographs/{name}.npz").open("rb") as file:
        pixels: NDArray[np.uint8] = np.load(file)["pixels"]
    return pixels
