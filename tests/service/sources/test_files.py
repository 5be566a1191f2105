import gzip
import io
from dataclasses import replace
from datetime import datetime, timedelta
from threading import Event
from types import SimpleNamespace

import polars as pl
import pytest

from akpca._base.notes import InputError
from akpca._pipeline.job import Job
from akpca._service import tables
from akpca._service.sources import SourceError, files
from akpca._service.sources.files import FileSource, Pattern
from tests.service.sources.inlet import Crash, KeepingInlet, crash

HEADER = "time,b,a\n"


def time_of(minute):
    return datetime(2024, 3, 1) + timedelta(minutes=minute)


def lines(minutes, start=""):
    return "".join(f"{start}{time_of(i)},0.5,{i}\n" for i in minutes)


class Folder:
    """It is polled by hand, on a clock that moves only when it is told to."""

    def __init__(self, path, monkeypatch):
        self.path, self.inlet, self._now = path, KeepingInlet(), 0.0
        monkeypatch.setattr(files, "time", SimpleNamespace(monotonic=lambda: self._now, time=int))
        self.watch("{asset}/*")

    def watch(self, pattern=None, **naming):
        if pattern:
            self.source = FileSource("exports", f"{self.path}/{pattern}", 1, **naming)
        self._watcher = files._Watcher(self.source, self.inlet, Event())

    def write(self, name, content, mode="w"):
        (self.path / name).parent.mkdir(exist_ok=True)
        with (self.path / name).open(f"{mode}b") as file:
            file.write(content.encode() if isinstance(content, str) else content)

    def poll(self, after=0.0):
        self._now += after
        self._watcher.poll()
        return self.inlet.values("p")

    def settle(self):
        self.poll()
        return self.poll(after=files._QUIET)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    return Folder(tmp_path, monkeypatch)


def test_files_are_read_in_time_order_and_once(folder, monkeypatch):
    parquet = io.BytesIO()
    pl.DataFrame({"time": [time_of(6)], "b": [0.5], "a": [6]}).write_parquet(parquet)
    folder.write("p/1.parquet", parquet.getvalue())
    folder.write("p/2.csv", HEADER + lines([5, 4, 3]))
    folder.write("p/3.csv.gz", gzip.compress((HEADER + lines(range(3))).encode()))
    folder.write("q/1.jsonl", f'{{"time": "{time_of(0)}", "a": 9}}\n')
    folder.write("p/.4.csv.part", HEADER + lines([7]))
    assert folder.settle() == list(range(7))
    assert folder.inlet.values("q") == [9]
    assert folder.source.check(Job()) == "4 files, with rows of 'p', 'q'"
    monkeypatch.setattr(files, "plan_table", None)  # no file is opened again
    folder.watch()
    assert folder.settle() == list(range(7))


def test_the_files_together_settle_the_order_of_day_and_month(folder):
    for day in 12, 13, 11:
        folder.write(f"p/{day}.csv", f"time,a\n03/{day}/2024 10:00,{day}\n")
    assert folder.settle() == [11, 12, 13]
    assert folder.inlet.rows["p"][0].stamp.time == 1_710_151_200 * 10**9


def test_a_log_gives_only_its_new_rows_and_no_cut_number(folder):
    folder.write("p/log.csv", HEADER)
    folder.settle()
    text = lines(range(10, 16))
    for start in range(0, len(text), 13):
        folder.write("p/log.csv", text[start : start + 13], "a")
        assert folder.poll(after=1) == list(range(10, 10 + text[: start + 13].count("\n")))
        if start % 2:
            folder.watch()
    assert folder.inlet.notes == []


@pytest.mark.parametrize("has_grown", [False, True])
@pytest.mark.parametrize("end", ["time", "a later file"])
def test_a_last_line_with_no_end_is_taken_in_the_end(folder, has_grown, end):
    if has_grown:
        folder.write("p/1.csv", HEADER + lines([10]))
        folder.settle()
    folder.write("p/1.csv", HEADER + lines([10, 11]).rstrip())
    assert folder.settle() == [10]
    folder.watch()
    assert folder.settle() == [10]
    if end == "time":
        folder.poll(after=files._LAST_LINE_WAIT)
    folder.write("p/2.csv", HEADER + lines([12]) * (end != "time"))
    assert folder.settle()[:2] == [10, None if has_grown else 11]
    assert folder.inlet.values("p", "b") == [0.5] * (2 if end == "time" else 3)


def test_files_that_are_being_copied_are_waited_for(folder):
    older = HEADER + lines([3, 2, 1, 0])
    folder.write("p/new.csv", HEADER + lines([4]))
    for start in range(0, len(older), 30):
        folder.write("p/old.csv", older[start : start + 30], "a")
        assert folder.poll(after=1.5) == []
    assert folder.settle() == list(range(5))


def test_a_file_that_never_rests_is_read_all_the_same(folder):
    folder.write("p/log.csv", HEADER)
    for minute in range(5):
        folder.write("p/log.csv", lines([minute]), "a")
        folder.poll(after=files._PATIENCE / 2)
    assert folder.inlet.values("p") == list(range(5))


