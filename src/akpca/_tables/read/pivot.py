"""From single readings, as blocks of one column with `tags`, to rows."""

from collections.abc import Iterator

import numpy as np

from akpca._base.arrays import Indices, spans
from akpca._base.time import HOUR, Nanoseconds, usual_step
from akpca._tables.base import PIECE_CELLS
from akpca._tables.order import direction_of, stretches, without_far_stamps
from akpca._tables.read.block import Block

_SCAN_SHARE = 0.1  # of the quickest tag's step: stamps so close may be one scan
_LONGEST_LONE_STEP = HOUR  # a longer time since the last run says nothing about the step
_REGULAR_SHARE = 0.9  # of the scans, in which a tag has a reading unless it is slow
_NEARLY_ONE = 1.2  # rows, for each reading of that tag


def in_time_order(readings: Block) -> Block:
    """Tag by tag, an hour that comes twice shows as such. Its second run follows its first.

    A stamp that is far from the file's neighbours, and out of line for its tag, keeps its place.
    """
    by_tag = np.argsort(readings.tags, kind="stable")
    times, is_repeat = readings.times.copy(), np.zeros(len(by_tag), bool)
    placed, ranks = without_far_stamps(times), np.empty(len(by_tag), np.intp)
    for rows in np.split(by_tag, np.flatnonzero(np.diff(readings.tags[by_tag])) + 1):
        direction = direction_of(times[rows])
        rows = rows[::-1] if direction == "newest first" else rows
        ranks[rows] = np.arange(len(rows))
        if direction != "in no order":
            is_back = np.diff(times[rows]) < 0
            strays = rows[np.append(is_back, False) | np.append(False, is_back)]
            strays = strays[without_far_stamps(times[rows])[ranks[strays]] != times[strays]]
            times[strays] = placed[strays]
            own = times[rows]
            starts = np.flatnonzero(np.diff(stretches(own))) + 1
            for start in starts[own[starts] // HOUR == own[starts - 1] // HOUR]:
                is_repeat[rows[start:]] |= own[start:] // HOUR == own[start] // HOUR
    is_far = times != readings.times
    is_on_top = np.logical_and.accumulate(is_far)
    is_far = is_far.astype(int) - 2 * is_on_top
    return readings.at(np.lexsort((ranks, is_far, times, is_repeat, times // HOUR)))


class Pivot:
    """A row for each scan, with what has no new reading `is_held`."""

    def __init__(self, width: int, is_live: bool, latest_time: int | None) -> None:
        self._width, self._is_live, self._latest_time = width, is_live, latest_time
        self._waiting: Block | None = None  # the last scan, which may go on
        self._slack: float | None = None
        self._n_scans, self._n_readings = 0, np.zeros(width, int)  # given out so far, by tag

    def push(self, part: Block) -> Iterator[Block]:
        readings = Block.joined([self._waiting, part]) if self._waiting else part
        if not len(readings.tags):
            return
        if self._slack is None:
            self._slack = _slack(readings, self._latest_time)
        scans = _scans(readings.times, self._slack)
        cut = int(np.searchsorted(scans, scans[-1]))
        if (self._is_live and self._is_whole(readings.tags[cut:])) or len(
            scans
        ) - cut > PIECE_CELLS:
            cut = len(scans)
        self._waiting = readings.at(slice(cut, None))
        self._n_scans += len(np.unique(scans[:cut]))
        self._n_readings += np.bincount(readings.tags[:cut], minlength=self._width)
        yield from _rows(readings.at(slice(cut)), scans[:cut], self._width)

    def flush(self, may_grow: bool) -> Iterator[Block]:
        waiting = self._waiting
        if waiting and (not may_grow or self._has_regular_tags(waiting.tags)):
            self._waiting = None
            yield from _rows(waiting, np.zeros(len(waiting.tags), np.intp), self._width)

    def _has_regular_tags(self, tags: Indices) -> bool:
        """A slow tag is not waited for, or the last scan of most exports would be held back."""
        regular = np.flatnonzero(self._n_readings >= _REGULAR_SHARE * self._n_scans)
        return bool(np.isin(regular, tags).all())

    def _is_whole(self, tags: Indices) -> bool:
        return len(np.unique(tags)) == self._width


def _scans(times: Nanoseconds, slack: float) -> Indices:
    return np.cumsum(np.abs(np.diff(times, prepend=times[0])) > slack)


def _slack(readings: Block, latest_time: int | None) -> float:
    """A logger that stamps each tag as it reads it still means one row for each scan."""
    times = readings.times
    quickest = times[readings.tags == np.bincount(readings.tags).argmax()]
    step = usual_step(quickest)
    if not step and latest_time is not None:  # an export of one scan
        step = min(abs(int(quickest[0]) - latest_time), _LONGEST_LONE_STEP)
    slack = _SCAN_SHARE * step
    n_stamps, n_scans = (_scans(times, each)[-1] + 1 for each in (0, slack))
    return slack if n_scans <= _NEARLY_ONE * len(quickest) and n_stamps > n_scans else 0.0


def _rows(readings: Block, scans: Indices, width: int) -> Iterator[Block]:
    """A tag that comes again within a scan starts another row, so that no reading is lost."""
    if not len(scans):
        return
    keys = scans * width + readings.tags
    order = np.argsort(keys, kind="stable")
    repeats = np.empty(len(keys), np.intp)
    repeats[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    _, firsts, rows = np.unique(scans * len(keys) + repeats, return_index=True, return_inverse=True)
    by_row = np.argsort(rows, kind="stable")
    for span in spans(len(firsts), max(PIECE_CELLS // width, 1)):
        inside = by_row[slice(*np.searchsorted(rows[by_row], [span.start, span.stop]))]
        places = rows[inside] - span.start, readings.tags[inside]
        values = np.full((span.stop - span.start, width), np.nan)
        is_held = np.ones(values.shape, bool)
        values[places], is_held[places] = readings.values[inside, 0], False
        yield readings.at(firsts[span])._replace(values=values, is_held=is_held)
