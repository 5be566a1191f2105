"""When each row came, and where the rows broke off."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from akpca._base.time import NO_TIME, SECOND, Times, as_python

# `row` is the monitor's number, while `place` also counts the rows in which the machine was off.
# `time` and `offset` are in microseconds and seconds, with NaN for none.
STAMP = np.dtype(
    [("row", int), ("place", int), ("time", float), ("offset", float), ("label", object)]
)
Stamps = NDArray[np.void]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_STEP_DIGITS = 3  # steps that agree in so many are counted as one


def stamps_of(n_rows: int, times: Times | None, labels: Collection[object] | None) -> Stamps:
    """Stamps without row numbers. Labels in ISO 8601, such as `str(datetime)`, serve as times."""
    stamps = np.zeros(n_rows, STAMP)
    stamps["label"] = None if labels is None else np.fromiter(map(str, labels), object, n_rows)
    stamps["time"], stamps["offset"] = np.nan, np.nan
    if times is not None:
        stamps["time"] = np.where(times.nanoseconds == NO_TIME, np.nan, times.nanoseconds // 1000)
        stamps["offset"] = times.offsets / SECOND if times.kind == "zoned" else np.nan
    if times is None and labels is not None and n_rows:
        stamps["time"], stamps["offset"] = zip(*map(_parse_label, stamps["label"]), strict=True)
    return stamps


def moment(microseconds: float, offset: float, is_elapsed: bool) -> datetime | timedelta | None:
    if np.isnan(microseconds):
        return None
    if np.isnan(offset):
        return as_python(round(microseconds) * 1000, 0, "elapsed" if is_elapsed else "local")
    return as_python(round(microseconds) * 1000, round(offset) * SECOND, "zoned")


def _parse_label(label: str) -> tuple[float, float]:
    try:
        moment = datetime.fromisoformat(label) if _ISO_DATE.match(label) else None
    except ValueError:
        moment = None
    if moment is None:
        return np.nan, np.nan
    offset = moment.utcoffset()
    if offset is None:
        return (moment.replace(tzinfo=UTC) - _EPOCH) / _MICROSECOND, np.nan
    return (moment - _EPOCH) / _MICROSECOND, offset.total_seconds()


class Cadence:
    """The steps from each monitored row to the next: how usual each length is, and the longest."""

    def __init__(self, n_kept: int) -> None:
        self.n_steps = self.n_backward = 0
        self.longest = np.empty((0, 2), STAMP)  # the rows on both sides, longest first
        self.ends = np.empty(0, STAMP)  # the first row and the latest
        self._n_kept, self._lengths = n_kept, np.empty(0)
        self._forward: Counter[float] = Counter()

    def add(self, stamps: Stamps) -> None:
        stream = np.concatenate([self.ends[1:], stamps])
        self.ends = np.concatenate([self.ends[:1] if len(self.ends) else stamps[:1], stamps[-1:]])
        steps, n_places = np.diff(stream["time"]), np.diff(stream["place"])
        self._count(steps[n_places == 1])

        lengths = np.where(np.isnan(steps), n_places, np.abs(steps))
        least = self._lengths[-1] if len(self._lengths) == self._n_kept else -1
        longer = np.flatnonzero(lengths > least)
        if len(longer):
            lengths = np.append(self._lengths, lengths[longer])
            pairs = np.concatenate(
                [self.longest, np.column_stack([stream[longer], stream[longer + 1]])]
            )
            kept = np.argsort(-lengths, kind="stable")[: self._n_kept]
            self._lengths, self.longest = lengths[kept], pairs[kept]

    @property
    def n_forward(self) -> int:
        return self._forward.total()

    @property
    def usual_step(self) -> float:
        """The median of the forward steps in microseconds, or 0."""
        steps = sorted(self._forward)
        counts = np.cumsum([self._forward[step] for step in steps])
        return steps[np.searchsorted(counts, counts[-1] / 2)] if steps else 0.0

    def _count(self, steps: NDArray) -> None:
        self.n_steps += len(steps)
        self.n_backward += int((steps < 0).sum())
        forward = steps[steps > 0]
        unit = 10 ** (np.floor(np.log10(forward)) + 1 - _STEP_DIGITS)
        self._forward.update((np.round(forward / unit) * unit).tolist())
