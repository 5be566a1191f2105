"""A table of incidents: a start and an end in each row."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from akpca._base.notes import InputError, Note, Warn
from akpca._base.time import DAY, NO_TIME, SECOND, TimeKind
from akpca._base.words import shown
from akpca._tables.base import EmptyTableError
from akpca._tables.cells import NUMBER
from akpca._tables.clock import EXCEL_ORIGIN, floats
from akpca._tables.formats.grid import Grid
from akpca._tables.formats.json_lines import with_keys
from akpca._tables.formats.stream import open_stream
from akpca._tables.infer.opening import open_sheet
from akpca._tables.names import NameFinder
from akpca._tables.options import ReadOptions
from akpca._tables.stamps import DATED, STAMP, Order, Stamps, read_stamps

_START = re.compile(r"(?i).*(?:start|begin).*|from|von|first")
_END = re.compile(r"(?i)(?:.*[^a-z])?(?:end|stop|finish).*|to|until|bis|last")
_DATE_OR_TIME = re.compile("(?i)date|day|time")
_ORDERS: dict[str, Order] = {"day first": "dmy", "month first": "mdy"}
_LAST_EXCEL_DAY = 100_000


class Incidents(NamedTuple):
    """In the table's own terms: nanoseconds or, if it has no time, the numbers of its rows."""

    starts: np.ndarray
    ends: np.ndarray
    is_zoned: bool = False  # else they are by the clock on the wall


def read_incidents(
    path: str | Path,
    options: ReadOptions,
    warn: Warn,
    *,
    time_kind: TimeKind | None,
    date_order: str = "",
    by: str | None = None,
    asset: str | None = None,
) -> Incidents:
    """For a table with this kind of time and order of dates.

    In a fleet, a column of the name `by` says whose each is.
    """
    try:
        sheet = with_keys(open_sheet(open_stream(path), ReadOptions()), 1)
    except EmptyTableError:
        warn(Note(f"{path} lists no incidents."))
        return Incidents(np.zeros(0, np.int64), np.zeros(0, np.int64))
    grid = Grid.joined([each.grid(np.arange(len(each.lines))) for each in sheet.pieces(True)])
    grid, names = grid.at(np.flatnonzero(~grid.is_empty.all(axis=1))), sheet.heading.unique_names
    is_dated = time_kind in ("local", "zoned")
    columns = _named_columns(names) or _first_times(grid, STAMP if is_dated else NUMBER)
    if not columns:
        raise InputError(f"{path} shows no incidents.", "Give it the two columns start and end.")
    rows = [grid.row(i) for i in range(len(grid))]
    if by and (key := NameFinder(names, str(path)).find(by)) is not None:
        rows = [row for row in rows if row[key] == asset]
    elif by:
        warn(Note(f"{path} has no column {shown(by)}, so each incident counts for every asset."))

    starts, ends = ([" ".join(row[i] for i in group).strip() for row in rows] for group in columns)
    ends = [end or start for start, end in zip(starts, ends, strict=True)]
    cells = pl.Series(starts + ends, dtype=pl.String)
    if stated := re.match(r"%([dm])", options.time_format or ""):
        date_order = "day first" if stated[1] == "d" else "month first"
    stamps = _dates(cells, path, date_order) if is_dated else _numbers(cells, time_kind)
    if time_kind == "local":  # which cannot be told from UTC, so go by the wall
        stamps = Stamps.local(stamps.times + stamps.offsets)
    if (stamps.times == NO_TIME).any():
        cell = cells[int(stamps.times.argmin())]
        raise InputError(f"{path}: {shown(cell)} is no time.", "Correct it.")
    first, last = stamps.times.reshape(2, -1)
    if (last < first).any():
        start = shown(starts[(last < first).argmax()])
        raise InputError(f"{path}: the incident of {start} ends before it starts.", "Correct it.")
    has_no_clock = np.array([":" not in end for end in ends], bool)
    is_whole_day = is_dated & has_no_clock & (last % DAY == 0)
    return Incidents(first, last + (DAY - 1) * is_whole_day, stamps.is_zoned)


def _named_columns(row: list[str]) -> list[list[int]]:
    """Those of the start, and those of the end: one each, or a date and a time."""
    groups = [[i for i, cell in enumerate(row) if name.fullmatch(cell)] for name in (_START, _END)]
    if not all(groups):
        return []
    timed = [[i for i in group if _DATE_OR_TIME.search(row[i])] for group in groups]
    return [
        pair if len(pair) == 2 else group[:1] for pair, group in zip(timed, groups, strict=True)
    ]


def _first_times(grid: Grid, pattern: re.Pattern[str]) -> list[list[int]]:
    rows = map(grid.row, range(len(grid)))
    found = ([i for i, cell in enumerate(row) if pattern.fullmatch(cell)] for row in rows)
    columns = next((columns for columns in found if len(columns) > 1), [])
    if pattern is STAMP and len(columns) == 4:
        return [columns[:2], columns[2:]]
    return [[i] for i in columns[:2]]


def _numbers(cells: pl.Series, time_kind: TimeKind | None) -> Stamps:
    numbers = floats(cells) * (SECOND if time_kind else 1)
    return Stamps.local(
        np.where(np.isnan(numbers), NO_TIME, np.nan_to_num(numbers).astype(np.int64))
    )


def _dates(cells: pl.Series, path: str | Path, date_order: str) -> Stamps:
    numbers = floats(cells)
    if len(cells) and (numbers < _LAST_EXCEL_DAY).all():
        return Stamps.local(
            EXCEL_ORIGIN + np.round(numbers * DAY / SECOND).astype(np.int64) * SECOND
        )
    readings = {name: read_stamps(cells, DATED, order) for name, order in _ORDERS.items()}
    if len(cells) and not np.isnan(numbers).any() and NO_TIME in readings["day first"].times:
        return _numbers(cells, "zoned")._replace(is_zoned=True)
    valid = {name: stamps for name, stamps in readings.items() if NO_TIME not in stamps.times}
    first, *others = valid.values() or readings.values()
    if not valid or all(np.array_equal(first.times, other.times) for other in others):
        return first
    if date_order:
        return valid[date_order]
    raise InputError(
        f"{path}: {shown(cells[0])} may have its day or its month first.",
        "Write the dates as 2024-03-31.",
    )
