"""Working out which columns tell the time, and how."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from akpca._base.notes import InputError
from akpca._base.time import DAY, HOUR, LENGTHS, MINUTE, NO_TIME, SECOND, usual_step
from akpca._base.words import listed, shown
from akpca._tables.cells import Kind, quantity_in
from akpca._tables.clock import (
    EXCEL_ORIGIN,
    MILITARY_MIDNIGHT,
    Calendar,
    Clock,
    Counted,
    Formatted,
    Military,
    Spelled,
    Term,
    Ticking,
)
from akpca._tables.infer.sample import Sample
from akpca._tables.names import FRACTION_UNITS, words_of
from akpca._tables.stamps import Order, lacks_year

_TIME_NAME = re.compile(
    r"(?:(?:date|unix|epoch|utc|local|elapsed|relative|rel|sample) ?)?"
    r"(?:time(?: ?stamp)?|date|epoch|elapsed|seconds|zeit(?:stempel)?|datum|tiempo|fecha|x value)"
    r"(?: (?:\w{1,3}|seconds|minutes|hours|days|unix|epoch|start|end))?"
)
_STAMP_NAME = re.compile(r"ts|clock|mjd|.*(?:stamp|epoch|date|datum|fecha|yymmdd).*|\w+ed at")
_MAYBE_TIME_NAME = re.compile(rf"t|secs?|millis|.*(?:time|zeit).*|{_STAMP_NAME.pattern}")
_SURE_FRACTION_NAME = "millitm"  # "ms" and "sec" could also head a duration
_DATE_NAME = re.compile(r".*(?:date|datum|fecha|stamp|day).*")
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
_ORDERS: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_EXCEL_DAYS = 25569, 73051  # 1970 to 2100
_EPOCH_SECONDS = 6e8, 4.1e9  # 1989 to 2100
_EPOCH_UNITS = {"s": SECOND, "ms": 10**6, "µs": 10**3, "ns": 1}
_MOST_READ = 0.8  # of a clock's cells; the rest may be errors, or rows of totals
_NEARLY_ALL = 0.95
_JITTER = 0.05  # of a clock's step
_FEWEST_RISING = 20  # rows, for a column to be a clock by its values
_STEP_KEY = re.compile(
    r"delta [xt]|dt|(?:sampl\w+|log\w*|time|scan) (?:interval|period|step)|interval"
)
_RATE_KEY = re.compile(r"(?:sampl\w+|scan) (?:rate|freq\w*)")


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


class _Fit(NamedTuple):
    """How well a clock explains the sample. A greater one is better."""

    n_read: int
    regularity: int  # less the steps that are unlike the usual one
    directness: float  # less the way that it goes in all


def find_clocks(sample: Sample, allowed: list[int], time_format: str | None) -> list[Clock]:
    """The rows' clock first, and then any other columns of whole stamps."""
    spelled = [i for i in allowed if sample.kinds[i] is Kind.TIME]
    numeric = [i for i in allowed if sample.kinds[i] is Kind.NUMBER]
    if time_format:
        return [_formatted_clock(sample, allowed, time_format)]
    clocks = [clock for i in spelled if (clock := _spelled_clock(sample, i))]
    clocks += filter(None, (_counted_clock(sample, i) for i in numeric))
    dated = [clock for clock in clocks if clock.kind != "elapsed"]
    dated += _calendar_clocks(sample, numeric)
    times_of_day = [clock for clock in clocks if clock.is_time_of_day]
    dated = [_with_time_of_day(sample, clock, times_of_day, numeric) for clock in dated]
    dated = [_with_fraction(sample, clock, numeric) for clock in dated]
    if not sample.has_header:  # numbers need names, or else evidence
        dated = [each for each in dated if each.columns[0] in spelled or _is_evident(sample, each)]
    # An export's first stamps may be those of its query, which are the same in every row.
    dated.sort(key=lambda clock: not usual_step(sample.times_by(clock)))
    elapsed = [clock for clock in clocks if clock.kind == "elapsed"]
    return dated or elapsed[:1] or list(_ticking_clocks(sample.heading.preamble))


def given_clock(sample: Sample, columns: list[int], time_format: str | None) -> Clock:
    if time_format:
        return _formatted_clock(sample, columns, time_format)
    found = find_clocks(sample, columns, None)
    if found and found[0].columns:
        return found[0]
    if len(columns) == 1 and (clock := _counted_clock(sample, columns[0], is_given=True)):
        return clock
    raise _unreadable(sample, columns, "Give its format with {time_format}.")


def _unreadable(sample: Sample, columns: list[int], remedy: str) -> InputError:
    names = [sample.names[i] for i in columns]
    first = " ".join(sample.texts[i][0] for i in columns)
    return InputError(f"{sample.name}: {shown(first)} in {listed(names)} is no time.", remedy)


