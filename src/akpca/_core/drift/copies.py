"""Rows of the reference that are copies of each other.

A few copies may come from resampling or a join, and then new rows will not repeat them. They form a
cluster, which counts as one row. A row with many copies is a common value of discrete data.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Indices
from akpca._core.rows import Rows, is_sparse

_MOST_COPIES = 8  # a bootstrap hardly makes more
_FEWEST_CLUSTERS = 20  # more than the reference has stretches, so that none is left empty


class Clusters(NamedTuple):
    """Each array has one entry a row. Each row of a common value is a cluster of its own."""

    firsts: Indices  # the place of its cluster's first row
    sizes: Indices
    is_common: Flags

    @classmethod
    def of(cls, rows: Rows) -> Self:
        hashes = _hashes(rows)
        _, firsts, values, counts = np.unique(
            hashes, return_index=True, return_inverse=True, return_counts=True
        )
        is_common = counts[values] > min(_MOST_COPIES, len(hashes) // _FEWEST_CLUSTERS)
        firsts = np.where(is_common, np.arange(len(hashes)), firsts[values])
        return cls(firsts, np.where(is_common, 1, counts[values]), is_common)


def _hashes(rows: Rows) -> list[int]:
    if not is_sparse(rows):
        return [hash((row + 0.0).tobytes()) for row in rows]  # the sum turns −0 into 0
    cells = (slice(*ends) for ends in pairwise(rows.indptr))
    return [hash((rows.indices[row].tobytes(), rows.data[row].tobytes())) for row in cells]
