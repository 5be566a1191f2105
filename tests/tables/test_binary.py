import io
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from akpca._tables import TableError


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
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    frame = pandas.DataFrame(
        {"a": pandas.array([1, None], "Int64"), "state": ["on", "off"], "b": [0.5, 2]},
        index=pandas.to_datetime(["2024-01-31 10:00", "2024-01-31 10:01"]),
    )
    result = read(frame.to_parquet())
    assert result.columns == ["a", "b"]
    assert result.labels == [("2024-01-31 10:00:00",), ("2024-01-31 10:01:00",)]
    assert result.table.summary.endswith("left out as text: 'state'")
    assert_array_equal(result.values, [[1, 0.5], [np.nan, 2]])
    with pytest.raises(TableError, match=r"row 2, column 1 \('a'\)"):
        read(frame.to_parquet(), gaps=False)


def test_parquet_names_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(TableError, match=r"extra \[parquet\]"):
        read(b"PAR1\x15\x04")


def test_a_sensor_named_par1_is_not_parquet(read):
    assert read("PAR1,PAR2\n1,2\n", step=1).columns == ["PAR1", "PAR2"]


REFUSED = {
    "cannot be read as .npy.*objects": npy(np.array([{}], dtype=object)),
    "cannot be read as .npy": npy(np.ones((9, 9)))[:-8],
    "Reshape": npy(np.ones((2, 2, 2))),
    "no rows": npy(np.ones((0, 2))),
    "no numeric column": npy([1j]),
    "limit of 100,000 columns": npy(np.ones((1, 100_001), bool)),
    "row 2, column 1.*infinite": npy([1, np.inf]),
    "Parquet": b"PAR1\x15 cut short",
    "Save the sheet as CSV": b"PK\x03\x04\x14\x00",
    "zcat": b"\x1f\x8b\x08",
    "not text": bytes(range(128)),
    "save the table as CSV": bytes(range(256)),
    "--encoding=utf-16-le": "a,b\n1,2\n".encode("utf-16-le"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_other_files_are_told_what_to_do(read, message):
    with pytest.raises(TableError, match=message):
        read(REFUSED[message])


def test_unreadable_sources(read, tmp_path):
    with pytest.raises(TableError, match="cannot be piped"):
        read(npy([1.0]), step=1)
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(TableError, match="Cannot read"):
            read(path)
