"""Times as whole nanoseconds, since 1970 or since the start; their zones, and their wording."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from akpca._tables.base import TableError, shown

Nanoseconds = NDArray[np.int64]
# A "zoned" time is in UTC, and has an offset to the clock on the wall. A "local" one is that clock.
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


def parse_duration(text: str, flag: str) -> int:
    """
    >>> parse_duration("1.5 min", "--every") // SECOND
    90
    """
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)? ?(\D+)", text.strip().lower())
    unit = match and (LENGTHS | {"m": MINUTE}).get(match[2])
    length = float(match[1] or 1) * unit if match and unit else 0
    if not 1 <= length < LONGEST:
        raise TableError(f"{flag} takes a time such as 30s, 10min, 1h or 1d, not {shown(text)}.")
    return round(length)


def spoken(length: float) -> str:
    """
    >>> spoken(90 * MINUTE), spoken(DAY)
    ('1.5 h', '1 day')
    """
    unit = next((unit for unit, size in _SPOKEN.items() if length >= size), "s")
    return f"{length / _SPOKEN[unit]:.4g} {'day' if length == DAY else unit}"


def as_python(time: int, offset: int, kind: TimeKind) -> datetime | timedelta:
    elapsed = timedelta(microseconds=int(time) // 1000)
    if kind == "elapsed":
        return elapsed
    if kind == "local":
        return (_EPOCH + elapsed).replace(tzinfo=None)
    return (_EPOCH + elapsed).astimezone(timezone(timedelta(seconds=int(offset) // SECOND)))


def written(time: int, offset: int, kind: TimeKind) -> str:
    """ISO 8601, or seconds from the start."""
    moment = as_python(time, offset, kind)
    return moment.isoformat() if isinstance(moment, datetime) else repr(int(time) / SECOND)


def all_written(times: Nanoseconds, offsets: Nanoseconds, kind: TimeKind) -> list[str]:
    pairs = zip(times.tolist(), offsets.tolist(), strict=True)
    return ["" if time == NO_TIME else written(time, offset, kind) for time, offset in pairs]


def usual_step(times: Nanoseconds) -> float:
    """The median length of the steps that are not 0, in either direction; or 0."""
    steps = np.abs(np.diff(times[times != NO_TIME]))
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0


def nanoseconds(series: pl.Series) -> Nanoseconds:
    return series.cast(pl.Int64).fill_null(NO_TIME).to_numpy(writable=True)


def check_zone(zone: str) -> None:
    try:
        offsets_at(np.zeros(1, np.int64), zone)
    except (pl.exceptions.PolarsError, ValueError):
        raise TableError(
            f"--timezone {shown(zone)} is unknown. Give a name such as Europe/Berlin or UTC."
        ) from None


def offsets_at(times: Nanoseconds, zone: str) -> Nanoseconds:
    moments = pl.Series(times).cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(zone)
    return nanoseconds(moments.dt.replace_time_zone(None)) - times


def from_wall_clock(times: Nanoseconds, zone: str, latest: int) -> Nanoseconds:
    """In UTC, for rows after one at `latest`. In a repeated hour, their order says which it is."""
    # No zone changes its clocks twice within two days.
    before, after = (times - offsets_at(times + shift, zone) for shift in (-DAY, DAY))
    fits_before, fits_after = (utc + offsets_at(utc, zone) == times for utc in (before, after))
    utc = np.where(fits_after & ~fits_before, after, before)
    reached = np.maximum.accumulate(np.append(latest, utc))[:-1]
    return np.where(fits_after & (utc <= reached), after, utc)
