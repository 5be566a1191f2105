"""A row's time, as the sum of what some of its cells say: a date and a time of day, say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Protocol

import numpy as np
import polars as pl

from akpca._base.arrays import Floats, Indices
from akpca._base.notes import InputError
from akpca._base.time import DAY, HOUR, LONGEST, MINUTE, NO_TIME, SECOND, Nanoseconds, TimeKind
from akpca._base.words import shown
from akpca._tables.stamps import DATED, UNDATED, Order, Stamps, midnights, read_stamps
from akpca._tables.zones import nanoseconds

Texts = Mapping[int, pl.Series]  # by the column's position
_USUAL = re.compile(
    r"(?P<a>\d{4}|\d\d?)(?P<mark>[-/.])\d\d?(?P=mark)(?P<c>\d{4}|\d\d?)"
    r"(?:(?P<then>[ T])\d\d?:\d\d(?P<second>:\d\d(?P<fraction>\.\d{1,6})?)?"
    r"(?P<half> [AP]M)?(?:(?P<utc>Z)|(?P<offset>[-+]\d\d:\d\d))?)?"
)
MILITARY_MIDNIGHT = 2400
EXCEL_ORIGIN = -25569 * DAY

_ENDINGS = {"second": ":%S", "fraction": "%.f", "half": " %p", "utc": "Z", "offset": "%:z"}


class Term(Protocol):
    @property
    def columns(self) -> tuple[int, ...]: ...

    def read(self, texts: Texts, numbers: Indices) -> Stamps:
        """Of the rows with these cells and these numbers, from 0."""


@dataclass(frozen=True)
class Spelled:
    columns: tuple[int]
    order: Order | None  # None for a time of day

    def read(self, texts: Texts, numbers: Indices) -> Stamps:
        cells = texts[self.columns[0]]
        if self.order is None:
            return read_stamps(cells, UNDATED, "ymd")
        return _like_the_first(cells, self.order) or read_stamps(cells, DATED, self.order)


def _like_the_first(cells: pl.Series, order: Order) -> Stamps | None:
    """The quick way, for stamps in digits that are all spelled alike."""
    match = _USUAL.fullmatch(cells[0])
    if match is None:
        return None
    year = "%Y" if len(match["a"]) > 2 or len(match["c"]) > 2 else "%y"
    fields = {"y": year, "m": "%m", "d": "%d"}
    spelling = match["mark"].join(map(fields.__getitem__, "ymd" if match["a"][2:] else order))
    if match["then"]:
        spelling += match["then"] + ("%I:%M" if match["half"] else "%H:%M")
    spelling += "".join(code for part, code in _ENDINGS.items() if match[part])
    times = _parsed(cells, spelling)
    wall = _parsed(cells.str.head(-6), spelling.removesuffix("%:z")) if match["offset"] else times
    if (times == NO_TIME).any() or (wall == NO_TIME).any():
        return None
    return Stamps(times, wall - times, is_zoned=bool(match["utc"] or match["offset"]))


def _parsed(cells: pl.Series, spelling: str) -> Nanoseconds:
    moments = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    microseconds = nanoseconds(moments)
    return np.where(np.abs(microseconds * 1e3) < LONGEST, microseconds * 1000, NO_TIME)


@dataclass(frozen=True)
class Formatted:
    """By the user's strftime format, for the cells joined with a space."""

    columns: tuple[int, ...]
    format: str

    def read(self, texts: Texts, numbers: Indices) -> Stamps:
        cells = texts[self.columns[0]]
        for column in self.columns[1:]:
            cells = cells + " " + texts[column]
        spelling = self.format
        if "%f" in spelling:
            cells, spelling = _with_nine_digit_fractions(cells, spelling)
        if "%M" not in spelling and ("%H" in spelling or "%I" in spelling):
            cells, spelling = cells + " 00", spelling + " %M"  # Polars wants both or neither
        try:
            times = _parsed(cells, spelling)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{shown(self.format)} is no format of a date.",
                "Give {time_format} one such as '%d/%m/%Y %H:%M', or a unit such as s or ms.",
            ) from None
        return Stamps.local(times)._replace(is_zoned="z" in spelling or "%s" in spelling)


