import io
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from akpca._tables import ReadOptions, open_table


class Trickle(io.RawIOBase):
    """A pipe that hands over a few bytes at a time."""

    def __init__(self, data, step):
        self.source, self.step = io.BytesIO(data), step

    def read1(self, size):
        return self.source.read(min(size, self.step))


def read_all(source, gaps, options):
    with open_table(source, ReadOptions(**options)) as table:
        blocks = list(table.blocks(gaps=gaps))
    for block in blocks:
        assert block.values.dtype == np.float64
        assert block.values.flags.c_contiguous
        assert len(block.values) == len(block.labels) == len(block.lines) > 0
    return SimpleNamespace(
        table=table,
        columns=table.columns,
        values=np.vstack([block.values for block in blocks]),
        labels=[cells for block in blocks for cells in block.labels],
        lines=[int(line) for block in blocks for line in block.lines],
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
        with mock.patch.object(sys, "stdin", SimpleNamespace(buffer=Trickle(content, step))):
            return read_all("-", gaps, options)

    return read
