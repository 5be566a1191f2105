"""`akpca mark`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from akpca._cli.terminal import say

_EFFECTS = {
    "normal": "is accepted from now on",
    "fault": "is a fault: it is never accepted, and is alerted whenever it returns",
}


def mark(
    state: Annotated[Path, Argument(metavar="STATE", help="The monitor's state file.")],
    event: Annotated[int, Argument(metavar="ID", help="The event's, as it was alerted.")],
    verdict: Annotated[str, Argument(metavar="normal|fault", help="What it was.")],
    asset: Annotated[
        str | None, Option(metavar="NAME", help="Whose event, if STATE is a fleet's folder.")
    ] = None,
) -> None:
    """Tell a monitor what an event was."""
    from akpca._monitor.words import describe
    from akpca._pipeline.marking import mark_event

    choice: Any = verdict.lower()
    if choice not in _EFFECTS:
        raise ValueError(f"An event is marked as normal or as fault, not as {verdict!r}.")
    if state.is_dir() != (asset is not None):
        raise ValueError("Give a monitor's state file, or else a fleet's folder and --asset.")
    marked = mark_event(state, asset, event, choice)
    say(f"Event {event} ({describe(marked)}) {_EFFECTS[choice]}.")