def _with_nine_digit_fractions(cells: pl.Series, spelling: str) -> tuple[pl.Series, str]:
    """To Python, %f is the digits after a decimal mark. To Polars, it counts nanoseconds."""
    before, _, after = spelling.partition("%f")
    ending = ".*?".join(map(pl.escape_regex, re.split(r"%:?\w", after)))
    ending = ending.replace(".*?", r"[-+]?\w+(?::\d\d)?")
    start = ".*?"
    if before.endswith("%S"):  # with no mark, the fields before it have their full widths
        start = f".{{{len(datetime(2000, 1, 1).strftime(before))}}}"
    parts = cells.str.extract_groups(rf"^({start})(\d{{1,9}})({ending})$").struct.unnest()
    return parts[:, 0] + parts[:, 1].str.pad_end(9, "0") + parts[:, 2], f"{before}%9f{after}"


@dataclass(frozen=True)
class Counted:
    """So many units since an origin."""

    columns: tuple[int]
    unit: int
    origin: int = 0
    resolution: int = 1  # finer digits are a float's rounding
    is_zoned: bool = False
    count_at_origin: int = 0  # for a count that starts earlier than 64 bits of nanoseconds reach

    def read(self, texts: Texts, numbers: Indices) -> Stamps:
        cells = texts[self.columns[0]]
        counts = floats(cells) - self.count_at_origin
        is_valid = np.abs(counts * self.unit + self.origin) < LONGEST
        counts = np.where(is_valid, counts, 0)
        whole = nanoseconds(cells.cast(pl.Int64, strict=False))  # a float holds no epoch in ns
        is_exact = (whole != NO_TIME) & is_valid
        whole = np.where(is_exact, whole - self.count_at_origin, np.floor(counts).astype(np.int64))
        ticks = np.round(counts % 1 * self.unit / self.resolution).astype(np.int64)
        times = self.origin + whole * self.unit + ticks * self.resolution
        return Stamps.local(np.where(is_valid, times, NO_TIME))._replace(is_zoned=self.is_zoned)


@dataclass(frozen=True)
class Military:
    """A time of day such as 930 or 2359, or with seconds such as 235959."""

    columns: tuple[int]
    has_seconds: bool = False

    def read(self, texts: Texts, numbers: Indices) -> Stamps:
        digits = floats(texts[self.columns[0]])
        digits, seconds = np.divmod(digits, 100) if self.has_seconds else (digits, 0 * digits)
        hours, minutes = np.divmod(digits, 100)
        is_valid = (digits >= 0) & (digits <= MILITARY_MIDNIGHT) & (digits % 1 == 0)
        is_valid &= (minutes < 60) & (seconds < 60)
        times = np.where(is_valid, hours * HOUR + minutes * MINUTE + seconds * SECOND, 0)
        return Stamps.local(np.where(is_valid, np.round(times).astype(np.int64), NO_TIME))


@dataclass(frozen=True)
class Calendar:
    columns: tuple[int, ...]  # the year, month and day; or the year, and the day of the year

    def read(self, texts: Texts, numbers: Indices) -> Stamps:
        year, *month, day = (floats(texts[column]) for column in self.columns)
        months = month[0] if month else np.ones(len(year))
        return Stamps.local(midnights(year, months, day, by_year=not month))


@dataclass(frozen=True)
class Ticking:
    """For rows with no stamps, below a preamble that gives their start and their step."""

    start: int
    step: float
    columns: tuple[()] = ()

    def read(self, texts: Texts, numbers: Indices) -> Stamps:
        elapsed = np.minimum(numbers * self.step, LONGEST - max(self.start, 0))
        return Stamps.local(self.start + np.round(elapsed).astype(np.int64))


@dataclass(frozen=True)
class Clock:
    terms: tuple[Term, ...]
    kind: TimeKind
    note: str = ""  # on how it is read
    is_time_of_day: bool = False  # with no date
    lacks_year: bool = False  # it reads every date as one of `ANY_YEAR`
    rival: "Clock | None" = None  # with the day and month swapped, if that fits as well

    @property
    def columns(self) -> list[int]:
        return [column for term in self.terms for column in term.columns]

    def read(self, texts: Texts, numbers: Indices) -> Stamps:
        parts = [term.read(texts, numbers) for term in self.terms]
        is_valid = np.all([part.times != NO_TIME for part in parts], axis=0)
        times, offsets = np.sum([part[:2] for part in parts], axis=0)
        is_zoned = any(part.is_zoned for part in parts)
        return Stamps(np.where(is_valid, times, NO_TIME), offsets, is_zoned)

    def swapped(self) -> "Clock":
        return replace(self.rival, rival=replace(self, rival=None)) if self.rival else self


def floats(cells: pl.Series) -> Floats:
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)
