"""A run's alerts against what is known to have happened."""

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Indices
from akpca._base.batch import Batch
from akpca._base.notes import InputError
from akpca._base.time import SECOND, spoken_roughly, written
from akpca._base.words import counted, shown
from akpca._monitor.backtest import Alert, Backtest, runs_of, score_alerts
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.rows import Rows
from akpca._tables import Table, read_incidents
from akpca._tables.clock import floats

_WORDS = dict.fromkeys(("true", "yes", "attack", "anomaly", "fault", "broken", "abnormal"), "1")
_WORDS |= dict.fromkeys(("false", "no", "normal", "ok", "", "na", "nan"), "0")
_LISTED = 50


class Truth:
    """From a column of the table, or from a file of incidents. It keeps a few bytes a row."""

    def __init__(self, job: Job, table: Table, voice: Voice) -> None:
        self._column, self._time_kind = job.truth_column, table.time_kind
        self._incidents = job.truth_file and read_incidents(
            job.truth_file,
            job.reading,
            voice.warn,
            time_kind=table.time_kind,
            date_order=table.date_order,
            by=job.by,
            asset=voice.asset,
        )
        self._rows = [np.zeros((5, 0), np.int64)]

    def add(self, rows: Rows) -> None:
        times, zeros = rows.batch.times, np.zeros(rows.batch.n_rows, np.int64)
        stamps = (times.nanoseconds, times.offsets) if times else (zeros, zeros)
        flags = _read_flags(rows.batch, self._column) if self._column else zeros
        self._rows.append(np.array([*stamps, rows.numbers, flags, rows.is_running]))

    def judge(self, alerts: list[Alert]) -> tuple[Backtest, list[str]]:
        """Rows count this run's monitored ones. Returns the result, and the same in words."""
        *columns, flags, is_running = np.hstack(self._rows)
        monitored, kind = np.flatnonzero(is_running), self._time_kind
        times, offsets, numbers = (column[monitored] for column in columns)
        if self._incidents:
            starts, ends, is_zoned = self._incidents
            stamps = times if is_zoned else times + offsets
            bounds = _rows_of(starts, ends, stamps if kind else numbers)
        else:
            starts, ends = runs_of(flags).T
            firsts, lasts = monitored.searchsorted(starts), monitored.searchsorted(ends + 1) - 1
            bounds = np.column_stack([firsts, lasts])[firsts <= lasts]
        result = score_alerts(alerts, bounds, (times // 1000).view("m8[us]") if kind else None)

        def when(row: int) -> str:
            return written(times[row], offsets[row], kind) if kind else f"row {numbers[row]}"

        lines = [_headline(result, n_outside=len(starts) - len(bounds))]
        for incident in result.incidents[:_LISTED]:
            start, end, found_at, delay, time = incident
            verdict = "missed" if found_at is None else "found at once"
            if incident in result.already_in_alarm:
                verdict = "already in alarm"
            if delay:
                length = f" ({spoken_roughly(time.total_seconds() * SECOND)})" if time else ""
                verdict = f"found after {counted(delay, 'row')}{length}"
            lines.append(f"  {when(start)} to {when(end)}: {verdict}")
        if len(bounds) > _LISTED:
            lines.append(f"  and {len(bounds) - _LISTED:,} more")
        return result, lines


def _headline(result: Backtest, n_outside: int) -> str:
    rate = "" if result.false_per_week is None else f", {result.false_per_week:.3g} a week"
    outside = f" {n_outside:,} more lay outside the monitored rows." if n_outside else ""
    n_in_alarm = len(result.already_in_alarm)
    in_alarm = f"{n_in_alarm:,} already in alarm, " if n_in_alarm else ""
    return (
        f"Backtest: {result.n_found:,} of {counted(len(result.incidents), 'incident')} found, "
        f"{in_alarm}{result.n_missed:,} missed; "
        f"{counted(len(result.false_events), 'false event')}{rate}.{outside}"
    )


def _read_flags(batch: Batch, column: str) -> Flags:
    """A negative code says that a row was not labelled."""
    cells = pl.Series(batch.extras[:, batch.schema.extras.index(column)].tolist(), dtype=pl.String)
    numbers = floats(cells.str.to_lowercase().replace(_WORDS))
    if np.isnan(numbers).any():
        row = int(np.isnan(numbers).argmax())
        raise InputError(
            f"{shown(column)} holds {shown(cells[row])} on line {batch.lines[row]}.",
            "The column of {truth} should hold 0 for a normal row, and 1 in an incident.",
        )
    return numbers > 0


def _rows_of(starts: np.ndarray, ends: np.ndarray, places: np.ndarray) -> Indices:
    """The first and last row of each incident that has any. A brief one gets the row after it."""
    places, order = np.maximum.accumulate(places), np.argsort(starts, kind="stable")
    starts, ends = starts[order], ends[order]
    firsts, lasts = np.searchsorted(places, starts), np.searchsorted(places, ends, "right") - 1
    is_inside = (firsts < len(places)) & (lasts >= 0)
    firsts, lasts, starts = firsts[is_inside], lasts[is_inside], starts[is_inside]
    step = np.median(np.diff(places)) if len(places) > 1 else 0
    is_seen = (firsts <= lasts) | (places[firsts] - starts <= step)
    return np.column_stack([firsts, np.maximum(firsts, lasts)])[is_seen]
