"""Where a live site's rows come from. Each source runs on a thread of its own."""

from collections.abc import Mapping, Sequence
from threading import Event
from typing import Any, Protocol

from akpca._base.notes import Note
from akpca._pipeline.job import Job
from akpca._service.records import Record


class SourceError(Exception):
    """It cannot be reached or read. The text has the cause and the remedy, and no secret."""


class Inlet(Protocol):
    """The service, as one source sees it."""

    def job_of(self, asset: str | None) -> Job:
        """How this asset's rows are read. None gives the defaults."""

    def read_cursor(self) -> dict[str, Any]:
        """All that this source has saved with its deliveries."""

    def deliver(self, rows: Mapping[str, Sequence[Record]], cursor: Mapping[str, Any]) -> None:
        """Store the rows of each asset, and these keys of the cursor as JSON: all or nothing.

        None deletes a key. It returns once they are durable, and waits while scoring is far behind.
        If the store cannot be written it raises, and the source is run anew.
        """

    def reject(self, asset: str | None, n_rows: int, reason: Note) -> None:
        """These rows can never be used. They are counted, and the reason is shown."""

    def warn(self, asset: str | None, note: Note) -> None:
        """Show this on the page and in the log."""

    def report_up(self) -> None:
        """The source is connected, or a poll has succeeded."""


class Source(Protocol):
    name: str  # for people and metrics, and the key of its cursor. It holds no secret.
    type: str
    silent_after: float | None  # seconds down or with no rows, before an alert; None for the usual

    def run(self, inlet: Inlet, stop: Event) -> None:
        """Deliver rows until `stop` is set. If it raises, it is run again after a pause."""

    def check(self, job: Job) -> str:
        """Try it without taking any row from it, and say what was found; or raise `SourceError`."""
