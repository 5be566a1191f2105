import warnings
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from akpca._tables import Block, ReadOptions, TableError, TableWarning, open_table, source, stream
from akpca._tables.times import all_written


def trickle(data, step):
    """A live pipe that hands over a few bytes at a time."""
    for start in range(0, len(data), step):
        yield from (data[start : start + step], b"")


def read_all(source, gaps, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TableWarning)
        with open_table(source, ReadOptions(**options)) as table:
            blocks = list(table.blocks(gaps=gaps))
    for block in blocks:
        assert block.values.dtype == np.float64
        assert {len(field) for field in block} == {block.n_rows} != {0}
    if not blocks:
        raise TableError("no rows")
    whole = Block.joined(blocks)
    return SimpleNamespace(
        table=table,
        summary=" ".join(table.summaries),
        warned=" ".join(str(warning.message) for warning in caught),
        columns=table.columns,
        values=whole.values,
        is_held=whole.is_held,
        times=all_written(whole.times, whole.offsets, table.time_kind),
        labels=[tuple(cells) for cells in whole.labels],
        lines=whole.lines.tolist(),
    )


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read a path, text or bytes to the end: as a file, or piped `step` bytes at a time."""
    path = tmp_path_factory.mktemp("tables") / "plant.csv"

    def read(content, *, gaps=True, step=None, **options):
        content = content.encode() if isinstance(content, str) else content
        if not isinstance(content, bytes):
            return read_all(content, gaps, options)
        if step is None:
            path.write_bytes(content)
            return read_all(path, gaps, options)
        pipe = stream.Pipe("standard input", trickle(content, step))
        with mock.patch.object(source, "open_stream", return_value=pipe):
            return read_all("-", gaps, options)

    return read