@pytest.mark.parametrize(
    ("minutes", "delivered"),
    [
        (range(0, 10, 2), []),
        (range(4, 14, 2), [10, 12]),  # an export of the latest rows
        (range(12, -2, -2), [10, 12]),  # newest first
        ([20, 22], [20, 22]),
        ([0, 2, 3, 4, 6, 8], [0, 2, 3, 4, 6, 8]),  # the service has to count the late row
    ],
)
def test_a_file_that_is_written_anew(folder, minutes, delivered):
    folder.write("p/1.csv", HEADER + lines(range(0, 10, 2)))
    folder.settle()
    folder.write("p/1.csv", HEADER + lines([0]))  # in the middle of it
    folder.poll()
    folder.write("p/1.csv", HEADER + lines(minutes))
    assert folder.settle()[5:] == delivered


def test_a_crash_at_each_part_of_a_large_file(folder, monkeypatch):
    monkeypatch.setattr(tables, "_PART_CELLS", 20)
    folder.write("p/1.csv", HEADER + lines(range(35)))
    folder.inlet.after = crash
    for _ in range(4):
        with pytest.raises(Crash):
            folder.settle()
        folder.watch()
    assert folder.settle() == list(range(35))


def test_a_bad_file_is_told_once_and_harms_no_other(folder):
    folder.write("p/1.csv", b"\0\1\2" * 50)
    folder.write("p/2.csv", "a,b\n1,2\n")
    folder.write("p/3.csv", HEADER + lines([1]))
    folder.write("p/4.csv", "")
    folder.settle()
    assert folder.poll(after=files._RETRY) == [1]
    assert len(folder.inlet.notes) == 2
    assert "No dates were found" in folder.inlet.notes[1]
    folder.write("p/2.csv", HEADER + lines([2]))
    assert folder.settle() == [1, 2]


def test_a_fault_of_the_reader_passes_with_the_next_try(folder, monkeypatch):
    folder.write("p/1.csv", HEADER + lines([1]))
    with monkeypatch.context() as patch:
        patch.setattr(files, "plan_table", None)
        assert folder.settle() == []
    assert "1.csv is left out" in folder.inlet.notes[0]
    assert folder.poll(after=files._RETRY) == [1]


def test_a_growing_file_of_several_assets(folder):
    folder.watch("*.csv", by="unit")
    folder.write("all.csv", "unit," + HEADER + lines([0, 1], "p,") + lines([0], ","))
    folder.settle()
    assert folder.source.check(Job()) == "1 file, with rows of 'p'"
    folder.write("all.csv", lines([1], "pq,") + lines([2], "p,") + "p", "a")
    assert folder.poll() == [0, 1, 2]
    folder.write("all.csv", lines([2], "q,"), "a")
    assert folder.poll() == [0, 1, 2]
    assert [record.cells for record in folder.inlet.rows["pq"]] == [
        {"b": 0.5, "a": 1},
        {"b": 0.5, "a": 2},
    ]
    assert folder.inlet.rejected == {None: 1}
    with pytest.raises(SourceError, match="no column 'asset'"):
        replace(folder.source, by=None).check(Job())


def test_a_growing_file_in_long_form(folder):
    folder.watch("*.csv", asset="p")
    readings = [f"{time_of(i)},{tag},{i}\n" for i in range(6) for tag in "ab"]
    folder.write("log.csv", "time,tag,value\n" + "".join(readings[:6]))
    folder.settle()
    for reading in readings[6:]:
        folder.write("log.csv", reading, "a")
        folder.poll()
    assert folder.inlet.values("p", "a") == folder.inlet.values("p", "b") == list(range(6))


def test_files_that_are_gone_leave_the_cursor(folder):
    folder.write("p/1.csv", HEADER + lines([0]))
    folder.settle()
    n_keys = len(folder.inlet.cursor)
    (folder.path / "p/1.csv").unlink()
    folder.write("p/2.csv", HEADER + lines([1]))
    assert (folder.settle(), len(folder.inlet.cursor)) == ([0, 1], n_keys)


def test_a_missing_folder_is_a_source_that_is_down(tmp_path):
    with pytest.raises(SourceError, match="Cannot read the folder"):
        FileSource("exports", f"{tmp_path}/absent/{{asset}}.csv", 1).run(KeepingInlet(), Event())


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("/a/{asset}/**/*.csv", "/a/p_1/2024/3/x.csv"),
        ("/a/**/{asset}/*.csv", "/a/2024/3/p_1/x.csv"),
        ("/a/{asset}/**", "/a/p_1/3/x.csv"),
        ("/a[[]1]/*_{asset}.csv", "/a[1]/2024_p_1.csv"),
        ("/a/{asset}/{asset}_[0-9]?.csv", "/a/p_1/p_1_03.csv"),
    ],
)
def test_patterns(pattern, path):
    assert Pattern(pattern).asset_of(path) == "p_1"


def test_an_asset_that_is_named_twice_is_a_mistake():
    with pytest.raises(InputError, match="Name it in path or by"):
        FileSource("exports", "/a/{asset}.csv", 1, by="unit")
