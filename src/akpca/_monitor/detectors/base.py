"""What the monitor asks of a detector."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from akpca._base.arrays import Floats


@dataclass(eq=False)
class Scores:
    """Each array has an entry for each row."""

    index: Floats  # how abnormal the row is, before smoothing; 1 is the limit
    residuals: Floats  # each sensor less what the others expect of it, in deviations


class Detector(ABC):
    """It takes rows with their lags, in the user's units and with NaN for a gap.

    Neither method changes it, so a call that fails half way leaves the monitor as it was.
    """

    @abstractmethod
    def score(self, rows: Floats) -> Scores: ...

    @abstractmethod
    def learn(self, rows: Floats, seed: int) -> Self:
        """A detector that has also learned these rows. Gaps are filled by draws from this seed."""
