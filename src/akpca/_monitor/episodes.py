"""The rows of recent events, so that a person can still mark them, and the marked faults."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Count, Mark
from akpca._monitor.detectors.modes import ReferenceModes, are_alike
from akpca._monitor.events import Event
from akpca._monitor.rows import even_sample

_EVENT_ROWS = 64
_MOST_ALERTED, _MOST_FAINT = 200, 10
_MOST_CELLS = 2_000_000  # for wide rows, fewer events are kept
_MOST_FAULTS = 1000


class Episode(NamedTuple):
    event: Count
    is_alerted: bool
    rows: Annotated[Floats, "episode rows", "width", Mark.GAPS]
    profile: Annotated[Floats, "variables"]  # against what was normal at the time


class Fault(NamedTuple):
    event: Count
    profile: Annotated[Floats, "variables"]


@dataclass(frozen=True, eq=False)
class EventMemory:
    episodes: tuple[Episode, ...] = ()
    faults: tuple[Fault, ...] = ()

    def episode_of(self, event: int) -> Episode | None:
        return next((episode for episode in self.episodes if episode.event == event), None)

    def is_fault(self, profile: Floats) -> bool:
        return any(are_alike(profile, fault.profile) for fault in self.faults)

    def with_episode(self, event: Event, rows: Floats, modes: ReferenceModes) -> Self:
        rows = rows[even_sample(np.arange(len(rows)), _EVENT_ROWS)]
        is_alerted = event.announced_at is not None
        episodes = [*self.episodes, Episode(event.id, is_alerted, rows, modes.profile(rows))]
        most = min(max(_MOST_CELLS // (_EVENT_ROWS * rows.shape[1]), 1), _MOST_ALERTED)
        alerted = [episode for episode in episodes if episode.is_alerted][-most:]
        faint = [episode for episode in episodes if not episode.is_alerted]
        return replace(self, episodes=(*alerted, *faint[-min(most, _MOST_FAINT) :]))

    def with_fault(self, event: int, profile: Floats) -> Self:
        others = [fault for fault in self.faults if fault.event != event]
        return replace(self, faults=(*others, Fault(event, profile))[-_MOST_FAULTS:])

    def without_fault(self, event: int) -> Self:
        return replace(self, faults=tuple(fault for fault in self.faults if fault.event != event))