def _formatted_clock(sample: Sample, allowed: list[int], spelling: str) -> Clock:
    """Try the columns that look like times or are named so, alone and with their neighbours."""
    likely = [i for i in allowed if sample.kinds[i] is Kind.TIME or is_time_name(sample.names[i])]
    likely = likely or [i for i in allowed if sample.kinds[i] is Kind.WORD] or allowed[:1]
    groups = [(i,) for i in likely] + [tuple(likely[:2]), tuple(allowed[: len(PARTS)])]
    for columns in groups:
        clock = Clock((Formatted(columns, spelling),), "local")
        if spelling in LENGTHS:
            clock = _in_unit(sample, columns[0], LENGTHS[spelling])
        if fitting := _checked(sample, clock):
            return fitting
    raise _unreadable(sample, likely[:1], "Check {time_format}, and name the column with {time}.")


def _checked(sample: Sample, clock: Clock) -> Clock | None:
    """With its zone, if it reads most of the cells that it should."""
    stamps = sample.stamps_by(clock)
    n_filled = int((sample.texts[clock.columns[0]] != "").sum())
    if np.count_nonzero(stamps.times != NO_TIME) < max(_MOST_READ * n_filled - 1, 1):
        return None
    return replace(clock, kind="zoned") if stamps.is_zoned and clock.kind == "local" else clock


def _fit(times: np.ndarray) -> _Fit:
    steps, usual = np.abs(np.diff(times[times != NO_TIME])), usual_step(times)
    n_odd = np.count_nonzero((steps > 0) & (np.abs(steps - usual) > 0.15 * usual))
    return _Fit(int(np.count_nonzero(times != NO_TIME)), -int(n_odd), -steps.sum(dtype=float))


def _spelled_clock(sample: Sample, column: int) -> Clock | None:
    """Of the orders in which a date can be read, the one that gives regular steps."""
    first = next(filter(None, sample.texts[column]))
    orders: list[Order] = ["dmy", "mdy", "ymd"]
    name = sample.names[column].lower()
    if re.match(r"\d{4}", first):
        orders = ["ymd"]
    elif stated := re.search(r"\b(?:(d)d?\Wmm?\Wy|(m)m?\Wdd?\Wy)", name):
        orders.sort(key=lambda order: order[0] != (stated[1] or stated[2]))
    elif re.search(r"(?i)/.*[ap]m|^\d/|/\d/", first):  # as Americans write
        orders = ["mdy", "dmy", "ymd"]
    dated = Clock((), "local", lacks_year=lacks_year(first))
    clocks = [
        replace(dated, terms=(Spelled((column,), each),), note=_ORDERS[each]) for each in orders
    ]
    clocks.append(Clock((Spelled((column,), None),), "elapsed", is_time_of_day=True))
    fits = {clock: _fit(sample.times_by(clock)) for clock in clocks}
    best = max(clocks, key=fits.__getitem__)
    if best.is_time_of_day and sample.times_by(best).max() > DAY:  # a duration, which never wraps
        return _checked(sample, replace(best, is_time_of_day=False))
    if best.is_time_of_day or not re.match(r"\d\d?\W\d", first):
        return _checked(sample, replace(best, note=""))
    rival = next(clock for clock in clocks if clock is not best)
    is_tie = fits[rival][:2] == fits[best][:2] and best is not clocks[2]
    if is_tie and re.search(r"\b(?:dd?\Wmm?|mm?\Wdd?)\Wy", name):
        return _checked(sample, clocks[0])
    return _checked(sample, replace(best, rival=_checked(sample, rival) if is_tie else None))


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(words_of(name)))


