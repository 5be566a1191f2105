import gzip
import io
import sys
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal

from akpca._base.notes import InputError


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_npy_of_any_order_and_type(read, rng):
    array = np.asfortranarray(rng.normal(size=(60_000, 3)).astype(">f4"))
    result = read(npy(array), ignore=("2",))
    assert (result.columns, result.lines[-1], result.table.fraction_read) == (
        ["x1", "x3"],
        60_000,
        1,
    )
    assert_array_equal(result.values, array[:, [0, 2]])
    assert_array_equal(read(npy([1, -200]), missing=("-200",)).values, [[1], [np.nan]])


def test_npy_with_named_fields(read):
    result = read(npy(np.array([("2024-01-31", 2)], dtype=[("day", "M8[D]"), ("a", "i4")])))
    assert (result.labels, result.values.tolist()) == ([("2024-01-31",)], [[2]])


def test_parquet_keeps_names_labels_and_gaps(read):
    frame = pd.DataFrame(
        {"a": pd.array([1, None], "Int64"), "state": ["idle", "warm"], "b": [0.5, 2]},
        index=pd.to_datetime(["2024-01-31 10:00", "2024-01-31 10:01"]),
    )
    result = read(frame.to_parquet())
    assert result.columns == ["a", "b"]
    assert result.labels == [("2024-01-31 10:00:00",), ("2024-01-31 10:01:00",)]
    assert result.summary.endswith("left out as text: 'state'")
    assert_array_equal(result.values, [[1, 0.5], [np.nan, 2]])
    with pytest.raises(InputError, match=r"row 2, column 1 \('a'\)"):
        read(frame.to_parquet(), gaps=False)


@pytest.mark.parametrize("name", ["__null_dask_index__", "reading"])
def test_a_stored_index_is_no_variable(read, rng, name):
    frame = pd.DataFrame({"a": rng.normal(size=30)}, pd.Index(rng.permutation(30), name=name))
    result = read(frame.to_parquet())
    assert (result.columns, result.table.schema.labels) == (["a"], (name,))


def test_parquet_of_every_type_needs_nothing_but_polars(read, monkeypatch):
    times = pl.datetime_range(date(2024, 3, 30), date(2024, 4, 1), "1d", time_unit="ns", eager=True)
    frame = pl.DataFrame(
        {
            "at": times.dt.replace_time_zone("Europe/Berlin"),
            "on": [True, False, None],
            "price": pl.Series([1, 2, 3]).cast(pl.Decimal(5, 2)),
            "kind": pl.Series(["a", "b", "a"], dtype=pl.Categorical),
            "parts": [[1], [2, 3], []],
        }
    )
    frame.write_parquet(file := io.BytesIO())
    for library in "pandas", "pyarrow", "tzdata":
        monkeypatch.setitem(sys.modules, library, None)
    result = read(file.getvalue())
    assert result.times[::2] == ["2024-03-30T00:00:00+01:00", "2024-04-01T00:00:00+02:00"]
    assert_array_equal(result.values, [[1, 1], [0, 2], [np.nan, 3]])


def test_infinity_in_an_array_is_a_gap(read):
    assert_array_equal(read(npy([1, np.inf])).values, [[1], [np.nan]])
    with pytest.raises(InputError, match="row 2, column 1"):
        read(npy([1, np.inf]), strict=True)


@pytest.mark.parametrize("step", [None, 5])
def test_gzip_is_read_as_what_it_holds(read, step):
    assert read(
        gzip.compress(b"a;b\n1,5;2\n") + gzip.compress(b"3;4"), step=step
    ).values.tolist() == [
        [1.5, 2],
        [3, 4],
    ]


def test_a_workbook_is_read_exactly_from_its_fullest_sheet(read):
    frame = pd.DataFrame({"when": pd.date_range("2024-01-31", periods=3, freq="h")})
    frame = frame.assign(a=[1e-12, 1.234, 1 / 3], b=["1,5", "Bad", "1.360"])
    with pd.ExcelWriter(file := io.BytesIO(), engine="xlsxwriter") as book:
        pd.DataFrame({"note": ["see the data"], "n": [3]}).to_excel(
            book, sheet_name="Notes", index=False
        )
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    result = read(file.getvalue())
    assert_allclose(result.values, [[1e-12, 1.5], [1.234, np.nan], [1 / 3, 1360]], rtol=1e-15)
    assert result.times[1] == "2024-01-31T01:00:00"
    assert "sheet 'Data'; header on row 3" in result.summary
    assert result.summary.endswith("(see <sheet>)")
    assert read(file.getvalue(), sheet="notes").columns == ["n"]
    with pytest.raises(InputError, match="It has 'Notes', 'Data'"):
        read(file.getvalue(), sheet="3")


