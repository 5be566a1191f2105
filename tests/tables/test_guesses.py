"""Shapes that loggers write, each beside one that only looks like it."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

N_ROWS = 40
TIMES = [datetime(2024, 3, 14, 21) + timedelta(hours=i) for i in range(N_ROWS)]
ISO = [time.isoformat() for time in TIMES]


def table(top, row):
    """`row` is a format, with the row's number, its time, and two readings."""
    cells = ({"a": 20.5 + i * 7 % 5, "b": 55.25 - i * 3 % 7} for i in range(N_ROWS))
    rows = [row.format(i=i, t=TIMES[i], **each) for i, each in enumerate(cells)]
    return "\n".join([top, *rows, ""]).lstrip("\n")


def with_column(name, values):
    rows = [
        f"{time},{i % 3}.5,{value}" for i, (time, value) in enumerate(zip(ISO, values, strict=True))
    ]
    return "\n".join([f"time,air,{name}", *rows, ""])


@pytest.mark.parametrize(
    ("top", "names", "units"),
    [
        ("No,flow,heat\nTime,m3/h,degC", ["flow", "heat"], ["m3/h", "degC"]),
        (",SN 1,SN 1\n,left,right\nTime,V,V", ["left", "right"], ["V", "V"]),
        (",left,right\nTime,A,V", ["A", "V"], ["", ""]),
        ("time,a,b\n----,-,---", ["a", "b"], ["", ""]),
        ("Linux\n2024-03-14 20:00,%user,%idle", ["%user", "%idle"], ["", ""]),
    ],
)
def test_names_and_units_in_any_row_of_the_header(read, top, names, units):
    result = read(table(top, "{t},{a},{b}"))
    assert result.columns == names
    assert [each.unit for each in result.table.schema.columns] == units
    assert result.times == ISO


def test_a_first_row_of_words_is_no_header(read):
    result = read(table("2024-03-14 20:00:00,Down,Starting", "{t},{a},{b}"))
    assert (result.columns, len(result.times)) == (["x2", "x3"], N_ROWS + 1)


def test_merged_groups_above_the_names(read):
    result = read(table("Time,P1,,P2\n,flow,heat,flow", "{t},{a},{b},{a}"))
    assert result.columns == ["P1 flow", "P1 heat", "P2 flow"]


def test_a_header_of_two_rows_may_come_again(read):
    part = table("No,flow,heat,level\nTime,m3/h,degC,mm", "{t},{a},{b},{a}")
    assert len(read(part + part.replace("2024", "2025")).times) == 2 * N_ROWS


def test_names_above_remarks(read):
    result = read(table("flow,,heat,\nCount:,40,Count:,40", "{t},{a},{t},{b}"))
    assert result.columns == ["flow", "heat"]


def test_a_narrow_title_is_no_header(read):
    row = "{t:%Y%m%d},{t:%H},{a},{b},{a}"
    result = read(table("HH = hour, in UT, from 0\n# YYYYMMDD,HH,a,b,c", row))
    assert (result.columns, result.times) == (["a", "b", "c"], ISO)
    assert read(table("COMMENTS,none\nPERIODS,Data,1", row)).times == ISO


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("Date,Time,a", "{t:%m/%d/%y},{t:%I:%M %p},{a}"),
        ("Period,a", "{t:%d.%m.%Y %H:%M} - {t:%d.%m.%Y %H}:59,{a}"),
        ("Time,a", "DT#{t:%Y-%m-%d-%H:%M:%S},{a}"),
        ("site_no,MESS_DATUM,a", "433,{t:%Y%m%d%H},{a}"),
        ("TIMESTAMP_START,TIMESTAMP_END,a", "{t:%Y%m%d%H%M},{t:%Y%m%d%H}30,{a}"),
        ("Time,ms,a", "{t},0,{a}"),
        ("Date,Time,a", "{t:%Y%m%d},{t:%H%M%S},{a}"),
        ("Datum;Zeit;a", "{t:%d.%m.%Y};{t:%H:%M} Uhr;{a}"),
        ("", "{t:%Y %j %m %d %H} {t:%H}.000 {a}"),
    ],
)
def test_all_that_tells_the_time_is_no_variable(read, top, row):
    result = read(table(top, row).replace("AM", "a").replace("PM", "p"))
    assert (len(result.columns), result.times) == (1, ISO)


