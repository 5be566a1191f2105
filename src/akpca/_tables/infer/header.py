"""Which of the rows above the data names the columns."""

from collections import Counter
from itertools import chain, dropwhile
from typing import NamedTuple

from akpca._tables.cells import Kind
from akpca._tables.names import is_label_name

_HEADER_REACH = 5  # rows: numbers that a header follows so closely were no data yet


class Row(NamedTuple):
    line: int
    cells: list[str]
    kinds: list[Kind]

    @property
    def n_values(self) -> int:
        return self.kinds.count(Kind.NUMBER) + self.kinds.count(Kind.TIME)

    @property
    def filled_width(self) -> int:
        width = len(self.kinds)
        while width and self.kinds[width - 1] is Kind.EMPTY:
            width -= 1
        return width

    @property
    def n_names(self) -> int:
        return len({cell.strip() for cell in self.cells} - {""})


def column_kinds(rows: list[Row]) -> list[Kind]:
    """A word that repeats counts once: a sensor can be "Offline" for most of the sample."""
    kinds = []
    for i in range(len(rows[0].cells)):
        counts = Counter(row.kinds[i] for row in rows)
        words = {row.cells[i] for row in rows if row.kinds[i] is Kind.WORD}
        kind = Kind.TIME if counts[Kind.TIME] > counts[Kind.NUMBER] else Kind.NUMBER
        if counts[Kind.EMPTY] == len(rows):
            kind = Kind.EMPTY
        kinds.append(kind if counts[kind] >= len(words) else Kind.WORD)
    return kinds


class HeaderSearch:
    """The `body` is those of the `rows` that have the width of the data, and values."""

    def __init__(self, rows: list[Row], body: list[Row]) -> None:
        self._rows, self._body, later = rows, body, body[len(body) // 2 :]
        self._width = max(row.filled_width for row in body)
        self._kinds = column_kinds(later)[: self._width]
        usual = sorted(row.n_values for row in later)[len(later) // 2]
        full = [row for row in body if 2 * row.n_values > usual]
        anchors = chain(
            filter(self._is_typical, full), (row for row in full if not self._is_wordy(row))
        )
        self._anchor = next(anchors, body[0])  # the first that is surely data
        self._above = [row for row in rows if row.line < self._anchor.line]

    def find(self, is_demanded: bool) -> Row | None:
        anchor = self._anchor
        header = max(filter(self._could_name, self._above), key=self._merit, default=None)
        top = next(row for row in self._body if not self._is_wordy(row) or row is anchor)
        if header is None and (is_demanded or _numbers_are_names(top, self._body)):
            return next((row for row in self._above if len(row.cells) == len(anchor.cells)), anchor)
        return header

    def rows_below(self, header: Row | None) -> list[Row]:
        """From the first of the data: past the header and its units, or else past any titles."""
        if header is None:
            last = max((row.line for row in self._above if self._is_title(row)), default=0)
            return [row for row in self._rows if row.line > last]
        return list(
            dropwhile(self._is_units, (row for row in self._rows if row.line > header.line))
        )

    def _misfits(self, row: Row) -> int:
        """Count the words that stand where the data has values."""
        pairs = zip(row.kinds, self._kinds, strict=False)
        return sum(mine is Kind.WORD and theirs is not Kind.WORD for mine, theirs in pairs)

    def _is_wordy(self, row: Row) -> bool:
        if len(row.cells) < self._width:
            return Kind.WORD in row.kinds
        return self._misfits(row) >= max(row.n_values, 1)

    def _is_units(self, row: Row) -> bool:
        is_rule = not "".join(row.cells).strip("-= ")
        return is_rule or (self._misfits(row) > 0 and not row.n_values)

    def _is_title(self, row: Row) -> bool:
        n_cells, n_usual = len(row.cells), len(self._anchor.cells)
        is_misshapen = row.filled_width < self._width or n_cells > n_usual
        return Kind.WORD in row.kinds and is_misshapen and (not row.n_values or n_cells != n_usual)

    def _is_typical(self, row: Row) -> bool:
        """Statistics in a preamble have the width of the data, but no stamps, or a header below."""
        pairs = zip(row.kinds, self._kinds, strict=False)
        if self._misfits(row) or any(theirs is Kind.TIME is not mine for mine, theirs in pairs):
            return False
        start = self._rows.index(row)
        seen = [other.cells for other in self._rows[:start]]
        following = (
            other for other in self._rows[start:][:_HEADER_REACH] if other.cells not in seen
        )
        return not any(
            other.n_names == self._misfits(other) == self._width > 1 for other in following
        )

    def _could_name(self, row: Row) -> bool:
        if Kind.WORD not in row.kinds or (row.n_values and not self._is_wordy(row)):
            return False
        width, n_filled = self._width, len(row.kinds) - row.kinds.count(Kind.EMPTY)
        # One name for every two cells is what a comma makes of decimal commas.
        is_enough = n_filled > width / 2 or row.filled_width == width or 2 * len(row.cells) == width
        return is_enough and (Kind.TIME not in row.kinds or self._is_stamped_header(row))

    def _is_stamped_header(self, row: Row) -> bool:
        """Below its title, a program may stamp every line, and so the one with the names."""
        if row is not self._above[-1] or row is self._above[0]:
            return False
        pairs = zip(row.cells, row.kinds, self._kinds, strict=False)
        names = {cell for cell, mine, theirs in pairs if (mine, theirs) == (Kind.WORD, Kind.NUMBER)}
        return len(names) == self._kinds.count(Kind.NUMBER) > 1

    def _merit(self, row: Row) -> tuple[int, ...]:
        """A preamble ends in a lone word, or has another width, or numbers of its own.

        Of the rows that remain, group names repeat, and units come second.
        """
        width, from_here = self._width, self._above[self._above.index(row) :]
        return (
            not any(other.filled_width == 1 < width - 1 for other in from_here),
            row.filled_width == width,
            any(map(is_label_name, row.cells[:width])),
            -sum(other.n_values > 0 for other in from_here[1:]),
            all(other.line - row.line == i for i, other in enumerate(from_here)),
            row._replace(cells=row.cells[:width]).n_names,
        )


def _numbers_are_names(row: Row, body: list[Row]) -> bool:
    """Spot "time,400,410" above spectra, and the "0,1,2" that pandas writes for want of names."""
    if is_label_name(row.cells[0]):
        return all(other.cells[0] != row.cells[0] for other in body if other is not row)
    whole = all(cell.strip().isdigit() for other in body[1:] for cell in other.cells)
    return _counts_from_zero(row) and (row.kinds[0] is Kind.EMPTY or not whole)


def _counts_from_zero(row: Row) -> bool:
    cells = row.cells[row.kinds[0] is Kind.EMPTY :]
    return len(cells) > 1 and cells == [str(i) for i in range(len(cells))]


def is_plainly_data(row: Row, header: Row | None) -> bool:
    """Tell a row of data from a title such as "Rows,1500" without seeing what follows."""
    if header is None and _counts_from_zero(row):
        return False
    n_numbers, n_words = row.kinds.count(Kind.NUMBER), row.kinds.count(Kind.WORD)
    if header is not None and any(map(is_label_name, header.cells)):
        return n_numbers > 0
    return n_numbers > n_words or (header is not None and n_numbers > 1)
