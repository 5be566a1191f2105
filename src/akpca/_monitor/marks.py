"""What a person's verdict on an event does to the monitor."""

from dataclasses import replace
from math import isnan

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._monitor.delay import LearningDelay
from akpca._monitor.episodes import Episode
from akpca._monitor.events import Event
from akpca._monitor.explain import expected_values
from akpca._monitor.intake.health import Allowance
from akpca._monitor.state import Averages, MonitorState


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
    if _is_accepted(state, event):
        return
    is_foreign = _find_foreign_sensors(state, event)
    if event.ongoing and not is_foreign.any():
        state.rebaseline("person")
        return
    if not event.ongoing:
        rows = _episode(state, event).rows
    else:
        rows = state.rows_between(event.start, state.n_rows)
        if event.kind == "escalation":
            state.end_escalation()
        else:  # what is still wrong starts an alarm of its own
            state.end_alarm()
            state.averages, state.is_frozen = Averages.typical(state.reference), False
    state.accept(_put_right(state, rows, is_foreign), (event.id,), "person", state.n_rows)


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


def unmark(state: MonitorState, event: Event) -> None:
    """Its state is no longer accepted, and it is no known fault either."""
    if event.kind == "sensor" or _is_accepted(state, event):
        mark_fault(state, event)
    state.episodes = state.episodes.without_fault(event.id)
    state.is_known_fault &= not event.ongoing


def _is_accepted(state: MonitorState, event: Event) -> bool:
    return any(event.id in mode.events for mode in state.reference.modes.accepted)


def _find_foreign_sensors(state: MonitorState, event: Event) -> Flags:
    """Those whose errors in this event's rows belong to another event that is not accepted."""
    own, is_foreign = _shares_in(state, event), np.zeros(state.n_variables, bool)
    faults = {fault.event for fault in state.episodes.faults}
    for other in _overlapping(state, event):
        theirs = _shares_in(state, other)
        is_later_fault = other.id in faults and other.start > event.start
        if is_later_fault and other.variables[:1] == event.variables[:1]:
            raise ValueError(
                f"Event {event.id} led to event {other.id} in the same sensor, and that is marked "
                "as a fault. Mark this state as normal when it next occurs on its own."
            )
        if not _is_accepted(state, other):
            is_foreign |= theirs > own
    return is_foreign


def _overlapping(state: MonitorState, event: Event) -> list[Event]:
    """The alarm that holds this event and its escalations, as far as they had begun by its end."""
    runs = [each for each in state.log.events if each.kind in ("alarm", "escalation")]
    holders = (each for each in runs if each.start <= event.start <= each.end)
    alarm = next((each for each in holders if each.kind == "alarm"), None)
    if alarm is None or event.kind not in ("alarm", "escalation"):
        return []
    return [each for each in runs if alarm.start <= each.start <= event.end and each.id != event.id]


def _shares_in(state: MonitorState, event: Event) -> Floats:
    """Each sensor's contribution, over the largest."""
    contributions = dict(zip(event.variables, event.contributions, strict=True))
    shares = np.array([contributions.get(name, 0.0) for name in state.log.names])
    return shares / (shares.max() or 1.0)


def _put_right(state: MonitorState, rows: Floats, is_wrong: Flags) -> Floats:
    """These sensors get what the others expect of them. Their lags move with them."""
    if not is_wrong.any():
        return rows
    expected = expected_values(state.reference, state.reference.complete(rows))
    errors = np.where(is_wrong, rows[:, : state.n_variables] - expected, 0.0)
    return rows - np.tile(errors, state.reference.recipe.lags + 1)


def _episode(state: MonitorState, event: Event) -> Episode:
    episode = state.episodes.episode_of(event.id)
    if episode is None:
        raise ValueError(
            f"Event {event.id} is too old to be marked: its rows are no longer kept. "
            "Mark it when it next occurs, or fit again on rows that include it."
        )
    return episode
