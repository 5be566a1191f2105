"""A table of incidents: a start and an end in each row."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from akpca._base.notes import InputError, Note, Warn
from akpca._base.time import DAY, NO_TIME, SECOND, TimeKind
from akpca._base.words import shown
from akpca._tables.cells import NUMBER
from akpca._tables.clock import floats
from akpca._tables.formats.grid import split
from akpca._tables.formats.records import COMMENT, Lines, with_quoted_breaks
from akpca._tables.formats.stream import open_stream
from akpca._tables.options import ReadOptions
from akpca._tables.stamps import DATED, STAMP, Order, Stamps, read_stamps

_START = re.compile(r"(?i).*(?:start|begin).*|from|von|first")
_END = re.compile(r"(?i)(?:.*[^a-z])?(?:end|stop|finish).*|to|until|bis|last")
_DATE_OR_TIME = re.compile("(?i)date|day|time")
_ORDERS: dict[str, Order] = {"day first": "dmy", "month first": "mdy"}
_EXCEL_ORIGIN, _LAST_EXCEL_DAY = -25569 * DAY, 100_000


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
    rows = _rows(path)
    is_dated = time_kind in ("local", "zoned")
    top = next((i for i, row in enumerate(rows) if _named_columns(row)), None)
    header, rows = ([], rows) if top is None else (rows[top], rows[top + 1 :])
    columns = _named_columns(header) or _first_times(rows, STAMP if is_dated else NUMBER)
    if not columns:
        raise InputError(f"{path} shows no incidents. Give it the two columns start and end.")
    width = max(map(len, [header, *rows]))
    rows = [row + [""] * (width - len(row)) for row in rows]
    while top is None and not re.search(r"\d", rows[0][columns[0][0]]):
        header, *rows = rows
    names = [name.casefold() for name in header]
    if by and by.casefold() in names:
        rows = [row for row in rows if row[names.index(by.casefold())] == asset]
    elif by:
        warn(
            Note(
                f"{path} has no column {shown(by)}, so each of its incidents counts for each asset."
            )
        )

    starts, ends = ([" ".join(row[i] for i in group).strip() for row in rows] for group in columns)
    ends = [end or start for start, end in zip(starts, ends, strict=True)]
    cells = pl.Series(starts + ends, dtype=pl.String)
    times, _, is_zoned = (
        _dates(cells, path, time_kind, date_order) if is_dated else _numbers(cells, time_kind)
    )
    if (times == NO_TIME).any():
        raise InputError(f"{path}: {shown(cells[int(times.argmin())])} is no time. Correct it.")
    first, last = times.reshape(2, -1)
    if (last < first).any():
        start = shown(starts[(last < first).argmax()])
        raise InputError(f"{path}: the incident of {start} ends before it starts. Correct it.")
    has_no_clock = np.array([":" not in end for end in ends], bool)
    is_whole_day = is_dated & has_no_clock & (last % DAY == 0)
    return Incidents(first, last + (DAY - 1) * is_whole_day, is_zoned)


def _rows(path: str | Path) -> list[list[str]]:
    stream = open_stream(path)
    if next(stream.chunks(), b"").startswith(b"PK"):
        raise InputError(f"{path} is a workbook or an archive. Save the incidents as CSV.")
    batches = with_quoted_breaks(Lines(stream.name, None).of(stream.chunks()), None)
    texts = [text for batch in batches for text in batch.texts if not COMMENT.match(text)]
    separator = max("\t;,|", key=lambda mark: sum(mark in text for text in texts))
    rows = ([cell.strip() for cell in split(text, separator)] for text in texts)
    return [row for row in rows if any(row)]


def _named_columns(row: list[str]) -> list[list[int]]:
    """Those of the start, and those of the end: one each, or a date and a time."""
    groups = [[i for i, cell in enumerate(row) if name.fullmatch(cell)] for name in (_START, _END)]
    if not all(groups) or any(map(STAMP.fullmatch, row)):
        return []
    timed = [[i for i in group if _DATE_OR_TIME.search(row[i])] for group in groups]
    return [
        pair if len(pair) == 2 else group[:1] for pair, group in zip(timed, groups, strict=True)
    ]


def _first_times(rows: list[list[str]], pattern: re.Pattern[str]) -> list[list[int]]:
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


def _dates(
    cells: pl.Series, path: str | Path, time_kind: TimeKind | None, date_order: str
) -> Stamps:
    numbers = floats(cells)
    if len(cells) and (numbers < _LAST_EXCEL_DAY).all():
        return Stamps.local(
            _EXCEL_ORIGIN + np.round(numbers * DAY / SECOND).astype(np.int64) * SECOND
        )
    readings = {name: read_stamps(cells, DATED, order) for name, order in _ORDERS.items()}
    if len(cells) and not np.isnan(numbers).any() and NO_TIME in readings["day first"].times:
        return _numbers(cells, time_kind)._replace(is_zoned=True)
    valid = {name: stamps for name, stamps in readings.items() if NO_TIME not in stamps.times}
    first, *others = valid.values() or readings.values()
    if not valid or all(np.array_equal(first.times, other.times) for other in others):
        stamps = first
    elif date_order:
        stamps = valid[date_order]
    else:
        raise InputError(
            f"{path}: {shown(cells[0])} may have its day or its month first. "
            "Write the dates as 2024-03-31."
        )
    if time_kind == "local":  # which cannot be told from UTC, so go by the wall
        return Stamps.local(stamps.times + stamps.offsets)
    return stamps
