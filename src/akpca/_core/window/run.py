"""All that a sliding window knows, as one value that can be put in place in one step."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from akpca._core.coordinates import Alignment, Coordinates
from akpca._core.window.buffers import Buffers
from akpca._core.window.polish import Polish
from akpca._core.window.schedule import Schedule
from akpca._core.window.state import Window, WindowState


class Run(NamedTuple):
    buffers: Buffers
    window: Window  # for its settings; the rows are in the buffers
    schedule: Schedule
    polish: Polish | None
    coordinates: Coordinates | None = None  # stable ones. The buffers have their latest alignment.

    @property
    def stored(self) -> WindowState:
        return self.buffers.as_stored(self.window)

    @property
    def is_stable(self) -> bool:
        return self.coordinates is not None

    @property
    def pause_at(self) -> int:
        """The row count at which the compiled loop has to stop."""
        if self.coordinates is None:
            return self.schedule.polish_at
        return min(self.schedule.polish_at, self.coordinates.review_at)

    def read_coordinates(self) -> Coordinates:
        assert self.coordinates is not None
        table = self.buffers.alignment.copy()
        return replace(self.coordinates, alignment=Alignment(table[:-3], table[-3]))

    def with_coordinates(self, coordinates: Coordinates) -> Self:
        alignment = coordinates.alignment
        vectors = alignment.shift, coordinates.glide, np.zeros_like(alignment.shift)
        table = np.vstack([alignment.rotation, *vectors])
        buffers = self.buffers._replace(alignment=table).hold()
        return self._replace(buffers=buffers, coordinates=coordinates)
