import csv
import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from akpca._base.notes import InputError
from akpca._tables.sentinels import _is_code
from tests.slow import examples

NUMBERS = (st.floats(-1e29, 1e29) | st.integers(-999, 999).map(float)).filter(
    lambda number: not _is_code(np.array(number))
)
PIECES = [*',;\t "#.-e\n\n\r\0', "1", "2.5", "3,5", "a", "time", "NA", "Bad", "10:00", "é", "\r\n"]
CELLS = st.sampled_from(["1", "2", "2.5", "-3", "1,5", "", "NA", "nan", "x", "id", '"4"', "10:00"])
ROUGH_TABLES = st.builds(
    lambda rows, separator: "\n".join(separator.join(row) for row in rows).encode(),
    st.lists(st.lists(CELLS, min_size=3, max_size=3) | st.lists(CELLS, max_size=4), max_size=8),
    st.sampled_from(",;\t "),
)
JUMBLES = st.lists(st.sampled_from(PIECES), max_size=40).map(lambda parts: "".join(parts).encode())
STARTS = st.sampled_from([b"", b"\xff\xfe", b"\x93NUMPY\x01\x00", b"PAR1\x15", b"a,b\n1,2\n"])


@settings(max_examples=examples(60, 100))
@given(
    rows=st.integers(2, 5).flatmap(
        lambda width: st.lists(st.tuples(*[NUMBERS] * width), min_size=1, max_size=6)
    ),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", " ."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    top=st.sampled_from(["nothing", "header", "title"]),
    timed=st.booleans(),
    step=st.none() | st.integers(1, 50),
)
def test_every_dialect_round_trips(
    read, rows, dialect, encoding, newline, quoting, top, timed, step
):
    separator, decimal = dialect
    names = [f"Füllstand {i}" for i in range(len(rows[0]))]
    labels = [(f"2024-01-31 10:00:0{i}",) * timed for i in range(len(rows))]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    if top == "title":
        writer.writerows([["Monthly export"], []])
    if top != "nothing":
        writer.writerow(["Time"] * timed + names)
    for cells, row in zip(labels, rows, strict=True):
        writer.writerow([*cells, *(repr(value).replace(".", decimal) for value in row)])

    result = read(text.getvalue().encode(encoding), step=step)

    assert_array_equal(result.values, rows)
    assert result.labels == labels
    assert (result.columns == names) == (top != "nothing")


@settings(max_examples=examples(120, 300))
@given(
    data=ROUGH_TABLES | JUMBLES | st.builds(bytes.__add__, STARTS, st.binary(max_size=60)),
    step=st.integers(1, 9),
    header=st.none() | st.booleans(),
)
def test_any_bytes_give_one_result_however_split_or_a_table_error(read, data, step, header):
    results = []
    for how in (None, step):
        try:
            results.append(read(data, step=how, header=header))
        except InputError as error:
            results.append(str(error))
    whole, piped = results
    if isinstance(piped, str):
        assert "\n" not in piped
        return
    assert not np.isinf(piped.values).any()
    if isinstance(whole, str):  # only the end of the input shows that no column holds numbers
        assert "no numeric column" in whole or "with decimal" in whole
        return
    if piped.columns != whole.columns:
        assert set(piped.columns) > set(whole.columns) or "first rows" in piped.warned
        return
    assert (piped.labels, piped.lines) == (whole.labels, whole.lines)
    assert_array_equal(piped.values, whole.values)
