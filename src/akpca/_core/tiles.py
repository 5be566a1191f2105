"""The one pass over a Gram matrix, which is computed a tile at a time and never stored."""

from collections.abc import Callable
from functools import reduce
from operator import add

import numpy as np

from akpca._base.arrays import TILE_CELLS, Floats, spans
from akpca._base.progress import report
from akpca._base.threads import map_on_threads
from akpca._core import native
from akpca._core.kernels import PRODUCT, Kernel, Lifted, Rbf
from akpca._core.rows import (
    Array,
    beside,
    in_precision,
    is_on_host,
    namespace,
    precision_of,
    tile_cells,
)

# A band has an eighth of the probes, within these bounds. Taller ones would waste work, since a
# tile on the diagonal is computed whole.
_LOWEST_BAND, _HIGHEST_BAND = 128, 256
_SHARED_CELLS = 1_500_000  # a smaller pass is too short to gain from threads
_FACTORED_ROWS = 3000
_WIDEST_FUSED = 256  # features or vectors. Past this, BLAS's own products are quicker.


def gram_product(
    kernel: Kernel,
    vectors: Array,
    rows: Lifted,
    probes: Lifted | None = None,
    strip: slice | None = None,
    *,
    stage: str = "",
) -> Array:
    """`vectors @ K(rows, probes)`, for vectors of shape (n_vectors, n_rows).

    Without `probes` it is K(rows, rows), whose upper triangle serves for its mirror image too.
    `strip` then picks some rows of that triangle, and the products of all strips add up.
    The work is done where the rows lie and in their precision. The result is on the vectors'
    device. A whole symmetric pass can report its progress, under the name `stage`.
    """
    given, is_symmetric, xp = vectors, probes is None, namespace(rows.factors)
    vectors = in_precision(beside(vectors, rows.factors), precision_of(rows.factors))
    others = rows if probes is None else probes
    if kernel.is_linear and strip is None and len(rows) > _FACTORED_ROWS:
        return beside((vectors @ rows.factors) @ others.factors.T, given)

    def of_band(band: slice) -> Array:
        """A band's part of the product: its own columns and, by symmetry, all later ones."""
        left = others[band]
        if not is_symmetric:
            parts = (vectors[:, tile] @ kernel.block(left, rows[tile]).T for tile in tiles(0))
            return reduce(add, parts)
        own, later = vectors[:, band] @ kernel.block(left, left), []
        for tile in tiles(band.stop):
            values = kernel.block(left, rows[tile])
            own += vectors[:, tile] @ values.T
            later.append(vectors[:, band] @ values)
        return xp.concat([own, *later], axis=1)

    def tiles(start: int) -> list[slice]:
        return list(spans(len(rows), cells // min(height, len(others)), start))

    cells = tile_cells(rows.factors)
    height = min(max(len(others) // 8, _LOWEST_BAND), _HIGHEST_BAND) * int(
        (cells / TILE_CELLS) ** 0.5
    )
    start, stop, _ = (strip or slice(None)).indices(len(others))
    bands = list(spans(stop, height, start))
    is_shared = (
        (stop - start) * len(rows) > _SHARED_CELLS and is_on_host(vectors) and not kernel.can_fail
    )
    product = xp.zeros((vectors.shape[0], len(others)), dtype=xp.float64, device=vectors.device)
    # The parts are added in order, so the sum does not depend on the number of threads.
    run = map_on_threads if is_shared else map
    multiply_band = _fuse(kernel, vectors, rows, probes) or of_band
    for part, band in zip(run(multiply_band, bands), bands, strict=True):
        product[:, band.start : band.start + part.shape[1]] += part
        if stage:  # the triangle that is left shrinks with the square of its side
            report(stage, len(rows) ** 2 - (len(rows) - band.stop) ** 2, len(rows) ** 2)
    return beside(product, given)


def _fuse(
    kernel: Kernel, vectors: Array, rows: Lifted, probes: Lifted | None
) -> Callable[[slice], Floats] | None:
    """The same as `of_band`, compiled: a tile is then used while it is in the nearest cache."""
    sides = [rows] if probes is None else [rows, probes]
    is_dense = all(isinstance(side.factors, np.ndarray) for side in sides)
    if native.instruction_set is None or not kernel.is_radial or not is_dense:
        return None
    if max(len(kernel.anchor), len(vectors)) > _WIDEST_FUSED:
        return None
    if isinstance(kernel, Rbf) and not all(len(side.far_rows) for side in sides):
        branch, operands, precision = PRODUCT, [side.factors for side in sides], vectors.dtype
    else:
        branch, operands, precision = kernel.branch, [side.points for side in sides], np.float64
    vectors, own, *others = (
        np.require(each, precision, ["C", "A"]) for each in (vectors, *operands)
    )

    def multiply_band(band: slice) -> Floats:
        product = np.zeros((len(vectors), (band.stop if others else len(own)) - band.start))
        arrays, settings = (vectors, own, others[0] if others else None), (branch, kernel.gamma)
        native.engine.multiply_band(
            native.instruction_set, *arrays, *settings, band.start, band.stop, product
        )
        return product

    return multiply_band
