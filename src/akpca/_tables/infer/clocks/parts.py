"""A time that is spread over several columns: a year, a day and an hour, say."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from akpca._base.time import DAY, HOUR, MINUTE, NO_TIME, SECOND
from akpca._tables.clock import (
    MILITARY_MIDNIGHT,
    Calendar,
    Clock,
    Counted,
    Military,
    Term,
)
from akpca._tables.infer.clocks.evidence import FEWEST_RISING, if_readable, is_evident, measure_fit
from akpca._tables.infer.sample import Sample
from akpca._tables.names import FRACTION_UNITS, words_of

_SURE_FRACTION_NAME = "millitm"  # "ms" and "sec" could also head a duration
PARTS = {
    "year": "year|yr|yy|yyyy|jahr|año|ano|année",
    "month": "month|mon|mo|mm|monat|mes|mois",
    "day": "day|dy|dd|tag|día|dia|jour|day of month",
    "doy": "doy|day of year|dayofyear|jday|jd|julian(?: day)?",
    "hour": "hour|hr|hh|stunde|hora|heure|hhmm|hour minute|time",
    "minute": "minute|min|mn|mi|mm",
    "second": "second|sec|ss",
}
_ANY_PART = re.compile("|".join(PARTS.values()))


def _parts_among(sample: Sample, numeric: list[int]) -> dict[str, int]:
    parts: dict[str, int] = {}
    for i in numeric:
        name = words_of(sample.names[i])
        if not _ANY_PART.fullmatch(name):
            continue
        fitting = (part for part, names in PARTS.items() if re.fullmatch(names, name))
        if part := next((part for part in fitting if part not in parts), None):
            parts[part] = i
    return parts


def calendar_clocks(sample: Sample, numeric: list[int]) -> Iterator[Clock]:
    parts = _parts_among(sample, numeric)
    layouts = [("year", "month", "day"), ("year", "doy"), ("year", "day")]
    groups = [[parts[part] for part in layout] for layout in layouts if parts.keys() >= {*layout}]
    if not sample.has_header:
        years = [i for i in numeric[:2] if 1950 <= sample.numbers[0, i] <= 2100]
        groups = [list(range(i, i + size)) for i in years for size in (3, 2)]
    for columns in groups:
        is_whole = {*columns} <= {*numeric} and not np.any(sample.numbers[:, columns] % 1 > 0)
        if is_whole and (clock := if_readable(sample, Clock((Calendar(tuple(columns)),), "local"))):
            yield clock


def with_time_of_day(
    sample: Sample, clock: Clock, times_of_day: list[Clock], numeric: list[int]
) -> Clock:
    """For a date alone: a column of times, named hours and minutes, or the columns that follow."""
    stamps = sample.stamps_by(clock)
    if ((stamps.times + stamps.offsets)[stamps.times != NO_TIME] % DAY).any():
        return clock
    last = max(clock.columns)
    nearest = sorted(times_of_day, key=lambda other: abs(other.columns[0] - last - 0.5))
    if nearest:
        return _plus(sample, clock, nearest[0].terms) or clock
    parts = _parts_among(sample, numeric)
    if "hour" in parts:
        named = [parts[part] for part in ("hour", "minute", "second") if part in parts]
        fitting = (_plus(sample, clock, terms) for terms in _clock_terms(sample, named)[::-1])
        timed = next(filter(None, fitting), clock)
        # Where each row has its own day, "HR" and "Min" may be readings.
        is_spoiled = (
            measure_fit(sample.times_by(timed)).regularity < measure_fit(stamps.times).regularity
        )
        return clock if is_spoiled and is_evident(sample, clock) else timed
    start = last + 3 if _is_date_repeated(sample, clock) else last + 1
    following = [i for i in range(start, start + 3) if i in numeric]
    whole = [i for i in following if not np.any(sample.numbers[:, i] % 1 > 0)]
    sums = (_plus(sample, clock, terms) for terms in _clock_terms(sample, whole))
    guesses = [clock, *filter(None, sums)]
    evident = [each for each in guesses if is_evident(sample, each)]
    if not evident:
        return clock
    # Hourly rows may still have their minutes, all 0, which only a name could mark as a reading.
    timed, *finer = evident
    is_on_the_hour = not sample.has_header and timed is not clock and len(timed.terms) == 2
    if is_on_the_hour and finer and not sample.numbers[:, finer[0].columns[-1]].any():
        return finer[0]
    return timed


def _is_date_repeated(sample: Sample, clock: Clock) -> bool:
    """Whether a year and its day are followed by the month and the day of that."""
    year, last = clock.columns[0], clock.columns[-1]
    if len(clock.columns) != 2 or last + 2 >= sample.grid.width:
        return False
    again = Clock((Calendar((year, last + 1, last + 2)),), "local")
    return np.array_equal(sample.times_by(again), sample.times_by(clock))


def with_fraction(sample: Sample, clock: Clock, numeric: list[int]) -> Clock:
    """Add the column after the stamps, if it holds their seconds or milliseconds."""
    column = max(clock.columns) + 1
    name = sample.names[column].lower() if column in numeric else ""
    if name not in FRACTION_UNITS:
        return clock
    finer = _plus(sample, clock, (Counted((column,), FRACTION_UNITS[name]),))
    if finer is None:
        return clock
    is_zero = len(sample.grid) >= FEWEST_RISING and not sample.numbers[:, column].any()
    is_needed = is_evident(sample, finer) and not is_evident(sample, clock)
    return finer if name == _SURE_FRACTION_NAME or is_zero or is_needed else clock


def _clock_terms(sample: Sample, columns: list[int]) -> list[tuple[Term, ...]]:
    """The first one, two and three of these as hours, minutes and seconds, if they can be."""
    if columns and (most := np.nanmax(sample.numbers[:, columns[0]])) > 24:
        n_digits = sample.texts[columns[0]].str.len_chars().max()
        has_seconds = most > MILITARY_MIDNIGHT or n_digits == len("000000")
        return [(Military((columns[0],), bool(has_seconds)),)]
    terms: list[Term] = []
    for column, unit in zip(columns, (HOUR, MINUTE, SECOND), strict=False):
        counts = sample.numbers[:, column]
        if not 0 <= np.nanmin(counts) <= np.nanmax(counts) <= 60:
            break
        terms.append(Counted((column,), unit))
    return [tuple(terms[: i + 1]) for i in range(len(terms))]


def _plus(sample: Sample, clock: Clock, terms: tuple[Term, ...]) -> Clock | None:
    rival = clock.rival and _plus(sample, clock.rival, terms)
    total = if_readable(sample, replace(clock, terms=clock.terms + terms, rival=None))
    if total is None or rival is None:
        return total
    mine, theirs = (measure_fit(sample.times_by(each))[:2] for each in (total, rival))
    if mine == theirs:
        return replace(total, rival=rival)
    return total if mine > theirs else rival
