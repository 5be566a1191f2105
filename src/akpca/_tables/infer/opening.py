"""Opening a stream as the kind of sheet that its first bytes announce."""

from akpca._base.notes import InputError
from akpca._tables.base import EmptyTableError
from akpca._tables.formats import json_lines
from akpca._tables.formats.binary import Npy, Parquet
from akpca._tables.formats.delimited import Delimited
from akpca._tables.formats.excel import open_workbook
from akpca._tables.formats.sheet import Sheet
from akpca._tables.formats.stream import File, Stream, Unzipped
from akpca._tables.options import ReadOptions

_HEAD_BYTES = 4096
_NPY, _PARQUET, _GZIP = b"\x93NUMPY", b"PAR1\x15", b"\x1f\x8b"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = b".xml", b"xl/", b"_rels/", b"spreadsheet"
# By a name among an archive's first members.
_ARCHIVES = {
    b"header.npy": "an akpca model file, not a table. Give it as --state, or as transform's MODEL",
    b".npy": "a NumPy .npz archive, not a table. Save the one array as .npy",
}
_OTHER_FORMATS = {
    _ZIP: "a zip archive, not a table. Unpack it",
    b"\x89HDF": "an HDF5 file. Save the table as CSV, Parquet or .npy",
    b"MATLAB 5.0 MAT": "a MATLAB file. Save the table as CSV, Parquet or .npy",
}
_STARTS = _NPY, _PARQUET, _GZIP, _OLD_EXCEL, *_OTHER_FORMATS, b'{"'


def open_sheet(stream: Stream, options: ReadOptions) -> Sheet:
    if _head(stream).startswith(_GZIP):
        stream = Unzipped(stream)
    name, head = stream.name, _head(stream)
    if not head:
        raise EmptyTableError(f"{name} is empty.")
    is_zip = head.startswith(_ZIP)
    for member, advice in _ARCHIVES.items():
        if is_zip and member in head:
            raise InputError(f"{name} is {advice}.")
    if head.startswith(_OLD_EXCEL) or (is_zip and any(part in head for part in _WORKBOOK_MEMBERS)):
        book = open_workbook(stream, options)
        return Sheet(stream, book.heading, book.pieces)
    for start, advice in _OTHER_FORMATS.items():
        if head.startswith(start):
            raise InputError(f"{name} is {advice}.")
    if head.startswith((_NPY, _PARQUET)):
        if not isinstance(stream, File) or stream.path is None:
            raise InputError(
                f"{name}: Parquet and .npy cannot be piped or gzipped. Give the file's own name."
            )
        typed = (Npy if head.startswith(_NPY) else Parquet)(stream, stream.path)
        return Sheet(stream, typed.heading, typed.pieces)
    if json_lines.START.match(head):
        return json_lines.open_json_lines(stream, options)
    text = Delimited(stream, options)
    return Sheet(stream, text.heading, text.pieces)


def _head(stream: Stream) -> bytes:
    head = b""
    for chunk in stream.chunks():
        head += chunk[:_HEAD_BYTES]
        if not any(start.startswith(head) for start in _STARTS):
            break
    return head
