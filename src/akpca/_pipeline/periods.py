"""Stretches of time that a user writes as FROM..TO."""

from datetime import UTC, datetime
from typing import NamedTuple

from akpca._base.arrays import Flags
from akpca._base.notes import InputError
from akpca._base.time import LONGEST, SECOND, Times
from akpca._base.words import shown


class Bound(NamedTuple):
    nanoseconds: float
    is_zoned: bool = False  # else it is by the clock on the wall

    def is_reached(self, times: Times, slack: float = 0) -> Flags:
        stamps = times.nanoseconds if self.is_zoned else times.on_the_wall
        return stamps >= self.nanoseconds - slack


class Period(NamedTuple):
    """It runs up to its end, and not including it."""

    start: Bound
    end: Bound

    @classmethod
    def parse(cls, text: str, is_dated: bool, setting: str = "train_period") -> "Period":
        """Either side may be left open. Times that are not dated are in seconds."""
        try:
            first, last = (part.strip() for part in text.split(".."))
            start = _parse_bound(first, is_dated) if first else Bound(-LONGEST)
            end = _parse_bound(last, is_dated) if last else Bound(LONGEST)
        except ValueError:
            example = "2024-01-01..2024-03-01T12:00" if is_dated else "0..3600, in seconds"
            raise InputError(
                f"{shown(text)} is no period.", f"{{{setting}}} takes FROM..TO, as {example}."
            ) from None
        if start >= end:
            raise InputError(
                f"The period {shown(text)} ends no later than it starts.", f"Correct {{{setting}}}."
            )
        return cls(start, end)

    def holds(self, times: Times) -> Flags:
        return self.start.is_reached(times) & ~self.end.is_reached(times)


def _parse_bound(text: str, is_dated: bool) -> Bound:
    if not is_dated:
        return Bound(float(text) * SECOND)
    is_month = len(text) == len("2024-01")
    moment = datetime.fromisoformat(f"{text}-01" if is_month else text)
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return Bound(round(seconds * 1e6) * 1000, is_zoned=moment.tzinfo is not None)
