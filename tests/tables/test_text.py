import os
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from akpca._base.notes import InputError
from akpca._tables import ReadOptions, open_table
from akpca._tables.base import MAX_COLUMNS, MAX_LINE_LENGTH
from akpca._tables.formats import stream


@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["°C", "Füllstand", "é", "µS/cm €"])
def test_excel_encodings_are_recognised(read, name, encoding, step):
    assert read(f"a,{name}\r\n1,2\r\n".encode(encoding), step=step).columns == ["a", name]


def test_the_encoding_may_show_late_or_be_given(read):
    assert read(b"id,a\n" + b"x,1\n" * 100_000 + b"\xe9,2").labels[-1] == ("é",)
    assert read("a,поток\n1,2\n".encode("cp1251"), encoding="cp1251").columns == ["a", "поток"]


@pytest.mark.parametrize("step", [None, 1])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Время", "поток"]),
        ("cp1251", ["a", "Температура, °C"]),
        ("cp932", ["温度", "圧力センサー"]),
        ("gb2312", ["风速(m/s)", "环境温度", "有功功率(kW)"]),
        ("gbk", ["时间", "转速"]),
        ("gbk", ["a", "温度"]),
        ("cp1252", ["Température", "Débit m³/h"]),
    ],
)
def test_other_alphabets_are_not_garbled(read, encoding, names, step):
    assert (
        read(f"{';'.join(names)}\n{'1;' * len(names)}\n".encode(encoding), step=step).columns
        == names
    )


@pytest.mark.parametrize("cell", ["", "-200", "-200,0", "bad"])
def test_an_empty_or_declared_cell_is_a_gap_and_no_flaw(read, cell):
    result = read(f"a;b\n1,5;2\n{cell};3\n", missing=("-200", "Bad"), strict=True)
    assert_array_equal(result.values, [[1.5, 2], [np.nan, 3]])
    assert not result.warned


def test_an_empty_cell_is_an_error_where_gaps_are(read):
    with pytest.raises(InputError, match=r"plant.csv, line 3, column 1 \('a'\).* missing"):
        read("a;b\n1,5;2\n;3\n", gaps=False)


@pytest.mark.parametrize("step", [None, 7])
@pytest.mark.parametrize(("word", "count"), [("Bad", 300), ("I/O Timeout", 3), ("Offline", 150)])
def test_historian_words_do_not_turn_a_sensor_into_text(read, word, count, step):
    result = read("a,b,c\n" + f"1,{word},3\n" * count + "1,2,3\n" * 20, step=step)
    assert np.isnan(result.values).sum(axis=0).tolist() == [0, count, 0]
    assert f"{count} cells with no number" in result.warned


def test_a_live_pipe_tells_of_a_sensor_that_it_took_for_text(read):
    assert "'b' holds numbers" in read("time,a,b\n10:00,1,Down\n10:01,2,3\n", step=9).warned


BAD_CELLS = ["NA", "#N/A", "oops", "1_000", "-inf", "1e999", "#NV", "########", "MM", "<0.1", "\0"]


@pytest.mark.parametrize("n_good", [2, 500])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("cell", BAD_CELLS)
def test_a_bad_cell_is_a_gap_unless_strict(read, n_good, column, cell):
    row = [f"{cell},7", f"7,{cell}"][column]
    text = "a,b\n" + "1.5,2\n" * n_good + row + "\n3,4\n"
    result = read(text, gaps=False)
    assert_array_equal(result.values[-2:], [np.roll([np.nan, 7], column), [3, 4]])
    assert f"1 cell with no number, left as a gap (line {n_good + 2}, column" in result.warned
    with pytest.raises(InputError, match=f"line {n_good + 2}, column {column + 1}.*strict"):
        read(text, strict=True)


@pytest.mark.parametrize("n_good", [5, 500])
@pytest.mark.parametrize(
    ("row", "values", "warning"),
    [
        (b"x,7", [[7, np.nan]], "too few cells"),
        (b"x,7,8,9", [[np.nan, np.nan]], "too many cells"),
        (b'"x,7,8', [[7, 8]], ""),
        (b'x,7,"8', [[7, np.nan]], "no number"),
        (b"x,\xff,8", [[np.nan, 8]], "no number"),
        (b'x,7,"2,5"', [[7, 2.5]], ""),
        (b'x,7,"1,234.5"', [[7, 1234.5]], ""),
        (b"Total,7,8", [], "totals"),
        ("id,°C,b".encode(), [], "titles"),
        (b"End of export", [], "titles"),
    ],
)
def test_a_bad_line_spoils_no_other(read, n_good, row, values, warning):
    top = "id,°C,b\n".encode() + b"x,1.5,2\n" * n_good
    result = read(top + row + b"\nx,1,2\n", gaps=False, encoding="utf-8")
    assert_array_equal(result.values, [[1.5, 2]] * n_good + values + [[1, 2]])
    assert warning in result.warned
    assert bool(warning) == bool(result.warned)


def test_a_last_line_that_was_cut_off_gives_no_stump_of_a_number(read):
    result = read("a,b,c\n" + "10.5,20.5,30.5\n" * 5 + "10.5,2")
    assert_array_equal(result.values[-1], [10.5, np.nan, np.nan])


