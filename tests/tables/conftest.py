from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from akpca._base.batch import Batch
from akpca._base.notes import InputError
from akpca._tables import ReadOptions, Wanted, open_table
from akpca._tables.formats import stream


def trickle(data, step):
    """A live pipe that hands over a few bytes at a time."""
    for start in range(0, len(data), step):
        yield from (data[start : start + step], b"")


def read_all(source, gaps, wanted, options):
    notes = []
    with open_table(source, ReadOptions(**options), notes.append, wanted) as table:
        batches = [batch for file in table.files for batch in file.batches(gaps)]
    for batch in batches:
        assert batch.values.dtype == np.float64
        assert (
            batch.values.shape == batch.is_held.shape == (batch.n_rows, len(table.schema.columns))
        )
        assert len(batch.labels) == len(batch.extras) == len(batch.lines) == batch.n_rows > 0
    if not batches:
        raise InputError("no rows")
    whole = Batch.joined(batches)
    return SimpleNamespace(
        table=table,
        batch=whole,
        summary=" ".join(note.worded("<{}>".format) for note in table.descriptions),
        warned=" ".join(note.worded("<{}>".format) for note in notes),
        n_warnings=len(notes),
        columns=table.schema.names,
        roles=[column.role for column in table.schema.columns],
        values=whole.values,
        is_held=whole.is_held,
        times=whole.times.written() if whole.times else None,
        labels=[tuple(cells) for cells in whole.labels],
        lines=whole.lines.tolist(),
    )


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read a path, text or bytes to the end: as a file, or piped `step` bytes at a time."""
    path = tmp_path_factory.mktemp("tables") / "plant.csv"

    def read(content, *, gaps=True, step=None, wanted=None, **options):
        content, wanted = (
            content.encode() if isinstance(content, str) else content,
            wanted or Wanted(),
        )
        if not isinstance(content, bytes):
            return read_all(content, gaps, wanted, options)
        if step is None:
            path.write_bytes(content)
            return read_all(path, gaps, wanted, options)
        pipe = stream.Pipe("standard input", trickle(content, step))
        with mock.patch("akpca._tables.read.table.open_stream", return_value=pipe):
            return read_all("-", gaps, wanted, options)

    return read


@pytest.fixture
def wide(rng):
    times = pd.date_range("2024-03-04 21:00", periods=60, freq="10min", name="time")
    return pd.DataFrame(rng.normal(20, 3, size=(60, 3)).round(2), times, ["flow", "level", "heat"])
