"""A text table's layout: the data is found first, and then the rows above it are explained."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from akpca._base.notes import InputError
from akpca._base.words import shown
from akpca._tables.base import EmptyTableError, check_width
from akpca._tables.cells import NUMBER, Kind, declared_markers, kind_of
from akpca._tables.formats.grid import split
from akpca._tables.formats.records import COMMENT
from akpca._tables.infer.header import HeaderSearch, Row, column_kinds, is_plainly_data
from akpca._tables.infer.header_rows import names_and_units
from akpca._tables.infer.separator import find_separator
from akpca._tables.names import is_fraction_name, is_label_name
from akpca._tables.options import ReadOptions, is_separator

Records = list[tuple[int, str]]  # with their lines

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
_JUDGED_ROWS = 50  # the last of the sample, which show which columns hold numbers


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


def find_layout(sample: Records, options: ReadOptions, name: str) -> Layout:
    markers, separator = declared_markers(options.missing), options.separator
    if sample and (stated := _SEPARATOR_LINE.fullmatch(sample[0][1])) and is_separator(stated[1]):
        separator, sample = separator or stated[1], sample[1:]
    records = [(line, text) for line, text in sample if not COMMENT.match(text)]
    separator = separator or find_separator([text for _, text in records], markers, options.decimal)

    def parse(line: int, text: str) -> Row:
        cells = split(text, separator)
        check_width(len(cells), f"{name}, line {line}")
        return Row(line, cells, [kind_of(cell, markers) for cell in cells])

    def comments_above(data: list[Row]) -> list[Row]:
        """The last two, which could be its names and its units."""
        above = [record for record in sample if data and record[0] < data[0].line]
        nearest_first = takewhile(lambda record: COMMENT.match(record[1]), reversed(above[-2:]))
        return [parse(line, text.lstrip("# ")) for line, text in sorted(nearest_first)]

    rows = [row for record in records if (row := parse(*record)).filled_width]
    _settle_quantities(rows)
    if not (body := _data_rows(rows)):
        raise _no_data_error(records, name)
    search = HeaderSearch(rows, body)
    header = None if options.header is False else search.find(is_demanded=bool(options.header))
    if header and not options.header and len(header.cells) < body[0].filled_width - 1:
        ends_a_preamble = header.n_values > 0 and header is not rows[0]
        if ends_a_preamble or _commented_header(comments_above(body), body):
            header = None
    data = search.rows_below(header)
    comments = comments_above(data)
    if header is None and options.header is not False:
        header = _commented_header(comments, body)
    if not (body := [row for row in data if len(row.cells) == len(body[0].cells)]):
        raise EmptyTableError(
            f"{name}: found no rows of numbers below the header.", "Try {no_header}."
        )

    top = [row for row in rows if row.line < data[0].line]
    width, names = max(row.filled_width for row in body), None
    units: list[str] = []
    if header and (typed := _lined_up(header, body, separator, options, name)):
        width = max([width] + [i for i, cell in enumerate(typed, 1) if cell.strip()])
        names, units = _completed(
            header._replace(cells=typed), len(header.cells), top + comments, body
        )
        names = (names + [""] * width)[:width]
    else:
        header = None
    return Layout(
        separator,
        data[0].line,
        header.line if header else None,
        names,
        width,
        units=[unit.strip(" []()") for unit in units[:width]],
        preamble=[row.cells for row in top if row is not header],
        is_convincing=len(body) >= 3 or is_plainly_data(body[-1], header),
    )


def _no_data_error(records: Records, name: str) -> InputError:
    start = f" (line {records[0][0]} is {shown(records[0][1])})" if records else ""
    is_empty = not any(re.match(r"\W*\d", text) for _, text in records[1:])
    return (EmptyTableError if is_empty else InputError)(
        f"{name}: found no rows of numbers{start}.",
        "If it has some, name what separates them with {separator}.",
    )


def _commented_header(comments: list[Row], body: list[Row]) -> Row | None:
    """As numpy.savetxt writes it."""
    fitting = [row for row in comments if len(row.cells) == len(body[0].cells)]
    fitting = [row for row in fitting if not row.n_values]
    return max(
        fitting, key=lambda row: (any(map(is_label_name, row.cells)), row.n_names), default=None
    )


def _completed(
    header: Row, n_cells: int, top: list[Row], body: list[Row]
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
    kinds = column_kinds(body[-_JUDGED_ROWS:])[:n_cells]
    numeric = [i for i, kind in enumerate(kinds) if kind is Kind.NUMBER]
    measured = [i for i in numeric if not is_fraction_name(header.cells[i])]
    pairs = zip(header.cells, header.kinds, strict=True)
    typed = ["" if kind is Kind.TIME else cell.strip() for cell, kind in pairs]
    return names_and_units(typed, above, below, measured)


def _settle_quantities(rows: list[Row]) -> None:
    """A cell such as "400 nm" is a value where the rows below it are like it, and else a name."""
    later = rows[len(rows) // 2 :] if len(rows) > 1 else []
    columns = {i for row in later for i, kind in enumerate(row.kinds) if kind is Kind.QUANTITY}
    for row in rows:
        for i in [i for i, kind in enumerate(row.kinds) if kind is Kind.QUANTITY]:
            row.kinds[i] = Kind.NUMBER if i in columns else Kind.WORD


def _data_rows(rows: list[Row]) -> list[Row]:
    """Return the rows with numbers, or else with times, of the width that holds the most values."""
    weights: Counter[int] = Counter()
    for row in rows:
        weights[len(row.cells)] += max(row.n_values, 1)
    numeric = [row for row in rows if Kind.NUMBER in row.kinds]
    numeric = numeric or [row for row in rows if Kind.TIME in row.kinds and len(row.cells) > 1]
    width = max((len(row.cells) for row in numeric), key=weights.__getitem__, default=0)
    return [row for row in numeric if len(row.cells) == width]


def _lined_up(
    header: Row, body: list[Row], separator: str, options: ReadOptions, source: str
) -> list[str] | None:
    """A name for each cell of the data; None if the header turns out to be a title."""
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
