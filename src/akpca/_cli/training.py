"""Where the monitor's training rows come from: a file of their own, or the top of the table."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from akpca._arrays import Floats
from akpca._cli.models import align, names_in
from akpca._cli.terminal import say
from akpca._limits import MAX_TRAINING_CELLS
from akpca._tables import Block, ReadOptions, Table, open_table

DEFAULT_ROWS = 500


def from_file(path: Path, table: Table, reading: ReadOptions) -> tuple[Floats, list[str] | None]:
    """The file's rows, and its columns' names. `table` is given the same columns."""
    with open_table(path, reading) as training:
        say(training.summary)
        align(table, names_in(training), len(training.columns), training.name)
        rows = _joined(_gather(training.blocks(gaps=True), np.inf), training).values
        say(f"Training on the {len(rows):,} rows of {training.name}.")
        return rows, names_in(training) or names_in(table)


def from_top(table: Table, n_rows: int | None) -> tuple[Floats, Iterator[Block]]:
    """The first rows, and the blocks that follow them."""
    blocks = table.blocks(gaps=True)
    top = _joined(_gather(blocks, n_rows or DEFAULT_ROWS + 1), table)
    if n_rows is None:
        n_rows = DEFAULT_ROWS if len(top.values) > DEFAULT_ROWS else len(top.values) // 2
        say(
            f"Training on the first {n_rows:,} rows, taken to be normal. "
            "Choose others with --train ROWS or --train-file FILE."
        )
    elif len(top.values) < n_rows:
        raise ValueError(
            f"--train asks for {n_rows:,} rows, but {table.name} has only {len(top.values):,}. "
            "Give a smaller number."
        )
    else:
        say(f"Training on the first {n_rows:,} rows.")
    rest = Block(top.values[n_rows:], top.labels[n_rows:], top.lines[n_rows:])
    return top.values[:n_rows], chain([rest] if len(rest.values) else [], blocks)


def _gather(blocks: Iterator[Block], n_rows: float) -> list[Block]:
    gathered, count = [], 0
    for block in blocks:
        gathered.append(block)
        count += len(block.values)
        if count >= n_rows:
            break
        if count * block.values.shape[1] > MAX_TRAINING_CELLS:
            raise ValueError(
                f"The training rows hold more than the limit of {MAX_TRAINING_CELLS:,} values. "
                "Train on a shorter stretch: a few thousand rows are plenty."
            )
    return gathered


def _joined(blocks: list[Block], table: Table) -> Block:
    if not blocks:
        raise ValueError(f"{table.name} has no rows to train on.")
    return Block(
        np.vstack([block.values for block in blocks]),
        [label for block in blocks for label in block.labels],
        np.concatenate([block.lines for block in blocks]),
    )
