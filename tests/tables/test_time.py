from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from akpca._base.notes import InputError
from akpca._tables.formats import stream

TIMES = pd.date_range("2024-03-04 21:00", periods=40, freq="30min")
ISO = [time.isoformat() for time in TIMES]
VALUES = np.random.default_rng(0).normal(size=len(TIMES)).round(2)


def table(header, stamps, values=VALUES):
    rows = (f"{stamp};{value}\n" for stamp, value in zip(stamps, values, strict=False))
    return f"{header};a\n" * bool(header) + "".join(rows)


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("when", "%Y-%m-%d %H:%M:%S"),
        ("when", "%Y-%m-%dT%H:%M"),
        ("when", "%Y/%m/%d %H:%M:%S.000"),
        ("when", "%Y-%m-%d_%H-%M-%S"),
        ("when", "%d/%m/%Y %H:%M"),
        ("when", "%m/%d/%Y %H:%M"),
        ("when", "%m/%d/%y %I:%M:%S %p"),
        ("when", "%y/%m/%d %H:%M"),
        ("when", "%d.%m.%Y, %H:%M:%S,000"),
        ("when", "%d %m %Y %H:%M"),
        ("when", "%d-%b-%y %H:%M:%S"),
        ("when", "%d. März %Y %H:%M"),
        ("when", "%B %d, %Y at %I:%M %p"),
        ("when", "%a %b %d %H:%M:%S %Y"),
        ("when", "%a, %d %b %Y %H:%M:%S CET"),
        ("when", "%H:%M:%S %d/%m/%Y"),
        ("when", "%Y%m%dT%H%M%S"),
        ("TIMESTAMP_START", "%Y%m%d%H%M"),
        ("Date;Time", "%m/%d/%Y;%H:%M"),
        ("Time;Date", "%H.%M.%S;%d.%m.%Y"),
        ("Date;Time", "%Y%m%d;%H%M"),
        ("day;hour;minute", "%Y-%m-%d;%H;%M"),
        ("Year;DOY;PST", "%Y;%j;%H%M"),
        ("YY;MM;DD;hh;mm", "%Y;%m;%d;%H;%M"),
        ("Day;Month;Year;Clock", "%d;%m;%Y;%H:%M"),
        ("", "%Y;%m;%d;%H;%M"),
        ("", "%Y;%j;%H%M"),
    ],
)
def test_every_spelling_gives_the_same_times(read, header, spelling):
    stamps = TIMES.strftime(spelling)
    result = read(table(header, stamps))
    assert result.times == ISO
    assert_array_equal(result.values[:, 0], VALUES)
    assert result.labels == [tuple(stamp.split(";")) for stamp in stamps]
    assert not result.warned


@pytest.mark.parametrize("header", ["time", "ts", "created_at", ""])
@pytest.mark.parametrize("per_second", [1, 10**3, 10**6, 10**9])
def test_seconds_to_nanoseconds_since_1970(read, header, per_second):
    result = read(table(header, [int(time.timestamp()) * per_second for time in TIMES]))
    assert result.times == [f"{time}+00:00" for time in ISO]
    assert len(result.columns) == 1


