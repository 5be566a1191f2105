"""`akpca mark`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from akpca._cli.terminal import say

_EFFECTS = {
    "normal": "is accepted from now on",
    "fault": "is a fault: it is never accepted, and is announced whenever it returns",
}


def mark(
    state: Annotated[Path, Argument(metavar="STATE", help="The monitor's state file.")],
    event: Annotated[int, Argument(metavar="ID", help="The event's, as it was announced.")],
    verdict: Annotated[str, Argument(metavar="normal|fault", help="What it was.")],
    asset: Annotated[
        str | None, Option(metavar="NAME", help="Whose event, if STATE is a fleet's folder.")
    ] = None,
) -> None:
    """Tell a monitor what an event was."""
    from akpca import KernelPCAMonitor, save
    from akpca._cli.asset import state_of
    from akpca._cli.models import load_as
    from akpca._monitor.words import describe
    from akpca._persistence.lock import locked

    choice: Any = verdict.lower()
    if choice not in _EFFECTS:
        raise ValueError(f"An event is marked as normal or as fault, not as {verdict!r}.")
    if state.is_dir() != (asset is not None):
        raise ValueError("Give a monitor's state file, or else a fleet's folder and --asset.")
    state = state if asset is None else state_of(asset, state)
    state.stat()  # or the lock would make a folder for a mistyped name
    with locked(state):
        monitor = load_as(state, KernelPCAMonitor)
        found = next((each for each in monitor.events_ if each.id == event), None)
        if found is None:
            latest = [str(each.id) for each in monitor.events_ if each.announced_at is not None]
            known = (
                f"The latest announced are {', '.join(latest[-5:])}." if latest else "It has none."
            )
            raise ValueError(f"{state} has no event {event}. {known}")
        save(monitor.mark(event, choice), state)
    say(f"Event {event} ({describe(found)}) {_EFFECTS[choice]}.")
