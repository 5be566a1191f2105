"""Matching a table's columns to those of a model."""

from typing import NamedTuple

from akpca._tables import Table


class Naming(NamedTuple):
    """What a model keeps of a table's columns, so that it can be matched to the next table."""

    names: list[str] | None
    units: list[str] | None

    @classmethod
    def of(cls, table: Table) -> "Naming":
        units = table.cell_units
        return cls(table.columns if table.has_header else None, units if any(units) else None)

    def align(self, table: Table, width: int, other: object) -> None:
        """Give the table the columns of `other`: by name if both have names, else by position."""
        if self.names and table.has_header:
            table.select(self.names, self.units)
        else:
            table.select_by_position(width, other)
