"""Where rows come from. A source gives each asset its arrivals, in order."""

from collections import Counter
from typing import NamedTuple

from akpca._base.batch import Batch
from akpca._base.notes import InputError
from akpca._pipeline.sources.identity import FileRecord, Given
from akpca._tables import Table


class Skipped(NamedTuple):
    """A file that an earlier run has read, and that has not changed."""

    record: FileRecord


class Opened(NamedTuple):
    """The columns are known. It comes before the first rows."""

    table: Table


class Began(NamedTuple):
    """The next rows come from another file or pipe."""

    name: str
    given: Given
    is_pipe: bool
    rejected: Counter[str]  # by reason. The reader goes on counting in it.


class Ended(NamedTuple):
    """That file has been read to its end."""

    unfinished: Batch | None = None  # a last line that may still be being written


class Failed(NamedTuple):
    """This asset's rows cannot be read, though those of the others can."""

    error: InputError
    n_rows: int


Arrival = Skipped | Opened | Began | Batch | Ended | Failed
