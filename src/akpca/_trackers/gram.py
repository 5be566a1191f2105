"""Products with a Gram matrix that is computed a tile at a time and never stored."""

import numpy as np

from akpca._arrays import TILE_CELLS, Floats, spans
from akpca._kernels import Kernel, Lifted

_STRIP_ROWS = 256  # an eighth of the rows at most, since a block on the diagonal is computed whole


def add_strip(kernel: Kernel, rows: Lifted, vectors: Floats, product: Floats, strip: slice) -> None:
    """Add to `vectors @ K` the share of a strip of K's upper triangle and of its mirror image."""
    for band in spans(strip.stop, min(max(len(rows) // 8, 128), _STRIP_ROWS), strip.start):
        left = rows[band]
        product[:, band] += vectors[:, band] @ kernel.block(left, left)
        for tile in spans(len(rows), TILE_CELLS // len(left), band.stop):
            values = kernel.block(left, rows[tile])
            product[:, tile] += vectors[:, band] @ values
            product[:, band] += vectors[:, tile] @ values.T


def gram_product(kernel: Kernel, rows: Lifted, vectors: Floats) -> Floats:
    """`vectors @ K`, for vectors of shape (n_vectors, n_rows)."""
    product = np.zeros_like(vectors)
    add_strip(kernel, rows, vectors, product, slice(0, len(rows)))
    return product
