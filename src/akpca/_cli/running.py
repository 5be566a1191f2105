"""`--running`: a SQL condition that says in which rows the machine is on."""

import re
import warnings
from itertools import islice, product

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Floats
from akpca._base.words import shown
from akpca._cli.legacy_rows import Block, Table
from akpca._tables.cells import Kind, declared_markers, kind_of, quantity_in
from akpca._tables.names import NameFinder

Types = tuple[type[pl.DataType], ...]

_TYPES: Types = pl.Float64, pl.Boolean, pl.String, pl.Datetime
_MOST_TRIALS = 256
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_ACROSS_ROWS = re.compile(
    r"(?i)\b(?:over|avg|sum|min|max|count|median|stddev\w*|quantile\w*|first|last|lag|lead) ?\("
    r"|\( ?select\b"
)
_TRUTHS = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}


class Running:
    """A row whose condition cannot be told counts as running: a dead sensor must not blind us."""

    def __init__(
        self, condition: str | None, table: Table, first_label: int, missing: tuple[str, ...]
    ) -> None:
        """The cells that it needs are carried among the labels, from `first_label` on."""
        self._condition, self._first_label = condition, first_label
        if condition is None:
            return
        if _ACROSS_ROWS.search(_QUOTED.sub("", condition)):
            raise self._refusal("it must judge each row by itself")
        try:
            self._expression = pl.sql_expr(condition)
        except pl.exceptions.PolarsError as error:
            raise self._refusal(error) from None
        finder = NameFinder(table.columns, table.name)
        places = {name: finder.find(name) for name in self._expression.meta.root_names()}
        self._variables = {name: place for name, place in places.items() if place is not None}
        self._carried = [name for name, place in places.items() if place is None]
        table.carry(self._carried, "--running")
        self._markers = declared_markers(missing)
        self._codes = [each.number for each in map(quantity_in, self._markers) if each]
        self._fitting = self._fitting_types(table.label_columns)

    def of(self, block: Block) -> Flags:
        if self._condition is None:
            return np.ones(block.n_rows, bool)
        columns = [
            pl.Series(name, block.values[:, i], nan_to_null=True)
            for name, i in self._variables.items()
        ]
        try:
            answers = self._answers(columns + self._carried_columns(block))
        except pl.exceptions.PolarsError as error:
            raise self._refusal(error) from None
        if answers.has_nulls():
            line = block.lines[answers.is_null().to_numpy().argmax()]
            warnings.warn(
                "--running cannot be told for some rows, as a value that it needs is missing or "
                f"no number. They count as running; the first is line {line}.",
                stacklevel=1,
            )
        return np.broadcast_to(answers.fill_null(True).to_numpy(), block.n_rows).copy()

    def _answers(self, columns: list[pl.Series]) -> pl.Series:
        return pl.DataFrame(columns).select(self._expression.cast(pl.Boolean)).to_series()

    def _carried_columns(self, block: Block) -> list[pl.Series]:
        """In the fitting types that lose the fewest cells."""
        readings = []
        for i, name in enumerate(self._carried):
            cells = pl.Series(name, block.labels[:, self._first_label + i].tolist(), pl.String)
            readings.append(self._in_every_type(cells, block))
        choices = [
            [each[dtype] for each, dtype in zip(readings, types, strict=True)]
            for types in self._fitting
        ]
        return min(choices, key=lambda columns: sum(column.null_count() for column in columns))

    def _in_every_type(self, cells: pl.Series, block: Block) -> dict[type[pl.DataType], pl.Series]:
        distinct = cells.unique().to_list()
        gaps = [
            cell for cell in distinct if kind_of(cell, self._markers) in (Kind.EMPTY, Kind.MISSING)
        ]
        numbers = cells.replace_strict(distinct, self._numbers(distinct), return_dtype=pl.Float64)
        return {
            pl.Float64: numbers.fill_nan(None),
            pl.Boolean: numbers.fill_nan(None).cast(pl.Boolean),
            pl.String: cells.replace(gaps, None),
            pl.Datetime: pl.Series(cells.name, block.times + block.offsets).cast(pl.Datetime("ns")),
        }

    def _numbers(self, cells: list[str]) -> Floats:
        quantities = zip(cells, map(quantity_in, cells), strict=True)
        numbers = [
            each.number if each else _TRUTHS.get(cell.lower(), np.nan) for cell, each in quantities
        ]
        return np.where(np.isin(numbers, self._codes), np.nan, numbers)

    def _fitting_types(self, labels: list[str]) -> list[Types]:
        """The condition itself shows whether a column is meant as numbers, text or the time."""
        numbers = [pl.Series(name, [1.0]) for name in self._variables]
        is_label = [name.casefold() in map(str.casefold, labels) for name in self._carried]
        possible = [_TYPES if flag else _TYPES[:-1] for flag in is_label]
        fitting, errors = [], []
        for types in islice(product(*possible), _MOST_TRIALS):
            others = [
                pl.Series(name, [1]).cast(dtype)
                for name, dtype in zip(self._carried, types, strict=True)
            ]
            try:
                self._answers(numbers + others)
                fitting.append(types)
            except pl.exceptions.PolarsError as error:
                errors.append(error)
        if not fitting:
            raise self._refusal(errors[0])
        return [types for types in fitting if pl.Datetime not in types] or fitting

    def _refusal(self, error: object) -> ValueError:
        cause = str(error).partition("\n")[0]
        return ValueError(
            f"--running {shown(self._condition or '')} is no condition on the table's columns "
            f"({cause}). Write it in SQL, as in: \"pump speed\" > 100 AND mode = 'auto'"
        )
