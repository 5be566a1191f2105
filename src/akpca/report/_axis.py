"""The one axis of a page: where each row lies on it, and what the row is called."""

import math
from typing import Literal, NamedTuple

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.words import counted
from akpca.report._stamps import Cadence, Stamps, moment
from akpca.report._text import duration, written

_PAUSE = 3  # times the usual step
_WIDEST_BREAK = 0.25  # of the time with rows; otherwise one wrong stamp would squeeze the rest
_MOST_BACKWARD = 0.01  # of the steps: with more, the time is no use as an axis
_SECOND = 1e6


class Break(NamedTuple):
    kind: Literal["pause", "stop", "rewind"]
    before: int
    after: int


class Axis:
    """The stamps of some rows, the knots, are known. Rows between them count as evenly spaced.

    The axis shows time if that mostly moves forward from row to row. Otherwise it counts rows.
    """

    def __init__(self, knots: Stamps, cadence: Cadence, monitored: range, is_elapsed: bool) -> None:
        self.is_elapsed, self.step, self._monitored = is_elapsed, cadence.usual_step, monitored
        is_moving = 2 * cadence.n_forward > cadence.n_steps
        self.is_to_scale = is_moving and cadence.n_backward <= _MOST_BACKWARD * cadence.n_steps + 1

        found = [(self._kind_of(pair), pair) for pair in cadence.longest]
        broken = [(kind, pair) for kind, pair in found if kind]
        breaks = [Break(kind, *pair["row"].tolist()) for kind, pair in broken]
        self.breaks = sorted(breaks, key=lambda each: each.before)
        self.has_all_breaks = len(broken) < len(found) or len(found) >= cadence.n_steps

        knots = np.concatenate([knots, cadence.ends, *(pair for _, pair in broken)])
        self.rows, firsts = np.unique(knots["row"], return_index=True)
        self._knots = knots[firsts]
        self._times = self._knots["time"]
        if self.is_to_scale:
            is_known = ~np.isnan(self._times)
            known = self.rows[is_known], self._times[is_known]
            self._times = np.interp(self.rows, *known)

    def label(self, stamp: np.void) -> str:
        """The user's own label for a row, or else its time."""
        return self._format(stamp) if stamp["label"] is None else stamp["label"]

    def text(self, row: int) -> str:
        """The row's time, if it has one. Between two knots it may be a guess, and then says so."""
        i = max(int(np.searchsorted(self.rows, row, "right")) - 1, 0)
        knot = self._knots[i].copy()
        if knot["row"] == row:
            return self._format(knot)
        if not self.is_to_scale:
            if knot["label"] is None and math.isnan(knot["time"]):
                return f"row {row}"
            return f"{counted(row - knot['row'], 'row')} after {self._format(knot)}"
        evenly = knot["time"] + (row - knot["row"]) * self.step
        knot["time"] = round(self._time(row))
        return "about " * bool(knot["time"] != evenly) + self._format(knot)

    def seconds(self, first: int, last: int) -> float | None:
        """The time from one row to another."""
        return abs(self._time(last) - self._time(first)) / _SECOND if self.is_to_scale else None

    def length(self, first: int, last: int, seconds: float | None = None) -> str:
        """The `lasting_seconds` in words, or else the number of rows."""
        lasting = self.lasting_seconds(first, last, seconds)
        return counted(last - first + 1, "row") if lasting is None else duration(lasting)

    def lasting_seconds(self, first: int, last: int, seconds: float | None) -> float | None:
        """How long these rows last, including one usual step. Pass `seconds` if it is known."""
        if seconds is None and first in self._monitored:
            seconds = self.seconds(first, last)
        if seconds is None or not self.is_to_scale:
            return None
        return seconds + self.step / _SECOND

    def total(self, kind: str) -> str:
        """The length of all breaks of this kind."""
        rows = [(each.before, each.after) for each in self.breaks if each.kind == kind]
        sides = np.searchsorted(self.rows, rows)
        if not self.is_to_scale:
            return counted(int((np.diff(self._knots["place"][sides]) - 1).sum()), "row")
        # Between two monitored rows, one step would have passed anyway.
        n_inner = sum(all(row in self._monitored for row in pair) for pair in rows)
        return duration((np.abs(np.diff(self._times[sides])).sum() - n_inner * self.step) / _SECOND)

    def positions(self) -> Floats:
        """The knots' positions: in microseconds, with long breaks shortened; or in rows."""
        if not self.is_to_scale:
            return self._knots["place"].astype(float)
        return np.maximum.accumulate(self._times - self._cuts())

    def stretches(self) -> list[tuple[float, float, float]]:
        """The start, end and shift of each stretch in which position + shift is local time."""
        offsets = np.nan_to_num(self._knots["offset"]) * _SECOND
        shifts, positions = self._cuts() + offsets, self.positions()
        starts = np.flatnonzero(np.diff(shifts, prepend=np.nan))
        ends = np.append(starts[1:], len(shifts)) - 1
        return list(zip(positions[starts], positions[ends], shifts[starts], strict=True))

    def texts(self) -> list[str]:
        return [self._format(knot) for knot in self._knots]

    def _cuts(self) -> Floats:
        """For each knot, the time before it that the axis leaves out."""
        afters = np.searchsorted(self.rows, [each.after for each in self.breaks]).astype(int)
        jumps = self._times[afters] - self._times[afters - 1]
        recorded = self._times[-1] - self._times[0] - jumps.sum()
        cuts = np.zeros(len(self.rows))
        widest = max(_WIDEST_BREAK * recorded, 2 * _PAUSE * self.step)
        cuts[afters] = jumps - np.clip(jumps, self.step, round(widest))
        return np.cumsum(cuts)

    def _time(self, row: int) -> float:
        i = max(int(np.searchsorted(self.rows, row)) - 1, 0)
        return float(np.interp(row, self.rows[i : i + 2], self._times[i : i + 2]))

    def _kind_of(self, pair: Stamps) -> Literal["pause", "stop", "rewind"] | None:
        before, after = pair
        if after["place"] - before["place"] > 1:
            return "stop"
        step = after["time"] - before["time"]
        if not self.is_to_scale or not abs(step) > _PAUSE * self.step:
            return None
        return "pause" if step > 0 else "rewind"

    def _format(self, stamp: np.void) -> str:
        time = moment(stamp["time"], stamp["offset"], self.is_elapsed)
        if time is not None:
            return written(time)
        return f"row {stamp['row']}" if stamp["label"] is None else stamp["label"]
