"""`Record`: a row as every source hands it over, and as the journal keeps it."""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from akpca._base.notes import InputError
from akpca._base.time import LENGTHS, LONGEST, SECOND
from akpca._base.words import listed, printable, shown
from akpca._service import limits
from akpca._tables import ReadOptions
from akpca._tables.cells import NUMBER
from akpca._tables.infer.clocks.counted import is_time_name
from akpca._tables.infer.long_form import names_of_long_form, names_of_values
from akpca._tables.names import NameFinder, words_of
from akpca._tables.options import Choices
from akpca._tables.quality import RunningQuality, is_quality_name

Cell = float | str | None  # None is a gap
# In a "scan", a sensor that is absent still holds its last value. A "reading" is a part of a scan.
Form = Literal["row", "scan", "reading"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_COUNT = 10**10  # of seconds, in the year 2286. A larger one is in a smaller unit.
_COUNTED_UNITS = SECOND, 10**6, 10**3, 1
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# Such as 202403011200. As counts since 1970, these would lie in the 1970s.
_DIGITS_OF_DATE = re.compile(r"(20\d\d[01]\d[0-3]\d)(\d{4}|\d{6})?")
_STAMP_NAME = re.compile(r"ts|stamp|(?:\w+ )?time ?stamp|date ?time|\w+ed at")
_LENGTH_NAME = re.compile(r"^(?:elapsed|rel|seconds|x value)")  # of a time that has no date
_NESTS = dict, list
_NUMBERS = int, Decimal
_MOST_KEYS = limits.MAX_SENSORS + 1  # with the time
_KNOWN_LAYOUTS, _KNOWN_TIMES = 2048, 4096
_LONG_TIME = 100  # characters
ASSET_KEY = "asset"  # that names a row's asset, unless a source says otherwise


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
    maker, records = RecordMaker(options), []
    for number, row in enumerate(rows, 1):
        try:
            records.append(maker.convert_row(row, now))
        except InputError as error:
            raise type(error)(f"Row {number:,}: {error.note.fact}", error.note.advice) from None
    return records


class RecordMaker:
    """For the rows of one asset. It learns from them what their quality codes mean."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._choices = options.time, options.long, options.columns, options.ignore
        self._judge_of = lru_cache(limits.MAX_SENSORS)(RunningQuality)

    def convert_row(self, row: Any, now: Stamp | None = None) -> Record:
        flat = _flatten(row)
        keys = _understand(tuple(flat), *self._choices)
        stamp = self._take_stamp(flat, keys.time, now)
        if keys.long:
            *tags, value = (flat[key] for key in keys.long)
            tag = check_name(" ".join(str(tag) for tag in tags if tag is not None), "a sensor")
            return self._make_reading(stamp, tag, value, keys.quality, flat)
        cells = {key: cell_of(value) for key, value in flat.items()}
        for owner, quality in keys.judged:
            if self._refuses(quality, cells[quality]):
                cells[owner] = None
        return Record(stamp, cells)

    def convert_reading(self, sensor: str, payload: Any, now: Stamp) -> Record:
        """The payload is the value itself, or an object with it."""
        check_name(sensor, "a sensor")
        if not isinstance(payload, dict | list):
            return Record(now, {sensor: cell_of(payload)}, "reading")
        flat = _flatten(payload)
        keys = _understand(tuple(flat), *self._choices)
        if keys.value is None:
            raise InputError(
                f"There is no value among {listed(list(flat))}.",
                'Write it as {"value": 12.5, "time": ...}.',
            )
        stamp = self._take_stamp(flat, keys.time, now)
        return self._make_reading(stamp, sensor, flat[keys.value], keys.quality, flat)

    def _take_stamp(self, flat: dict[str, Any], keys: tuple[str, ...], now: Stamp | None) -> Stamp:
        if keys:
            return stamp_of(join_time([flat.pop(key) for key in keys]), self._options)
        if now is None or not flat:
            fact = f"There is no time among {listed(list(flat))}." if flat else "It is empty."
            raise InputError(fact, 'Give it the key "time", or name its key with {time}.')
        return now

    def _make_reading(
        self, stamp: Stamp, sensor: str, value: Any, quality: str | None, flat: dict[str, Any]
    ) -> Record:
        is_refused = quality is not None and self._refuses(quality, cell_of(flat[quality]))
        return Record(stamp, {sensor: None if is_refused else cell_of(value)}, "reading")

    def _refuses(self, key: str, cell: Cell) -> bool:
        if key.lower().endswith("status") and not isinstance(cell, str) and " " in words_of(key):
            return False  # "pump status" is a variable, unless it is worded as a quality is
        if isinstance(cell, str) and cell.isdecimal():
            cell = float(cell)
        return cell is not None and self._judge_of(key).refuses(cell)


def find_asset_key(keys: Collection[str], by: str | None) -> str:
    """As the keys spell it, if they have it."""
    key = by or ASSET_KEY
    return key if key in keys else next((k for k in keys if k.casefold() == key.casefold()), key)


def take_asset(row: dict[str, Any], by: str | None) -> str:
    """Remove the key that names the row's asset, and return that name."""
    key = find_asset_key(row, by)
    name = row.pop(key, None)
    if name is None or isinstance(name, dict | list):
        raise InputError(
            f"No asset is named in {shown(key)}.",
            "Give {by} the key or column that names it, or {asset} its name.",
        )
    return check_name(str(name).strip(), "an asset")


def find_time_keys(keys: Sequence[str], time: Sequence[Any]) -> list[str]:
    """Those that `time` chooses, or else the likeliest, if there is any."""
    if time:
        return [keys[i] for i in NameFinder(keys, "the row").positions(time, "time")]
    words = {key: words_of(key) for key in keys}
    stamps = [key for key in keys if _STAMP_NAME.fullmatch(words[key])]
    others = [key for key in keys if is_time_name(key) and not _LENGTH_NAME.search(words[key])]
    return sorted([*stamps, *others], key=lambda key: words[key] != "time")[:1]


def join_time(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 else " ".join(map(str, parts))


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
    is_short = isinstance(value, int | float) or (
        isinstance(value, str) and len(value) < _LONG_TIME
    )
    parse = _parse_repeated_time if is_short else _parse_time
    try:
        stamp = parse(value, options.time_format or "", options.timezone)
    except (ValueError, ArithmeticError, re.error):
        stamp = None
    if stamp is None or abs(stamp.time) >= LONGEST:
        raise InputError(
            f"{shown(str(value))} is no time.",
            "Write it as 2024-03-01T12:00:00Z, or as seconds since 1970; or set {time_format}.",
        )
    return stamp


def cell_of(value: Any) -> Cell:
    if isinstance(value, _NUMBERS):
        value = float(Decimal(value))  # no overflow
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None:
        return None
    text = printable(str(value))
    check_size(len(text), limits.MAX_CELL_LENGTH, "characters in a value")
    return text


class _Keys(NamedTuple):
    """What the keys of a row stand for."""

    time: tuple[str, ...]
    long: tuple[str, ...]  # those of the tag, and then that of the value; or none
    value: str | None  # if the row is one reading
    quality: str | None  # of that reading
    judged: tuple[tuple[str, str], ...]  # if the row is wide: pairs such as flow and flow_quality


def _flatten(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise InputError("It is no object.", 'Write it as {"time": ..., "flow": 12.5}.')
    flat = dict(islice(_walk(row.items(), "", limits.MAX_DEPTH), _MOST_KEYS + 1))
    if len(flat) > _MOST_KEYS:
        raise TooLargeError(
            f"It has more than the limit of {limits.MAX_SENSORS:,} sensors.", "Send fewer."
        )
    return flat


def _walk(items: Iterable[tuple[Any, Any]], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if not depth:
        raise InputError("It is nested too deeply.", "Send flat objects.")
    for key, value in items:
        if isinstance(value, _NESTS):
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            prefix_within = f"{check_name(f'{prefix}{key}', 'a sensor')}."
            yield from _walk(inner, prefix_within, depth - 1)
        else:
            yield f"{prefix}{key}", value


@lru_cache(_KNOWN_LAYOUTS)  # an asset repeats its keys in every row
def _understand(
    keys: tuple[str, ...], time: Choices, long: Choices, columns: Choices, ignore: Choices
) -> _Keys:
    for key in keys:
        check_name(key, "a sensor")
    finder, of_time = NameFinder(keys, "the row"), find_time_keys(keys, time)
    ignored = {keys[i] for i in finder.find_all([*map(str, ignore), ASSET_KEY])}
    others = [key for key in keys if key not in of_time and key not in ignored]
    of_long: tuple[str, ...] = ()
    if long and all(map(finder.knows, long)):
        of_long = tuple(keys[i] for i in finder.positions(long, "long"))
    elif not finder.find_all(map(str, columns)):
        of_long = names_of_long_form(others)
    values = of_long[-1:] or names_of_values(others) or [key for key in others if key == "v"]
    words = {key: words_of(key) for key in others if key not in of_long}
    qualities = [key for key in words if is_quality_name(words[key])]
    owners = {words[key]: key for key in words}
    pairs = ((owners.get(words[key].rpartition(" ")[0]), key) for key in qualities)
    judged = tuple((owner, key) for owner, key in pairs if owner and " " in words[key])
    value, quality = next(iter(values), None), next(iter(qualities), None)
    return _Keys(tuple(of_time), of_long, value, quality, judged)


def _parse_time(value: Any, spelling: str, timezone: str | None) -> Stamp | None:
    if isinstance(value, int) and ("%" in spelling or _DIGITS_OF_DATE.fullmatch(str(value))):
        value = str(value)
    if isinstance(value, str):
        text = value.strip()
        if "%" in spelling and not (_ISO_DATE.match(text) and not spelling.startswith("%Y-%d")):
            value = datetime.strptime(text, spelling)
        elif digits := _DIGITS_OF_DATE.fullmatch(text):
            value = datetime.fromisoformat("T".join(filter(None, digits.groups())))
        elif NUMBER.fullmatch(text):
            value = int(text) if text.isdecimal() else float(text)
        else:
            value = datetime.fromisoformat(text)
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        size = abs(float(value))
        fitting = (unit for unit in _COUNTED_UNITS if size * unit < _LATEST_COUNT * SECOND)
        microseconds = round(value * LENGTHS.get(spelling, next(fitting, 1)) / 1000)
        value = _EPOCH + timedelta(microseconds=microseconds)
    if not isinstance(value, date):
        return None
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if timezone:
        zone = ZoneInfo(timezone)
        moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    return Stamp.of(moment)


# The readings of a scan, and often the rows of a site, share their stamp.
_parse_repeated_time = lru_cache(_KNOWN_TIMES, typed=True)(_parse_time)
