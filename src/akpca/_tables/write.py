"""Writing results as CSV that is safe to open, without putting the user's files at risk."""

import errno
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from akpca._base.notes import InputError
from akpca._base.words import printable
from akpca._persistence.files import replacing

_STANDARD_OUTPUT = "standard output"
_ORDINARY = re.compile(r"(?:\w[\w .:/+-]*)?")
_FORMULA = re.compile(r"\s*[-+=@]")
_SIGNED_NUMBER_OR_TIME = re.compile(r"[-+][\d.,:]*(?:(?<=\d)[eE][-+]?\d+)?")


def _text_cell(text: str) -> str:
    if _ORDINARY.fullmatch(text):
        return text
    text = printable(text)
    if _FORMULA.match(text) and not _SIGNED_NUMBER_OR_TIME.fullmatch(text):
        text = "'" + text
    # Spreadsheets in much of the world split at semicolons.
    if "," in text or '"' in text or ";" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def format_header(names: Sequence[str]) -> bytes:
    return _encoded([",".join(map(_text_cell, names))])


def format_rows(
    labels: Iterable[Sequence[str]], columns: Sequence[np.ndarray], *, is_exact: bool = False
) -> bytes:
    """Rows of CSV in UTF-8, each on one line.

    Parameters
    ----------
    labels : sequence of tuple of str
        The text that starts each row; may be empty if there is none.
    columns : sequence of ndarray of shape (n_rows,) or (n_rows, k)
        Floats are written to 10 significant digits, or exactly, and NaN as an empty cell;
        booleans and integers as integers.
    """
    vectors = [vector for array in columns for vector in np.atleast_2d(array.T)]
    for_floats = "%r" if is_exact else "%.10g"
    template = ",".join(for_floats if vector.dtype.kind == "f" else "%d" for vector in vectors)
    rows = zip(*(vector.tolist() for vector in vectors), strict=True)
    lines = [(template % row).replace("nan", "") for row in rows]
    labels = [list(cells) for cells in labels]
    if any(labels):
        pairs = zip(labels, lines, strict=True)
        lines = [",".join([*map(_text_cell, cells), line]) for cells, line in pairs]
    return _encoded(lines)


def _encoded(lines: list[str]) -> bytes:
    """A lone empty cell is quoted, or readers would drop it as an empty line."""
    return "".join([(line or '""') + "\n" for line in lines]).encode()


class TableWriter:
    """Flushes all that it writes, so that a reader on a pipe gets each row at once."""

    def __init__(self, stream: IO[bytes], name: str, is_exact: bool = False) -> None:
        self._stream, self._name, self._is_exact = stream, name, is_exact

    def write(self, labels: Iterable[Sequence[str]], columns: Sequence[np.ndarray]) -> None:
        self.send(format_rows(labels, columns, is_exact=self._is_exact))

    def send(self, formatted: bytes) -> None:
        with _writing(self._name):
            self._stream.write(formatted)
            self._stream.flush()


@contextmanager
def _writing(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough, which is no fault
    except OSError as error:
        if error.errno == errno.EINVAL and name == _STANDARD_OUTPUT:  # so says Windows
            raise BrokenPipeError(errno.EPIPE, "Broken pipe") from error
        raise InputError(f"Cannot write {name}: {error.strerror or error}.") from error


@contextmanager
def open_output(
    path: Path | None, header: Sequence[str] = (), *, is_exact: bool = False
) -> Iterator[TableWriter]:
    """With no `header`, nothing is written yet."""
    with _opened(path) as (stream, name):
        writer = TableWriter(stream, name, is_exact)
        if header:
            writer.send(format_header(header))
        yield writer


@contextmanager
def _opened(path: Path | None) -> Iterator[tuple[IO[bytes], str]]:
    """A file, or standard output for None or "-", and its name.

    A regular file is replaced only when the ``with`` block ends without an exception.
    """
    if path is None or str(path) == "-":
        yield sys.stdout.buffer, _STANDARD_OUTPUT
        return
    with ExitStack() as stack:
        with _writing(str(path)):
            stream = stack.enter_context(replacing(path))
        yield stream, str(path)
        with _writing(str(path)):
            stack.close()


def refuse_overwriting(
    outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]
) -> None:
    """Raise an InputError if an output is the same file as an input or as another output."""
    taken = {
        _identity(path, sys.stdin): "standard input" if str(path) == "-" else f"the input {path}"
        for path in inputs
        if path is not None
    }
    for path in outputs:
        if path is None or (identity := _identity(path, sys.stdout)) is None:
            continue
        if identity in taken:
            raise InputError(
                f"The output {path} is the same file as {taken[identity]}.", "Choose another name."
            )
        taken[identity] = f"the output {path}"


def _identity(path: str | Path, standard_stream: IO[str]) -> tuple[int, int] | str | None:
    """What all spellings of a file share; None for a pipe or a device, which lose nothing."""
    try:
        status = os.fstat(standard_stream.fileno()) if str(path) == "-" else Path(path).stat()
    except OSError:
        return None if str(path) == "-" else os.path.normcase(os.path.realpath(path))
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_ino == 0:  # some file systems number none
        return None if str(path) == "-" else os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino
