"""Opening a stream as the format that its first bytes announce."""

import re
from dataclasses import replace

from akpca._base.notes import InputError
from akpca._tables.base import EmptyTableError
from akpca._tables.formats import json_lines
from akpca._tables.formats.binary import open_npy, open_parquet
from akpca._tables.formats.excel import read_workbook
from akpca._tables.formats.sheet import Sheet
from akpca._tables.formats.stream import File, InMemory, Pipe, Stream, Unzipped
from akpca._tables.infer.text import open_text
from akpca._tables.options import ReadOptions

_HEAD_BYTES = 4096
_NPY, _PARQUET, _GZIP = b"\x93NUMPY", b"PAR1\x15", b"\x1f\x8b"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_HDF5, _MATLAB = b"\x89HDF", b"MATLAB 5.0 MAT"
_STARTS = _NPY, _PARQUET, _GZIP, _ZIP, _OLD_EXCEL, _HDF5, _MATLAB, b'{"'
_WORKBOOK = re.compile(_OLD_EXCEL + b"|" + _ZIP + rb"(?s:.*)(?:\.xml|xl/|_rels/|spreadsheet)")
_CONVERT = "Save the table as CSV, Parquet or .npy."
_NO_TABLES = {
    _ZIP + rb".*header\.npy": (
        "an akpca model file",
        "Give it as {state}, or as transform's MODEL.",
    ),
    _ZIP + rb".*\.npy": ("a NumPy .npz archive", "Save the one array as .npy."),
    _ZIP: ("a zip archive", "Unpack it."),
    _HDF5: ("an HDF5 file", _CONVERT),
    _MATLAB: ("a MATLAB file", _CONVERT),
}


def open_sheet(stream: Stream, options: ReadOptions) -> Sheet:
    if _head(stream).startswith(_GZIP):
        stream = Unzipped(stream)
    name, head = stream.name, _head(stream)
    if not head:
        raise EmptyTableError(f"{name} is empty.")
    if _WORKBOOK.match(head):
        return _open_workbook(stream, options)
    for start, (kind, remedy) in _NO_TABLES.items():
        if re.match(start, head, re.DOTALL):
            raise InputError(f"{name} is {kind}, not a table.", remedy)
    if head.startswith((_NPY, _PARQUET)):
        if not isinstance(stream, File) or stream.path is None:
            raise InputError(
                f"{name}: Parquet and .npy cannot be piped or gzipped.", "Give the file's own name."
            )
        return (open_npy if head.startswith(_NPY) else open_parquet)(stream, stream.path)
    sheet = (json_lines.open_json_lines if json_lines.START.match(head) else open_text)(
        stream, options
    )
    return replace(sheet, heading=replace(sheet.heading, can_grow=not isinstance(stream, Unzipped)))


def _open_workbook(stream: Stream, options: ReadOptions) -> Sheet:
    data = b"".join(stream.chunks(is_last_pass=True))
    text, chosen = read_workbook(data, stream.name, options.sheet)
    options = replace(options, separator="\t", encoding="utf-8")
    sheet = open_text(Pipe(stream.name, iter([text])), options, row_word="row")
    heading = replace(sheet.heading, decisions=(chosen, sheet.heading.decisions[-1]))
    return Sheet(InMemory(stream.name, False, stream.fraction_read), heading, sheet.pieces)


def _head(stream: Stream) -> bytes:
    head = b""
    for chunk in stream.chunks():
        head += chunk[:_HEAD_BYTES]
        if not any(start.startswith(head) for start in _STARTS):
            break
    return head
