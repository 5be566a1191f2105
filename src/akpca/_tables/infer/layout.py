"""Working out a text table's separator, header and units from its first records."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import NamedTuple

from akpca._base.notes import InputError
from akpca._base.words import shown
from akpca._tables.base import SEPARATOR_NAMES, EmptyTableError, check_width
from akpca._tables.cells import NUMBER, Kind, declared_markers, kind_of, tidy
from akpca._tables.formats.grid import split
from akpca._tables.formats.records import COMMENT
from akpca._tables.infer.headers import names_and_units
from akpca._tables.names import is_fraction_name, is_label_name
from akpca._tables.options import ReadOptions, is_separator

Sample = list[tuple[int, str]]  # line numbers and records

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
# Numbers that a wrong separator has left stuck together.
_LUMP = re.compile(r"[-+\d.:/eE]++(?:[,;\t ]++[-+\d.:/eE]*+)++")
_SCORED_ROWS = 50  # of the latter half, which a preamble seldom reaches
_HEADER_REACH = 5  # rows: numbers that a header follows so closely were no data yet


@dataclass(frozen=True)
class Layout:
    """Two layouts are equal when they read the same values under the same names."""

    separator: str
    first_line: int  # of the data
    header_line: int | None
    names: list[str] | None = field(compare=False)
    width: int
    units: list[str] = field(compare=False)
    preamble: list[list[str]] = field(compare=False)  # the rows of titles and units
    is_convincing: bool = field(compare=False)  # enough to start on, if more has yet to arrive

    def described(self, row_word: str) -> str:
        header = f"header on {row_word} {self.header_line}" if self.header_line else "no header"
        skipped = f", data from {row_word} {self.first_line} (titles and units skipped)"
        return header + skipped * bool(self.preamble)


class _Row(NamedTuple):
    line: int
    cells: list[str]
    kinds: list[Kind]

    @property
    def n_values(self) -> int:
        return self.kinds.count(Kind.NUMBER) + self.kinds.count(Kind.TIME)

    @property
    def filled_width(self) -> int:
        return max((i for i, kind in enumerate(self.kinds, 1) if kind is not Kind.EMPTY), default=0)


def find_layout(sample: Sample, options: ReadOptions, name: str) -> Layout:
    """Find the data first, then read the rows above it as title, header and units."""
    markers = declared_markers(options.missing)
    separator = options.separator
    if sample and (stated := _SEPARATOR_LINE.fullmatch(sample[0][1])) and is_separator(stated[1]):
        separator, sample = separator or stated[1], sample[1:]
    records = [(line, text) for line, text in sample if not COMMENT.match(text)]
    separator = separator or _find_separator(records, markers, options.decimal)

    def parse(line: int, text: str) -> _Row:
        cells = split(text, separator)
        check_width(len(cells), f"{name}, line {line}")
        return _Row(line, cells, [kind_of(cell, markers) for cell in cells])

    rows = [row for record in records if (row := parse(*record)).filled_width]
    _settle_quantities(rows)
    body = _data_rows(rows)
    if not body:
        start = f" (line {records[0][0]} is {shown(records[0][1])})" if records else ""
        is_empty = not any(re.match(r"\W*\d", text) for _, text in records[1:])
        raise (EmptyTableError if is_empty else InputError)(
            f"{name}: found no rows of numbers{start}.",
            "If it has some, name what separates them with {separator}.",
        )
    header, rows_below = _find_header(rows, body, options.header)
    is_narrow = header is not None and len(header.cells) < body[0].filled_width - 1
    if options.header is None and header and is_narrow:
        comments = [parse(*record) for record in _last_comments(sample, body)]
        ends_a_preamble = header.n_values > 0 and header is not rows[0]
        if ends_a_preamble or _commented_header(comments, body):
            header, rows_below = _find_header(rows, body, wanted=False)
    comments = [parse(*record) for record in _last_comments(sample, rows_below)]
    if header is None and options.header is not False:
        header = _commented_header(comments, body)
    body = [row for row in rows_below if len(row.cells) == len(body[0].cells)]
    if not body:
        raise EmptyTableError(
            f"{name}: found no rows of numbers below the header.", "Try {no_header}."
        )

    names = header and _names(header, body, separator, options, name)
    width, first_line = max(row.filled_width for row in body), rows_below[0].line
    units: list[str] = []
    if names is None or header is None:
        header = None
    else:
        width = max([width] + [i for i, cell in enumerate(names, 1) if cell.strip()])
        top = [row for row in rows + comments if row.line < first_line]
        names, units = _completed(header._replace(cells=names), len(header.cells), top, body)
        names = (names + [""] * width)[:width]
    return Layout(
        separator,
        first_line,
        header.line if header else None,
        names,
        width,
        units=[unit.strip(" []()") for unit in units[:width]],
        preamble=[row.cells for row in rows if row.line < first_line and row is not header],
        is_convincing=len(body) >= 3 or _is_plainly_data(body[-1], header),
    )


def _last_comments(sample: Sample, data: list[_Row]) -> Sample:
    """Those right above the data, as far as they could be its names and its units."""
    above = [record for record in sample if data and record[0] < data[0].line]
    nearest_first = takewhile(lambda record: COMMENT.match(record[1]), reversed(above[-2:]))
    return sorted((line, text.lstrip("# ")) for line, text in nearest_first)


def _commented_header(comments: list[_Row], body: list[_Row]) -> _Row | None:
    """As numpy.savetxt writes it."""
    fitting = [row for row in comments if len(row.cells) == len(body[0].cells)]
    return max((row for row in fitting if not row.n_values), key=_n_names, default=None)


def _completed(
    header: _Row, n_cells: int, top: list[_Row], body: list[_Row]
) -> tuple[list[str], list[str]]:
    """The names and the units, by the rows above the data that have `n_cells` too."""
    alike = {row.line: row for row in top if n_cells in (len(row.cells), row.filled_width)}
    texts = {line: [cell.strip() for cell in row.cells[:n_cells]] for line, row in alike.items()}
    below = next((cells for line, cells in texts.items() if line > header.line), [])
    if len(header.cells) != n_cells:  # the names were lined up with the data, and the rest not
        return header.cells, below
    above, line = [], header.line - 1
    while line in alike:
        if not alike[line].n_values:
            above.append(texts[line])
        line -= 1
    kinds = _column_kinds(body[-_SCORED_ROWS:])[:n_cells]
    numeric = [i for i, kind in enumerate(kinds) if kind is Kind.NUMBER]
    measured = [i for i in numeric if not is_fraction_name(header.cells[i])]
    pairs = zip(header.cells, header.kinds, strict=True)
    typed = ["" if kind is Kind.TIME else cell.strip() for cell, kind in pairs]
    return names_and_units(typed, above, below, measured)


def _n_names(row: _Row) -> tuple[bool, int]:
    return any(map(is_label_name, row.cells)), len({cell.strip() for cell in row.cells} - {""})


def _settle_quantities(rows: list[_Row]) -> None:
    """A cell such as "400 nm" is a value where the rows below it are like it, and else a name."""
    later = rows[len(rows) // 2 :] if len(rows) > 1 else []
    columns = {i for row in later for i, kind in enumerate(row.kinds) if kind is Kind.QUANTITY}
    for row in rows:
        for i in [i for i, kind in enumerate(row.kinds) if kind is Kind.QUANTITY]:
            row.kinds[i] = Kind.NUMBER if i in columns else Kind.WORD


def _find_separator(records: Sample, markers: frozenset[str], decimal: str | None) -> str:
    """Take the first separator that finds numbers in most rows: the rarer in text, the earlier."""

    def score(text: str, separator: str) -> float:
        cells = [tidy(cell) for cell in split(text[:1000], separator)[:30]]
        kinds = [kind_of(cell, markers) for cell in cells]
        kinds = [Kind.NUMBER if kind is Kind.QUANTITY else kind for kind in kinds]
        if len(cells) < 2 or Kind.NUMBER not in kinds:
            cut_short = len(cells) == 30 or (len(cells) > 1 and len(text) > 1000)
            return 0.1 * cut_short  # its numbers may come later
        if separator == " " and kinds.count(Kind.WORD) >= kinds.count(Kind.NUMBER):
            return 0.2  # as likely a title, or names such as "Pump 1"
        lumpy = any(
            kind not in (Kind.TIME, Kind.NUMBER) and _LUMP.fullmatch(cell)
            for cell, kind in zip(cells, kinds, strict=True)
        )
        return 0.5 if lumpy else 1.0

    if len(records) > _SCORED_ROWS:
        records = records[len(records) // 2 :: max(len(records) // (2 * _SCORED_ROWS), 1)]
    scores = {mark: sum(score(text, mark) for _, text in records) for mark in SEPARATOR_NAMES}
    lone_numbers = sum(bool(NUMBER.fullmatch(tidy(text))) for _, text in records)
    if decimal == "," and lone_numbers >= scores[","]:
        del scores[","]
    best = max(lone_numbers, *scores.values())
    return next((mark for mark, points in scores.items() if points > best / 2), "\t")


def _data_rows(rows: list[_Row]) -> list[_Row]:
    """Return the rows with numbers, of the width that holds the most values."""
    weights: Counter[int] = Counter()
    for row in rows:
        weights[len(row.cells)] += max(row.n_values, 1)
    numeric = [row for row in rows if Kind.NUMBER in row.kinds]
    width = max((len(row.cells) for row in numeric), key=weights.__getitem__, default=0)
    return [row for row in numeric if len(row.cells) == width]


def _column_kinds(rows: list[_Row]) -> list[Kind]:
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


def _find_header(
    rows: list[_Row], body: list[_Row], wanted: bool | None
) -> tuple[_Row | None, list[_Row]]:
    """Return the row that names the columns, if any, and the rows from the first of the data."""
    width = max(row.filled_width for row in body)
    later = body[len(body) // 2 :]
    kinds = _column_kinds(later)[:width]

    def misfits(row: _Row) -> int:
        """Count the words that stand where the data has values."""
        pairs = zip(row.kinds, kinds, strict=False)
        return sum(mine is Kind.WORD and theirs is not Kind.WORD for mine, theirs in pairs)

    def is_wordy(row: _Row) -> bool:
        if len(row.cells) < width:
            return Kind.WORD in row.kinds
        return misfits(row) > 0 and misfits(row) >= row.n_values

    def is_units(row: _Row) -> bool:
        is_rule = not "".join(row.cells).strip("-= ")
        return is_rule or (misfits(row) > 0 and not row.n_values)

    def is_stamped_header(row: _Row) -> bool:
        """Below its title, a program may stamp every line, and so the one with the names."""
        if row is not above[-1] or row is above[0]:
            return False
        pairs = zip(row.cells, row.kinds, kinds, strict=False)
        names = {cell for cell, mine, theirs in pairs if (mine, theirs) == (Kind.WORD, Kind.NUMBER)}
        return len(names) == kinds.count(Kind.NUMBER) > 1

    def could_name(row: _Row) -> bool:
        filled = len(row.kinds) - row.kinds.count(Kind.EMPTY)
        # One name for every two cells is what a comma makes of decimal commas.
        enough = filled > width / 2 or row.filled_width == width or 2 * len(row.cells) == width
        return enough and (Kind.TIME not in row.kinds or is_stamped_header(row))

    def is_typical(row: _Row) -> bool:
        """Statistics in a preamble have the width of the data, but not its stamps."""
        pairs = zip(row.kinds, kinds, strict=False)
        has_stamps = all(mine is theirs for mine, theirs in pairs if theirs is Kind.TIME)
        return has_stamps and 2 * row.n_values > usual and not misfits(row)

    def is_before_header(row: _Row) -> bool:
        start = rows.index(row)
        seen = [other.cells for other in rows[:start]]
        following = (other for other in rows[start:][:_HEADER_REACH] if other.cells not in seen)
        return any(_n_names(other)[1] == misfits(other) == width > 1 for other in following)

    usual = sorted(row.n_values for row in later)[len(later) // 2]
    anchors = chain(
        (row for row in body if is_typical(row) and not is_before_header(row)),
        (row for row in body if 2 * row.n_values > usual and not is_wordy(row)),
    )
    anchor = next(anchors, body[0])
    above = [row for row in rows if row.line < anchor.line]
    candidates = [row for row in above if Kind.WORD in row.kinds and could_name(row)]
    candidates = [row for row in candidates if is_wordy(row) or not row.n_values]

    lone_words = [row.line for row in above if row.filled_width == 1 < width - 1]

    def merit(row: _Row) -> tuple[int, ...]:
        """A preamble ends in a lone word, or has another width, or numbers of its own.

        Of the rows that remain, group names repeat, and units come second.
        """
        return (
            row.line > max(lone_words, default=0),
            row.filled_width == width,
            any(map(is_label_name, row.cells[:width])),
            -sum(other.line > row.line and other.n_values > 0 for other in above),
            all(other.line - row.line == i for i, other in enumerate(above[above.index(row) :])),
            len({cell.strip() for cell in row.cells[:width]} - {""}),
        )

    header = max(candidates, key=merit, default=None)
    top = next(row for row in body if not is_wordy(row) or row is anchor)
    if wanted is not False and header is None and (wanted or _numbers_are_names(top, body)):
        header = next((row for row in above if len(row.cells) == len(anchor.cells)), anchor)
    if wanted is False or header is None:
        titles = [
            row.line
            for row in above
            if Kind.WORD in row.kinds
            and (row.filled_width < width or len(row.cells) > len(anchor.cells))
            and (not row.n_values or len(row.cells) != len(anchor.cells))
        ]
        return None, [row for row in rows if row.line > max(titles, default=0)]
    below = [row for row in rows if row.line > header.line]
    while below and is_units(below[0]):
        del below[0]
    return header, below


def _numbers_are_names(row: _Row, body: list[_Row]) -> bool:
    """Spot "time,400,410" above spectra, and the "0,1,2" that pandas writes for want of names."""
    if is_label_name(row.cells[0]):
        return all(other.cells[0] != row.cells[0] for other in body if other is not row)
    whole = all(cell.strip().isdigit() for other in body[1:] for cell in other.cells)
    return _counts_from_zero(row) and (row.kinds[0] is Kind.EMPTY or not whole)


def _counts_from_zero(row: _Row) -> bool:
    cells = row.cells[row.kinds[0] is Kind.EMPTY :]
    return len(cells) > 1 and cells == [str(i) for i in range(len(cells))]


def _is_plainly_data(row: _Row, header: _Row | None) -> bool:
    """Tell a row of data from a title such as "Rows,1500" without seeing what follows."""
    if header is None and _counts_from_zero(row):
        return False
    n_numbers, n_words = row.kinds.count(Kind.NUMBER), row.kinds.count(Kind.WORD)
    if header is not None and any(map(is_label_name, header.cells)):
        return n_numbers > 0
    return n_numbers > n_words or (header is not None and n_numbers > 1)


def _names(
    header: _Row, body: list[_Row], separator: str, options: ReadOptions, source: str
) -> list[str] | None:
    """Line the header up with the data; None if it turns out to be a title."""
    names, first = list(header.cells), body[0]
    width = max(row.filled_width for row in body)
    if separator == " ":
        for i, cell in enumerate(first.cells):  # "date time" above one stamp with a space in it
            if first.kinds[i] is Kind.TIME and " " in cell and len(names) > width:
                names[i : i + 2] = [" ".join(names[i : i + 2])]
    if len(names) == width or (len(names) > width and separator != " "):
        return names
    starts = [row.cells[0].strip() for row in body]
    measured = any(NUMBER.fullmatch(cell) and not cell.isdigit() for cell in starts)
    if len(names) == width - 1 and not measured:
        one_number = width == 2 and NUMBER.fullmatch(separator.join(first.cells))
        if not one_number or options.separator:
            return ["", *names]  # row names, as R writes them
    elif (separator == " " or len(names) == 1) and not options.header:
        return None
    raise InputError(
        f"{source}, line {header.line}: the header has {len(names)} of the {width} cells of line "
        f"{first.line}.",
        "Name every column, or settle it with {separator}, {decimal} or {no_header}.",
    )
