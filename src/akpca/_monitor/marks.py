"""What a person's verdict on an event does to the monitor."""

from dataclasses import replace
from math import isnan

from akpca._monitor.delay import LearningDelay
from akpca._monitor.episodes import Episode
from akpca._monitor.events import Event
from akpca._monitor.intake.health import Allowance
from akpca._monitor.state import MonitorState


def mark_normal(state: MonitorState, event: Event) -> None:
    if event.kind == "sensor":
        n_rows, names = event.end - event.start + 1, state.log.names
        readings = zip(event.variables, event.actual, strict=True)
        # Retraining may have dropped a sensor since.
        known = [(names.index(name), x) for name, x in readings if name in names]
        rests = [Allowance(event.id, sensor, isnan(x), n_rows) for sensor, x in known]
        state.intake = replace(state.intake, health=state.intake.health.allow(event.id, rests))
        return
    state.episodes = state.episodes.without_fault(event.id)
    if event.ongoing:
        state.rebaseline("person")
    elif not any(event.id in mode.events for mode in state.reference.modes.accepted):
        state.accept(_episode(state, event).rows, (event.id,), "person", state.n_rows)


def mark_fault(state: MonitorState, event: Event) -> None:
    if event.kind == "sensor":
        state.intake = replace(state.intake, health=state.intake.health.allow(event.id, []))
        return
    reference = state.reference
    own_modes = [mode for mode in reference.modes.accepted if event.id in mode.events]
    if any(mode.origin == "merged" for mode in own_modes):
        raise ValueError(
            f"The state of event {event.id} was accepted too long ago to be taken back. "
            "Fit again on rows that leave it out."
        )
    if event.ongoing:
        profile = reference.modes.profile(state.rows_between(event.start, event.end + 1))
    else:
        profile = own_modes[0].profile if own_modes else _episode(state, event).profile
    state.reference = reference.reject(event.id, profile)
    state.episodes = state.episodes.with_fault(event.id, profile)
    state.is_known_fault |= event.ongoing
    if state.reference is not reference:  # the waiting rows may be of the rejected mode
        state.delay = LearningDelay()


def _episode(state: MonitorState, event: Event) -> Episode:
    episode = state.episodes.episode_of(event.id)
    if episode is None:
        raise ValueError(
            f"Event {event.id} is too old to be marked: its rows are no longer kept. "
            "Mark it when it next occurs, or fit again on rows that include it."
        )
    return episode
