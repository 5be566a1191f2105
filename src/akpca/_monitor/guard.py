"""The learning guard: a row is learned only once the rows after it have stayed quiet too."""

from collections import deque
from typing import Self

import numpy as np

from akpca._arrays import Floats
from akpca._state import State, StateReader

# A gate at the limit itself would lock a drifting process out for good at its first false alarm.
GATE = 1.3
DELAY = 100


class Guard:
    def __init__(self) -> None:
        self._queue: deque[Floats] = deque()
        self.released: list[Floats] = []  # for the caller to learn and clear

    @property
    def is_releasing(self) -> bool:
        return len(self._queue) == DELAY

    def admits(self, row: Floats, index: float, is_learnable: bool) -> bool:
        """Queue a quiet row. A loud one empties the queue, where its fault may have begun."""
        if index > GATE:
            self._queue.clear()
            return False
        if is_learnable:
            if self.is_releasing:
                self.released.append(self._queue.popleft())
            self._queue.append(row)
        return is_learnable

    def export(self, width: int) -> State:
        return {
            "queue": np.array(self._queue).reshape(-1, width),
            "released": np.array(self.released).reshape(-1, width),
        }

    @classmethod
    def restore(cls, state: StateReader, width: int) -> Self:
        guard = cls()
        guard._queue.extend(state.array("queue", None, width, gaps=True))
        state.require(len(guard._queue) <= DELAY, "queue", f"at most {DELAY} rows")
        guard.released.extend(state.array("released", None, width, gaps=True))
        return guard
