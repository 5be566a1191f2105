"""Rows with no stamps, below titles that give their start and their step."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from akpca._base.time import NO_TIME, SECOND
from akpca._tables.cells import quantity_in
from akpca._tables.clock import (
    Clock,
    Spelled,
    Ticking,
)
from akpca._tables.infer.clocks.counted import unit_of
from akpca._tables.names import words_of
from akpca._tables.stamps import Order

_STEP_KEY = re.compile(
    r"delta [xt]|dt|(?:sampl\w+|log\w*|time|scan) (?:interval|period|step)|interval"
)
_RATE_KEY = re.compile(r"(?:sampl\w+|scan) (?:rate|freq\w*)")


def ticking_clocks(preamble: list[list[str]]) -> Iterator[Clock]:
    """The last entries count: those nearest to the data are about it, and not about the file."""
    entries = {}
    for cells in preamble:
        key, value, *_ = cells if len(cells) > 1 else [*re.split(": |=", cells[0], maxsplit=1), ""]
        entries[words_of(key)] = value.strip(), unit_of(key)
    step = None
    for key, (text, unit) in entries.items():
        quantity = quantity_in(text)
        if quantity is None or quantity.number <= 0:
            continue
        if _STEP_KEY.fullmatch(key):
            step = quantity.number * (unit_of(quantity.unit) or unit or SECOND)
        elif _RATE_KEY.fullmatch(key) and quantity.unit == "Hz":
            step = SECOND / quantity.number
    if step is None:
        return
    starts = [
        text for key, (text, _) in entries.items() if re.fullmatch("(start )?(date|time)", key)
    ]
    texts = {0: pl.Series([" ".join(starts)])}
    orders: list[Order] = ["dmy", "mdy"]
    readings = {int(Spelled((0,), order).read(texts, np.arange(1)).times[0]) for order in orders}
    start, *others = readings - {NO_TIME} or [0]
    is_dated = bool(start and not others)
    yield Clock((Ticking(start * is_dated, step),), "local" if is_dated else "elapsed")
