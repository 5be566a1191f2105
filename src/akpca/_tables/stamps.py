"""Dates and times of day, as people and loggers spell them.

Polars finds the fields, and NumPy adds them up. So one column may mix spellings, as one does when
a spreadsheet drops the time at midnight. Each pattern works in Python and in Polars alike.
"""

import re
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from akpca._base.arrays import Floats
from akpca._base.time import DAY, HOUR, MINUTE, NO_TIME, SECOND, Nanoseconds

Order = Literal["dmy", "mdy", "ymd"]  # where a date does not show it

_MONTHS = [
    "jan jän ene gen янв",
    "feb fév fev фев",
    "mar mär mrz mrt мар",
    "apr avr abr апр",
    "may mai mei mag май мая",
    "jun juin giu июн",
    "jul juil lug июл",
    "aug aoû aou ago авг",
    "sep set сен",
    "oct okt ott out окт",
    "nov ноя",
    "dec dez déc dic дек",
]
_MONTH_NUMBERS = {name: str(i) for i, names in enumerate(_MONTHS, 1) for name in names.split()}
_MONTH_START = "|".join(_MONTH_NUMBERS)
_MONTH = rf"(?:{_MONTH_START})[^\W\d_]{{0,7}}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? +)?"
_SECONDS = r"(?P<second>\d\d?)(?:[.,:](?P<fraction>\d{1,9})\d*)?"
# In East Asia, the word comes before the hour.
_BEFORE_NOON, _AFTER_NOON = ["a", "A", "上午", "午前", "오전"], ["p", "P", "下午", "午後", "오후"]
_HALF = r"(?: ?(?P<half>[ap])(?:\.? ?m\.?)?)?"
_ZONE = (
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
    r"(?: - \d[-\d./: ]*:\d\d)?"  # the end of a period, which goes by its start
    r"(?: (?-i:[A-Z]{3,5})| uhr| \(.*\)|\[.*\])?"
)
_CLOCK = rf"(?P<hour>\d\d?)(?:[-:.h_]?(?P<minute>\d\d)(?:[-:._]?{_SECONDS})?)?{_HALF}{_ZONE}"
_COLON_CLOCK = rf"(?P<hour>\d{{1,5}}):(?P<minute>\d\d?)(?::{_SECONDS})?{_HALF}"
_THEN = r"(?:[, ]+(?:[-@] |at )?|[-t_:])"
_DATE = r"(?P<a>\d{1,4})[-/. _年] ?(?P<b>\d\d?)[-/. _月] ?(?P<c>\d{4}|\d\d?)[.日]?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_TYPE = r"(?:l?dtl?#)?"  # as a PLC writes before a date
_YEARLESS = [
    rf"(?P<a>\d\d?)[-/.](?P<b>\d\d?)\.? +{_COLON_CLOCK}",
    rf"{_WEEKDAY}(?P<name>{_MONTH})[- ]+{_DAY},? {_COLON_CLOCK}",
    rf"{_WEEKDAY}{_DAY}[-. ]{{0,2}}(?P<name>{_MONTH}),? {_COLON_CLOCK}",
]
DATED = [
    *_YEARLESS,  # first, or their hour would pass for a year
    rf"{_TYPE}{_WEEKDAY}{_DATE}(?:{_THEN}{_CLOCK})?",
    rf"{_WEEKDAY}{_DAY}[-/. ]{{0,2}}(?P<name>{_MONTH})[-/., ]{{0,2}}{_YEAR}(?:{_THEN}{_CLOCK})?",
    rf"{_WEEKDAY}(?P<name>{_MONTH})[-/ ]+{_DAY}[-/, ]+{_YEAR}(?:{_THEN}{_CLOCK})?",
    rf"(?P<year>\d{{4}})[-/. ]?(?P<name>{_MONTH})[-/ ]?{_DAY}(?:{_THEN}{_CLOCK})?",
    rf"{_WEEKDAY}(?P<name>{_MONTH}) +{_DAY} {_COLON_CLOCK}{_ZONE} (?P<year>\d{{4}})",
    rf"{_COLON_CLOCK},? +{_DATE}",
    rf"{_DATE} ?(?P<half>{'|'.join(_BEFORE_NOON[2:] + _AFTER_NOON[2:])}) ?"
    rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::{_SECONDS})?",
    rf"(?P<year>(?:19|2[01])\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?:[-t_ :]?{_CLOCK})?",
    r"(?P<year>\d{4})[-/](?P<month>[01]\d)",
]
UNDATED = [
    rf"(?:(?P<days>\d{{1,5}})(?: days?,? |\.))?{_COLON_CLOCK}{_ZONE}",
    rf"(?P<hour>\d\d?)\.(?P<minute>\d\d)\.{_SECONDS}",
    r"(?P<hour>\d\d?) ?(?P<half>[ap])\.?m\.?",
]
_UNREAD = [r"\d{4}-(?:q\d|w\d\d)", rf"{_COLON_CLOCK}\.\d+"]  # times, but only fit for labels
STAMP = re.compile(re.sub(r"\?P<\w+>", "?:", "|".join(DATED + UNDATED + _UNREAD)), re.IGNORECASE)