@pytest.mark.parametrize("step", [None, 1])
def test_json_lines_in_any_key_order_with_a_broken_line(read, step):
    lines = [
        '{"ts": 1706695200000, "pump": {"flow": 1.5}, "level": null}',
        '{"level": "2", "pump": {"flow": "Bad"}, "ts": 1706695260000}',
        '{"ts": 17066953',
        '{"ts": 1706695380000, "level": NaN, "pump": {"flow": 3}}',
    ]
    result = read("\n".join(lines), step=step)
    assert result.columns == ["pump.flow", "level"]
    assert_array_equal(result.values, [[1.5, np.nan], [np.nan, 2], [np.nan] * 2, [3, np.nan]])
    assert result.times[-1] == "2024-01-31T10:03:00+00:00"


def test_a_key_that_comes_late_on_a_pipe_is_told_of(read):
    assert "left out: 'b'" in read('{"a": 1}\n{"a": 2, "b": 3}\n', step=9).warned


def test_a_sensor_named_par1_is_not_parquet(read):
    assert read("PAR1,PAR2\n1,2\n", step=1).columns == ["PAR1", "PAR2"]


REFUSED = {
    "cannot be read as .npy.*objects": npy(np.array([{}], dtype=object)),
    "cannot be read as .npy": npy(np.ones((9, 9)))[:-8],
    "Reshape": npy(np.ones((2, 2, 2))),
    "no rows": npy(np.ones((0, 2))),
    "no numeric column": npy([1j]),
    "limit of 100,000 columns": npy(np.ones((1, 100_001), bool)),
    "Parquet": b"PAR1\x15 cut short",
    "Unpack it": b"PK\x03\x04\x14\x00",
    "cannot be read as gzip": b"\x1f\x8b\x08",
    "not text": bytes(range(128)),
    "Save the table as CSV": bytes(range(256)),
    "encoding utf-16-le": "a,b\n1,2\n".encode("utf-16-le"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_other_files_are_told_what_to_do(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


def test_unreadable_sources(read, tmp_path):
    with pytest.raises(InputError, match="cannot be piped"):
        read(npy([1.0]), step=1)
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="Cannot read"):
            read(path)


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+01:00"])
def test_parquet_with_a_fixed_offset(read, zone):
    times = pd.date_range("2024-01-31", periods=3, freq="h", tz=zone)
    result = read(pd.DataFrame({"a": [1.5, 3, 2]}, times).to_parquet())
    assert result.times == [time.isoformat() for time in times]
    with pytest.raises(InputError, match="unknown"):
        read("1", timezone="Mars/Olympus")


@pytest.mark.parametrize(
    "step", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-TUE", "D", "h", "5min", "s"]
)
def test_parquet_with_periods(read, step):
    periods = pd.period_range("2024-01-31", periods=3, freq=step)
    result = read(pd.DataFrame({"a": [1.5, 3, 2]}, periods).to_parquet())
    assert (result.columns, result.times) == (
        ["a"],
        [each.isoformat() for each in periods.start_time],
    )


def test_a_workbook_with_a_hidden_sheet_long_durations_and_a_new_error(read):
    book = xlsxwriter.Workbook(first := io.BytesIO())
    hidden, sheet = book.add_worksheet("Settings"), book.add_worksheet("Data")
    sheet.activate()
    hidden.very_hidden()
    hidden.write_column(0, 0, range(100))
    sheet.write_row(0, 0, ["time", "a"])
    hours = [0, 14, 28, 42, 2400]
    sheet.write_column(1, 0, np.divide(hours, 24), book.add_format({"num_format": "[h]:mm:ss"}))
    sheet.write_column(1, 1, [1.5, 2.5, 0, 1.5, 3.5])
    sheet.write_formula(3, 1, "=A1:A9", None, "#REF!")
    book.close()
    with zipfile.ZipFile(first) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", b"#SPILL!"))
    result = read(file.getvalue())
    assert result.times == [str(3600.0 * each) for each in hours]
    assert_array_equal(result.values[:, 0], [1.5, 2.5, np.nan, 1.5, 3.5])
