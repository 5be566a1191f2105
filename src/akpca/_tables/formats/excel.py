"""A workbook's sheet, turned into delimited text: a table is found in both by the same rules."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from akpca._base.notes import InputError
from akpca._base.words import listed, shown
from akpca._tables.base import Decision, decoding
from akpca._tables.cells import TWO_FACED
from akpca._tables.formats.delimited import Delimited
from akpca._tables.formats.stream import CHUNK_BYTES, Stream
from akpca._tables.options import ReadOptions

MAX_WORKBOOK_BYTES = 2**31  # unpacked


def open_workbook(stream: Stream, options: ReadOptions) -> Delimited:
    import fastexcel

    data = b"".join(stream.chunks(is_last_pass=True))
    with decoding(stream.name, "an Excel workbook"):
        _check_size(data, stream.name)
        book = fastexcel.read_excel(data)
        title = _chosen(book, options.sheet, stream.name)
        text = _as_text(book, title)
    sheet = Delimited(_Text(stream.name, text), replace(options, separator="\t", encoding="utf-8"))
    is_doubtful = len(book.sheet_names) > 1 and not options.sheet
    reason = "the sheet with the most numbers"
    chosen = Decision("format", f"Excel, sheet {shown(title)}", reason, "sheet", is_doubtful)
    header = sheet.heading.decisions[-1]
    header = header._replace(finding=header.finding.replace("line", "row"))
    sheet.heading = replace(sheet.heading, decisions=(chosen, header), row_word="row")
    return sheet


class _Text:
    is_live = False
    fraction_read: float | None = 0.0

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self._data = name, data

    def chunks(self, *, is_last_pass: bool = False) -> Iterator[bytes]:
        for start in range(0, len(self._data), CHUNK_BYTES):
            yield self._data[start : start + CHUNK_BYTES]


def _check_size(data: bytes, name: str) -> None:
    if zipfile.is_zipfile(io.BytesIO(data)):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{name} unpacks to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes.",
                "Save the sheet as CSV.",
            )


def _chosen(book: Any, choice: str | None, name: str) -> str:
    """By its name or number, or else the one with the most numbers."""
    titles: list[str] = book.sheet_names
    if choice is None:
        return titles[0] if len(titles) == 1 else max(titles, key=lambda t: _n_numbers(book, t))
    by_choice = {str(i): title for i, title in enumerate(titles, 1)}
    by_choice |= {title.strip().casefold(): title for title in titles}
    if choice.strip().casefold() not in by_choice:
        raise InputError(f"{name} has no sheet {shown(choice)}. It has {listed(titles, 20)}.")
    return by_choice[choice.strip().casefold()]


def _n_numbers(book: Any, title: str) -> int:
    return sum(column.count() for column in _cells(book, title, "float"))


def _cells(book: Any, title: str, dtype: str) -> pl.DataFrame:
    return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _as_text(book: Any, title: str) -> bytes:
    """As text alone, numbers would be rounded to nine places. Only a true one has a truth value."""
    views = (_cells(book, title, dtype) for dtype in ("string", "float", "boolean"))
    frame = pl.DataFrame([_spelled(*column) for column in zip(*views, strict=True)])
    return frame.write_csv(separator="\t", include_header=False).encode() if frame.width else b""


def _spelled(texts: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    is_number = numbers.is_not_null() & truths.is_not_null() & ~texts.is_in(["true", "false"])
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    exact = exact.str.replace(f"^(-?{TWO_FACED})$", "${1}0")  # so that it cannot be thousands
    without_day_zero = texts.str.replace(r"^1899-12-3[01] ", "")
    return exact.zip_with(is_number, without_day_zero).alias(texts.name)
