"""From cells to numbers: in bulk where they are plain, one by one where they are dressed."""

from typing import NamedTuple

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Floats, Indices
from akpca._tables.cells import NUMBER, STATES, declared_markers, quantity_in, tidy
from akpca._tables.formats.grid import Grid
from akpca._tables.units import factor


class Marks(NamedTuple):
    """For each column, whether 1,360 and 1.360 are thousands."""

    comma_groups: Flags
    point_groups: Flags
    doubts: dict[int, tuple[int, str]]  # the line and cell, for columns that nothing settles


class Read(NamedTuple):
    """Each has an entry for each cell."""

    values: Floats
    is_empty: Flags
    is_bad: Flags  # it holds something, but no finite number, and no marker that the user gave


class NumberReader:
    """A cell's owner is its column or, in long form, its tag.

    `units` says what each owner's cells are converted to; any other keeps the first that it shows.
    """

    def __init__(
        self, marks: Marks, missing: tuple[str, ...], units: dict[int, str], flags: set[int]
    ) -> None:
        self._marks, self._markers = marks, declared_markers(missing)
        self.units, self._flags = units, flags
        numeric = filter(NUMBER.fullmatch, self._markers)
        self._codes = [quantity.number for quantity in map(quantity_in, numeric) if quantity]
        self._markers |= (
            {"-inf", "+inf", "infinity", "-infinity"} if "inf" in self._markers else set()
        )

    def decimal_for(self, columns: list[int]) -> str | None:
        """The mark that a parser can be left alone with in all these columns."""
        has_commas = self._marks.point_groups[columns]
        if not has_commas.any():
            return "."
        return None if self._marks.comma_groups[columns].any() else ","

    def without_codes(self, values: Floats) -> Floats:
        return np.where(np.isin(values, self._codes), np.nan, values) if self._codes else values

    def read(self, grid: Grid, columns: list[int], tags: Indices | None = None) -> Read:
        """`tags` gives each row's owner, in long form."""
        comma_groups, point_groups = (groups[columns] for groups in self._marks[:2])
        values, is_empty = grid.plain_numbers[:, columns], grid.is_empty[:, columns]
        if point_groups.any():
            values[grid.matching(r"\.")[:, columns] & point_groups] = np.nan
        if (np.isnan(values) & ~is_empty & ~comma_groups).sum() > len(grid):
            swapped = grid.cells.str.replace_many([".", ","], [",", "."])
            with_commas = grid.shaped(swapped.cast(pl.Float64, strict=False))[:, columns]
            values = np.where(np.isnan(values) & ~comma_groups, with_commas, values)

        is_bad = ~np.isfinite(values) & ~is_empty
        rows, places = np.nonzero(is_bad)
        positions = np.array(columns, dtype=np.intp)[places]
        texts = grid.cells.gather(rows * grid.width + positions).to_list()
        owners = positions.tolist() if tags is None else tags[rows].tolist()
        cells = zip(texts, positions.tolist(), owners, strict=True)
        values[rows, places] = [self._number(*cell) for cell in cells]
        is_bad &= ~np.isfinite(values)
        values[is_bad] = np.nan
        if self._markers:
            is_bad[rows, places] &= np.array(
                [tidy(t).lower() not in self._markers for t in texts], bool
            )
        return Read(values, is_empty, is_bad)

    def _number(self, text: str, column: int, owner: int) -> float:
        quantity = quantity_in(text)
        if quantity is None:
            return STATES.get(text.lower(), np.nan) if owner in self._flags else np.nan
        number, unit, _, mark = quantity
        if mark and (self._marks.comma_groups if mark == "," else self._marks.point_groups)[column]:
            number = round(1000 * number)
        return number * (factor(unit, self.units.setdefault(owner, unit)) or np.nan)
