"""What one cell holds, and the number in it however it is dressed."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import polars as pl

from akpca._tables.stamps import STAMP

# What programs, historians and spreadsheets write in place of a number. Any other word is a gap
# too, but only these do not suggest that their column holds text.
_NO_NUMBER = re.compile(
    r"n/?a|<na>|[-+]?nan|nat|null|none|nil|-+|[?.]|\*+|\\n|(?-i:MM)|[-+]?(?:inf|infinity|∞)"
    r"|bad(?: \w+)?|i/o timeout|(?:comm|calc) fail\w*|no (?:data|sample|result|value)|shutdown"
    r"|scan off|pt created|not connect\w*|intf shut|(?:over|under) ?range|out of serv\w*|configure"
    r"|unavailable|unknown|undefined|missing|invalid|offline|timeout|err(?:or)?"
    r"|#[^\W\d][\w/]{1,9}[!?]|(?-i:#[A-Z/]{2,5})|#n/?a|##+",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[-+]?(?:\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eEdD][-+]?\d++)?")
# Either a fraction or thousands. It serves Polars too.
TWO_FACED = r"[1-9]\d{0,2}[.,]\d{3}"
_DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])?[$€£]? ?(?P<late_sign>-)?"
    r"(?:(?P<whole>[1-9]\d{0,2}(?P<group>[,.' ])(?:\d\d,|\d{3}(?P=group))*\d{3})"
    r"(?:(?!(?P=group))[.,](?P<fraction>\d++))?(?![\d.,]|[eEdD][-+]?\d)"
    r"|(?P<plain>(?:\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eEdD][-+]?\d++)?))"
    r"(?P<minus>-)?"
    r"(?:(?<![.,]) ?(?P<unit>(?:[^\W\d_]|[%‰°$€£/])(?:[^\W\d_]|[%°/·^ .]|[23](?!\d)){0,11}))?"
    r"(?(open)\))"
)
# The words for 1 and 0. Those of the second kind mean something else alone: a thermocouple is OPEN.
_SURE_STATES = [("yes", "no"), ("true", "false"), ("on", "off"), ("ja", "nein"), ("ein", "aus")]
_PAIRED_STATES = [("y", "n"), ("open", "closed"), ("running", "stopped"), ("active", "inactive")]
STATES = {word: 1.0 - i for pair in _SURE_STATES + _PAIRED_STATES for i, word in enumerate(pair)}
_MOST_SPELLINGS = 20  # of a flag's states and its markers
_ALIKE, _SURELY_LISTED = 0.8, 4  # with so many commas, one such cell is no number by chance
_TO_PYTHON = str.maketrans(",dD", ".ee")


class Kind(Enum):
    EMPTY = auto()
    MISSING = auto()  # a marker or a fault word: it could stand in any column
    NUMBER = auto()
    QUANTITY = auto()  # a number with a unit
    TIME = auto()
    WORD = auto()


_NO_READING = Kind.EMPTY, Kind.MISSING


class Quantity(NamedTuple):
    number: float
    unit: str = ""
    mark: str = ""  # the decimal mark, if the cell shows which it is
    # For a cell such as 1,360: its mark, which may instead stand between thousands.
    doubtful_mark: str = ""


def tidy(cell: str) -> str:
    """With plain digits, spaces, apostrophes and minus signs."""
    if not cell.isascii():
        cell = normalize("NFKC", cell).translate({0x2212: "-", 0x2013: "-", 0x2019: "'"})
    return cell.strip()


@lru_cache(1 << 16)
def quantity_in(cell: str) -> Quantity | None:
    """
    >>> [quantity_in(cell)[:2] for cell in ("(1,234.5)", "12-", "21,5 °C")]
    [(-1234.5, ''), (-12.0, ''), (21.5, '°C')]
    """
    match = _DRESSED.fullmatch(tidy(cell))
    if match is None:
        return None
    is_negative = match["open"] or match["late_sign"] or match["minus"] or match["sign"] == "-"
    sign, unit = -1 if is_negative else 1, match["unit"] or ""
    if digits := match["plain"]:
        mark = "," if "," in digits else "." if "." in digits else ""
        return Quantity(sign * float(digits.translate(_TO_PYTHON)), unit, mark)
    whole, group = match["whole"], match["group"]
    if not match["fraction"] and re.fullmatch(TWO_FACED, whole):
        return Quantity(sign * float(whole.replace(group, ".")), unit, doubtful_mark=group)
    if re.search(r"[^\d]\d\d,", whole) and group != ",":
        return None
    if whole.count(",") >= _SURELY_LISTED and are_alike(whole):
        return None
    number = float(f"{whole.replace(group, '')}.{match['fraction'] or 0}")
    mark = match[0][match.start("fraction") - 1] if match["fraction"] else ""
    return Quantity(sign * number, unit, mark or {",": ".", ".": ","}.get(group, ""))


def are_alike(cell: str) -> bool:
    """Whether its parts between commas are, as those of a list of readings and not of thousands.

    >>> are_alike("118,118,117"), are_alike("118,450,117")
    (True, False)
    """
    parts = [int(part) for part in cell.split(",")]
    return min(parts) >= _ALIKE * max(parts)


def declared_markers(missing: tuple[str, ...]) -> frozenset[str]:
    return frozenset(tidy(marker).lower() for marker in missing)


def is_flag(cells: pl.Series) -> bool:
    """Whether a column holds two states in words, such as Yes and No."""
    spellings = cells.unique().head(_MOST_SPELLINGS)
    words = {cell.lower() for cell in spellings if kind_of(cell, frozenset()) not in _NO_READING}
    is_sure = any(words <= {*pair} for pair in _SURE_STATES)
    return bool(words) and (is_sure or any(words == {*pair} for pair in _PAIRED_STATES))


def kind_of(cell: str, markers: frozenset[str]) -> Kind:
    """Tell what a cell was meant to be, whether or not it can be read."""
    cell = tidy(cell)
    if not cell:
        return Kind.EMPTY
    if NUMBER.fullmatch(cell):
        return Kind.NUMBER
    if cell.lower() in markers or _NO_NUMBER.fullmatch(cell):
        return Kind.MISSING
    if STAMP.fullmatch(cell):
        return Kind.TIME
    if quantity := quantity_in(cell.lstrip("<>")):
        return Kind.QUANTITY if quantity.unit else Kind.NUMBER
    return Kind.WORD
