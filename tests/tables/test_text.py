import os
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from akpca._tables import TableError, open_table
from akpca._tables.base import MAX_COLUMNS, MAX_LINE_LENGTH


@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["°C", "Füllstand", "é", "µS/cm €"])
def test_excel_encodings_are_recognised(read, name, encoding, step):
    assert read(f"a,{name}\r\n1,2\r\n".encode(encoding), step=step).columns == ["a", name]


def test_the_encoding_may_show_late_or_be_given(read):
    assert read(b"id,a\n" + b"x,1\n" * 100_000 + b"\xe9,2").labels[-1] == ("é",)
    assert read("a,поток\n1,2\n".encode("cp1251"), encoding="cp1251").columns == ["a", "поток"]


@pytest.mark.parametrize(
    "cell", ["", "NA", "NaN", "#N/A", "null", " n/a ", "-200", "-200,0", "bad"]
)
def test_missing_values_are_gaps_or_errors(read, cell):
    text, missing = f"a;b\n1,5;2\n{cell};3\n", ("-200", "Bad")
    assert_array_equal(read(text, missing=missing).values, [[1.5, 2], [np.nan, 3]])
    with pytest.raises(TableError, match=r"plant.csv, line 3, column 1 \('a'\).* missing"):
        read(text, missing=missing, gaps=False)


@pytest.mark.parametrize(("word", "count"), [("Bad", 300), ("I/O Timeout", 3), ("Offline", 150)])
def test_historian_words_do_not_turn_a_sensor_into_text(read, word, count):
    text = "a,b,c\n" + f"1,{word},3\n" * count + "1,2,3\n" * 20
    with pytest.raises(TableError, match=f"line 2, column 2.*--missing='{word}'"):
        read(text)
    with pytest.raises(TableError, match=r"column 2.*--missing"):
        read(text, step=1)
    assert np.isnan(read(text, missing=(word,)).values).sum() == count


@pytest.mark.parametrize("n_good", [5, 500])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"x,1,oops", "column 3 .*'oops' is not a number"),
        (b"x,1,1_000", "'1_000' is not a number"),
        (b"x,-inf,2", "column 2 .*infinite"),
        (b"x,1,1e999", "column 3 .*infinite"),
        (b'x,1,"2,5"', "decimal point"),
        (b'x,1,"1,234.5"', "--decimal"),
        (b"x,1", "expected 3 cells but found 2"),
        (b"x,1,2,3", "expected 3 cells but found 4"),
        (b"Total,1,2", "row of totals"),
        (b'"x,1,2', "never closed"),
        (b"\xff,1,2", "--encoding"),
    ],
)
def test_rows_before_a_bad_line_are_delivered(tmp_path, n_good, row, message):
    path, lines = tmp_path / "plant.csv", []
    path.write_bytes("id,°C,b\n".encode() + b"x,1.5,2\n" * n_good + row + b"\nx,1,2\n")
    with (
        open_table(path) as table,
        pytest.raises(TableError, match=f"line {n_good + 2}.*{message}"),
    ):
        lines.extend(line for block in table.blocks(gaps=True) for line in block.lines)
    assert lines == list(range(2, n_good + 2))


@pytest.mark.parametrize("cell", ["1.6", "1,6"])
def test_a_fraction_may_first_appear_late(read, cell):
    assert read("a;b\n" + "1000;2000\n" * 30_000 + f"{cell};2\n").values[-1, 0] == 1.6


def test_thousands_are_never_guessed(read):
    text = "a\tb\n1,234\t5\n"
    with pytest.raises(TableError, match="decimal comma or thousands"):
        read(text)
    assert read(text, decimal=".").values[0, 0] == 1234
    assert read(text, decimal=",").values[0, 0] == 1.234
    assert read("a;b\n-1.234.567,5;1 234\n", decimal=",").values.tolist() == [[-1234567.5, 1234]]
    with pytest.raises(TableError, match=r"line 30002.*'1\.234'"):
        read("a;b\n" + "1,5;20000\n" * 30_000 + "1.234;2\n")


def test_lines_count_everything_in_the_file(read):
    assert read('# c\r\na,note\r\n\r\n1,"x\r\ny"\r\n2,z\r\n').lines == [4, 6]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("top", ["", "Plant 7\ntime,a,b\n,°C,bar\n"])
def test_a_slow_pipe_is_answered_row_by_row(tmp_path, top):
    path, answered, in_time = tmp_path / "pipe", threading.Semaphore(0), []
    os.mkfifo(path)

    def send_each_row_once_the_last_is_answered():
        with path.open("wb", buffering=0) as pipe:
            pipe.write(top.encode())
            for i in range(4):
                pipe.write(f"10:0{i},{i},2.5\n".encode())
                in_time.append(answered.acquire(timeout=5))

    sender = threading.Thread(target=send_each_row_once_the_last_is_answered, daemon=True)
    sender.start()
    with open_table(path) as table:
        assert table.fraction_read is None
        for i, block in enumerate(table.blocks(gaps=False)):
            assert block.values.tolist() == [[i, 2.5]]
            answered.release()
    sender.join()
    assert in_time == [True] * 4


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(n_rows):
        path = tmp_path / "long.csv"
        path.write_text((",".join(["1.23456789012"] * 20) + "\n") * n_rows)
        tracemalloc.start()
        with open_table(path) as table:
            fractions = [table.fraction_read for _ in table.blocks(gaps=False)]
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert fractions == sorted(fractions)
        assert fractions[0] < fractions[-1] == 1
        return size

    assert peak(40_000) < 1.5 * peak(4_000)


def test_limits_are_refused(read):
    with pytest.raises(TableError, match=r"line 2.*limit of 4,000,000 characters"):
        read("1\n" + "2" * (MAX_LINE_LENGTH + 1))
    with pytest.raises(TableError, match="limit of 100,000 columns"):
        read("1," * MAX_COLUMNS + "1\n")


def test_optional_libraries_are_not_imported_eagerly():
    code = (
        "import sys, akpca; before = set(sys.modules); import akpca._tables;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - sys.stdlib_module_names <= {"akpca", "numpy"}
