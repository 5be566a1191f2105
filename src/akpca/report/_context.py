"""What the monitor cannot tell a report."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from akpca._monitor.backtest import Backtest


@dataclass(frozen=True)
class Context:
    units: Mapping[str, str] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)  # of the table's columns, and why
    # The command that marks an event, up to the event's id and the verdict, which the page adds.
    # Without one, the page shows the Python call.
    mark_command: str | None = None
    alerted: Collection[int] | None = None  # the ids of the events, if not all that could be
    backtest: Backtest | None = None  # its rows count from the report's first

    def format_mark(self, event_id: int, verdict: str) -> str:
        """The line that marks an event as "normal" or as a "fault"."""
        if self.mark_command is None:
            return f"monitor.mark({event_id}, {verdict!r})"
        return f"{self.mark_command} {event_id} {verdict}"
