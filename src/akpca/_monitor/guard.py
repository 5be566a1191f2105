"""The learning guard: a row is learned only once the rows after it have stayed quiet too."""

from dataclasses import dataclass, field
from typing import Annotated

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Mark
from akpca._monitor import tuning

GappyRows = list[Annotated[Floats, "width", Mark.GAPS]]

_LEVEL_ROWS = 25
_POOR_FIT = 0.125  # of the way from a typical index to the limit: about one standard error


@dataclass(eq=False)
class Guard:
    queue: GappyRows = field(default_factory=list)
    released: GappyRows = field(default_factory=list)  # for the caller to learn and clear
    level: Annotated[float, NOT_NEGATIVE] = 0.0  # the mean index of the latest queued rows

    def copy(self) -> "Guard":
        return Guard(list(self.queue), list(self.released), self.level)

    @property
    def is_releasing(self) -> bool:
        return len(self.queue) >= tuning.DELAY

    def admits(self, row: Floats, index: float, is_learnable: bool) -> bool:
        """Queue a quiet row. A loud one empties the queue, where its fault may have begun."""
        if index > tuning.GATE:
            self.withdraw()
            return False
        if is_learnable:
            if self.is_releasing:
                self.released.append(self.queue.pop(0))
            self.queue.append(row)
            self.level += (index - self.level) / _LEVEL_ROWS
        return is_learnable

    def withdraw(self) -> None:
        self.queue.clear()

    def is_due(self, typical: float, window: int, n_components: int) -> bool:
        """Learn promptly while normal rows fit badly. While they fit, larger batches cost less."""
        batch = min(max(window // 20, 25), 1000)
        if self.level <= typical + _POOR_FIT * (1 - typical):
            batch = max(batch, min(5 * n_components, window))
        return len(self.released) >= batch
