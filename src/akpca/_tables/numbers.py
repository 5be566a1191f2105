"""From cells to numbers: in bulk where they are plain, one by one where they are not."""

import math
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from akpca._tables.base import ReadOptions, shown
from akpca._tables.cells import DRESSED, GROUPED, INFINITY, NUMBER, missing_markers, tidy

_MARK_NAMES = {".": "point", ",": "comma"}
_TO_PYTHON = str.maketrans(",dD", ".ee")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class CellError(Exception):
    """The rest of a sentence that starts with the cell's text."""


def missing_values(options: ReadOptions) -> list[float]:
    """Return the markers of a missing value that are numbers; "inf" stands for both signs."""
    markers = [tidy(marker) for marker in options.missing]
    values = [float(text.translate(_TO_PYTHON)) for text in markers if NUMBER.fullmatch(text)]
    return values + [math.inf, -math.inf] * any(map(INFINITY.fullmatch, markers))


class NumberReader:
    """Reads numbers with one decimal mark throughout: the first that is seen, however late."""

    def __init__(self, options: ReadOptions, separator: str, first_cells: Iterable[str]) -> None:
        self._markers = missing_markers(options.missing)
        self._stated = options.decimal is not None
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        self._comma_expected = separator == ";"
        self.decimal = options.decimal or next(filter(None, map(self._mark_in, first_cells)), None)
        self.spellings_of_missing = {""}  # as met so far, so that later blocks go in bulk

    def _mark_in(self, cell: str) -> str | None:
        cell = tidy(cell)
        if not NUMBER.fullmatch(cell):
            return None
        if "," in cell and (self._comma_expected or not _MAYBE_THOUSANDS.fullmatch(cell)):
            return ","
        return "." if "." in cell else None

    def read_many(
        self, texts: list[str], separator: str | None, columns: list[int] | None
    ) -> NDArray[np.float64] | None:
        """Read rows of plain numbers; None if any cell needs a closer look."""
        if self.decimal != ".":
            texts = [text.replace(".", "!") for text in texts]  # a point must not pass unnoticed
        if self.decimal == "," and separator != ",":
            texts = [text.replace(",", ".") for text in texts]
        try:
            values = np.loadtxt(texts, delimiter=separator, usecols=columns, comments=None, ndmin=2)
        except ValueError:
            return None
        return values if len(values) == len(texts) else None

    def read(self, typed: str) -> float:
        """Read one cell, as NaN if it is missing."""
        cell = tidy(typed)
        if self._stated and (group := GROUPED.match(cell)) and group["mark"] != self.decimal:
            rest = cell[group.end() :]
            if rest[:1] in ("", self.decimal):
                cell = group[0].replace(group["mark"], "") + rest
        if NUMBER.fullmatch(cell):
            self._check_mark(cell)
            return float(cell.translate(_TO_PYTHON))
        if INFINITY.fullmatch(cell):
            return -math.inf if cell[0] == "-" else math.inf
        if cell.lower() in self._markers:
            if len(self.spellings_of_missing) < 100:
                self.spellings_of_missing.add(typed)
            return math.nan
        if not self._stated and GROUPED.match(cell):
            raise CellError(
                "seems to have a mark between thousands. Name the decimal mark with --decimal."
            )
        if DRESSED.fullmatch(cell):
            raise CellError(
                "is not a plain number. Save it with no unit or brackets and any minus sign in "
                "front, or leave the column out with --ignore."
            )
        raise CellError(
            f"is not a number. If it means a missing value, pass --missing={shown(cell)}; "
            "to leave the column out, use --ignore."
        )

    def _check_mark(self, cell: str) -> None:
        mark = "," if "," in cell else "." if "." in cell else None
        if mark in (None, self.decimal):
            return
        self.decimal = self.decimal or self._mark_in(cell)
        if self.decimal is None:
            raise CellError("may hold a decimal comma or thousands. Say which with --decimal.")
        if self.decimal != mark:
            raise CellError(
                f"does not go with the table's decimal {_MARK_NAMES[self.decimal]}. Use one mark "
                "throughout; if the other one separates thousands, say so with --decimal."
            )
