"""Stretches of the rows' time that a person has named."""

import time
from datetime import datetime

import numpy as np

from akpca._base.notes import InputError
from akpca._base.time import LONGEST, SECOND, Times
from akpca._base.words import shown
from akpca._pipeline.periods import Period
from akpca._service.records import Stamp
from akpca._service.standing import Standing


def period_of(start: str, end: str) -> str:
    """As FROM..TO, the form that the pipeline takes."""
    moments = _parse_moment(start), _parse_moment(end)
    first, last = (Stamp.of(moment) for moment in moments)
    if (first.offset is None) != (last.offset is None):
        raise InputError("Only one of the two times has a zone.", "Give it in both or in neither.")
    if first.time >= last.time:
        raise InputError("The stretch ends no later than it starts.", "Correct its end.")
    return "..".join(moment.isoformat() for moment in moments)


def is_under_way(standing: Standing) -> bool:
    """Whether it is in a maintenance window now, by the clock that its rows go by."""
    if not standing.maintenance:
        return False
    latest = standing.gist and standing.gist.latest
    offset = datetime.fromisoformat(latest).utcoffset() if latest else None
    seconds = time.localtime().tm_gmtoff if offset is None else int(offset.total_seconds())
    now = Times(np.array([time.time_ns()]), np.array([seconds * SECOND]), "zoned")
    return any(Period.parse(text, True).holds(now)[0] for text in standing.maintenance)


def _parse_moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        if abs(Stamp.of(moment).time) < LONGEST:
            return moment
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{shown(text)} is no time.", "Write it as 2024-03-01T08:00.")
