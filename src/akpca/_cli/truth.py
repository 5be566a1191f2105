"""`--truth`: a run's events against what is known to have happened."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Indices
from akpca._base.time import SECOND, spoken, written
from akpca._base.words import counted, shown
from akpca._cli.ledger import Notice
from akpca._cli.legacy_rows import Block, Table, warn
from akpca._cli.request import Request
from akpca._monitor.backtest import Backtest, runs_of, score_alerts
from akpca._tables import read_incidents
from akpca._tables.clock import floats

_WORDS = dict.fromkeys(("true", "yes", "attack", "anomaly", "fault", "broken", "abnormal"), "1")
_WORDS |= dict.fromkeys(("false", "no", "normal", "ok", "", "na", "nan"), "0")
_LISTED = 50


class Truth:
    """It keeps a few bytes for each row."""

    def __init__(self, request: Request, table: Table) -> None:
        self._table, self._name, self._incidents = table, request.truth or "", None
        if request.truth_file:
            self._incidents = read_incidents(
                request.truth_file,
                request.reading,
                warn,
                time_kind=table.time_kind,
                date_order=table.date_order[0],
                by=request.by,
                asset=request.asset,
            )
        else:
            table.carry([self._name], "--truth")
        self._rows = [np.zeros((5, 0), np.int64)]
        self._calls: list[tuple[int, str]] = []

    def add(self, block: Block, numbers: Indices, is_running: Flags) -> None:
        flags = np.zeros(block.n_rows, bool) if self._incidents else self._flags(block)
        self._rows.append(np.array([block.times, block.offsets, numbers, flags, is_running]))

    def add_calls(self, notices: Iterable[Notice], first_row: int) -> None:
        self._calls += [(notice.row - first_row, notice.event.kind) for notice in notices]

    def judged(self) -> tuple[Backtest, list[str]]:
        """And the same in words."""
        *columns, flags, is_running = np.hstack(self._rows)
        monitored, kind = np.flatnonzero(is_running), self._table.time_kind
        times, offsets, numbers = (column[monitored] for column in columns)
        if self._incidents:
            starts, ends, is_zoned = self._incidents
            places = times + offsets * (not is_zoned) if kind else numbers
            bounds = _rows_of(starts, ends, places)
        else:
            starts, ends = runs_of(flags).T
            bounds = np.column_stack(
                [monitored.searchsorted(starts), monitored.searchsorted(ends + 1) - 1]
            )
            bounds = bounds[bounds[:, 0] <= bounds[:, 1]]
        n_outside = len(starts) - len(bounds)
        result = score_alerts(self._calls, bounds, (times // 1000).view("m8[us]") if kind else None)

        def when(row: int) -> str:
            return written(times[row], offsets[row], kind) if kind else f"row {numbers[row]}"

        rate = "" if result.false_per_week is None else f", {result.false_per_week:.3g} a week"
        outside = f" {n_outside:,} more lay outside the monitored rows." * bool(n_outside)
        lines = [
            f"Backtest: {result.n_found:,} of {counted(len(bounds), 'incident')} found, "
            f"{result.n_missed:,} missed; {counted(len(result.false_events), 'false event')}{rate}."
            f"{outside}"
        ]
        for start, end, found_at, delay, time in result.incidents[:_LISTED]:
            verdict = "missed" if found_at is None else "found at once"
            if delay:
                length = f" ({spoken(time.total_seconds() * SECOND)})" if time else ""
                verdict = f"found after {counted(delay, 'row')}{length}"
            lines.append(f"  {when(start)} to {when(end)}: {verdict}")
        if len(bounds) > _LISTED:
            lines.append(f"  and {len(bounds) - _LISTED:,} more")
        return result, lines

    def _flags(self, block: Block) -> Flags:
        """A negative code says that a row was not labelled."""
        cells = pl.Series(block.labels[:, len(self._table.label_columns)].tolist(), dtype=pl.String)
        numbers = floats(cells.str.to_lowercase().replace(_WORDS))
        if np.isnan(numbers).any():
            row = int(np.isnan(numbers).argmax())
            raise ValueError(
                f"--truth {shown(self._name)} holds {shown(cells[row])} on line "
                f"{block.lines[row]}. It should hold 0 for a normal row, and 1 in an incident."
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
