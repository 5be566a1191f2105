"""`--running`: a SQL condition that says in which rows the machine is on."""

import re
from itertools import islice, product

import numpy as np
import polars as pl

from akpca._arrays import Flags
from akpca._tables import Block, Table
from akpca._tables.base import shown
from akpca._tables.clock import floats
from akpca._tables.names import NameFinder

_TYPES = pl.Float64, pl.String, pl.Boolean
_ACROSS_ROWS = re.compile(
    r"(?i)\b(?:over|avg|sum|min|max|count|median|stddev\w*|quantile\w*|first|last|lag|lead) ?\("
    r"|\( ?select\b"
)
_MOST_TRIALS = 1000
_TRUTHS = {"true": "1", "on": "1", "yes": "1", "false": "0", "off": "0", "no": "0"}


class Running:
    """A row whose condition cannot be told counts as running: a dead sensor must not blind us."""

    def __init__(self, condition: str | None, table: Table, first_label: int) -> None:
        """The cells that it needs are carried among the labels, from `first_label` on."""
        self._condition, self._first_label = condition, first_label
        self.carried: list[str] = []
        if condition is None:
            return
        if _ACROSS_ROWS.search(condition):
            raise self._refusal(ValueError("it must judge each row by itself"))
        try:
            self._expression = pl.sql_expr(condition)
        except pl.exceptions.PolarsError as error:
            raise self._refusal(error) from None
        finder = NameFinder(table.columns, table.name)
        places = {name: finder.find(name) for name in self._expression.meta.root_names()}
        self._variables = {name: place for name, place in places.items() if place is not None}
        self.carried = [name for name, place in places.items() if place is None]
        table.carry(self.carried, "--running")
        self._types = self._fitting_types()

    def of(self, block: Block) -> Flags:
        if self._condition is None:
            return np.ones(block.n_rows, bool)
        columns = [
            pl.Series(name, block.values[:, i], nan_to_null=True)
            for name, i in self._variables.items()
        ]
        for i, (name, dtype) in enumerate(zip(self.carried, self._types, strict=True)):
            cells = pl.Series(name, block.labels[:, self._first_label + i].tolist(), pl.String)
            columns.append(_typed(cells, dtype))
        try:
            return np.broadcast_to(self._answers(columns), block.n_rows).copy()
        except pl.exceptions.PolarsError as error:
            raise self._refusal(error) from None

    def _answers(self, columns: list[pl.Series]) -> Flags:
        answers = pl.DataFrame(columns).select(self._expression.cast(pl.Boolean)).to_series()
        return answers.fill_null(True).to_numpy()

    def _fitting_types(self) -> tuple[type[pl.DataType], ...]:
        """The condition itself shows whether a column is meant as numbers or as text."""
        numbers = [pl.Series(name, [1.0]) for name in self._variables]
        errors = []
        for types in islice(product(_TYPES, repeat=len(self.carried)), _MOST_TRIALS):
            others = zip(self.carried, types, strict=True)
            try:
                self._answers(
                    numbers + [_typed(pl.Series(name, ["1"]), dtype) for name, dtype in others]
                )
            except pl.exceptions.PolarsError as error:
                errors.append(error)
            else:
                return types
        raise self._refusal(errors[0])

    def _refusal(self, error: Exception) -> ValueError:
        cause = str(error).partition("\n")[0]
        return ValueError(
            f"--running {shown(self._condition or '')} is no condition on the table's columns "
            f"({cause}). Write it in SQL, as in: \"pump speed\" > 100 AND mode = 'auto'"
        )


def _typed(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    if dtype is pl.String:
        return cells.replace("", None)
    numbers = floats(cells.str.to_lowercase().replace(_TRUTHS))
    return pl.Series(cells.name, numbers, nan_to_null=True).cast(dtype)
