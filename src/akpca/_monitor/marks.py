"""What a person's verdict on an event does to the monitor."""

from dataclasses import replace
from math import isnan

from akpca._monitor.events import Event
from akpca._monitor.guard import Guard
from akpca._monitor.health import Allowance
from akpca._monitor.recall import Episode
from akpca._monitor.watch import Watch


def mark_normal(watch: Watch, event: Event, limit: float) -> None:
    if event.kind == "sensor":
        n_rows, names = event.end - event.start + 1, watch.log.names
        readings = zip(event.variables, event.actual, strict=True)
        rests = [Allowance(event.id, names.index(name), isnan(x), n_rows) for name, x in readings]
        watch.intake = replace(watch.intake, health=watch.intake.health.allowing(event.id, rests))
        return
    watch.recall = watch.recall.without_fault(event.id)
    if event.ongoing:
        watch.rebaseline("person", limit)
    elif not any(event.id in state.events for state in watch.normal.anchors.states):
        watch.accept(_episode(watch, event).rows, (event.id,), "person", limit)


def mark_fault(watch: Watch, event: Event) -> None:
    if event.kind == "sensor":
        watch.intake = replace(watch.intake, health=watch.intake.health.allowing(event.id, []))
        return
    normal = watch.normal
    if any(event.id in state.events for state in normal.anchors.states if state.origin == "merged"):
        raise ValueError(
            f"The state of event {event.id} was accepted too long ago to be taken back. "
            "Fit again on rows that leave it out."
        )
    if event.ongoing:
        profile = normal.anchors.profile(watch.rows_between(event.start, event.end + 1))
    else:
        states = [state for state in normal.anchors.states if event.id in state.events]
        profile = states[0].profile if states else _episode(watch, event).profile
    watch.normal = normal.refusing(event.id, profile)
    watch.recall = watch.recall.with_fault(event.id, profile)
    watch.is_known_fault |= event.ongoing
    if watch.normal is not normal:
        watch.guard = Guard()


def _episode(watch: Watch, event: Event) -> Episode:
    episode = watch.recall.episode_of(event.id)
    if episode is None:
        raise ValueError(
            f"Event {event.id} is too old to be marked: its rows are no longer kept. "
            "Mark it when it next occurs, or fit again on rows that include it."
        )
    return episode