@pytest.mark.parametrize("spelling", ["%m/%d  %H:%M:%S", "%d-%m %H:%M", "%b %d %H:%M:%S"])
def test_an_hour_is_no_year(read, spelling):
    result = read(table("time,a", f"{{t:{spelling}}},{{a}}"))
    assert result.times == [time.replace("2024", "2000") for time in ISO]
    assert "no year" in result.summary


@pytest.mark.parametrize("count", [3792430800, 133540596000000000, 638451828000000000])
def test_counts_from_before_1970(read, count):
    assert read(f"Time,a\n{count},1.5\n").times == ["2024-03-04T21:00:00+00:00"]


def test_milliseconds_beside_the_stamps_or_a_delay(read):
    rows = "".join(f"2024-03-14 21:00:{i // 4:02},{i % 4 * 250},1.5\n" for i in range(N_ROWS))
    assert read("Time,ms,a\n" + rows).times[1] == "2024-03-14T21:00:00.250000"
    assert read(table("Time,ms,a", "{t},{b},{a}")).columns == ["ms", "a"]


def test_readings_with_the_names_of_times(read):
    days = "".join(f"2024-03-{i:02},{i * 7 % 9},{i * 5 % 20}\n" for i in range(1, 31))
    assert read("Date,Min,HR\n" + days).columns == ["Min", "HR"]
    assert read(table("cpu_time,b", "15{a:.0f}000000,{b}")).columns == ["cpu_time", "b"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("target", [60, 65] * 20),
        ("air quality", [*range(30, 70, 2)] * 2),
        ("Sample", [1.5, 0.5] * 20),
        ("pressure", [997, 998, 998, 999] * 10),
        ("load [%]", [0, 1, 99, 99] * 10),
        ("pump fault", [0, 1] * 20),
    ],
)
def test_a_sensor_keeps_its_readings(read, name, values):
    result = read(with_column(name, values))
    assert result.columns == ["air", name]
    assert_array_equal(result.values[:, 1], values)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("attack_P1", [0, 1] * 20, "labels of the truth"),
        ("Serial Number", [1234] * 40, "an id"),
        ("flux", [-9999] * 40, "empty"),
    ],
)
def test_what_is_no_sensor_is_left_out(read, name, values, reason):
    assert read(with_column(name, values)).table.left_out == {name: reason}


def test_a_code_that_piles_up_just_past_the_readings(read):
    result = read(with_column("light", [10, 7990, 7999, 7999] * 10))
    assert np.isnan(result.values[:, 1]).sum() == 20


def test_a_word_that_changes_beside_several_readings_is_no_tag(read):
    rows = [f"{time},{'abc'[i % 3]}x,{i % 5}.5,{i % 7}.5\n" for i, time in enumerate(ISO)]
    assert read("time,operator,value,heat\n" + "".join(rows)).columns == ["value", "heat"]


@pytest.mark.parametrize("top", ["clock,topic,payload", "time,Parameter Name,Sample Measurement"])
def test_long_form_beside_other_numbers(read, top):
    rows = [f"{1710450000 + i // 2},{'ab'[i % 2]}x,{i}.5,{i % 7}\n" for i in range(N_ROWS)]
    assert read(f"{top},length\n" + "".join(rows)).columns == ["ax", "bx"]


def test_a_reading_with_no_time_is_said_to_be_skipped(read):
    rows = [f"{ISO[i // 2] if i != 5 else ''},{'ab'[i % 2]}x,{i}.5\n" for i in range(N_ROWS)]
    assert "1 row with no time, skipped" in read("time,tag,value\n" + "".join(rows)).warned


def test_a_live_pipe_tells_of_numbers_where_it_took_times(read):
    assert "first rows" in read("1,1,10:00\n1,1,1\n", step=1).warned
