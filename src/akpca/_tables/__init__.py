"""Reading and writing users' tables; docs/tables.md gives the rules.

`formats` give a file's cells, `infer` turns a sample of them into a `ReadPlan`, and `read` carries
that out. In the order of use:

`ReadOptions`, `Wanted`, `Precedent`
    What the user said, what the caller needs, and what an earlier run settled.
`open_table` -> `Table` -> `TableFile.batches()`
    Each file gives all its rows, oldest first. The caller drops those that it has seen, and fills
    in the cells that are `is_held`, which are NaN here. Afterwards the file has its `unfinished`
    and `rejected` rows.
`has_column`, `split_by_asset` -> `Split` -> `AssetPart`
    A fleet's file as an input of `open_table` for each asset.
`rows_by_asset` -> `RawRows` -> `LiveTable.push`
    The same for a fleet on a pipe, row by row.
`read_incidents` -> `Incidents`
    A table of starts and ends.
`format_header`, `format_rows`, `open_output`, `refuse_overwriting`
    Results as CSV: as bytes to append, or into a file that is replaced on success.
"""

from akpca._tables.base import Decision, EmptyTableError
from akpca._tables.formats.stream import Content
from akpca._tables.options import Precedent, ReadOptions, Wanted
from akpca._tables.plan import ReadPlan
from akpca._tables.read.assets import (
    MAX_ASSETS,
    AssetPart,
    Input,
    RawRows,
    Split,
    has_column,
    rows_by_asset,
    split_by_asset,
)
from akpca._tables.read.file import TableFile
from akpca._tables.read.incidents import Incidents, read_incidents
from akpca._tables.read.live import LiveTable
from akpca._tables.read.table import Outline, Table, open_table
from akpca._tables.write import (
    TableWriter,
    format_header,
    format_rows,
    open_output,
    refuse_overwriting,
)

__all__ = [
    "MAX_ASSETS",
    "AssetPart",
    "Content",
    "Decision",
    "EmptyTableError",
    "Incidents",
    "Input",
    "LiveTable",
    "Outline",
    "Precedent",
    "RawRows",
    "ReadOptions",
    "ReadPlan",
    "Split",
    "Table",
    "TableFile",
    "TableWriter",
    "Wanted",
    "format_header",
    "format_rows",
    "has_column",
    "open_output",
    "open_table",
    "read_incidents",
    "refuse_overwriting",
    "rows_by_asset",
    "split_by_asset",
]
