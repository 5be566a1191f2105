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

from akpca._persistence.files import replacing
from akpca._tables.base import TableError, printable, shown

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


class TableWriter:
    """Writes rows of labels and numbers as UTF-8 CSV."""

    def __init__(
        self, stream: IO[bytes], name: str, header: Sequence[str], is_exact: bool = False
    ) -> None:
        self._stream, self._name = stream, name
        self._float = "%r" if is_exact else "%.10g"
        self._send([",".join(map(_text_cell, header))])

    def write(self, labels: Iterable[Sequence[str]], columns: Sequence[np.ndarray]) -> None:
        """Write some rows, and flush them.

        Parameters
        ----------
        labels : sequence of tuple of str
            The text that starts each row; may be empty if there is none.
        columns : sequence of ndarray of shape (n_rows,) or (n_rows, k)
            Floats are written to 10 significant digits, or exactly, and NaN as an empty cell;
            booleans and integers as integers.
        """
        vectors = [vector for array in columns for vector in np.atleast_2d(array.T)]
        template = ",".join(self._float if vector.dtype.kind == "f" else "%d" for vector in vectors)
        rows = zip(*(vector.tolist() for vector in vectors), strict=True)
        lines = [(template % row).replace("nan", "") for row in rows]
        labels = [list(cells) for cells in labels]
        if any(labels):
            lines = [
                ",".join([*map(_text_cell, cells), line])
                for cells, line in zip(labels, lines, strict=True)
            ]
        self._send(lines)

    def _send(self, lines: list[str]) -> None:
        with _writing(self._name):
            # A lone empty cell is quoted, or readers would drop it as an empty line.
            self._stream.write("".join([(line or '""') + "\n" for line in lines]).encode())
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
        raise TableError(f"Cannot write {name}: {error.strerror or error}.") from error


class JoinedTables:
    """Tables of results below one another, each row with its table's name in front."""

    def __init__(self, stream: IO[bytes], name: str, key: str) -> None:
        self._stream, self._name, self._key = stream, name, key
        self._header: bytes | None = None

    def add(self, key: str, table: bytes) -> None:
        header, *lines = table.splitlines(keepends=True)
        if self._header not in (None, header):
            raise TableError(
                f"The rows of {shown(key)} are labelled unlike the others'. See --time."
            )
        top = b"" if self._header else f"{_text_cell(self._key)},".encode() + header
        self._header, start = header, f"{_text_cell(key)},".encode()
        with _writing(self._name):
            self._stream.write(top + b"".join(start + line for line in lines))
            self._stream.flush()


@contextmanager
def open_output(
    path: Path | None, header: Sequence[str], *, is_exact: bool = False
) -> Iterator[TableWriter]:
    with _opened(path) as (stream, name):
        yield TableWriter(stream, name, header, is_exact)


@contextmanager
def open_joined(path: Path | None, key: str) -> Iterator[JoinedTables]:
    with _opened(path) as (stream, name):
        yield JoinedTables(stream, name, key)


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
    """Raise a TableError if an output is the same file as an input or as another output."""
    taken = {
        _identity(path, sys.stdin): "standard input" if str(path) == "-" else f"the input {path}"
        for path in inputs
        if path is not None
    }
    for path in outputs:
        if path is None or (identity := _identity(path, sys.stdout)) is None:
            continue
        if identity in taken:
            raise TableError(
                f"The output {path} is the same file as {taken[identity]}. Choose another name."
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
