"""Telling a saved monitor what one of its events was."""

from pathlib import Path

from akpca._base.notes import InputError
from akpca._monitor.events import Event, Verdict
from akpca._persistence.model_file import to_bytes
from akpca._pipeline.resuming import open_saved, read_monitor

_LISTED_EVENTS = 5


def mark_event(state: Path, asset: str | None, event_id: int, verdict: Verdict) -> Event:
    """With an `asset`, `state` is a fleet's folder. Returns the event as it was."""
    with open_saved(state, is_fleet=asset is not None) as store:
        file_name, monitor = read_monitor(store, asset)
        event = next((each for each in monitor.events_ if each.id == event_id), None)
        if event is None:
            ids = [str(each.id) for each in monitor.events_ if each.announced_at is not None]
            latest = ", ".join(ids[-_LISTED_EVENTS:])
            known = f"The latest alerted are {latest}." if ids else "It has none."
            raise InputError(f"{file_name} has no event {event_id}. {known}")
        store.stage(asset, to_bytes(monitor.mark(event_id, verdict)))
        store.commit()
    return event