def _counted_clock(sample: Sample, column: int, is_given: bool = False) -> Clock | None:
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
    is_rising = max(np.sum(steps >= 0), np.sum(steps <= 0)) >= _NEARLY_ALL * len(steps)
    is_steady = len(counts) >= _FEWEST_RISING and is_rising and high > low
    is_regular = is_steady and np.mean(np.isclose(steps, np.median(steps), _JITTER)) > 0.5
    if is_regular and sample.typed_names[column] and not is_hinted:  # or it may be a meter
        is_regular = np.mean(steps == np.median(steps)) >= _NEARLY_ALL
    if not is_hinted and not is_regular:
        return None
    if not (is_rising or is_named or _STAMP_NAME.fullmatch(words_of(name))):
        return None  # such as "cpu_time", which is a length of time

    if low >= 1e7 and (clock := _checked(sample, Clock((Spelled((column,), "ymd"),), "local"))):
        return clock  # such as 202401311000
    for era in _ERAS:
        if era.least <= low and high <= era.most:
            term = Counted((column,), era.unit, resolution=min(era.unit, 1000), is_zoned=True)
            return Clock((replace(term, count_at_origin=era.count_in_1970),), "zoned", era.note)
    for unit in _EPOCH_UNITS.values():
        if _EPOCH_SECONDS[0] <= low * unit / SECOND and high * unit / SECOND <= _EPOCH_SECONDS[1]:
            return _in_unit(sample, column, unit)
    stated = _unit_of(name) or _unit_of(sample.units[column])
    is_by_days = _DATE_NAME.fullmatch(name.lower()) or (counts % 1).any()
    era = _MODIFIED_JULIAN if words_of(name) == "mjd" else _MATLAB
    if is_hinted and is_by_days and not stated and era.least <= low <= high <= era.most:
        term = Counted((column,), DAY, resolution=SECOND // 1000, count_at_origin=era.count_in_1970)
        return Clock((term,), "local", era.note)
    if is_hinted and is_by_days and not stated and _EXCEL_DAYS[0] <= low <= high < _EXCEL_DAYS[1]:
        return _in_unit(sample, column, DAY)
    if is_given or (is_named and is_rising) or (is_hinted and is_regular):
        return _checked(sample, _elapsed(column, stated or SECOND))
    return None


def _unit_of(text: str) -> int | None:
    words = re.findall(r"[^\W\d_]+", text.lower().replace("millis", "ms "))
    return next((LENGTHS[word] for word in reversed(words) if word in LENGTHS), None)


def _elapsed(column: int, unit: int) -> Clock:
    return Clock((Counted((column,), unit),), "elapsed", "from the start")


def _in_unit(sample: Sample, column: int, unit: int) -> Clock:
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


def _calendar_clocks(sample: Sample, numeric: list[int]) -> Iterator[Clock]:
    parts = _parts_among(sample, numeric)
    layouts = [("year", "month", "day"), ("year", "doy"), ("year", "day")]
    groups = [[parts[part] for part in layout] for layout in layouts if parts.keys() >= {*layout}]
    if not sample.has_header:
        years = [i for i in numeric[:2] if 1950 <= sample.numbers[0, i] <= 2100]
        groups = [list(range(i, i + size)) for i in years for size in (3, 2)]
    for columns in groups:
        is_whole = {*columns} <= {*numeric} and not np.any(sample.numbers[:, columns] % 1 > 0)
        if is_whole and (clock := _checked(sample, Clock((Calendar(tuple(columns)),), "local"))):
            yield clock


def _with_time_of_day(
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
        is_spoiled = _fit(sample.times_by(timed)).regularity < _fit(stamps.times).regularity
        return clock if is_spoiled and _is_evident(sample, clock) else timed
    start = last + 3 if _is_date_repeated(sample, clock) else last + 1
    following = [i for i in range(start, start + 3) if i in numeric]
    whole = [i for i in following if not np.any(sample.numbers[:, i] % 1 > 0)]
    sums = (_plus(sample, clock, terms) for terms in _clock_terms(sample, whole))
    guesses = [clock, *filter(None, sums)]
    evident = [each for each in guesses if _is_evident(sample, each)]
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


def _with_fraction(sample: Sample, clock: Clock, numeric: list[int]) -> Clock:
    """Add the column after the stamps, if it holds their seconds or milliseconds."""
    column = max(clock.columns) + 1
    name = sample.names[column].lower() if column in numeric else ""
    if name not in FRACTION_UNITS:
        return clock
    finer = _plus(sample, clock, (Counted((column,), FRACTION_UNITS[name]),))
    if finer is None:
        return clock
    is_zero = len(sample.grid) >= _FEWEST_RISING and not sample.numbers[:, column].any()
    is_needed = _is_evident(sample, finer) and not _is_evident(sample, clock)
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
    total = _checked(sample, replace(clock, terms=clock.terms + terms, rival=None))
    if total is None or rival is None:
        return total
    mine, theirs = (_fit(sample.times_by(each))[:2] for each in (total, rival))
    if mine == theirs:
        return replace(total, rival=rival)
    return total if mine > theirs else rival


def _is_evident(sample: Sample, clock: Clock) -> bool:
    """Whether it moves one way with nearly every row."""
    steps = np.sign(np.diff(sample.times_by(clock)))
    return len(steps) >= _FEWEST_RISING and abs(steps.sum()) >= _NEARLY_ALL * len(steps)


def _ticking_clocks(preamble: list[list[str]]) -> Iterator[Clock]:
    """The last entries count: those nearest to the data are about it, and not about the file."""
    entries = {}
    for cells in preamble:
        key, value, *_ = cells if len(cells) > 1 else [*re.split(": |=", cells[0], maxsplit=1), ""]
        entries[words_of(key)] = value.strip(), _unit_of(key)
    step = None
    for key, (text, unit) in entries.items():
        quantity = quantity_in(text)
        if quantity is None or quantity.number <= 0:
            continue
        if _STEP_KEY.fullmatch(key):
            step = quantity.number * (_unit_of(quantity.unit) or unit or SECOND)
        elif _RATE_KEY.fullmatch(key) and quantity.unit == "Hz":
            step = SECOND / quantity.number
    if step is None:
        return
    starts = [
        text for key, (text, _) in entries.items() if re.fullmatch("(start )?(date|time)", key)
    ]
    texts = {0: pl.Series([" ".join(starts)])}
    orders: list[Order] = ["dmy", "mdy"]
    readings = {int(Spelled((0,), order).read(texts, np.arange(1)).times[0]) for order in orders}
    start, *others = readings - {NO_TIME} or [0]
    is_dated = bool(start and not others)
    yield Clock((Ticking(start * is_dated, step),), "local" if is_dated else "elapsed")
