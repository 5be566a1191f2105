"""Reading and writing users' tables; docs/tables.md gives the rules."""

from akpca._tables.base import ReadOptions, TableError, printable
from akpca._tables.opening import open_table
from akpca._tables.output import TableWriter, open_output, refuse_overwriting
from akpca._tables.table import Block, Table

__all__ = [
    "Block",
    "ReadOptions",
    "Table",
    "TableError",
    "TableWriter",
    "open_output",
    "open_table",
    "printable",
    "refuse_overwriting",
]
