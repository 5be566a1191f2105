"""The CSV that commands write: its header, and a loop that answers each block of a table."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from akpca._base.arrays import spans
from akpca._cli.legacy_rows import Table
from akpca._cli.run import Run
from akpca._cli.terminal import progress
from akpca._tables import open_output

_STEP_ROWS = 2000  # a signal waits for the end of a step


def projection_columns(n_components: int) -> list[str]:
    return [*(f"pc{i + 1}" for i in range(n_components)), "t2", "spe"]


def write_results(
    run: Run,
    table: Table,
    blocks: Iterable[Any],
    answer: Callable[[Any], Sequence[np.ndarray]],
    columns: Sequence[str],
    output: Path | None,
    after_step: Callable[[], None] = lambda: None,
) -> None:
    labels = [f"input_{name}" if name.lower() in columns else name for name in table.label_columns]
    with (
        run.saving(can_be_read_again=table.fraction_read is not None),
        run.ending_on_closed_pipe(),
        open_output(output, [*labels, *columns]) as writer,
        progress("Reading", writes_to_stdout=output is None) as advance,
        run.stoppable(),
    ):
        for block in blocks:
            for step in map(block.at, spans(block.n_rows, _STEP_ROWS)):
                with run.step():
                    writer.write(step.labels[:, : len(labels)], answer(step))
                    after_step()
                advance(step.n_rows, table.fraction_read)
