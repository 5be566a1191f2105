"""Writing results as CSV that is safe to open, without putting the user's files at risk."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from akpca._io.files import replacing
from akpca._tables.base import TableError, printable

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

    def __init__(self, stream: IO[bytes], name: str, header: Sequence[str]) -> None:
        self._stream, self._name = stream, name
        self._send([",".join(map(_text_cell, header))])

    def write(self, labels: Sequence[Sequence[str]], columns: Sequence[np.ndarray]) -> None:
        """Write some rows, and flush them.

        Parameters
        ----------
        labels : sequence of tuple of str
            The text that starts each row; may be empty if there is none.
        columns : sequence of ndarray of shape (n_rows,) or (n_rows, k)
            Floats are written to 10 significant digits and NaN as an empty cell;
            booleans and integers as integers.
        """
        vectors = [vector for array in columns for vector in np.atleast_2d(array.T)]
        template = ",".join("%.10g" if vector.dtype.kind == "f" else "%d" for vector in vectors)
        rows = zip(*(vector.tolist() for vector in vectors), strict=True)
        lines = [(template % row).replace("nan", "") for row in rows]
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
        raise TableError(f"Cannot write {name}: {error.strerror or error}.") from error


@contextmanager
def open_output(path: Path | None, header: Sequence[str]) -> Iterator[TableWriter]:
    """Start a CSV table in a file, or on standard output for None or "-".

    A regular file is replaced only when the ``with`` block ends without an exception.
    """
    if path is None or str(path) == "-":
        yield TableWriter(sys.stdout.buffer, "standard output", header)
        return
    with ExitStack() as stack:
        with _writing(str(path)):
            stream = stack.enter_context(replacing(path))
        yield TableWriter(stream, str(path), header)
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
    """Return what all spellings of a file share; None for a device, which has nothing to lose."""
    try:
        status = os.fstat(standard_stream.fileno()) if str(path) == "-" else Path(path).stat()
    except OSError:
        return None if str(path) == "-" else os.path.normcase(os.path.realpath(path))
    return None if stat.S_ISCHR(status.st_mode) else (status.st_dev, status.st_ino)