def test_excels_days_and_seconds_from_the_start(read):
    days = (TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
    assert read(table("time", [f"{day:.6f}".replace(".", ",") for day in days])).times == ISO
    assert read(table("Time (ms)", range(0, 4000, 100))).times[:2] == ["0.0", "0.1"]
    assert read(table("when", TIMES.strftime("%H:%M"))).times[-1] == str(40.5 * 3600)


def test_other_counts_of_days_and_other_words_for_noon(read):
    days = ((TIMES - pd.Timestamp("1970-01-01")) / pd.Timedelta("1D")).to_numpy()
    assert read(table("time", days + 719_529)).times == ISO
    assert read(table("MJD", days + 40_587)).times == ISO
    korean = TIMES.strftime("%Y-%m-%d %p %I:%M").str.replace("AM", "오전").str.replace("PM", "오후")
    assert read(table("when", korean)).times == ISO


def test_what_only_looks_like_a_clock_or_a_reading(read):
    meter = 1_500_000_000 + 1000 * np.arange(40) + np.arange(40) % 3
    assert read(table("energy", meter)).columns == ["energy", "a"]
    hours = pd.date_range("2024-03-04", periods=40, freq="h").strftime("%Y;%m;%d;%H;%M")
    assert read(table("", hours)).columns == ["x6"]


def test_one_column_may_mix_its_spellings(read):
    stamps = ["3/30/2024 11:00 PM", "3/31/2024", "2024-03-31 01:00:00.5", "3/31/2024 24:00"]
    times = ["2024-03-30T23:00:00", "2024-03-31T00:00:00", "2024-03-31T01:00:00.500000"]
    assert read(table("when", stamps)).times == [*times, "2024-04-01T00:00:00"]


def test_a_tie_between_day_and_month_is_said_and_can_be_settled(read):
    text = table("when", TIMES[:5].strftime("%d/%m/%Y %H:%M"))
    assert "day first, though month first fits too (see <time_format>)" in read(text).summary
    assert read(text, time_format="%m/%d/%Y %H:%M").times[0] == "2024-04-03T21:00:00"
    with pytest.raises(InputError, match="'04/03/2024 21:00' in 'when' is no time"):
        read(text, time_format="%Y-%m-%d")


def test_rows_far_below_the_sample_settle_a_tie_and_an_empty_column(read, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_BYTES", 1 << 16)
    monkeypatch.setattr("akpca._tables.infer.sample._SAMPLE_CELLS", 400)
    times = pd.date_range("2024-03-04", periods=6000, freq="min")
    late = np.where(np.arange(6000) > 5000, 1.5, np.nan)
    frame = pd.DataFrame({"when": times.strftime("%m/%d/%Y %H:%M"), "a": 1.0, "late": late})
    result = read(frame.assign(never=np.nan).to_csv(index=False))
    assert (result.times[-1], result.columns) == (times[-1].isoformat(), ["a", "late"])
    assert result.table.left_out == {"never": "empty"}


def test_the_newest_row_first_and_rows_in_no_order(read, rng):
    times = pd.date_range("2024-03-04", periods=200, freq="h")
    for order in np.arange(200)[::-1], rng.permutation(200):
        result = read(table("when", times[order], order % 7))
        assert result.values[:, 0].tolist() == [i % 7 for i in range(200)]
        assert "read oldest first" in result.summary
    assert read(table("when", times[::-1], order), time=("none",)).values[0, 0] == order[0]


@pytest.mark.parametrize("chunk", [64, 1 << 20])
def test_a_few_strays_are_put_in_place(read, monkeypatch, chunk):
    monkeypatch.setattr(stream, "CHUNK_BYTES", chunk)
    order = np.arange(len(TIMES))
    order[[5, 6, 20, 21, 22]] = 6, 5, 22, 20, 21
    result = read(table("when", TIMES[order], VALUES[order]))
    assert_array_equal(result.values[:, 0], VALUES)
    assert "2 rows out of order" in result.warned


@pytest.mark.parametrize("step", ["1min", "15min", "30min", "1h"])
@pytest.mark.parametrize("direction", [1, -1])
def test_an_hour_that_comes_twice_stays_in_order(read, rng, step, direction):
    times = pd.date_range("2024-10-26 22:00", "2024-10-27 07:00", freq=step, tz="Europe/Berlin")
    values = rng.normal(size=len(times)).round(3)
    text = table("when", times.strftime("%d.%m.%Y %H:%M")[::direction], values[::direction])
    assert_array_equal(read(text).values[:, 0], values)
    zoned = [time.isoformat() for time in times]
    assert read(text, timezone="Europe/Berlin").times == zoned
    assert read(table("when", zoned, values)).times == zoned


def test_an_unreadable_stamp_loses_no_row(read):
    result = read(table("when", [ISO[0], "#NV", "########", ISO[3], *ISO[4:]]))
    assert result.times[:4] == [ISO[0], ISO[0], ISO[0], ISO[3]]
    assert_array_equal(result.values[:, 0], VALUES)
    assert "2 rows with no time" in result.warned


def test_a_preamble_may_give_the_start_and_the_step(read):
    text = "Date\t2024/03/04\nTime\t21:00:00\nSample rate\t2 Hz\n\na\tb\tc\n" + "1\t2\t3\n" * 9
    assert read(text).times[1] == "2024-03-04T21:00:00.500000"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"time": ("clock",)}, "no column 'clock'"),
        ({"time_format": "%Q"}, "time_format"),
    ],
)
def test_refusals(read, options, message):
    with pytest.raises(InputError, match=message):
        read(table("when", ISO), **options)


@pytest.mark.parametrize(
    "spelling",
    ["%d|%m|%Y %H:%M:%S.%f", "%Y%m%d %H:%M:%S,%f x", "%Y%m%d%H%M%S%f", "%Y-%m-%d %H:%M:%S:%f%z"],
)
@pytest.mark.parametrize("n_digits", [1, 3, 6])
def test_a_format_reads_fractions_as_python_does(read, spelling, n_digits):
    times = TIMES.tz_localize("UTC") if "%z" in spelling else TIMES
    stamps = times.strftime(spelling.replace("%f", "507123"[:n_digits]))
    result = read(table("time", stamps), time_format=spelling, separator=";")
    assert result.times == [datetime.strptime(stamp, spelling).isoformat() for stamp in stamps]
