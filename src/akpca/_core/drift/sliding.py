"""The drift test of a window that moves on by one row at a time."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._base.constraints import Count, Within, require
from akpca._core.drift.null import evidence_of, null_for, reachable_size
from akpca._core.drift.reference import Reference

# An alarm ends when the p-value rises above this. Were it to end at its own limit, evidence that
# hovers there would raise many alarms for one cause.
_RELEASE_RATE = 0.2
# Evidence that passes a limit with the p-value p stays above it for about window / (this × −log p)
# rows. Theory gives 2 for long windows and rare alarms (Aldous's Poisson clumping).
_CLUMPING = 1.4
# Correlated rows prolong that by a part of their memory: the minor components forget sooner.
_SHARE_OF_MEMORY = 1 / 3
# A stream with so many more rough windows than smooth ones has shown that its rows are independent.
_CONVINCING_LEAD = 2


def alarm_rate(window: int, memory: float, run_length: float) -> float:
    """The p-value at which a window alarms by chance once in `run_length` rows."""
    rate = 0.01
    for _ in range(4):  # the logarithm hardly changes, so this settles at once
        rows_above = max(_SHARE_OF_MEMORY * memory + window / (_CLUMPING * -math.log(rate)), 1)
        rate = min(rows_above / run_length, _RELEASE_RATE)
    return rate


@dataclass(frozen=True, eq=False)
class SlidingWindow:
    length: Annotated[int, Within(1)]
    recent: Annotated[Floats, "recent", "width"]  # the features of the last rows
    n_seen: Count
    size: Annotated[int, Within(1)]  # that it is judged at; see `Reference.effective_size`
    is_alarm: bool
    rough_lead: int  # windows of independent rows less those of smooth rows, outside alarms

    @classmethod
    def empty(cls, reference: Reference, length: int) -> Self:
        return cls(
            length, np.zeros((0, len(reference.centre))), 0, length, is_alarm=False, rough_lead=0
        )

    def advance(
        self, reference: Reference, features: Floats, run_length: float
    ) -> tuple[Self, Flags, list[int]]:
        """Also says, for each new row, whether the window that ends there is in alarm.

        The list has the window's new size for each time that it ceased to count in full.
        """
        window, flags, start = self, np.zeros(len(features), bool), 0
        reductions = []
        while start < len(features):
            # The size is judged anew at fixed counts of rows, wherever the calls may end.
            part = slice(start, start + self.length - (window.n_seen + 1) % self.length)
            was_full = window.size == self.length
            window, flags[part] = window._advance_part(reference, features[part], run_length)
            if was_full and window.size < self.length:
                reductions.append(window.size)
            start = part.stop
        return window, flags, reductions

    def _advance_part(
        self, reference: Reference, features: Floats, run_length: float
    ) -> tuple[Self, Flags]:
        rows, n_new = np.vstack([self.recent, features]), len(features)
        moved = replace(self, recent=rows[-self.length :], n_seen=self.n_seen + n_new)
        if moved.n_seen < self.length:
            return moved, np.zeros(n_new, bool)
        rows = rows[-(self.length + n_new - 1) :]
        first = rows[: self.length]
        if (self.n_seen + 1) % self.length == 0:
            size, lead = self._judge(reference, first, run_length)
            moved = replace(moved, size=size, rough_lead=lead)
        size = moved.size
        changes = np.vstack([first.sum(axis=0), rows[self.length :] - rows[: n_new - 1]])
        evidence = evidence_of(reference, changes.cumsum(axis=0) / self.length, size).max(axis=1)

        null = null_for(reference, size, self.length)
        rate = alarm_rate(self.length, null.memory * self.length / size, run_length)
        starts, ends = evidence > null.limit(rate), evidence <= null.limit(_RELEASE_RATE)
        last_decided = np.maximum.accumulate(np.where(starts | ends, np.arange(n_new), -1))
        flags = np.where(last_decided < 0, self.is_alarm, starts[last_decided])
        return replace(moved, is_alarm=bool(flags[-1])), flags

    def _judge(self, reference: Reference, rows: Floats, run_length: float) -> tuple[int, int]:
        """The next `size` and `rough_lead`.

        Smooth rows count as fewer, since the reference may have been shuffled.
        But if the stream's own rows were independent until now, the smoothness is part of a change.
        """
        size = reference.effective_size(rows)
        vote = 1 if size == self.length else -1
        lead = self.rough_lead if self.is_alarm else self.rough_lead + vote
        if self.rough_lead >= _CONVINCING_LEAD:
            return self.length, lead
        rate = alarm_rate(self.length, 1.0, run_length)
        return reachable_size(reference, size, self.length, rate), lead

    def check(self) -> None:
        require(len(self.recent) == min(self.n_seen, self.length), "recent rows are missing")
        require(self.size <= self.length, "a window is worth no more rows than it has")
