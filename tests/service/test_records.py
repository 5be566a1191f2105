from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from akpca._base.notes import InputError
from akpca._service import limits
from akpca._service.records import Record, Stamp, TooLargeError, parse_json, records_of, stamp_of
from akpca._tables import ReadOptions

NOON = 1_709_294_400  # of 1 March 2024, in UTC
UTC_NOON, WALL_NOON = Stamp(NOON * 10**9, 0), Stamp(NOON * 10**9, None)


def cells(rows, **options):
    rows = [{"time": NOON + i, **row} for i, row in enumerate(rows)]
    return [record.cells for record in records_of(rows, ReadOptions(**options))]


@pytest.mark.parametrize(
    ("value", "options", "stamp"),
    [
        *((NOON * scale, {}, UTC_NOON) for scale in (1, 1.0, Decimal(1), 10**3, 10**6, 10**9)),
        (str(NOON), {}, UTC_NOON),
        (NOON // 60, {"time_format": "min"}, UTC_NOON),
        ("2024-03-01T12:00:00.000000000Z", {}, UTC_NOON),
        ("2024-03-01T13:00+0100", {}, Stamp(NOON * 10**9, 3600)),
        ("2024-03-01 13:00", {"timezone": "Europe/Berlin"}, Stamp(NOON * 10**9, 3600)),
        (NOON, {"timezone": "Europe/Berlin"}, Stamp(NOON * 10**9, 3600)),
        (" 2024-03-01 12:00", {}, WALL_NOON),
        (20240301120000, {}, WALL_NOON),
        ("01/03/2024 12:00", {"time_format": "%d/%m/%Y %H:%M"}, WALL_NOON),
        (datetime(2024, 3, 1, 12), {}, WALL_NOON),
        (date(2024, 3, 1), {}, Stamp((NOON - 12 * 3600) * 10**9, None)),
    ],
)
def test_times(value, options, stamp):
    assert stamp_of(value, ReadOptions(**options)) == stamp


@pytest.mark.parametrize(
    "value", [None, True, "", "01/03/2024", "9999-01-01", float("nan"), 10**400, Decimal("NaN")]
)
def test_what_is_no_time_is_refused(value):
    with pytest.raises(InputError, match="is no time"):
        stamp_of(value, ReadOptions())


@pytest.mark.parametrize(
    "key", ["time", "ts", "Timestamp", "_time", "recordedAt", "sourceTimestamp"]
)
def test_the_keys_of_the_time(key):
    (record,) = records_of({"elapsed": 3, key: NOON, "t": 21}, ReadOptions())
    assert record == Record(UTC_NOON, {"elapsed": 3, "t": 21})


def test_a_time_in_two_keys():
    row = {"day": "2024-03-01", "hour": "12:00", "a": 1}
    assert records_of(row, ReadOptions(time=("day", "hour"))) == [Record(WALL_NOON, {"a": 1})]


def test_cells():
    row = {"a": True, "b": 10**400, "c": float("nan"), "d": "on", "e": {"f": [1, None]}}
    assert cells([row]) == [{"a": 1, "b": None, "c": None, "d": "on", "e.f.0": 1, "e.f.1": None}]


def test_long_form():
    row = {"id": 7, "asset": "p", "TagName": "flow", "Value": 2, "unit": "l/s"}
    assert records_of({"ts": NOON, **row}, ReadOptions()) == [
        Record(UTC_NOON, {"flow": 2}, "reading")
    ]
    assert cells([{"x": "flow", "y": 2, "z": 3}], long=("x", "y")) == [{"flow": 2}]
    assert cells([{"name": "p", "value": 2}], columns=("value",)) == [{"name": "p", "value": 2}]


@pytest.mark.parametrize(
    ("key", "codes", "are_good"),
    [
        ("quality", ["Good", "Bad_NotConnected", None, "Uncertain"], [1, 0, 1, 1]),
        ("quality", [192, 0, 64, "24", 216], [1, 0, 1, 0, 1]),
        ("status_code", [0, 2**31, 0], [1, 0, 1]),
        ("valid", [True, False, "no", 1], [1, 0, 0, 1]),
    ],
)
def test_a_bad_quality_makes_a_gap(key, codes, are_good):
    found = cells([{"tag": "flow", "value": 5, key: code} for code in codes])
    assert found == [{"flow": 5 if is_good else None} for is_good in are_good]


def test_a_quality_beside_its_sensor():
    rows = [{"flow": 5, "flow_quality": word, "level": 1} for word in ("Good", "Bad")]
    assert [(row["flow"], row["level"]) for row in cells(rows)] == [(5, 1), (None, 1)]
    for key, values in ("air_quality", (192, 80.5, 20)), ("air_status", (192, 0, 0)):
        assert [row["air"] for row in cells([{"air": 5, key: each} for each in values])] == [5] * 3


def test_an_error_names_the_row():
    with pytest.raises(InputError, match=r"Row 2: There is no time among 'a'\. Give"):
        records_of([{"time": NOON, "a": 1}, {"a": 2}], ReadOptions())


def test_limits():
    with pytest.raises(InputError, match="nested too deeply"):
        parse_json(b"[" * 100_000)
    with pytest.raises(InputError, match="nested too deeply"):
        cells([{"a": parse_json(b"[" * 20 + b"]" * 20)}])
    for row in {"a": [0] * (limits.MAX_SENSORS + 1)}, {"a": "x" * (limits.MAX_CELL_LENGTH + 1)}:
        with pytest.raises(TooLargeError):
            cells([row])


KEYS = st.sampled_from(
    ["time", "Time", "ts", "tag", "value", "quality", "a", "a quality", "", "\0"]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(NOON)


@given(
    st.recursive(LEAVES, lambda each: st.lists(each) | st.dictionaries(KEYS, each), max_leaves=8)
)
def test_any_json_gives_records_or_an_input_error(rows):
    try:
        records = records_of(rows, ReadOptions(), UTC_NOON)
    except InputError:
        return
    assert len(records) == (len(rows) if isinstance(rows, list) else 1)
