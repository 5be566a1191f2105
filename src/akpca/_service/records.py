"""`Record`: a row as every source hands it over, and as the journal keeps it."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from akpca._base.notes import InputError
from akpca._base.time import LENGTHS, LONGEST, SECOND
from akpca._base.words import listed, printable, shown
from akpca._service import limits
from akpca._tables import ReadOptions
from akpca._tables.cells import NUMBER
from akpca._tables.infer.clocks.counted import is_time_name
from akpca._tables.infer.long_form import names_of_long_form
from akpca._tables.names import NameFinder

Cell = float | str | None  # None is a gap
# In a "scan", a sensor that is absent still holds its last value. A "reading" is a part of a scan.
Form = Literal["row", "scan", "reading"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_COUNT = 10**10  # of seconds, in the year 2286. A larger one is in a smaller unit.
_COUNTED_UNITS = SECOND, 10**6, 10**3, 1
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Stamp(NamedTuple):
    time: int  # nanoseconds since 1970: in UTC if there is an offset, else by the clock on the wall
    offset: int | None  # seconds from UTC to the clock on the wall

    @property
    def on_the_wall(self) -> int:
        return self.time + (self.offset or 0) * SECOND

    @classmethod
    def of(cls, moment: datetime) -> "Stamp":
        offset = moment.utcoffset()
        elapsed = (moment.replace(tzinfo=UTC) if offset is None else moment) - _EPOCH
        time = elapsed // timedelta(microseconds=1) * 1000
        return cls(time, None if offset is None else int(offset.total_seconds()))


class Record(NamedTuple):
    stamp: Stamp
    cells: dict[str, Cell]
    form: Form = "row"


class TooLargeError(InputError):
    """Input past one of the service's limits."""


def parse_json(content: bytes) -> Any:
    check_size(len(content), limits.MAX_BODY_BYTES, "bytes")
    try:
        return json.loads(content)
    except RecursionError:
        raise InputError("The JSON is nested too deeply.", "Send flat objects.") from None
    except ValueError as error:
        raise InputError(f"This is no JSON: {error}.", "Send an object for each row.") from None


def records_of(rows: Any, options: ReadOptions, now: Stamp | None = None) -> list[Record]:
    """From one mapping or a list of them, wide or in long form. `now` stamps a row with no time."""
    rows = [rows] if isinstance(rows, Mapping) else rows
    if not isinstance(rows, list):
        raise InputError("The rows are not a list.", "Send a list with an object for each row.")
    check_size(len(rows), limits.MAX_ROWS, "rows")
    records = []
    for number, row in enumerate(rows, 1):
        try:
            records.append(_record_of(row, options, now))
        except InputError as error:
            raise type(error)(f"Row {number:,}: {error.note.fact}", error.note.advice) from None
    return records


def check_name(name: str, what: str) -> str:
    """Any printable text will do, except what a browser takes for a step in a path."""
    if not name.strip() or name in (".", "..") or printable(name) != name:
        raise InputError(f"{shown(name)} cannot name {what}.", "Use printable characters.")
    if len(name) > limits.MAX_NAME_LENGTH:
        raise InputError(
            f"The name {shown(name)} is past the limit of {limits.MAX_NAME_LENGTH} characters.",
            "Shorten it.",
        )
    return name


def check_size(count: int, most: int, unit: str) -> None:
    if count > most:
        raise TooLargeError(f"{count:,} {unit} are past the limit of {most:,}.", "Send fewer.")


def stamp_of(value: Any, options: ReadOptions) -> Stamp:
    try:
        stamp = _parse_time(value, options)
    except (ValueError, OverflowError, re.error):
        stamp = None
    if stamp is None or abs(stamp.time) >= LONGEST:
        raise InputError(
            f"{shown(str(value))} is no time.",
            "Write it as 2024-03-01T12:00:00Z, or as seconds since 1970; or set {time_format}.",
        )
    return stamp


def cell_of(value: Any) -> Cell:
    if value is None:
        return None
    if isinstance(value, float | int | Decimal):
        number = value if isinstance(value, float) else float(Decimal(value))  # no overflow
        return number if math.isfinite(number) else None
    text = printable(str(value))
    check_size(len(text), limits.MAX_CELL_LENGTH, "characters in a value")
    return text


class _Keys(NamedTuple):
    """What the keys of a row stand for."""

    time: tuple[str, ...]
    long: tuple[str, ...]  # those of the tag, and then that of the value; or none


def _record_of(row: Any, options: ReadOptions, now: Stamp | None) -> Record:
    if not isinstance(row, Mapping):
        raise InputError("it is no object.", 'Write it as {"time": ..., "flow": 12.5}.')
    flat = dict(_flatten(row, "", limits.MAX_DEPTH))
    check_size(len(flat), limits.MAX_SENSORS, "sensors")
    keys = _understand(tuple(flat), options.time, options.long)
    times = [flat.pop(key) for key in keys.time]
    if times:
        stamp = stamp_of(times[0] if len(times) == 1 else " ".join(map(str, times)), options)
    elif now:
        stamp = now
    else:
        fact = f"it has no time among {listed(list(flat))}." if flat else "it is empty."
        raise InputError(fact, 'Give it the key "time", or name its key with {time}.')
    if not keys.long:
        return Record(stamp, {key: cell_of(value) for key, value in flat.items()})
    *tags, value = (flat[key] for key in keys.long)
    tag = check_name(" ".join(str(tag) for tag in tags if tag is not None), "a sensor")
    return Record(stamp, {tag: cell_of(value)}, "reading")


def _flatten(row: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if not depth:
        raise InputError("it is nested too deeply.", "Send flat objects.")
    for key, value in row.items():
        if isinstance(value, dict | list):
            inner = value if isinstance(value, dict) else dict(enumerate(value))
            yield from _flatten(inner, f"{prefix}{key}.", depth - 1)
        else:
            yield f"{prefix}{key}", value


@lru_cache(256)  # a source repeats its keys in every row
def _understand(keys: tuple[str, ...], time: Sequence[Any], long: Sequence[Any]) -> _Keys:
    for key in keys:
        check_name(key, "a sensor")
    finder = NameFinder(keys, "the row")
    if time:
        of_time = [keys[i] for i in finder.positions(time, "time")]
    else:
        of_time = sorted(filter(is_time_name, keys), key=lambda key: key.lower() != "time")[:1]
    others = [key for key in keys if key not in of_time]
    if long and all(map(finder.knows, long)):
        return _Keys(tuple(of_time), tuple(keys[i] for i in finder.positions(long, "long")))
    return _Keys(tuple(of_time), names_of_long_form(others))


def _parse_time(value: Any, options: ReadOptions) -> Stamp | None:
    spelling, zone = options.time_format or "", options.timezone and ZoneInfo(options.timezone)
    if isinstance(value, str):
        text = value.strip()
        if "%" in spelling and not (_ISO_DATE.match(text) and not spelling.startswith("%Y-%d")):
            value = datetime.strptime(text, spelling)
        elif NUMBER.fullmatch(text):
            value = int(text) if text.isdecimal() else float(text)
        else:
            value = datetime.fromisoformat(text)
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        size = abs(value)
        fitting = (unit for unit in _COUNTED_UNITS if size * unit < _LATEST_COUNT * SECOND)
        microseconds = round(value * LENGTHS.get(spelling, next(fitting, 1)) / 1000)
        value = _EPOCH + timedelta(microseconds=microseconds)
    if not isinstance(value, date):
        return None
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if zone:
        moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    return Stamp.of(moment)
