"""The site's assets. Rows and answers enter the journal here."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from itertools import pairwise
from typing import Any

import numpy as np

from akpca._base.notes import Note, as_key
from akpca._base.time import NO_TIME
from akpca._pipeline.notices import Listener, Notice
from akpca._service import limits
from akpca._service.records import Record, check_name, check_size
from akpca._service.settings import Settings
from akpca._service.standing import Arrivals, Standing
from akpca._service.store import events, facts, journal, states
from akpca._service.store.database import Connection, Database
from akpca._service.store.journal import Entry
from akpca._tables.order import direction_of

Action = Callable[[Connection], None]

_ENTRY_ROWS = 2000  # an entry is scored in one go
_MOST_WAITING = 200_000  # rows of one asset, past which its source has to wait
_KEPT_WARNINGS = 10
_SITE = ""  # in place of an asset's name


class Roll:
    """Only the store's thread adds to it, so others can read it with no lock."""

    def __init__(self, settings: Settings, store: Database, listener: Listener) -> None:
        self.settings, self.store, self.listener = settings, store, listener
        self.on_entry: Callable[[Standing], None] = lambda _: None
        self._standings: dict[str, Standing] = {}
        self._site_warnings: list[str] = []
        self._changed: set[str] = set()  # since their arrivals were last written
        self._seq = 0
        self._lock = threading.Lock()  # of the warnings
        with store.reading() as db:
            self._load(db)

    def __iter__(self) -> Iterator[Standing]:
        return iter(list(self._standings.values()))

    @property
    def in_service(self) -> list[Standing]:
        return [standing for standing in self if not standing.is_retired]

    def get(self, name: str) -> Standing | None:
        return self._standings.get(name)

    def warnings_of(self, name: str | None) -> list[str]:
        standing = self.get(name or _SITE)
        return standing.warnings if standing else self._site_warnings

    def is_far_behind(self, name: str) -> bool:
        standing = self.get(name)
        return bool(standing and not standing.failure and standing.n_waiting > _MOST_WAITING)

    def check_room_for(self, name: str, n_new: int = 1) -> None:
        """`n_new` assets come together, this one among them."""
        if name not in self._standings:
            check_name(name, "an asset")
            check_size(len(self._standings) + n_new, limits.MAX_ASSETS, "assets")

    def entries_of(self, name: str, source: str, records: Sequence[Record]) -> list[Entry]:
        standing, zone = self.get(name), self.settings.of(name).job.reading.timezone
        records = _oldest_first(records, zone)
        latest, entries = standing.arrivals.latest if standing else NO_TIME, []
        for start in range(0, len(records), _ENTRY_ROWS):
            entries.append(
                Entry.of_rows(name, source, records[start : start + _ENTRY_ROWS], latest)
            )
            latest = max(latest, entries[-1].latest or NO_TIME)
        return entries

    def enter(self, entries: Sequence[Entry], also: Action | None = None) -> Future[list[Entry]]:
        """All or nothing, with whatever `also` writes."""

        def write(db: Connection) -> list[Entry]:
            if also:
                also(db)
            return journal.append(db, entries)

        return self.store.submit(write, self._count)

    def warn(self, name: str | None, note: Note) -> None:
        """Once, for as long as it is among the latest."""
        text, key = note.worded(as_key), name if name in self._standings else _SITE
        text = f"{name}: {text}" if name and not key else text
        with self._lock:
            warnings = self.warnings_of(key)
            if text in warnings:
                return
            warnings[:] = [text, *warnings][:_KEPT_WARNINGS]
        self.listener(Notice(name, "warning", note))
        if key:
            self.store.submit(lambda db: facts.write(db, facts.WARNINGS, {key: warnings}))

    def write_arrivals(self) -> None:
        """So that a start has to count only the journal's last entries."""

        def write(db: Connection) -> int:
            sums = {name: self._standings[name].arrivals._asdict() for name in self._changed}
            facts.write(db, facts.ARRIVALS, sums)
            facts.write(db, facts.SITE, {"counted": self._seq})
            return self._seq

        def settle(seq: int) -> None:
            self._changed = {n for n in self._changed if self._standings[n].arrivals.seq > seq}

        if self._changed:
            self.store.write(write, settle)

    def _enrol(self, name: str) -> Standing:
        if name not in self._standings:
            self._standings[name] = Standing(name, self.settings.of(name))
        return self._standings[name]

    def _count(self, entries: list[Entry]) -> None:
        for entry in entries:
            standing = self._enrol(entry.asset)
            standing.arrivals, self._seq = standing.arrivals.after(entry), entry.seq
            self._changed.add(entry.asset)
            self.on_entry(standing)

    def _load(self, db: Connection) -> None:
        for name in self.settings.assets:
            self._enrol(name)
        for name, sums in facts.read(db, facts.ARRIVALS).items():
            self._enrol(name).arrivals = Arrivals(**sums)
        self._seq = facts.read(db, facts.SITE).get("counted", 0)
        for entry in journal.of_all_after(db, self._seq):
            self._count([entry])
        for name, gist, profile in states.summaries(db):
            standing = self._enrol(name)
            standing.gist, standing.saved_gist, standing.profile = gist, gist, profile
        fields: Mapping[str, Any] = {
            "told_seq": facts.TOLD,
            "snoozed_until": facts.SNOOZES,
            "retired_at": facts.RETIRED,
            "maintenance": facts.MAINTENANCE,
            "warnings": facts.WARNINGS,
            "habits": facts.HABITS,
        }
        for field, topic in fields.items():
            for name, value in facts.read(db, topic).items():
                if name in self._standings:
                    setattr(self._standings[name], field, value)
        for standing in self:
            standing.n_unanswered = events.count_unanswered(db, standing.name)


def _oldest_first(records: Sequence[Record], given_zone: str | None) -> Sequence[Record]:
    """A clock with no zone may go back, at the end of summer, and its rows are still in order."""
    times = [record.stamp.time for record in records]
    if times == sorted(times):
        return records
    is_zoned = not given_zone and all(record.stamp.offset is not None for record in records)
    if is_zoned or direction_of(np.array(times)) != "oldest first" or _is_by_sensor(records):
        return sorted(records, key=lambda record: record.stamp.time)
    return records


def _is_by_sensor(records: Sequence[Record]) -> bool:
    """Whether single readings go back in time more often than those of any one sensor do."""
    if records[0].form != "reading":
        return False
    by_sensor = defaultdict(list)
    for record in records:
        by_sensor[tuple(record.cells)].append(record)
    return _count_steps_back(records) > max(map(_count_steps_back, by_sensor.values()))


def _count_steps_back(records: Sequence[Record]) -> int:
    return sum(later.stamp.time < earlier.stamp.time for earlier, later in pairwise(records))
