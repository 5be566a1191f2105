"""The SQL condition that says in which rows the machine is on."""

import re
from itertools import islice, product

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Floats
from akpca._base.batch import Batch, Schema
from akpca._base.notes import InputError, Note, Warn
from akpca._base.words import shown
from akpca._tables.cells import Kind, declared_markers, kind_of, quantity_in
from akpca._tables.names import NameFinder

Types = tuple[type[pl.DataType], ...]

_TYPES: Types = pl.Float64, pl.Boolean, pl.String, pl.Datetime
_MOST_TRIALS = 256  # of ways to type the columns: all of them, for up to four columns
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_ACROSS_ROWS = re.compile(
    r"(?i)\b(?:over|avg|sum|min|max|count|median|stddev\w*|quantile\w*|first|last|lag|lead) ?\("
    r"|\( ?select\b"
)
_TRUTHS = {"true": 1.0, "on": 1.0, "yes": 1.0, "false": 0.0, "off": 0.0, "no": 0.0}


class Running:
    """A row whose condition cannot be told counts as running: a dead sensor must not blind us."""

    def __init__(self, condition: str | None, missing: tuple[str, ...], warn: Warn) -> None:
        self._condition, self._warn, self._has_warned = condition or None, warn, False
        self.columns: list[str] = []  # that the condition names
        if not condition:
            return
        if _ACROSS_ROWS.search(_QUOTED.sub("", condition)):
            raise self._refusal("it must judge each row by itself")
        try:
            self._expression = pl.sql_expr(condition)
        except pl.exceptions.PolarsError as error:
            raise self._refusal(error) from None
        self.columns = list(dict.fromkeys(self._expression.meta.root_names()))
        self._markers = declared_markers(missing)
        self._codes = [each.number for each in map(quantity_in, self._markers) if each]

    def check(self) -> None:
        """Before any row has come: whether some types of its columns would make sense of it."""
        n_ways = len(_TYPES) ** len(self.columns)
        if self._condition is not None and n_ways <= _MOST_TRIALS:
            self.bind(Schema((), labels=tuple(self.columns), extras=tuple(self.columns)))

    def bind(self, schema: Schema) -> None:
        """The reader has carried those of its columns that are no variables among the extras."""
        if self._condition is None:
            return
        finder, extras = NameFinder(schema.names, "the table"), schema.extras
        self._extras = {name: extras.index(name) for name in self.columns if name in extras}
        self._variables = {name: finder.find(name) for name in self.columns if name not in extras}
        self._fitting = self._fitting_types(self._condition, schema.labels)

    def judge(self, batch: Batch) -> Flags:
        if self._condition is None:
            return np.ones(batch.n_rows, bool)
        variables = [
            pl.Series(name, batch.values[:, i], nan_to_null=True)
            for name, i in self._variables.items()
        ]
        try:
            answers = self._evaluate(variables + self._type_extras(batch))
        except pl.exceptions.PolarsError as error:
            raise self._refusal(error) from None
        if answers.has_nulls() and not self._has_warned:
            line, self._has_warned = batch.lines[answers.is_null().to_numpy().argmax()], True
            self._warn(
                Note(
                    "For some rows it cannot be told whether the machine runs, as a value is "
                    f"missing or no number. They count as running; the first is line {line}."
                )
            )
        return np.broadcast_to(answers.fill_null(True).to_numpy(), batch.n_rows).copy()

    def _evaluate(self, columns: list[pl.Series]) -> pl.Series:
        return pl.DataFrame(columns).select(self._expression.cast(pl.Boolean)).to_series()

    def _type_extras(self, batch: Batch) -> list[pl.Series]:
        """In the fitting types that lose the fewest cells."""
        readings = [
            self._in_every_type(pl.Series(name, batch.extras[:, i].tolist(), pl.String), batch)
            for name, i in self._extras.items()
        ]
        choices = [
            [each[dtype] for each, dtype in zip(readings, types, strict=True)]
            for types in self._fitting
        ]
        return min(choices, key=lambda columns: sum(column.null_count() for column in columns))

    def _in_every_type(self, cells: pl.Series, batch: Batch) -> dict[type[pl.DataType], pl.Series]:
        distinct = cells.unique().to_list()
        gaps = [
            cell for cell in distinct if kind_of(cell, self._markers) in (Kind.EMPTY, Kind.MISSING)
        ]
        numbers = cells.replace_strict(distinct, self._numbers(distinct), return_dtype=pl.Float64)
        times = batch.times.on_the_wall if batch.times else [None] * batch.n_rows
        return {
            pl.Float64: numbers.fill_nan(None),
            pl.Boolean: numbers.fill_nan(None).cast(pl.Boolean),
            pl.String: cells.replace(gaps, None),
            pl.Datetime: pl.Series(cells.name, times).cast(pl.Datetime("ns")),
        }

    def _numbers(self, cells: list[str]) -> Floats:
        quantities = zip(cells, map(quantity_in, cells), strict=True)
        numbers = [
            each.number if each else _TRUTHS.get(cell.lower(), np.nan) for cell, each in quantities
        ]
        return np.where(np.isin(numbers, self._codes), np.nan, numbers)

    def _fitting_types(self, condition: str, labels: tuple[str, ...]) -> list[Types]:
        """The condition itself shows whether a column is meant as numbers, text or the time."""
        numbers = [pl.Series(name, [1.0]) for name in self._variables]
        is_label = [name.casefold() in map(str.casefold, labels) for name in self._extras]
        possible = [_TYPES if flag else _TYPES[:-1] for flag in is_label]
        fitting, errors = [], []
        for types in islice(product(*possible), _MOST_TRIALS):
            others = [
                pl.Series(name, [1]).cast(dtype)
                for name, dtype in zip(self._extras, types, strict=True)
            ]
            try:
                self._evaluate(numbers + others)
                fitting.append(types)
            except pl.exceptions.PolarsError as error:
                errors.append(error)
        if not fitting:
            raise self._refusal(errors[0])
        if any(text.strip("'").lower() in _TRUTHS for text in re.findall("'[^']*'", condition)):
            fitting.sort(key=lambda types: -types.count(pl.String))  # as in mode = 'ON'
        return [types for types in fitting if pl.Datetime not in types] or fitting

    def _refusal(self, error: object) -> InputError:
        cause = str(error).partition("\n")[0]
        return InputError(
            f"{shown(self._condition or '')} is no condition on the table's columns ({cause}).",
            "Check {running}. Write it in SQL, as in: \"pump speed\" > 100 AND mode = 'auto'",
        )