# Between spaces, these are still one cell.
_TIME_OF_DAY = (
    r"(?:\d\d?:\d\d|\d\d?\.\d\d\.\d\d)[\d:.,]*(?: ?[ap]m\b)?(?: utc| gmt| [-+]\d\d:\d\d)?"
)
_NAMED_DATE = rf"{_WEEKDAY}(?:\d\d?\.? {_MONTH} \d{{4}}|{_MONTH} \d\d?,? \d{{4}})\b"
_JOINED_DATE = rf"{_WEEKDAY}\d{{1,4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d{{1,4}}"
WITH_SPACES = (
    rf"(?:{_NAMED_DATE}|{_JOINED_DATE}|\d{{1,5}} days?),? {{1,2}}{_TIME_OF_DAY}"
    rf"|{_NAMED_DATE}|{_TIME_OF_DAY}"
)

_FIRST_YEAR, _LAST_YEAR = 1700, 2250  # within what 64 bits of nanoseconds hold
_CENTURY_PIVOT = 69  # as in POSIX
ANY_YEAR = 2000  # for dates that have none: it has a 29th of February


def lacks_year(stamp: str) -> bool:
    return any(re.fullmatch(pattern, stamp, re.IGNORECASE) for pattern in _YEARLESS)


class Stamps(NamedTuple):
    times: Nanoseconds  # NO_TIME where there is none
    offsets: Nanoseconds
    is_zoned: bool = False

    @classmethod
    def local(cls, times: Nanoseconds) -> "Stamps":
        return cls(times, np.zeros_like(times))


def read_stamps(texts: pl.Series, patterns: list[str], order: Order) -> Stamps:
    times, offsets = np.full(len(texts), NO_TIME), np.zeros(len(texts), np.int64)
    left, is_zoned = np.arange(len(texts)), False
    for pattern in patterns:
        if not len(left):
            break
        fields = texts.gather(left).str.extract_groups(f"(?i)^(?P<all>{pattern})$").struct.unnest()
        is_match = fields["all"].is_not_null()
        if is_match.any():
            rows, left = left[is_match.to_numpy()], left[~is_match.to_numpy()]
            times[rows], offsets[rows], has_zone = _added_up(fields.filter(is_match), order)
            is_zoned |= has_zone
    return Stamps(times, offsets, is_zoned)


def _added_up(fields: pl.DataFrame, order: Order) -> Stamps:
    found = {field.name: field for field in fields if field.null_count() < len(fields)}

    def number(name: str, default: float = 0) -> Floats:
        if name not in found:
            return np.full(len(fields), float(default))
        return found[name].cast(pl.Float64, strict=False).fill_null(default).to_numpy()

    def holds(name: str, texts: list[str]) -> np.ndarray:
        if name not in found:
            return np.zeros(len(fields), bool)
        return found[name].is_in(texts).fill_null(False).to_numpy()

    if "name" in found:
        start = found["name"].str.to_lowercase().str.extract(f"({_MONTH_START})")
        found["month"] = start.replace(_MONTH_NUMBERS)
    if "fraction" in found:
        found["fraction"] = found["fraction"].str.pad_end(9, "0")
    if "a" in found:
        dates = midnights(*_in_order(number("a"), number("b"), number("c", ANY_YEAR), order))
    elif "month" in found:
        dates = midnights(number("year", ANY_YEAR), number("month"), number("day", 1))
    else:
        dates = number("days").astype(np.int64) * DAY

    hour, minute, second = number("hour"), number("minute"), number("second")
    is_after_noon = holds("half", _AFTER_NOON)
    hour = np.where(
        is_after_noon | holds("half", _BEFORE_NOON), hour % 12 + 12 * is_after_noon, hour
    )
    seconds = (3600 * hour + 60 * minute + second).astype(np.int64)
    offsets = (number("zone_hour") * HOUR + number("zone_minute") * MINUTE).astype(np.int64)
    offsets[holds("sign", ["-"])] *= -1
    times = dates + seconds * SECOND + number("fraction").astype(np.int64) - offsets
    is_valid = (dates != NO_TIME) & (minute < 60) & (second <= 60) & (np.abs(offsets) < DAY)
    is_valid &= (hour <= 24) | found.keys().isdisjoint(("a", "month"))
    is_zoned = "utc" in found or "sign" in found
    return Stamps(np.where(is_valid, times, NO_TIME), offsets * is_valid, is_zoned)


def _in_order(a: Floats, b: Floats, c: Floats, order: Order) -> Floats:
    """The year, month and day."""
    by_order = {"dmy": [c, b, a], "mdy": [c, a, b], "ymd": [a, b, c]}
    return np.where(a > 99, by_order["ymd"], by_order[order])


def midnights(year: Floats, month: Floats, day: Floats, *, by_year: bool = False) -> Nanoseconds:
    """With `by_year`, the days run on past the month's end."""
    year = year + np.select([year < _CENTURY_PIVOT, year < 100], [2000, 1900], 0)
    is_valid = (year >= _FIRST_YEAR) & (year <= _LAST_YEAR) & (month >= 1) & (month <= 12)
    is_valid &= (day >= 1) & (day <= 366)
    months = np.where(is_valid, 12 * (year - 1970) + month - 1, 0).astype(np.int64)
    first, following = ((months + i).view("M8[M]").astype("M8[D]").view(np.int64) for i in (0, 1))
    days = first + np.where(is_valid, day - 1, 0).astype(np.int64)
    return np.where(is_valid & (by_year | (days < following)), days * DAY, NO_TIME)
