"""Rows with missing values, for the commands that need complete rows."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from akpca._arrays import Floats
from akpca._cli.terminal import say
from akpca._core.subspace import Projection
from akpca._tables import Block, ReadOptions, Table


class Gaps:
    """They are an error unless the user expects them. Then they are skipped, and counted."""

    def __init__(self, skip: bool, reading: ReadOptions) -> None:
        self._are_expected = skip or bool(reading.missing)
        self._n_rows = 0
        self._by_column: Counter[str] = Counter()

    def blocks(self, table: Table) -> Iterator[Block]:
        for block in table.blocks(gaps=self._are_expected):
            missing = np.isnan(block.values)
            if missing.any():
                self._n_rows += int(missing.any(axis=1).sum())
                self._by_column.update(dict(zip(table.columns, missing.sum(axis=0), strict=True)))
            yield block

    def report(self) -> None:
        if self._n_rows:
            worst = (f"'{name}' ({n:,})" for name, n in self._by_column.most_common(3) if n)
            say(
                f"Rows skipped for a missing value: {self._n_rows:,}, most often in "
                f"{', '.join(worst)}. To keep more rows, --ignore such a column."
            )


def complete_rows(block: Block) -> Floats:
    return block.values[~np.isnan(block.values).any(axis=1)]


def scored(block: Block, score: Callable[[Floats], Projection]) -> list[Floats]:
    """The scores, T² and SPE of a block's rows, with NaN for those that have a gap."""
    answers = np.column_stack(score(complete_rows(block)))
    table = np.full((len(block.values), answers.shape[1]), np.nan)
    table[~np.isnan(block.values).any(axis=1)] = answers
    return [table]
