"""The Harris corner response, as OpenCV's `cornerHarris` defines it for float images."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conformance_golden._layers import Floats, average_pool, pad

_BAND = 2**17  # pixels


def harris(image: ArrayLike, block: int = 2, k: float = 0.04) -> Floats:
    """det(M) − k·trace(M)², where M sums the products of 3×3 Sobel gradients over a block."""
    image = np.asarray(image, np.float64)
    response, rows = np.empty(image.shape), max(_BAND // image[..., 0, :].size, 8 * block)
    for top in range(0, image.shape[2], rows):  # in bands, with margins that hide their own reflected edges
        first = max(top - 2 * block, 0)
        band = _response(image[..., first : top + rows + 2 * block, :], block, k)
        response[..., top : top + rows, :] = band[..., top - first : top - first + rows, :]
    return response


def _response(image: Floats, block: int, k: float) -> Floats:
    x = pad(image, (1, 1, 1, 1), "reflect")
    across = x[..., 2:] - x[..., :-2]
    down = x[..., 2:, :] - x[..., :-2, :]
    dx = (across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]) / (4 * block)
    dy = (down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]) / (4 * block)
    xx, xy, yy = (_block_sum(product, block) for product in (dx * dx, dx * dy, dy * dy))
    return xx * yy - xy * xy - k * (xx + yy) ** 2


def corners(response: ArrayLike, share: float = 0.01) -> NDArray[np.bool_]:
    """The pixels whose response is above a share of their image's peak."""
    response = np.asarray(response, np.float64)
    return np.asarray(response > share * response.max(axis=(-2, -1), keepdims=True))


def _block_sum(x: Floats, block: int) -> Floats:
    before, after = block // 2, (block - 1) // 2  # an even block reaches further up and to the left
    return average_pool(pad(x, (before, before, after, after), "reflect"), (block, block), (1, 1)) * block**2
