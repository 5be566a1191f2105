"""When to polish, how many components to track, and by which step. It counts rows, never calls."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Self

from akpca._base.arrays import Floats
from akpca._base.constraints import POSITIVE, Count, Within
from akpca._base.limits import MAX_COMPONENTS

# Polishes for each window of rows. The upper limit keeps the mean cost of a row O(window).
FEWEST_POLISHES, HARD_POLISHES, FIRST_POLISHES, MOST_POLISHES = 0.5, 4.0, 8.0, 32.0
_SLOWING, _QUICKENING = 0.5, 4.0  # the most that one polish changes their rate by
_FLAT = 40  # the spectrum is flat if a spare has this many times `tol` of the wanted variance


def spare_components(n_wanted: int, *, easy: bool = False) -> int:
    """How many to track beyond those wanted, as room for the ones that are about to rise."""
    return max(15 - n_wanted, 5 + n_wanted // 16) + (0 if easy else 8)


@dataclass(frozen=True)
class Schedule:
    """When the next polish is due. Times are counts of the rows seen."""

    n_tracked: Annotated[int, Within(1, 2 * MAX_COMPONENTS)]
    polishes_per_window: Annotated[float, POSITIVE]
    polish_at: Count
    earliest_polish_at: Count  # accumulated error may bring the polish forward to here

    @classmethod
    def first(cls, n_wanted: int, n_seen: int, n_rows: int, rate: float = 0.0) -> Self:
        """The schedule after an exact solve. It is cautious, as little is known yet."""
        n_tracked = n_wanted + spare_components(n_wanted)
        return cls._start(n_tracked, max(rate, FIRST_POLISHES), n_seen, n_rows)

    @classmethod
    def _start(cls, n_tracked: int, rate: float, n_seen: int, n_rows: int) -> Self:
        rate = min(max(rate, FEWEST_POLISHES), MOST_POLISHES)
        polish_at = n_seen + math.ceil(n_rows / rate)
        earliest = min(n_seen + math.ceil(n_rows / MOST_POLISHES), polish_at)
        return cls(n_tracked, rate, polish_at, earliest)

    def is_due(self, n_seen: int, accumulated_error: float, tol: float) -> bool:
        is_astray = accumulated_error > tol and n_seen >= self.earliest_polish_at
        return is_astray or n_seen >= self.polish_at

    def due_at(self, n_seen: int) -> Self:
        return replace(self, polish_at=n_seen, earliest_polish_at=n_seen)

    def n_to_track(self, n_wanted: int) -> int:
        """How many components to track from the next polish on."""
        return n_wanted + spare_components(n_wanted, easy=self.polishes_per_window < HARD_POLISHES)

    def after_polish(
        self, n_wanted: int, n_seen: int, n_rows: int, excess: float, *, is_flat: bool
    ) -> Self:
        """Polish more often at once when the stream turns hard, and less often only slowly.

        `excess` is the deficit that the polish found, over `tol`.
        """
        rate = self.polishes_per_window * min(max(math.sqrt(excess), _SLOWING), _QUICKENING)
        if is_flat:
            rate = max(rate, HARD_POLISHES)
        return self._start(self.n_to_track(n_wanted), rate, n_seen, n_rows)


def is_flat(variances: Floats, n_wanted: int, tol: float) -> bool:
    """Whether a component could rise from outside the basis, which no residual would show."""
    last_spare = n_wanted + spare_components(n_wanted, easy=True) - 1
    if len(variances) <= last_spare:
        return False
    return bool(variances[last_spare] > _FLAT * tol * variances[:n_wanted].sum())


def block_size(n_rows: int, count: int, n_features: int, n_tracked: int) -> int:
    """Rows for each NumPy step, or 0 where the compiled one is quicker.

    The constants are microseconds, fitted on one machine. Where they are off, the two steps cost
    about the same anyway. Timing them as the stream runs would make results unrepeatable.
    """
    size = min(n_rows, max(n_tracked, 48), count // 2)
    if size < 2:
        return 0
    span = n_tracked + size
    row = 10 + count * (1.9e-4 * n_features + 4e-4 * n_tracked) + 1.1e-3 * n_tracked**3
    block = 630 + count * (n_features * (6e-3 + 7e-5 * size) + 3.9e-4 * span**2) + 0.21 * span**2
    return size if block < row * size else 0
