"""The one type for the times of rows, and lengths of time in words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Flags, Indices
from akpca._base.constraints import Within
from akpca._base.notes import InputError
from akpca._base.words import shown

Nanoseconds = NDArray[np.int64]
# "zoned" times count from 1970 in UTC, "local" ones from 1970 by the clock on the wall, and
# "elapsed" ones from the start of a recording.
TimeKind = Literal["local", "zoned", "elapsed"]

NO_TIME = np.iinfo(np.int64).min
SECOND = 10**9
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86400 * SECOND
LONGEST = 9e18  # that 64 bits hold: the year 2255
LENGTHS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "msec": 10**6}
LENGTHS |= dict.fromkeys(("s", "sec", "secs", "second", "seconds"), SECOND)
LENGTHS |= dict.fromkeys(("min", "mins", "minute", "minutes"), MINUTE)
LENGTHS |= dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR)
LENGTHS |= dict.fromkeys(("d", "day", "days"), DAY)
LENGTHS |= dict.fromkeys(("w", "week", "weeks"), 7 * DAY)
_SPOKEN = {"days": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 10**6, "µs": 10**3, "ns": 1}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, eq=False)
class Times:
    """The times of some rows. A row whose time is unknown has `NO_TIME`."""

    nanoseconds: Annotated[Nanoseconds, "times"]
    # From UTC to the clock on the wall; 0 unless the kind is "zoned".
    offsets: Annotated[Nanoseconds, "times", Within(1 - DAY, DAY - 1)]
    kind: TimeKind

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        nanoseconds = np.concatenate([part.nanoseconds for part in parts])
        return cls(nanoseconds, np.concatenate([part.offsets for part in parts]), parts[-1].kind)

    def __len__(self) -> int:
        return len(self.nanoseconds)

    def at(self, rows: slice | Indices | Flags) -> Self:
        return type(self)(self.nanoseconds[rows], self.offsets[rows], self.kind)

    @property
    def is_dated(self) -> bool:
        return self.kind != "elapsed"

    @property
    def on_the_wall(self) -> Nanoseconds:
        return self.nanoseconds + self.offsets

    def moment(self, row: int) -> datetime | timedelta | None:
        if self.nanoseconds[row] == NO_TIME:
            return None
        return as_python(self.nanoseconds[row], self.offsets[row], self.kind)

    def written(self) -> list[str]:
        pairs = zip(self.nanoseconds.tolist(), self.offsets.tolist(), strict=True)
        return [written(time, offset, self.kind) for time, offset in pairs]


def as_python(time: int, offset: int, kind: TimeKind) -> datetime | timedelta:
    elapsed = timedelta(microseconds=int(time) // 1000)
    if kind == "elapsed":
        return elapsed
    if kind == "local":
        return (_EPOCH + elapsed).replace(tzinfo=None)
    return (_EPOCH + elapsed).astimezone(timezone(timedelta(seconds=int(offset) // SECOND)))


def written(time: int, offset: int, kind: TimeKind) -> str:
    """ISO 8601, or seconds from the start; empty for an unknown time."""
    if time == NO_TIME:
        return ""
    moment = as_python(time, offset, kind)
    return moment.isoformat() if isinstance(moment, datetime) else repr(int(time) / SECOND)


def usual_step(times: Nanoseconds) -> float:
    """The median length of the steps that are not 0, in either direction; or 0."""
    steps = np.abs(np.diff(times[times != NO_TIME]))
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0


def parse_duration(text: str, setting: str) -> int:
    """
    >>> parse_duration("1.5 min", "every") // SECOND
    90
    """
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)? ?(\D+)", text.strip().lower())
    unit = match and (LENGTHS | {"m": MINUTE}).get(match[2])
    length = float(match[1] or 1) * unit if match and unit else 0
    if not 1 <= length < LONGEST:
        raise InputError(
            f"{shown(text)} is no length of time.",
            f"{{{setting}}} takes a time such as 30s, 10min, 1h or 1d.",
        )
    return round(length)


class Length(NamedTuple):
    """A stretch of a stream, in rows or in seconds. The other is 0."""

    n_rows: int = 0
    seconds: float = 0.0

    @staticmethod
    @lru_cache  # a monitor reads its settings at every call
    def parse(given: int | str | timedelta, setting: str) -> "Length":
        if isinstance(given, timedelta):
            return Length(seconds=given.total_seconds())
        count = str(given).strip().removesuffix("rows").strip()
        if count.isdecimal():
            return Length(n_rows=int(count))
        return Length(seconds=parse_duration(str(given), setting) / SECOND)


def spoken(length: float) -> str:
    """
    >>> spoken(90 * MINUTE), spoken(DAY)
    ('1.5 h', '1 day')
    """
    unit = _spoken_unit(length)
    return f"{length / _SPOKEN[unit]:.4g} {'day' if length == DAY else unit}"


def spoken_roughly(length: float) -> str:
    """
    >>> spoken_roughly(10_000 * MINUTE), spoken_roughly(DAY + MINUTE)
    ('6.9 days', '1 day')
    """
    size = _SPOKEN[_spoken_unit(length)]
    return spoken(round(10 * length / size) * size / 10)


def _spoken_unit(length: float) -> str:
    return next((unit for unit, size in _SPOKEN.items() if length >= size), "s")
