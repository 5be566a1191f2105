"""The learning guard: a row is learned only once the rows after it have stayed quiet too."""

from dataclasses import dataclass, field
from typing import Annotated

from akpca._arrays import Floats
from akpca._schema import Mark

GappyRows = list[Annotated[Floats, "features", Mark.GAPS]]

# A gate at the limit itself would lock a drifting process out for good at its first false alarm.
GATE = 1.3
DELAY = 100


@dataclass(eq=False)
class Guard:
    queue: GappyRows = field(default_factory=list)
    released: GappyRows = field(default_factory=list)  # for the caller to learn and clear

    @property
    def is_releasing(self) -> bool:
        return len(self.queue) >= DELAY

    def admits(self, row: Floats, index: float, is_learnable: bool) -> bool:
        """Queue a quiet row. A loud one empties the queue, where its fault may have begun."""
        if index > GATE:
            self.queue.clear()
            return False
        if is_learnable:
            if self.is_releasing:
                self.released.append(self.queue.pop(0))
            self.queue.append(row)
        return is_learnable
