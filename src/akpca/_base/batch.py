"""`Batch`: all that passes from a table or a data frame to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.constraints import Mark
from akpca._base.time import Times

Cells = NDArray[np.object_]


class Role(StrEnum):
    """What a column is. It is decided once, where the rows enter, and no model guesses again."""

    SENSOR = "sensor"
    ANGLE = "angle"  # a direction in degrees, so 359 is next to 1
    POSSIBLE_ANGLE = "possible angle"  # a sensor, until it is seen to cross north smoothly
    FLAG = "flag"  # two states, as 0 and 1
    COUNTER = "counter"  # a row number, a clock or a running total, which no model should read


class Column(NamedTuple):
    name: str
    role: Role = Role.SENSOR
    unit: str = ""
    cell_unit: str = ""  # that its cells carry, as in "1.2 GiB"; later ones are converted to it
    # A slow tag: where it has no reading, its last one stands. None leaves it to each table.
    is_sparse: bool | None = None


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]  # of the values
    labels: tuple[str, ...] = ()  # columns of times and ids, which are copied to the results
    extras: tuple[str, ...] = ()  # other columns that the reader was asked to carry along
    has_names: bool = True  # False if the columns go by position, and their names are made up

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def has_role(self, role: Role) -> Flags:
        return np.array([column.role is role for column in self.columns], dtype=bool)


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive rows. Each array has an entry for each row."""

    schema: Schema
    values: Annotated[Floats, "rows", "columns", Mark.GAPS]  # NaN is a gap
    is_held: Annotated[Flags, "rows", "columns"]  # no new reading came, so the last one stands
    times: Times | None
    labels: Annotated[Cells, "rows", "labels"]  # as typed
    extras: Annotated[Cells, "rows", "extras"]  # as typed
    lines: Annotated[Indices, "rows"]  # in a text file, or else the row's number, from 1
    is_garbled: Annotated[Flags, "rows"]  # some of its gaps are cells that could not be read

    @classmethod
    def of(cls, schema: Schema, values: Floats, times: Times | None = None) -> Self:
        """For rows that come from no file."""
        no_cells = np.empty((len(values), 0), dtype=object)
        is_held = np.broadcast_to(False, values.shape)
        lines, is_garbled = np.arange(1, len(values) + 1), np.zeros(len(values), bool)
        return cls(schema, values, is_held, times, no_cells, no_cells, lines, is_garbled)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        filled = [batch for batch in batches if batch.n_rows] or batches[:1]
        if len(filled) == 1:
            return filled[0]
        times = [batch.times for batch in filled if batch.times is not None]
        return cls(
            filled[0].schema,
            np.concatenate([batch.values for batch in filled]),
            np.concatenate([batch.is_held for batch in filled]),
            Times.joined(times) if len(times) == len(filled) else None,
            np.concatenate([batch.labels for batch in filled]),
            np.concatenate([batch.extras for batch in filled]),
            np.concatenate([batch.lines for batch in filled]),
            np.concatenate([batch.is_garbled for batch in filled]),
        )

    @property
    def n_rows(self) -> int:
        return len(self.values)

    def at(self, rows: slice | Indices | Flags) -> Self:
        return replace(
            self,
            values=self.values[rows],
            is_held=self.is_held[rows],
            times=None if self.times is None else self.times.at(rows),
            labels=self.labels[rows],
            extras=self.extras[rows],
            lines=self.lines[rows],
            is_garbled=self.is_garbled[rows],
        )
