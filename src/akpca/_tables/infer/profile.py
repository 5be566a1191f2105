"""What each column of a sample holds, and how it writes its numbers."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Floats
from akpca._tables.base import any_by, true_at
from akpca._tables.cells import TWO_FACED, Kind, Quantity, are_alike, kind_of, quantity_in
from akpca._tables.formats.grid import Grid
from akpca._tables.numbers import Marks
from akpca._tables.units import MULTIPLES, factor

_PROBED_CELLS, _ALL_PROBED_CELLS = 200, 20_000  # that are no plain numbers: a column's, and all
_FEWEST_PROBED = 5
_LARGE = 100  # beside whole numbers of this size, 1,360 is one too


@dataclass(frozen=True, eq=False)
class Profile:
    kinds: list[Kind]  # never QUANTITY
    units: list[str]  # of the cells
    marks: Marks


class _Probe(NamedTuple):
    """Of some cells of a column that are neither empty nor plain numbers."""

    kinds: Counter[Kind]
    n_words: int  # one that repeats counts once: a sensor can be "Down" for most of the sample
    quantities: dict[int, Quantity]  # by row
    weight: float  # how many such cells each stands for


def profile_of(
    sample: Grid, markers: frozenset[str], decimal: str | None, separator: str | None
) -> Profile:
    plain = sample.plain_numbers
    is_plain = np.isfinite(plain)
    is_odd = ~is_plain & ~sample.is_empty
    kinds = [Kind.NUMBER if has_numbers else Kind.EMPTY for has_numbers in any_by(is_plain, 0)]
    units, quantities = [""] * sample.width, {}
    odd_columns = true_at(is_odd.any(axis=0))
    size = np.clip(_ALL_PROBED_CELLS // max(len(odd_columns), 1), _FEWEST_PROBED, _PROBED_CELLS)
    for i in odd_columns:
        probe = _probe(sample, i, is_odd[:, i], size, markers)
        units[i] = _unit(probe, plain[is_plain[:, i], i])
        kinds[i] = _kind(probe, units[i], int(is_plain[:, i].sum()))
        if kinds[i] is Kind.NUMBER and _holds_lists(sample.column(i)):
            kinds[i] = Kind.WORD
        if kinds[i] is Kind.NUMBER:
            quantities[i] = probe.quantities
    if decimal:
        has_points = np.full(sample.width, decimal == ".")
        return Profile(kinds, units, Marks(has_points, ~has_points, doubts={}))
    plain[:, [kind is not Kind.NUMBER for kind in kinds]] = np.nan
    return Profile(kinds, units, _marks(sample, plain, quantities, separator))


def _probe(sample: Grid, column: int, is_odd: Flags, size: int, markers: frozenset[str]) -> _Probe:
    cells = sample.cells.gather(np.flatnonzero(is_odd) * sample.width + column)
    # Each spelling is probed once, or a common marker would crowd out the numbers.
    firsts = cells.arg_unique().to_numpy()
    picks = firsts[:: -(-len(firsts) // size)]
    texts = dict(zip(np.flatnonzero(is_odd)[picks].tolist(), cells.gather(picks), strict=True))
    kinds = {row: kind_of(text, markers) for row, text in texts.items()}
    numeric = (row for row, kind in kinds.items() if kind in (Kind.NUMBER, Kind.QUANTITY))
    quantities = {row: quantity for row in numeric if (quantity := quantity_in(texts[row]))}
    counts = Counter(kinds.values())
    return _Probe(counts, counts[Kind.WORD], quantities, len(firsts) / len(picks))


def _holds_lists(cells: pl.Series) -> bool:
    """Such as "118,118,117". Among true thousands the parts differ, and a tenth start with 0."""
    distinct = cells.unique()
    grouped = distinct.filter(distinct.str.contains(r"^\d{1,3}(?:,\d{3}){2,}$"))
    if 2 * len(grouped) <= len(distinct) or grouped.str.contains(",0").any():
        return False
    return len(grouped) >= _PROBED_CELLS / 2 or 2 * sum(map(are_alike, grouped)) > len(grouped)


def _unit(probe: _Probe, bare: Floats) -> str:
    counts = Counter(quantity.unit for quantity in probe.quantities.values())
    n_bare = np.count_nonzero(bare) + probe.weight * counts.pop("", 0)
    unit, count = max(counts.items(), key=lambda item: item[1], default=("", 0))
    is_bare = n_bare > 0 if unit in MULTIPLES else n_bare > probe.weight * count
    return "" if is_bare else unit


def _kind(probe: _Probe, unit: str, n_plain: int) -> Kind:
    n_fitting = sum(factor(each.unit, unit) is not None for each in probe.quantities.values())
    n_numbers = n_plain + probe.weight * n_fitting
    n_times = probe.weight * probe.kinds[Kind.TIME]
    n_words = probe.weight * (probe.n_words + len(probe.quantities) - n_fitting)
    if n_words > max(n_numbers, n_times):
        return Kind.WORD
    if n_times > n_numbers:
        return Kind.TIME
    return Kind.NUMBER if n_numbers else Kind.MISSING


def _marks(
    sample: Grid, plain: Floats, quantities: dict[int, dict[int, Quantity]], separator: str | None
) -> Marks:
    """By the column's other cells, then by the other columns, then by the size of its numbers."""
    is_plain = np.isfinite(plain)
    has_point = sample.matching(r"\.") & is_plain
    is_two_faced = sample.matching(f"^[-+]?{TWO_FACED}$") & is_plain
    shows = {".": any_by(has_point & ~is_two_faced, 0), ",": np.zeros(sample.width, bool)}
    doubtful: dict[int, int] = {}
    for column, by_row in quantities.items():
        for row, quantity in by_row.items():
            if quantity.mark:
                shows[quantity.mark][column] = True
            if quantity.doubtful_mark == ",":
                doubtful.setdefault(column, row)
    is_silent = ~shows["."] & ~shows[","]
    says_comma = np.where(is_silent, shows[","].sum() > shows["."].sum(), shows[","])
    says_point = ~says_comma & (shows["."] | shows["."].any())
    is_open = ~says_comma & ~says_point

    is_whole = is_plain & ~has_point & (plain != 0)
    n_whole, n_large = is_whole.sum(axis=0), (is_whole & (np.abs(plain) >= _LARGE)).sum(axis=0)
    is_large = is_open & (2 * n_large > n_whole)
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    comma_groups = says_point | is_large
    point_groups = says_comma | (is_large & is_two_faced.any(axis=0) & (separator == ";"))
    is_unsettled = is_open & (n_whole == 0) & (separator != ";")
    doubts = {
        column: (int(sample.lines[row]), sample.row(row)[column])
        for column, row in doubtful.items()
        if is_unsettled[column]
    }
    return Marks(comma_groups, point_groups, doubts)
