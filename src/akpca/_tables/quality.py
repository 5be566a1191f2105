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
            is_denied = cells.str.contains("(?i)^(?:false|no?|f)$").to_numpy()
            return is_refused | is_denied | (np.abs(codes - 1) > 0)
        return is_refused
