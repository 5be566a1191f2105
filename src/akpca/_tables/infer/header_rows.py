"""Names and units that are spread over several rows of a header."""

import re

Cells = list[str]

# These are as often the name of a column.
_SHORT_UNIT = re.compile(r"[ACFKNVWghms-]|rpm|bar|min|sec")
_SURE_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[°%‰].{0,3}|deg ?[cfk]?|volts?|amps?|[kmµu][vaw]|[km]?wh|k?hz|[hkm]pa|mbar"
    r"|psi[ag]?|pp[mb]|[mck]m|ms|kg|(?:[kmµu]?[gmlw]|t|ft)[23²³]?/[a-z]{1,3}[23²³]?"
)


def names_and_units(
    header: Cells, above: list[Cells], below: Cells, measured: list[int]
) -> tuple[Cells, Cells]:
    """Complete the `header` from the rows that touch it.

    Parameters
    ----------
    above : list of rows
        The nearest first.
    below : row
        Empty if the data follow at once.
    measured : list of int
        The columns that hold numbers.
    """
    if below and _is_of_groups(header, below, measured):
        pairs = zip(_spread(header), below, strict=True)
        return [f"{group} {name}".strip() for group, name in pairs], []
    if not above or not _names_nothing(header, measured):
        return header, below
    best = max(map(_spread, above), key=lambda row: _n_names(row, measured))
    if _n_names(best, measured) <= len(measured) / 2:
        return header, below
    names, units = list(header), [""] * len(header)
    for i in measured:
        if best[i] and best[i] != header[i]:
            names[i] = best[i]
            units[i] = header[i] if _is_unit(header[i]) else ""
    return names, units


def _is_unit(cell: str) -> bool:
    return bool(_SURE_UNIT.fullmatch(cell) or _SHORT_UNIT.fullmatch(cell))


def _spread(row: Cells) -> Cells:
    """A merged cell is saved as its text, and then empty cells."""
    cells, last = [], ""
    for cell in row:
        last = cell or last
        cells.append(last)
    return cells


def _n_names(row: Cells, measured: list[int]) -> int:
    return len({row[i] for i in measured} - {""})


def _is_of_groups(header: Cells, below: Cells, measured: list[int]) -> bool:
    """Whether the row below has names where the header has merged cells."""
    groups = _spread(header)
    merged = [i for i in measured if groups[i] and not header[i]]
    return bool(merged) and all(below[i] and not _is_unit(below[i]) for i in merged)


def _names_nothing(header: Cells, measured: list[int]) -> bool:
    """It may hold units, or a remark on each column such as "Count:", "400"."""
    if all(i > 0 and header[i - 1].endswith(":") for i in measured):
        return True
    units = [header[i] for i in measured if _is_unit(header[i])]
    is_sure = any(map(_SURE_UNIT.fullmatch, units)) or len(set(units)) < len(units)
    return is_sure and len(units) > len(measured) / 2
