"""The one pass over a Gram matrix, which is computed a tile at a time and never stored."""

import numpy as np

from akpca._arrays import TILE_CELLS, Floats, spans
from akpca._core.kernels import Kernel, Lifted

# An eighth of the probes within these bounds, since a tile on the diagonal is computed whole.
_LOWEST_BAND, _HIGHEST_BAND = 128, 256


def gram_product(
    kernel: Kernel,
    vectors: Floats,
    rows: Lifted,
    probes: Lifted | None = None,
    strip: slice = slice(None),
) -> Floats:
    """`vectors @ K(rows, probes)`, for vectors of shape (n_vectors, n_rows).

    Without `probes` it is K(rows, rows), whose upper triangle serves for its mirror image too.
    `strip` then picks some rows of that triangle, and the products of all strips add up.
    """
    is_symmetric = probes is None
    probes = rows if probes is None else probes
    product = np.zeros((len(vectors), len(probes)), vectors.dtype)
    start, stop, _ = strip.indices(len(probes))
    for band in spans(stop, min(max(len(probes) // 8, _LOWEST_BAND), _HIGHEST_BAND), start):
        left = probes[band]
        if is_symmetric:
            product[:, band] += vectors[:, band] @ kernel.block(left, left)
        for tile in spans(len(rows), TILE_CELLS // len(left), band.stop if is_symmetric else 0):
            values = kernel.block(left, rows[tile])
            product[:, band] += vectors[:, tile] @ values.T
            if is_symmetric:
                product[:, tile] += vectors[:, band] @ values
    return product
