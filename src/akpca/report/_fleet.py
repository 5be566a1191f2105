"""The page of a fleet: its assets, ranked."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from akpca._monitor.events import SEVERITIES, Severity
from akpca.report._budget import MAX_CHARTED_ASSETS
from akpca.report._page import Chapter, Heading, write_page

# A sketch shows the index on a logarithmic scale, from a tenth of the limit to 100 times it.
_LOWEST, _HIGHEST = -1.0, 2.0


class Standing(NamedTuple):
    asset: str
    error: str | None = None
    n_rows: int = 0
    n_alarms: int = 0
    n_started: int = 0  # alerted events
    n_open: int = 0
    severity: Severity | None = None  # the highest of those
    peaks: Sequence[float] = ()  # of the index, in even stretches of the run
    summary: Sequence[str] = ()
    chapter: Chapter | None = None

    @property
    def is_alarming(self) -> bool:
        return bool(self.n_started or self.n_open)

    @property
    def alarm_share(self) -> float:
        return self.n_alarms / max(self.n_rows, 1)


def ranked(standings: list[Standing]) -> list[Standing]:
    """Put open events first, then assets that could not be monitored, then the severest."""

    def urgency(each: Standing) -> tuple[float, ...]:
        severity = SEVERITIES.index(each.severity) if each.severity else -1
        return bool(each.n_open), each.error is not None, severity, each.alarm_share

    return sorted(standings, key=urgency, reverse=True)


def write_fleet(path: Path, heading: Heading, standings: list[Standing]) -> None:
    facts = {"sketch": _sketch, "limit_height": _height(1.0), "n_charted": MAX_CHARTED_ASSETS}
    write_page(path, "fleet.html", heading=heading, standings=standings, **facts)


def _sketch(peaks: Sequence[float]) -> str:
    """The points of a line in a square of side 100."""
    step = 100 / max(len(peaks) - 1, 1)
    return " ".join(f"{i * step:.1f},{_height(peak):.0f}" for i, peak in enumerate(peaks))


def _height(index: float) -> float:
    power = min(max(math.log10(index or 1e-9), _LOWEST), _HIGHEST)
    return 100 * (_HIGHEST - power) / (_HIGHEST - _LOWEST)
