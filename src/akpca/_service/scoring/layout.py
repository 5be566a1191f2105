"""An asset's columns, and the way from its records to batches."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._base.batch import Batch, Role, Schema
from akpca._base.notes import InputError, Note, Warn
from akpca._base.time import SECOND, TimeKind, Times
from akpca._base.words import shown
from akpca._service import limits
from akpca._service.records import Cell, Record
from akpca._tables import ReadOptions
from akpca._tables.cells import STATES, Kind, declared_markers, kind_of, quantity_in
from akpca._tables.names import NameFinder
from akpca._tables.sentinels import is_code_beside, is_sure_code
from akpca._tables.units import factor

_SMALLEST_CODE = 999  # that a lone reading can be told to be
_BATCH_CELLS = 500_000
_ABSENT = object()


class Layout:
    """It is the `Outline` of a table that has no file. It keeps nothing of the rows it converts."""

    name, date_order, is_order_sure = "the rows", "", False

    def __init__(
        self,
        schema: Schema,
        options: ReadOptions,
        is_zoned: bool,
        step: float,
        ranges: list[list[float]] | None,  # each column's lowest and highest first reading
        left_out: list[str],
    ) -> None:
        self.schema, self.step, self._options, self._ranges = schema, step, options, ranges
        self.time_kind: TimeKind | None = "zoned" if is_zoned else "local"
        self.is_sparse: Flags = np.array([bool(column.is_sparse) for column in schema.columns])
        self._names, self._left_out = schema.names, left_out
        self._keys = list(dict.fromkeys([*schema.names, *schema.extras]))
        self._exact = frozenset(self._keys)
        self._spellings: dict[str, str | None] = dict.fromkeys(left_out) | {
            k: k for k in self._keys
        }
        self._markers = declared_markers(options.missing)
        self._codes = [each.number for each in map(quantity_in, self._markers) if each]

    def to_json(self) -> dict[str, Any]:
        facts = {"step": self.step, "ranges": self._ranges, "left_out": self._left_out}
        return {"is_zoned": self.time_kind == "zoned", **facts}

    @property
    def n_keys(self) -> int:
        return len(self._keys)

    @property
    def most_rows(self) -> int:
        """That should be gathered for one batch."""
        return _BATCH_CELLS // (1 + self.n_keys)

    def select(self, record: Record, warn: Warn) -> Record:
        """With only the cells that are used, under the model's spelling of their names."""
        if record.cells.keys() <= self._exact:
            return record
        pairs = ((self._spell(name, warn), cell) for name, cell in record.cells.items())
        return record._replace(cells={name: cell for name, cell in pairs if name is not None})

    def batch_of(self, rows: Sequence[Record], warn: Warn) -> Batch:
        """Of rows that have been selected, and joined into scans."""
        cells: list[list[Any]] = [[row.cells.get(n, _ABSENT) for n in self._names] for row in rows]
        is_held = np.zeros((len(rows), len(self._names)), bool)
        is_garbled = np.array([not row.cells for row in rows])
        for i, (row, own) in enumerate(zip(rows, cells, strict=True)):
            for j, cell in enumerate(own):
                if isinstance(cell, str):
                    own[j], is_bad = self._read_text(cell, j, warn)
                    is_garbled[i] |= is_bad
                elif not isinstance(cell, float):
                    own[j] = math.nan
                    is_held[i, j] = cell is _ABSENT if row.form == "scan" else self.is_sparse[j]
        values = self._drop_codes(np.array(cells, float), warn)
        extras = np.empty((len(rows), len(self.schema.extras)), object)
        for j, name in enumerate(self.schema.extras):
            extras[:, j] = [_as_text(row.cells.get(name)) for row in rows]
        lines, labels = np.arange(1, len(rows) + 1), extras[:, :0]
        times = times_of(rows, is_zoned=self.time_kind == "zoned")
        return Batch(self.schema, values, is_held, times, labels, extras, lines, is_garbled)

    def _spell(self, name: str, warn: Warn) -> str | None:
        if name in self._spellings:
            return self._spellings[name]
        if len(self._spellings) > 2 * limits.MAX_SENSORS:  # a sender that makes names up
            return None
        place = None
        with suppress(InputError):  # it could be either of two
            place = NameFinder(self._keys, self.name).find(name)
        if place is None:
            fact = f"{shown(name)} is not monitored, since the training rows lacked it."
            warn(Note(fact, "To use it, retrain on a stretch that has it."))
        return self._spellings.setdefault(name, None if place is None else self._keys[place])

    def _read_text(self, text: str, place: int, warn: Warn) -> tuple[float, bool]:
        """The number, and whether the text was meant to hold one and does not."""
        column, quantity = self.schema.columns[place], quantity_in(text)
        if column.role is Role.FLAG and text.strip().lower() in STATES:
            return STATES[text.strip().lower()], False
        if quantity and quantity.doubtful_mark in ("", self._options.decimal or "."):
            if scale := factor(quantity.unit, column.cell_unit or quantity.unit):
                return quantity.number * scale, False
        elif kind_of(text, self._markers) in (Kind.EMPTY, Kind.MISSING):
            return math.nan, False
        fact = f"{shown(column.name)} has values that are no numbers. They count as gaps."
        warn(Note(fact, "Check the sender, or {missing} and {decimal}."))
        return math.nan, True

    def _drop_codes(self, values: Floats, warn: Warn) -> Floats:
        if self._codes:
            values[np.isin(values, self._codes)] = np.nan
        for i, j in zip(*np.nonzero(np.abs(values) >= _SMALLEST_CODE), strict=True):
            if self._is_code(float(values[i, j]), int(j)):
                fact = f"{values[i, j]:g} in {shown(self._names[j])} is taken for a missing value."
                warn(Note(fact))
                values[i, j] = np.nan
        return values

    def _is_code(self, value: float, place: int) -> bool:
        low, high = (ends[place] for ends in self._ranges) if self._ranges else (math.nan,) * 2
        if math.isnan(low):
            return value < 0 and is_sure_code(value)
        is_near = abs(value - min(max(value, low), high)) <= abs(value) / 2
        return not is_near and is_code_beside(value, low, high)


def times_of(rows: Sequence[Record], *, is_zoned: bool = True) -> Times:
    """Where only some stamps have a zone, only the clock on the wall compares."""
    if is_zoned and all(row.stamp.offset is not None for row in rows):
        times, offsets = np.array([row.stamp for row in rows], np.int64).T
        return Times(times, offsets * SECOND, "zoned")
    times = np.array([row.stamp.on_the_wall for row in rows], np.int64)
    return Times(times, np.zeros(len(rows), np.int64), "local")


def _as_text(cell: Cell) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else cell or ""
