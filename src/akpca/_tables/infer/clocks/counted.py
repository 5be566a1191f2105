"""A column of numbers that count time: since 1970 or another era, or since the start."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akpca._base.time import DAY, LENGTHS, SECOND
from akpca._tables.clock import (
    EXCEL_ORIGIN,
    Clock,
    Counted,
    Spelled,
)
from akpca._tables.infer.clocks.evidence import FEWEST_RISING, NEARLY_ALL, if_readable
from akpca._tables.infer.sample import Sample
from akpca._tables.names import words_of

_TIME_NAME = re.compile(
    r"(?:(?:date|unix|epoch|utc|local|elapsed|relative|rel|sample) ?)?"
    r"(?:time(?: ?stamp)?|date|epoch|elapsed|seconds|zeit(?:stempel)?|datum|tiempo|fecha|x value)"
    r"(?: (?:\w{1,3}|seconds|minutes|hours|days|unix|epoch|start|end))?"
)
_STAMP_NAME = re.compile(r"ts|clock|mjd|.*(?:stamp|epoch|date|datum|fecha|yymmdd).*|\w+ed at")
_MAYBE_TIME_NAME = re.compile(rf"t|secs?|millis|.*(?:time|zeit).*|{_STAMP_NAME.pattern}")
_DATE_NAME = re.compile(r".*(?:date|datum|fecha|stamp|day).*")
_EXCEL_DAYS = 25569, 73051  # 1970 to 2100
_EPOCH_SECONDS = 6e8, 4.1e9  # 1989 to 2100
_EPOCH_UNITS = {"s": SECOND, "ms": 10**6, "µs": 10**3, "ns": 1}
_JITTER = 0.05  # of a clock's step


class _Era(NamedTuple):
    """A count of time that does not start in 1970, and is known by its size."""

    note: str
    unit: int
    count_in_1970: int
    least: float
    most: float


# As counts since 1970, these would lie after 2065, in 1974, or around 1990.
_ERAS = [
    _Era("s since 1904", SECOND, 2_082_844_800, 3e9, 4.1e9),  # LabVIEW
    _Era("ticks since 1601", 100, 116_444_736 * 10**9, 1.25e17, 1.45e17),  # Windows
    _Era("ticks since the year 1", 100, 621_355_968 * 10**9, 6.3e17, 6.5e17),  # .NET
]
_MATLAB = _Era("days since the year 0", DAY, 719_529, 7.26e5, 7.67e5)
_MODIFIED_JULIAN = _Era("modified Julian days", DAY, 40_587, 15_000, 88_000)  # by its name alone


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(words_of(name)))


def counted_clock(sample: Sample, column: int, is_given: bool = False) -> Clock | None:
    name = sample.names[column]
    is_named = is_given or is_time_name(name)
    is_hinted = is_named or bool(_MAYBE_TIME_NAME.fullmatch(words_of(name)))
    if not is_hinted and column > 0:
        return None
    counts = sample.numbers[:, column]
    counts = counts[np.isfinite(counts)]
    if not len(counts):
        return None
    low, high = np.quantile(counts, [0.05, 0.95], method="nearest")
    steps = np.diff(counts)
    is_rising = max(np.sum(steps >= 0), np.sum(steps <= 0)) >= NEARLY_ALL * len(steps)
    is_steady = len(counts) >= FEWEST_RISING and is_rising and high > low
    is_regular = is_steady and np.mean(np.isclose(steps, np.median(steps), _JITTER)) > 0.5
    if is_regular and sample.typed_names[column] and not is_hinted:  # or it may be a meter
        is_regular = np.mean(steps == np.median(steps)) >= NEARLY_ALL
    if not (is_hinted or is_regular or sample.was_label(column)):
        return None
    if not (is_rising or is_named or _STAMP_NAME.fullmatch(words_of(name))):
        return None  # such as "cpu_time", which is a length of time

    if low >= 1e7 and (clock := if_readable(sample, Clock((Spelled((column,), "ymd"),), "local"))):
        return clock  # such as 202401311000
    for era in _ERAS:
        if era.least <= low and high <= era.most:
            term = Counted((column,), era.unit, resolution=min(era.unit, 1000), is_zoned=True)
            return Clock((replace(term, count_at_origin=era.count_in_1970),), "zoned", era.note)
    for unit in _EPOCH_UNITS.values():
        if _EPOCH_SECONDS[0] <= low * unit / SECOND and high * unit / SECOND <= _EPOCH_SECONDS[1]:
            return in_unit(sample, column, unit)
    stated = unit_of(name) or unit_of(sample.units[column])
    is_by_days = _DATE_NAME.fullmatch(name.lower()) or (counts % 1).any()
    era = _MODIFIED_JULIAN if words_of(name) == "mjd" else _MATLAB
    if is_hinted and is_by_days and not stated and era.least <= low <= high <= era.most:
        term = Counted((column,), DAY, resolution=SECOND // 1000, count_at_origin=era.count_in_1970)
        return Clock((term,), "local", era.note)
    if is_hinted and is_by_days and not stated and _EXCEL_DAYS[0] <= low <= high < _EXCEL_DAYS[1]:
        return in_unit(sample, column, DAY)
    if is_given or (is_named and is_rising) or (is_hinted and is_regular):
        return if_readable(sample, _elapsed(column, stated or SECOND))
    return None


def unit_of(text: str) -> int | None:
    words = re.findall(r"[^\W\d_]+", text.lower().replace("millis", "ms "))
    return next((LENGTHS[word] for word in reversed(words) if word in LENGTHS), None)


def _elapsed(column: int, unit: int) -> Clock:
    return Clock((Counted((column,), unit),), "elapsed", "from the start")


def in_unit(sample: Sample, column: int, unit: int) -> Clock:
    """Since 1970 or since Excel's day 0 if the numbers are large enough, else since the start."""
    counts = np.nan_to_num(sample.numbers[:, column])
    if unit == DAY and np.median(counts) >= _EXCEL_DAYS[0]:
        is_fine = 0 < np.median(np.abs(np.diff(counts, prepend=0))) * DAY < 2 * SECOND
        term = Counted((column,), DAY, EXCEL_ORIGIN, SECOND // 1000 if is_fine else SECOND)
        return Clock((term,), "local", "Excel's days")
    if np.median(counts) * unit / SECOND < _EPOCH_SECONDS[0]:
        return _elapsed(column, unit)
    note = next((f"{name} since 1970" for name, size in _EPOCH_UNITS.items() if size == unit), "")
    return Clock((Counted((column,), unit, resolution=1000, is_zoned=True),), "zoned", note)
