"""What separates the cells of a text."""

import re

from akpca._tables.base import SEPARATOR_NAMES
from akpca._tables.cells import NUMBER, Kind, kind_of, tidy
from akpca._tables.formats.grid import split

# Numbers that a wrong separator has left stuck together.
_LUMP = re.compile(r"[-+\d.:/eE]++(?:[,;\t ]++[-+\d.:/eE]*+)++")
_SCORED_ROWS = 50  # of the latter half, which a preamble seldom reaches
_SCORED_CHARACTERS, _SCORED_CELLS = 1000, 30


def find_separator(texts: list[str], markers: frozenset[str], decimal: str | None) -> str:
    """Take the first separator that finds numbers in most rows: the rarer in text, the earlier."""
    if len(texts) > _SCORED_ROWS:
        texts = texts[len(texts) // 2 :: max(len(texts) // (2 * _SCORED_ROWS), 1)]
    scores = {mark: sum(_score(text, mark, markers) for text in texts) for mark in SEPARATOR_NAMES}
    lone_numbers = sum(bool(NUMBER.fullmatch(tidy(text))) for text in texts)
    if decimal == "," and lone_numbers >= scores[","]:
        del scores[","]
    best = max(lone_numbers, *scores.values())
    return next((mark for mark, points in scores.items() if points > best / 2), "\t")


def _score(text: str, separator: str, markers: frozenset[str]) -> float:
    cells = [tidy(cell) for cell in split(text[:_SCORED_CHARACTERS], separator)[:_SCORED_CELLS]]
    kinds = [kind_of(cell, markers) for cell in cells]
    kinds = [Kind.NUMBER if kind is Kind.QUANTITY else kind for kind in kinds]
    if len(cells) < 2:
        return 0.0
    if Kind.NUMBER not in kinds:
        is_cut_short = len(cells) == _SCORED_CELLS or len(text) > _SCORED_CHARACTERS
        if separator != " " and (kinds[0] is Kind.TIME or kinds.count(Kind.TIME) > 1):
            return 0.6  # a stamp beside sensors that are all down, or a list of incidents
        return 0.1 * is_cut_short  # its numbers may come later
    if separator == " " and kinds.count(Kind.WORD) >= kinds.count(Kind.NUMBER):
        return 0.2  # as likely a title, or names such as "Pump 1"
    others = (cell for cell, kind in zip(cells, kinds, strict=True) if kind is not Kind.TIME)
    is_lumpy = any(
        _LUMP.fullmatch(cell) and kind_of(cell, markers) is not Kind.NUMBER for cell in others
    )
    return 0.5 if is_lumpy else 1.0
