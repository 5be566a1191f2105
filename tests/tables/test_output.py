import csv
import errno
import os
import stat
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from akpca._base.notes import InputError
from akpca._tables import open_output, refuse_overwriting

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("precious")
    return path


def test_numbers_are_written_by_type(capsys):
    scores = np.array([[1 / 3, np.nan], [-2e-20, 5]])
    with open_output(None, ["id", "a", "b", "alarm", "n"]) as writer:
        writer.write([("nan",), ("x",)], [scores, np.array([True, False]), np.array([10**12, -1])])
        writer.write([], [scores[:0]])
        assert capsys.readouterr().out == (
            "id,a,b,alarm,n\nnan,0.3333333333,,1,1000000000000\nx,-2e-20,5,0,-1\n"
        )


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        *[(text, text) for text in ["2024-01-31T10:00+01:00", "-1.5e-3", "-00:01", 'a,"b"', "°C"]],
        *[(text, "'" + text) for text in ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1"]],
        ("\x1b[2J\r\n\u202e", r"\x1b[2J\r\n\u202e"),
    ],
)
def test_text_stays_text(old, typed, written):
    with open_output(old, [typed, "a"]) as writer:
        writer.write([(typed,)], [np.array([1])])
    assert list(csv.reader(old.read_text("utf-8").splitlines())) == [[written, "a"], [written, "1"]]


def test_a_failed_run_leaves_the_old_file_alone(old):
    with pytest.raises(ZeroDivisionError), open_output(old, ["a"]) as writer:
        writer.write([], [np.array([1 / 0])])
    assert old.read_text() == "precious"
    assert list(old.parent.iterdir()) == [old]


def test_an_unwritable_path_is_a_table_error(tmp_path):
    for path in (tmp_path, tmp_path / "absent" / "out.csv"):
        with pytest.raises(InputError, match="Cannot write"), open_output(path, ["a"]):
            pass


@posix_only
def test_links_and_modes_survive(old):
    link = old.with_name("link.csv")
    link.symlink_to(old)
    old.chmod(0o600)
    with open_output(link, ["a"]) as writer:
        writer.write([()], [np.array([np.nan])])
    assert link.is_symlink()
    assert (old.read_text(), old.stat().st_mode & 0o777) == ('a\n""\n', 0o600)


@posix_only
def test_a_named_pipe_gets_each_row_at_once(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with open_output(path, ["a"]) as writer:
        writer.write([], [np.array([1.5])])
        assert os.read(reader, 99) == b"a\n1.5\n"
    os.close(reader)
    assert path.is_fifo()


@posix_only
def test_an_input_is_recognised_under_any_spelling(old, monkeypatch):
    monkeypatch.chdir(old.parent)
    Path("soft").symlink_to(old)
    Path("hard").hardlink_to(old)
    with old.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for spelling in ("old.csv", "soft", "hard", "-"):
            with pytest.raises(InputError, match="same file"):
                refuse_overwriting([None, old], [None, spelling])
    with pytest.raises(InputError, match="same file as the output"):
        refuse_overwriting(["new.csv", old.with_name("new.csv")], [])
    refuse_overwriting(["new.csv", os.devnull, os.devnull], [old, os.devnull])


def test_pipes_with_no_inode_are_not_one_file(monkeypatch):
    """As on Windows."""
    monkeypatch.setattr(os, "fstat", lambda _: os.stat_result([stat.S_IFIFO] + [0] * 9))
    monkeypatch.setattr(sys, "stdin", sys.__stdin__)
    assert refuse_overwriting(["-"], ["-"]) is None


def test_an_invalid_argument_on_standard_output_is_a_closed_pipe(monkeypatch):
    """As on Windows."""
    monkeypatch.setattr(sys, "stdout", stdout := mock.Mock())
    stdout.buffer.write.side_effect = OSError(errno.EINVAL, "Invalid argument")
    with pytest.raises(BrokenPipeError), open_output(None, ["a"]):
        pass
