"""The account of a run: each row that is read ends in exactly one class."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from akpca._base.words import counted
from akpca._pipeline.rows import Rows

CLASSES = "trained", "scored", "stopped", "seen", "late", "rejected"
_GARBLED = "no cell could be read as a number"


@dataclass
class Account:
    trained: int = 0  # used for training, or lay before its end
    scored: int = 0
    stopped: int = 0  # the machine was off, or the row was empty
    seen: int = 0  # handled before
    late: int = 0  # new, but older than rows already monitored
    reasons: Counter[str] = field(default_factory=Counter)  # of the rejected rows
    alerts: int = 0

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in CLASSES}

    @property
    def read(self) -> int:
        return sum(self.counts.values())

    @property
    def is_blind(self) -> bool:
        """Whether there were new rows, stops aside, and none of them could be used."""
        return self.late + self.rejected > 0 and self.trained + self.scored == 0

    @property
    def n_new(self) -> int:
        """The rows that the monitor has moved past."""
        return self.trained + self.scored + self.stopped

    def enter(self, rows: Rows) -> None:
        """Rows that have reached the monitor."""
        is_empty = np.logical_and.reduce(np.isnan(rows.batch.values), axis=1)
        is_scored = rows.is_running & ~is_empty
        self.scored += int(rows.n_read @ is_scored)
        if np.count_nonzero(is_scored) < len(is_scored):
            is_rejected = rows.is_running & is_empty & rows.batch.is_garbled
            self.stopped += int(rows.n_read @ (~is_scored & ~is_rejected))
            self.reasons += Counter({_GARBLED: int(rows.n_read @ is_rejected)})

    def to_json(self) -> dict[str, int]:
        return {"read": self.read, **self.counts, "alerts": self.alerts}

    def __str__(self) -> str:
        classes = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        return f"{counted(self.read, 'row')} read: {classes}; {counted(self.alerts, 'alert')}."

    def __add__(self, other: "Account") -> "Account":
        return Account(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})

    def reject_all(self, reason: str) -> "Account":
        """The account of a run that is undone. What had been seen before still has been."""
        reasons = self.reasons + Counter({reason: self.n_new})
        return Account(seen=self.seen, late=self.late, reasons=reasons)
