"""Telling rows of data from the titles, totals and blank lines among them."""

import re

from akpca._base.arrays import Flags
from akpca._base.notes import InputError
from akpca._base.words import shown
from akpca._tables.base import any_by, true_at
from akpca._tables.cells import Kind, kind_of
from akpca._tables.formats.grid import Grid
from akpca._tables.plan import ReadPlan
from akpca._tables.read.flaws import Flaws

TOTAL = r"(?i)^(?:(?:grand |sub)?totals?|sum|summe|gesamt|average):?$"
# Where the rows have stamps and this one has none, more words can be trusted.
_STATISTIC = (
    rf"{TOTAL}|^(?:avg|mean|median|min(?:imum)?|max(?:imum)?|count|std|st\.? ?dev|standard dev"
    r"|mittel|durchschnitt|total|sum|average|units?\b)"
)


def are_data(
    plan: ReadPlan, grid: Grid, has_numbers: Flags, stamp_column: int | None, flaws: Flaws
) -> Flags:
    """Of rows that have no stamp, or in a table without stamps a cell that is no number."""
    has_content = grid.matching(r"[^\s,;\x00\x1a]").any(axis=1)
    is_blank = ~has_content & (grid.n_cells > 0)
    is_blank |= grid.is_empty.all(axis=1) & (plan.heading.separator is not None)
    if stamp_column is None:
        is_note = grid.matching(TOTAL)[:, 0]
    else:
        is_note = any_by(grid.matching(_STATISTIC), 1)
    for row in true_at(~is_blank & ~has_numbers):
        is_note[row] |= _repeats_header(plan, grid, row) or _is_title(grid, row, stamp_column)
    if notes := true_at(is_note):
        start = next(filter(None, grid.row(notes[0])))
        example = f"{plan.place(grid.lines[notes[0]])}: {shown(start)}"
        flaws.note("row{s} of titles or totals, skipped", len(notes), example)
    return ~is_blank & ~is_note


def _repeats_header(plan: ReadPlan, grid: Grid, row: int) -> bool:
    cells, header = grid.row(row), [name.strip() for name in plan.heading.names or ()]
    above = ([cell.strip() for cell in each[: grid.width]] for each in plan.heading.preamble)
    if (cells == header and grid.n_cells[row] <= grid.width) or cells in above:
        return True
    if len({*cells} & {*header} - {""}) > max(len(header) / 2, 1):
        raise InputError(
            f"{plan.name}, {plan.place(grid.lines[row])}: a new header, with other columns.",
            "Split the file there, and give both parts.",
        )
    return False


def _is_title(grid: Grid, row: int, stamp_column: int | None) -> bool:
    cells = grid.row(row)
    words = {cell for cell in cells if kind_of(cell, frozenset()) is Kind.WORD}
    if stamp_column is not None:  # a stamp that was cut off starts with a digit
        return bool(words) and not re.match(r'"?\d', cells[stamp_column])
    return bool(words) and (grid.n_cells[row] < grid.width or len(words) > 1)
