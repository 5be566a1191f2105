"""A workbook's sheet, turned into delimited text: a table is found in both by the same rules."""

import io
import re
import zipfile
from typing import Any

import polars as pl

from akpca._base.notes import InputError
from akpca._base.words import listed, shown
from akpca._tables.base import Decision, decoding
from akpca._tables.cells import TWO_FACED

MAX_WORKBOOK_BYTES = 2**31  # unpacked
_ERROR_CELL = re.compile(rb'(\bt="e"[^>]*>(?:<f\b[^>]*/>|<f\b[^<]*</f>)?<v>)#[^<]*')
# A length of time is stored as a date so long after day 0, which is in 1899 or 1904.
_EARLY_DATE = r"^(?:1899|19[01]\d)-\d\d-\d\d \d\d:"


def read_workbook(data: bytes, name: str, choice: str | None) -> tuple[bytes, Decision]:
    """The chosen sheet as UTF-8 text with tabs, and which one that is."""
    import fastexcel

    with decoding(name, "an Excel workbook"):
        _check_size(data, name)
        try:
            return _read_sheet(fastexcel.read_excel(data), name, choice)
        except fastexcel.CalamineError as error:
            if "cell error value" not in str(error):
                raise
            return _read_sheet(fastexcel.read_excel(_with_old_errors(data)), name, choice)


def _check_size(data: bytes, name: str) -> None:
    if zipfile.is_zipfile(io.BytesIO(data)):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{name} unpacks to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes.",
                "Save the sheet as CSV.",
            )


def _with_old_errors(data: bytes) -> bytes:
    """Calamine refuses a whole sheet for one of Excel's newer errors, such as #SPILL!."""
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for member in old.namelist():
            new.writestr(member, _ERROR_CELL.sub(rb"\1#N/A", old.read(member)))
    return file.getvalue()


def _read_sheet(book: Any, name: str, choice: str | None) -> tuple[bytes, Decision]:
    titles: list[str] = book.sheet_names
    by_choice = {str(i): title for i, title in enumerate(titles, 1)}
    by_choice |= {title.strip().casefold(): title for title in titles}
    if choice is None:
        title = titles[0] if len(titles) == 1 else max(titles, key=lambda each: _merit(book, each))
    elif not (title := by_choice.get(choice.strip().casefold(), "")):
        raise InputError(f"{name} has no sheet {shown(choice)}. It has {listed(titles, 20)}.")
    reason = "the visible sheet with the most numbers"
    is_doubtful = len(titles) > 1 and not choice
    found = Decision("format", f"Excel, sheet {shown(title)}", reason, "sheet", is_doubtful)
    return _as_text(book, title), found


def _merit(book: Any, title: str) -> tuple[bool, int]:
    sheet = _load(book, title, "float")
    n_numbers = sum(column.count() for column in sheet.to_polars())
    return sheet.visible == "visible" and n_numbers > 0, n_numbers


def _load(book: Any, title: str, dtype: str) -> Any:
    return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=dtype)


def _as_text(book: Any, title: str) -> bytes:
    views = [_load(book, title, dtype).to_polars() for dtype in ("string", "float", "boolean")]
    columns = [_with_exact_numbers(*column) for column in zip(*views, strict=True)]
    if any(column.str.contains(_EARLY_DATE).any() for column in columns):
        lengths = _load(book, title, "duration").to_polars()
        columns = [_with_lengths(*pair) for pair in zip(columns, lengths, strict=True)]
    frame = pl.DataFrame(columns)
    return frame.write_csv(separator="\t", include_header=False).encode() if columns else b""


def _with_exact_numbers(texts: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    """As text alone, numbers would be rounded to nine places. Only a true one has a truth value."""
    is_number = numbers.is_not_null() & truths.is_not_null() & ~texts.is_in(["true", "false"])
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    exact = exact.str.replace(f"^(-?{TWO_FACED})$", "${1}0")  # so that it cannot be thousands
    return exact.zip_with(is_number, texts).alias(texts.name)


def _with_lengths(texts: pl.Series, lengths: pl.Series) -> pl.Series:
    """Times of day, and durations such as 36:00:00, unless the column has later dates too."""
    is_length = texts.str.contains(_EARLY_DATE) & lengths.is_not_null()
    if 2 * is_length.sum() < lengths.count():
        return texts
    hours = lengths.dt.total_hours().cast(pl.String).str.zfill(2)
    return (
        (hours + texts.str.slice(len("1900-01-01 00"))).zip_with(is_length, texts).alias(texts.name)
    )
