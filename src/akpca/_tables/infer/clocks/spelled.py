"""A column of dates or times of day, and whether its day or its month comes first."""

import re
from dataclasses import replace

from akpca._base.time import DAY
from akpca._tables.clock import (
    Clock,
    Spelled,
)
from akpca._tables.infer.clocks.evidence import if_readable, measure_fit
from akpca._tables.infer.sample import Sample
from akpca._tables.stamps import Order, lacks_year

_ORDERS: dict[Order, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


def spelled_clock(sample: Sample, column: int) -> Clock | None:
    """Of the orders in which a date can be read, the one that gives regular steps."""
    first = next(filter(None, sample.texts[column]))
    orders: list[Order] = ["dmy", "mdy", "ymd"]
    name = sample.names[column].lower()
    if re.match(r"\d{4}", first):
        orders = ["ymd"]
    elif stated := re.search(r"\b(?:(d)d?\Wmm?\Wy|(m)m?\Wdd?\Wy)", name):
        orders.sort(key=lambda order: order[0] != (stated[1] or stated[2]))
    elif re.search(r"(?i)/.*[ap]m|^\d/|/\d/", first):  # as Americans write
        orders = ["mdy", "dmy", "ymd"]
    dated = Clock((), "local", lacks_year=lacks_year(first))
    clocks = [
        replace(dated, terms=(Spelled((column,), each),), note=_ORDERS[each]) for each in orders
    ]
    clocks.append(Clock((Spelled((column,), None),), "elapsed", is_time_of_day=True))
    fits = {clock: measure_fit(sample.times_by(clock)) for clock in clocks}
    best = max(clocks, key=fits.__getitem__)
    if best.is_time_of_day and sample.times_by(best).max() > DAY:  # a duration, which never wraps
        return if_readable(sample, replace(best, is_time_of_day=False))
    if best.is_time_of_day or not re.match(r"\d\d?\W\d", first):
        return if_readable(sample, replace(best, note=""))
    rival = next(clock for clock in clocks if clock is not best)
    is_tie = fits[rival][:2] == fits[best][:2] and best is not clocks[2]
    if is_tie and re.search(r"\b(?:dd?\Wmm?|mm?\Wdd?)\Wy", name):
        return if_readable(sample, clocks[0])
    return if_readable(sample, replace(best, rival=if_readable(sample, rival) if is_tie else None))