def test_a_second_header_with_other_columns_is_refused(read):
    with pytest.raises(InputError, match="line 32: a new header"):
        read("a,b,c\n" + "1,2,3\n" * 30 + "c,b,a\n" + "3,2,1\n" * 3)


@pytest.mark.parametrize("note", ["x" * 200_000, '"' + "x, " * 70_000 + '"', 'see, "this'])
def test_no_note_derails_the_rows_after_it(read, note):
    result = read(f"a\tnote\tb\n1\t{note}\t2\n" + '3\tsaid, "no\t4\n' * 9)
    assert_array_equal(result.values, [[1, 2]] + [[3, 4]] * 9)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(123)", "123-", "−4", "１２"], [-123, -123, -4, 12]),  # noqa: RUF001
        (["1,234,567", "1,360", "1 234.5", "1'234"], [1234567, 1360, 1234.5, 1234]),
        (["980", "1,360", "995"], [980, 1360, 995]),
        (["0,5", "1,360", "2"], [0.5, 1.36, 2]),
        (["1,25", "1,360", "1.360"], [1.25, 1.36, 1360]),
        (["0.5", "1,360", "1.360"], [0.5, 1360, 1.36]),
        (["21.5 °C", "22°C", "70 °F"], [21.5, 22, np.nan]),
        (["45%", "0", "7.5 %"], [45, 0, 7.5]),
        (["900 MiB", "1.5 GiB", "512 KiB", "901 MiB"], [900, 1536, 0.5, 901]),
        (["900", "1.2 K", "3 Mil"], [900, 1200, 3e6]),
        (["293 K", "294 K"], [293, 294]),
        (["250 ms", "1.5 s", "300 ms", "2 min"], [250, 1500, 300, 120_000]),
    ],
)
def test_a_number_is_read_by_its_columns_other_cells(read, cells, values):
    result = read("a\tb\n" + "".join(f"{cell}\t7\n" for cell in cells))
    assert_allclose(result.values[:, 0], values)


@pytest.mark.parametrize("cell", ["1.6", "1,6"])
def test_a_fraction_may_first_appear_late(read, cell):
    assert read("a;b\n" + "1000;2000\n" * 30_000 + f"{cell};2\n").values[-1, 0] == 1.6


def test_thousands_that_nothing_settles_are_not_guessed(read):
    text = "a\tb\n1,234\t5\n"
    with pytest.raises(InputError, match="decimal comma or thousands"):
        read(text)
    assert read(text, decimal=".").values[0, 0] == 1234
    assert read(text, decimal=",").values[0, 0] == 1.234
    assert read("a;b\n-1.234.567,5;1 234\n", decimal=",").values.tolist() == [[-1234567.5, 1234]]
    assert read("a;b\n" + "1,5;20000\n" * 30_000 + "1.234;2\n").values[-1, 0] == 1234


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
    with open_table(path, ReadOptions(), print) as table:
        assert table.fraction_read is None
        for i, block in enumerate(table.files[0].batches(gaps=False)):
            assert block.values.tolist() == [[i, 2.5]]
            answered.release()
    sender.join()
    assert in_time == [True] * 4


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_BYTES", 1 << 18)

    def peak(n_rows):
        path = tmp_path / "long.csv"
        cells = ",1.23456789012" * 20
        path.write_text("".join(f"{1.7e9 + i:.0f}{cells}\n" for i in range(n_rows)))
        tracemalloc.start()
        with open_table(path, ReadOptions(), print) as table:
            fractions = [table.fraction_read for _ in table.files[0].batches(gaps=False)]
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert fractions == sorted(fractions)
        assert fractions[0] < fractions[-1] == 1
        return size

    assert peak(150_000) < 1.5 * peak(15_000)


def test_limits_are_refused(read):
    with pytest.raises(InputError, match=r"line 2.*limit of 4,000,000 characters"):
        read("1\n" + "2" * (MAX_LINE_LENGTH + 1))
    with pytest.raises(InputError, match="limit of 100,000 columns"):
        read("1," * MAX_COLUMNS + "1\n")


def test_optional_libraries_are_not_imported_eagerly():
    code = (
        "import sys, akpca; before = set(sys.modules); import akpca._tables;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "polars" in loaded
    assert {"charset_normalizer", "fastexcel", "pandas", "sklearn"}.isdisjoint(loaded)


@pytest.mark.parametrize(("low", "high", "size"), [(117, 120, 5), (117, 120, 3), (100, 999, 4)])
def test_lists_in_a_cell_are_no_measurement(read, rng, low, high, size):
    cells = [",".join(map(str, row)) for row in rng.integers(low, high, (200, size))]
    result = read("a,b\n" + "".join(f'1.5,"{cell}"\n' for cell in cells))
    assert (result.columns, result.table.left_out) == (["a"], {"b": "text"})


def test_large_thousands_stay_numbers_and_a_lone_list_is_a_gap(read, rng):
    for numbers in rng.integers(10**6, 10**15, 200), 118_120_000 + 977 * np.arange(200) ** 2:
        assert_array_equal(
            read("a\tb\n" + "".join(f"{n:,}\t1.5\n" for n in numbers)).values[:, 0], numbers
        )
    result = read("a,b\n" + "1.5,118\n" * 9 + '1.5,"118,118,117,118,118"\n')
    assert np.isnan(result.values[-1, 1])
    assert "1 cell with no number" in result.warned
