"""Opening a file or a pipe as the kind of table that its first bytes announce."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import cast

from akpca._tables.base import ReadOptions, TableError, printable
from akpca._tables.binary import NpyTable, ParquetTable
from akpca._tables.records import read_records
from akpca._tables.table import Table
from akpca._tables.text import TextTable

_CHUNK_BYTES = 1 << 18
_ARCHIVE_HEAD_BYTES = 4096
_NPY, _PARQUET, _ZIP = b"\x93NUMPY", b"PAR1\x15", b"PK\x03\x04"
# By a name among an archive's first members.
_ARCHIVES = {
    b"header.npy": "an akpca model file, not a table. Give it as --state, or as transform's MODEL",
    b".npy": "a NumPy .npz archive, not a table. Save the one array as .npy",
    b".xml": "an Excel workbook or another office document. Save the sheet as CSV",
}
_OTHER_FORMATS = {
    _ZIP: "a zip archive, not a table. Save the sheet as CSV if it is a workbook, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it, or pipe it through zcat and give - as the file",
    b"\x89HDF": "an HDF5 file. Save the table as CSV, Parquet or .npy",
    b"MATLAB 5.0 MAT": "a MATLAB file. Save the table as CSV, Parquet or .npy",
}


@contextmanager
def open_table(source: str | Path, options: ReadOptions | None = None) -> Iterator[Table]:
    """Open a table of delimited text, Parquet or .npy; "-" is standard input.

    On a pipe this waits for the first row of data.
    """
    piped = str(source) == "-"
    name = "standard input" if piped else printable(str(source))
    with ExitStack() as stack:
        with _reading(name):
            stream = sys.stdin.buffer if piped else stack.enter_context(Path(source).open("rb"))
        path = None if piped else str(source)
        yield _recognise(cast(io.BufferedReader, stream), name, path, options or ReadOptions())


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TableError(f"Cannot read {name}: {error.strerror or error}.") from error


def _recognise(
    stream: io.BufferedReader, name: str, path: str | None, options: ReadOptions
) -> Table:
    size = _size(stream)
    chunks, head = _chunks(stream, name), b""
    for chunk in chunks:
        head += chunk
        if not any(magic.startswith(head) for magic in (_NPY, _PARQUET, *_OTHER_FORMATS)):
            break
    if not head:
        raise TableError(f"{name} is empty.")
    for member, advice in _ARCHIVES.items():
        if head.startswith(_ZIP) and member in head[:_ARCHIVE_HEAD_BYTES]:
            raise TableError(f"{name} is {advice}.")
    for magic, advice in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise TableError(f"{name} is {advice}.")
    if head.startswith((_NPY, _PARQUET)):
        if path is None or size is None:
            raise TableError(f"{name}: Parquet and .npy cannot be piped. Give the file's name.")
        if head.startswith(_NPY):
            return NpyTable(name, path, options)
        return ParquetTable(name, stream, options)
    batches = read_records(chain([head], chunks), options.encoding, name)
    if size is None:
        return TextTable(name, batches, options, None)
    return TextTable(
        name, batches, options, lambda: 1.0 if stream.closed else min(stream.tell() / size, 1.0)
    )


def _size(stream: io.BufferedReader) -> int | None:
    """Return the length of a file, or None for a pipe, a terminal or a device."""
    if not stream.seekable() or stream.isatty():
        return None
    start = stream.tell()
    size = stream.seek(0, io.SEEK_END)
    stream.seek(start)
    return size or None


def _chunks(stream: io.BufferedReader, name: str) -> Iterator[bytes]:
    with _reading(name):
        while chunk := stream.read1(_CHUNK_BYTES):  # whatever has arrived
            yield chunk
