"""Where news goes, besides the table of results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from akpca._base.words import counted
from akpca._cli.events_file import EventsFile
from akpca._cli.gauges import Gauges
from akpca._cli.notify import Notifier
from akpca._cli.terminal import say


class Sinks(NamedTuple):
    """Without one, its news stays in the ledger for whoever has it."""

    events: EventsFile | None = None
    notifier: Notifier | None = None
    gauges: Gauges | None = None

    def finish_sending(self, has_state: bool) -> None:
        if self.notifier and (n_left := self.notifier.close()):
            fate = "The next run tries again." if has_state else "With --state, they would be kept."
            say(f"Warning: {counted(n_left, 'message')} not delivered. {fate}")


@contextmanager
def open_sinks(
    events: Path | None, urls: list[str], metrics_port: str | None, is_fleet: bool
) -> Iterator[Sinks]:
    notifier = Notifier(urls) if urls else None
    gauges = Gauges(metrics_port, is_fleet) if metrics_port else None
    try:
        yield Sinks(EventsFile(events) if events else None, notifier, gauges)
    finally:
        if gauges:
            gauges.close()
