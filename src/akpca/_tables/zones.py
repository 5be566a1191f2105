"""Time zones, as Polars knows them."""

import numpy as np
import polars as pl

from akpca._base.notes import InputError
from akpca._base.time import DAY, HOUR, NO_TIME, Nanoseconds
from akpca._base.words import shown

_LONGEST_REPEAT = 2 * HOUR  # by which any zone sets its clocks back


def nanoseconds(series: pl.Series) -> Nanoseconds:
    return series.cast(pl.Int64).fill_null(NO_TIME).to_numpy(writable=True)


def check_zone(zone: str) -> None:
    try:
        offsets_at(np.zeros(1, np.int64), zone)
    except (pl.exceptions.PolarsError, ValueError):
        raise InputError(
            f"The time zone {shown(zone)} is unknown.",
            "Give {timezone} a name such as Europe/Berlin or UTC.",
        ) from None


def offsets_at(times: Nanoseconds, zone: str) -> Nanoseconds:
    moments = pl.Series(times).cast(pl.Datetime("ns", "UTC")).dt.convert_time_zone(zone)
    return nanoseconds(moments.dt.replace_time_zone(None)) - times


class WallClock:
    """Turns local times into UTC. In an hour that comes twice, the rows' order decides."""

    def __init__(self, zone: str, latest_time: int | None) -> None:
        self._zone, self._latest_time = zone, latest_time
        self._reached: int | None = None  # the latest row of a repeated hour, taken as the first

    def in_utc(self, times: Nanoseconds) -> Nanoseconds:
        zone = self._zone
        # No zone changes its clocks twice within two days.
        first, second = (times - offsets_at(times + shift, zone) for shift in (-DAY, DAY))
        fits_first, fits_second = (utc + offsets_at(utc, zone) == times for utc in (first, second))
        is_twofold = fits_first & fits_second & (first != second)
        if self._reached is None:
            is_late = is_twofold[0] and self._starts_in_second_run(first, is_twofold)
            self._reached = int(first[0] + HOUR) if is_late else NO_TIME
        reached = np.maximum.accumulate(
            np.append(self._reached, np.where(is_twofold, first, NO_TIME))
        )
        self._reached = int(reached[-1])
        is_repeat = is_twofold & (first <= reached[:-1]) & (reached[:-1] < first + _LONGEST_REPEAT)
        return np.where(is_repeat | (fits_second & ~fits_first), second, first)

    def _starts_in_second_run(self, first: Nanoseconds, is_twofold: np.ndarray) -> bool:
        """Of rows that start within a repeated hour."""
        run = first[np.logical_and.accumulate(is_twofold)]
        if (np.diff(run) <= 0).any():
            return False
        is_past = self._latest_time is not None and first[0] <= self._latest_time
        return len(run) < len(first) or is_past
