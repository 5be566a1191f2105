"""Where the monitor's training rows come from: a file of their own, or the top of the table."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from akpca._cli.models import Naming, recording
from akpca._cli.terminal import say
from akpca._estimators.frames import Recording
from akpca._limits import MAX_TRAINING_CELLS
from akpca._tables import Block, ReadOptions, Table, open_table

DEFAULT_ROWS = 500


def from_file(path: Path, table: Table, reading: ReadOptions) -> tuple[Recording, Naming]:
    """The file's rows, and how it names its columns. `table` is given the same columns."""
    with open_table(path, reading, n_awaited=DEFAULT_ROWS) as training:
        say(*training.summaries)
        naming = Naming.of(training)
        naming.align(table, len(training.columns), training.name)
        rows = _joined(_gather(training.blocks(gaps=True), np.inf), training)
        say(f"Training on the {rows.n_rows:,} rows of {training.name}.")
        return recording(rows, training), naming if naming.names else Naming.of(table)


def from_top(table: Table, n_rows: int | None) -> tuple[Recording, Iterator[Block]]:
    """The first rows, and the blocks that follow them."""
    blocks = table.blocks(gaps=True)
    top = _joined(_gather(blocks, n_rows or DEFAULT_ROWS + 1), table)
    if n_rows is None:
        n_rows = DEFAULT_ROWS if top.n_rows > DEFAULT_ROWS else top.n_rows // 2
        say(
            f"Training on the first {n_rows:,} rows, taken to be normal. "
            "Choose others with --train ROWS or --train-file FILE."
        )
    elif top.n_rows < n_rows:
        raise ValueError(
            f"--train asks for {n_rows:,} rows, but {table.name} has only {top.n_rows:,}. "
            "Give a smaller number."
        )
    else:
        say(f"Training on the first {n_rows:,} rows.")
    rest = top.at(slice(n_rows, None))
    return recording(top.at(slice(n_rows)), table), chain([rest] if rest.n_rows else [], blocks)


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
    return Block.joined(blocks)
