"""Reading and writing users' tables; docs/tables.md gives the rules.

A `stream` of bytes is opened as a `sheet` of cells. A `sample` of those gives each column its part
(`roles`, `timing`, `long_form`). Then `rows` reads them all, `shapes` puts them oldest first, and
`table` joins the files.
"""

from akpca._tables.base import TableError, TableWarning, printable
from akpca._tables.block import Block
from akpca._tables.options import ReadOptions
from akpca._tables.output import TableWriter, open_output, refuse_overwriting
from akpca._tables.table import Table, open_table

__all__ = [
    "Block",
    "ReadOptions",
    "Table",
    "TableError",
    "TableWarning",
    "TableWriter",
    "open_output",
    "open_table",
    "printable",
    "refuse_overwriting",
]
