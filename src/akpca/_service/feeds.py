"""Running the sources, each on its thread, and again whenever it fails."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from akpca._base.notes import InputError, Note
from akpca._base.time import SECOND
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Notice
from akpca._service.records import Record, Stamp
from akpca._service.roll import Roll
from akpca._service.sources import Source, SourceError
from akpca._service.store import facts
from akpca._service.store.database import StoreError
from akpca._service.store.journal import Entry

HTTP = "http"  # the name and the type of the source that requests are
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0  # seconds before a source is run again
_CLOSING_SECONDS = 5  # that a source may take to stop


@dataclass(eq=False)
class Feed:
    """How a source stands. Times are by the service's clock."""

    name: str
    type: str
    silent_after: float | None = None
    is_up: bool = False
    error: str | None = None
    down_since: float | None = None
    back_at: float = 0.0  # when it last came back, or the service started
    last_heard: float | None = None
    is_silent: bool = False
    newest: Stamp | None = None  # of its last delivery
    n_rows: int = 0
    n_rejected: int = 0

    def count(self, records: Sequence[Record]) -> None:
        if records:
            self.n_rows += len(records)
            self.last_heard, self.newest = time.time(), records[-1].stamp

    @property
    def lag(self) -> float | None:
        """Seconds since its last row's own time. One with no zone is taken in this machine's."""
        if self.newest is None:
            return None
        zone = time.localtime().tm_gmtoff if self.newest.offset is None else 0
        return time.time() + zone - self.newest.time / SECOND


class Feeds:
    def __init__(self, roll: Roll) -> None:
        self._stop, sources, now = threading.Event(), roll.settings.sources, time.time()
        self.http = Feed(HTTP, HTTP, is_up=True, back_at=now)
        own = [Feed(each.name, each.type, each.silent_after, back_at=now) for each in sources]
        self.by_name = {feed.name: feed for feed in (*own, self.http)}
        for standing in roll:
            if (
                feed := self.by_name.get(standing.arrivals.source)
            ) and standing.arrivals.last_heard:
                feed.last_heard = max(feed.last_heard or 0.0, standing.arrivals.last_heard)
        inlets = [_Inlet(roll, feed, self._stop) for feed in own]
        self._threads = [
            threading.Thread(target=inlet.run, args=(source,), daemon=True)
            for inlet, source in zip(inlets, sources, strict=True)
        ]

    @property
    def in_use(self) -> list[Feed]:
        return [feed for feed in self.by_name.values() if feed is not self.http or feed.last_heard]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))


class _Inlet:
    def __init__(self, roll: Roll, feed: Feed, stop: threading.Event) -> None:
        self._roll, self._feed, self._stop = roll, feed, stop
        self._topic, self._pause = facts.cursor_of(feed.name), _FIRST_PAUSE

    def run(self, source: Source) -> None:
        while not self._stop.is_set():
            try:
                source.run(self, self._stop)
            except StoreError:
                pass  # the source is not at fault, and the store has its own alert
            except (SourceError, InputError) as error:
                self._report_down(str(error))
            except Exception as error:  # its text may hold an address, with a password
                self._report_down(f"It has failed with a {type(error).__name__}.")
            self._stop.wait(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def job_of(self, asset: str | None) -> Job:
        return self._roll.settings.of(asset or "").job

    def read_cursor(self) -> dict[str, Any]:
        with self._roll.store.reading() as db:
            return facts.read(db, self._topic)

    def deliver(self, rows: Mapping[str, Sequence[Record]], cursor: Mapping[str, Any]) -> None:
        roll, entries, taken, n_new = self._roll, [], [], 0
        for asset, records in rows.items():
            n_new += roll.get(asset) is None
            try:
                roll.check_room_for(asset, n_new)
            except InputError as error:
                self.reject(None, len(records), error.note)
                continue
            while roll.is_far_behind(asset) and not self._stop.wait(_FIRST_PAUSE):
                pass
            entries += roll.entries_of(asset, self._feed.name, records)
            taken.append(records)
        roll.enter(entries, lambda db: facts.write(db, self._topic, cursor)).result()
        for records in taken:
            self._feed.count(records)

    def reject(self, asset: str | None, n_rows: int, reason: Note) -> None:
        self._feed.n_rejected += n_rows
        if asset and self._roll.get(asset):
            self._roll.enter([Entry.of(asset, "rejected", None, n_rows)])
        self.warn(asset, Note(f"Rejected by {self._feed.name}: {reason.fact}", reason.advice))

    def warn(self, asset: str | None, note: Note) -> None:
        self._roll.warn(asset, note)

    def report_up(self) -> None:
        feed, self._pause = self._feed, _FIRST_PAUSE
        if feed.error:
            feed.back_at = time.time()
            self._roll.listener(Notice(None, "info", Note(f"{feed.name} is back.")))
        feed.is_up, feed.error, feed.down_since = True, None, None

    def _report_down(self, error: str) -> None:
        feed = self._feed
        if feed.error is None:
            feed.down_since = time.time()
            self._roll.listener(Notice(None, "warning", Note(f"{feed.name} is down. {error}")))
        feed.is_up, feed.error = False, error
