"""Matching a table's columns to those of a model that knows only their names."""

from typing import NamedTuple

from akpca._base.batch import Column, Role, Schema
from akpca._tables import Precedent, Table, Wanted


class Naming(NamedTuple):
    """What a model keeps of a table's columns, so that it can be matched to the next table."""

    names: list[str] | None
    units: list[str] | None  # that the cells carry

    @classmethod
    def of(cls, table: Table) -> "Naming":
        schema = table.schema
        units = [column.cell_unit for column in schema.columns]
        return cls(schema.names if schema.has_names else None, units if any(units) else None)

    def align(self, table: Table, width: int) -> None:
        """Give the table the model's columns: by name if both have names, else by position."""
        own = table.schema.names
        names = self.names or (own if len(own) == width else [f"x{i + 1}" for i in range(width)])
        roles = {column.name.casefold(): column.role for column in table.schema.columns}
        columns = tuple(
            Column(name, roles.get(name.casefold(), Role.SENSOR), cell_unit=unit)
            for name, unit in zip(names, self.units or [""] * width, strict=True)
        )
        table.adopt(Wanted(Precedent(Schema(columns, has_names=self.names is not None))))
