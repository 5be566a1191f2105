"""How a record splits into cells, and what kind of thing a cell holds."""

import csv
import re
from enum import Enum, auto
from itertools import islice

from akpca._tables.base import MAX_COLUMNS

_MISSING = {"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "+nan", "nat", "null", "none"}
_MISSING |= {"-", "--", "?", ".", r"\n"}
# What historians and spreadsheets write in place of a number. These are not taken as missing
# unasked, but neither do they show that a column holds text.
_FAULT = re.compile(
    r"bad(?: \w+)?|i/o timeout|(?:comm|calc) fail\w*|no (?:data|sample|result)|shutdown|scan off"
    r"|pt created|not connect\w*|intf shut|(?:over|under) ?range|out of serv\w*|configure"
    r"|error|#[a-z/0]+[!?]|##+",
    re.IGNORECASE,
)

NUMBER = re.compile(r"[-+]?(?:\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eEdD][-+]?\d++)?")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[,.' \xa0\u202f])\d{3}(?:(?P=mark)\d{3})*+")
INFINITY = re.compile(r"[-+]?(?:inf|infinity|∞)", re.IGNORECASE)
# Numbers dressed for display, such as (1,234.5), 12% or <0.1.
DRESSED = re.compile(
    rf"[(<>$€£]? ?(?:{GROUPED.pattern}|[-+]?\d++)(?:(?!(?P=mark))[.,]\d++)?\s?[-)%$€£]?"
)

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d{4}-(?:\d\d|Q\d|W\d\d)"
    rf"|\d\d?[-/]?{_MONTH}[-/]?\d\d(?:\d\d)?|\d\d?\.? {_MONTH} \d{{4}}|{_MONTH} \d\d?,? \d{{4}})"
)
_CLOCK = (
    r"(?:\d{1,4}:\d\d(?::\d\d)?|\d\d?\.\d\d\.\d\d)(?:[.,]\d{1,9})?(?: ?[ap]m)?"
    r"(?:Z| UTC| GMT| ?[-+]\d\d:\d\d|[-+]\d\d(?:\d\d)?)?"
)
_STAMP = (
    rf"{_DATE}(?:(?:,? {{1,2}}|[T_:]){_CLOCK})?|(?:\d{{1,5}} days? )?{_CLOCK}|\d{{8}}T\d{{6}}Z?"
)
_TIME = re.compile(rf"(?:{_STAMP})(?: [-+]\d{{4}}| (?-i:[A-Z]{{3,4}}))?", re.IGNORECASE)
# A fraction would match \S+ too; trying it first saves most cells the long way round.
_SPACED_CELL = re.compile(
    rf'(?=\S)(?:"((?:[^"]++|"")*+)"|(-?\d++\.\d++|{_STAMP}|\S+))(?!\S)', re.IGNORECASE
)
_MAY_JOIN_WORDS = re.compile(r'["a-df-zA-DF-Z:]|\.\d\d\.')


class Kind(Enum):
    """What a cell holds."""

    EMPTY = auto()
    MISSING = auto()  # a marker or a fault word: it could stand in any column
    NUMBER = auto()
    TIME = auto()
    WORD = auto()


def split(text: str, separator: str) -> list[str]:
    """Split a record into cells, stopping just past the limit on columns.

    >>> split('2024-01-31 10:00:00  "pump 1"  2.5', " ")
    ['2024-01-31 10:00:00', 'pump 1', '2.5']
    """
    if separator == " ":
        if not _MAY_JOIN_WORDS.search(text):
            return text.split(None, MAX_COLUMNS)
        cells = islice(_SPACED_CELL.finditer(text), MAX_COLUMNS + 1)
        return [cell[2] or cell[1].replace('""', '"') for cell in cells]
    if '"' not in text:
        return text.split(separator, MAX_COLUMNS)
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [text]  # reported later as a row with too few cells


def tidy(cell: str) -> str:
    """Drop the space around a number, and make a typographic minus sign plain."""
    return cell.strip().replace("−", "-")


def missing_markers(extra: tuple[str, ...]) -> frozenset[str]:
    """Return the usual spellings of a missing value and the user's own, in lower case."""
    return frozenset(_MISSING).union(tidy(marker).lower() for marker in extra)


def kind_of(cell: str, markers: frozenset[str]) -> Kind:
    """Tell what a cell was meant to be, whether or not it can be read."""
    cell = tidy(cell)
    if not cell:
        return Kind.EMPTY
    if NUMBER.fullmatch(cell):
        return Kind.NUMBER
    if cell.lower() in markers or _FAULT.fullmatch(cell):
        return Kind.MISSING
    if INFINITY.fullmatch(cell) or DRESSED.fullmatch(cell):
        return Kind.NUMBER
    return Kind.TIME if _TIME.fullmatch(cell) else Kind.WORD
