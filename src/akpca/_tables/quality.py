"""Columns that say whether a value is valid."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Floats
from akpca._tables.clock import floats

_NAME = re.compile(r"(?:.* )?(?:quality|qualität|qual|validity|valid|status|qc|qf|flag)(?: code)?")
_BAD_WORD = r"(?i)^(?:bad|invalid|not ?(?:valid|good|ok|conn)|nok|err|fail|comm|ungültig|schlecht)"
# OPC's codes: the classic ones are good from 192 and bad under 64, and the newer bad from 2³¹.
_OPC_GOOD, _OPC_UNCERTAIN, _OPC_UA_BAD = 192, 64, 2**31
_DENIAL = "(?i)^(?:false|no?|f)$"
MOST_CODES = 12  # a column with more is measured, as "Air quality" is


def is_quality_name(words: str) -> bool:
    return bool(_NAME.fullmatch(words))


@dataclass(frozen=True)
class Quality:
    column: int
    is_truth: bool  # 1 or "true" says valid, and anything else does not
    is_opc: bool

    @classmethod
    def of(cls, column: int, name: str, codes: Floats) -> Self:
        is_opc = bool(np.any(codes == _OPC_GOOD))
        return cls(column, "valid" in name.lower() and not is_opc, is_opc)

    def refuses(self, cells: pl.Series) -> Flags:
        codes = floats(cells)
        is_refused = cells.str.contains(_BAD_WORD).to_numpy() | (codes >= _OPC_UA_BAD)
        if self.is_opc:
            return is_refused | (codes < _OPC_UNCERTAIN)
        if self.is_truth:
            is_denied = cells.str.contains(_DENIAL).to_numpy()
            return is_refused | is_denied | (np.abs(codes - 1) > 0)
        return is_refused


class RunningQuality:
    """The same verdicts for rows that come one by one, by the codes that have come so far."""

    def __init__(self, name: str) -> None:
        self._is_truth = "valid" in name.lower()
        self._codes: set[float] = set()
        self._is_measured = False

    def refuses(self, cell: float | str) -> bool:
        if isinstance(cell, str):
            return bool(re.match(_BAD_WORD, cell) or (self._is_truth and re.match(_DENIAL, cell)))
        self._is_measured |= len(self._codes) > MOST_CODES or cell % 1 > 0
        if self._is_measured:
            return False
        self._codes.add(cell)
        if _OPC_GOOD in self._codes:
            return not _OPC_UNCERTAIN <= cell < _OPC_UA_BAD
        return cell >= _OPC_UA_BAD or (self._is_truth and cell != 1)
