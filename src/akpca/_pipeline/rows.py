"""New rows on their way to the monitor, with what the pipeline knows about each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Flags, Indices
from akpca._base.batch import Batch


class Rows(NamedTuple):
    batch: Batch
    is_running: Flags
    follows_stop: Flags  # it is the first running row after a stop
    numbers: Indices  # in the table, from 1
    n_read: Indices  # how many rows of the table each stands for: 1, unless it is a mean

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        batches, *arrays = zip(*parts, strict=True)
        return Rows(Batch.joined(batches), *map(np.concatenate, arrays))

    def at(self, rows: slice | Flags) -> "Rows":
        flags = self.is_running[rows], self.follows_stop[rows]
        return Rows(self.batch.at(rows), *flags, self.numbers[rows], self.n_read[rows])

    @property
    def running(self) -> "Rows":
        is_all = np.count_nonzero(self.is_running) == len(self.is_running)
        return self if is_all else self.at(self.is_running)

    def name(self, row: int) -> str:
        """By its time or id, or else by its number."""
        return " ".join(self.batch.labels[row]) or f"row {self.numbers[row]}"
