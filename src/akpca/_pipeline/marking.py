"""Telling a saved monitor what one of its events was."""

from pathlib import Path

from akpca._base.notes import InputError
from akpca._monitor.events import Event, Verdict
from akpca._monitor.monitor import KernelPCAMonitor
from akpca._persistence.model_file import from_bytes, to_bytes
from akpca._pipeline.resuming import check_kind
from akpca._pipeline.stores.state_file import open_state_file
from akpca._pipeline.stores.state_folder import open_state_folder

_LISTED_EVENTS = 5


def mark_event(state: Path, asset: str | None, event_id: int, verdict: Verdict) -> Event:
    """With an `asset`, `state` is a fleet's folder. Returns the event as it was."""
    state.stat()  # or the lock would make a folder for a mistyped name
    with open_state_file(state) if asset is None else open_state_folder(state) as store:
        file_name, content = store.read(asset)
        if content is None:
            raise InputError(f"There is no {file_name}.", "Check the name of the {asset}.")
        monitor = check_kind(from_bytes(content, file_name), KernelPCAMonitor, file_name)
        event = next((each for each in monitor.events_ if each.id == event_id), None)
        if event is None:
            ids = [str(each.id) for each in monitor.events_ if each.announced_at is not None]
            latest = ", ".join(ids[-_LISTED_EVENTS:])
            known = f"The latest announced are {latest}." if ids else "It has none."
            raise InputError(f"{file_name} has no event {event_id}. {known}")
        store.stage(asset, to_bytes(monitor.mark(event_id, verdict)))
        store.commit()
    return event
