"""Rows on their way to becoming a `Batch`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.time import Nanoseconds


class Block(NamedTuple):
    """Consecutive rows of a table. Each field has an entry for each row."""

    values: Floats  # NaN is a gap
    is_held: Flags  # like `values`: there was no new reading, so the last one stands
    times: Nanoseconds  # NO_TIME if the table has no clock
    offsets: Nanoseconds  # from UTC to the clock on the wall
    labels: NDArray[np.object_]  # the cells of the labels and then the extras, as typed
    lines: Indices  # in a text file, or the row's number in another, from 1
    tags: Indices  # for single readings, the column of the schema; negative for none
    is_garbled: Flags  # as in a `Batch`

    @property
    def n_rows(self) -> int:
        return len(self.times)

    def at(self, rows: slice | Indices | Flags) -> "Block":
        return Block._make(field[rows] for field in self)

    @staticmethod
    def joined(blocks: Sequence["Block"]) -> "Block":
        filled = [block for block in blocks if block.n_rows] or blocks[:1]
        return Block(*map(np.concatenate, zip(*filled, strict=True))) if filled[1:] else filled[0]
