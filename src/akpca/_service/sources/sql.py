"""Rows from a database, by a query that is run again and again.

A row is new if the ledger lacks it, so it does not matter in which order rows are written. Most
polls ask only for the latest rows. A sweep asks for all that the ledger covers, and finds those
that were written late.
"""

import pickle
import sqlite3
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import date
from threading import Event
from typing import Any

from sqlalchemy import Executable

from akpca._base.notes import InputError, Note
from akpca._base.time import HOUR, SECOND
from akpca._base.words import listed, shown
from akpca._pipeline.job import Job
from akpca._service.records import RecordMaker, find_asset_key, stamp_of, take_asset
from akpca._service.sources import Inlet, SourceError
from akpca._service.sources.delivery import Delivery, check_naming, check_poll
from akpca._service.sources.ledger import Ledger, digest_of
from akpca._service.sources.query import Database, QueryError, Row, Timing, check_query, parse_url
from akpca._tables import ReadOptions

_REMEMBERED_ROWS = 250_000
_SWEEP_SHARE = 0.05  # of the time, at most
_ACTIVE_POLLS = 3  # with rows of other assets, after which an asset holds `:since` back no more
_DELIVERED_CELLS = 50_000  # at once
_MOST_LISTED = 500  # assets in one query
_HIGHEST = "highest of "  # and the asset: a key of the cursor


@dataclass(frozen=True)
class SqlSource:
    name: str
    url: str = field(repr=False)
    query: str
    poll: float  # seconds
    by: str | None = None
    asset: str | None = None
    since: str | date | None = None  # earlier rows are left alone
    silent_after: float | None = None
    type: str = field(default="sql", init=False)

    def __post_init__(self) -> None:
        parse_url(self.url)
        check_query(self.query)
        check_poll(self.poll)
        check_naming(self.by, self.asset)
        try:
            stamp_of(self.since or 0, ReadOptions())
        except InputError as error:
            raise InputError(error.note.fact, "Write {since} as 2024-03-01T12:00:00.") from None

    def run(self, inlet: Inlet, stop: Event) -> None:
        database, options = Database(self.url, self.query), inlet.job_of(self.asset).options
        poller = None
        while not stop.is_set():
            start = time.monotonic()
            if poller is None and (timing := self._learn(database, options)):
                poller = _Poller(self, database, timing, inlet, stop)
            if poller:
                poller.poll()
            else:
                inlet.report_up()
            stop.wait(max(self.poll - (time.monotonic() - start), 0))

    def check(self, job: Job) -> str:
        database = Database(self.url, self.query)
        timing = self._learn(database, job.options)
        if timing is None:
            return f"the query runs in {database}, and gives no rows yet"
        row = dict(zip(timing.names, database.fetch_first(timing.opening)[1][0], strict=True))
        try:
            asset = self.asset or take_asset(row, self.by)
            record = RecordMaker(job.options).convert_row(row)
        except InputError as error:
            raise SourceError(f"The query's first row cannot be used. {error}") from None
        form = "long" if record.form == "reading" else "wide"
        return f"{database} gives rows in {form} form: {shown(asset)} has {listed([*record.cells])}"

    def _learn(self, database: Database, options: ReadOptions) -> Timing | None:
        timing = Timing.learn(database, options)
        if timing is None or self.asset is not None:
            return timing
        if (by := find_asset_key(timing.names, self.by)) not in timing.names:
            raise SourceError(
                f"The query gives no column {shown(by)} among {listed(timing.names)}. Set by to "
                "the column that names the asset, or asset to its name."
            )
        return timing


class _Poller:
    def __init__(
        self, source: SqlSource, database: Database, timing: Timing, inlet: Inlet, stop: Event
    ) -> None:
        self._source, self._database, self._timing = source, database, timing
        self._inlet, self._stop, self._delivery = inlet, stop, Delivery(inlet)
        cursor = inlet.read_cursor()
        self._ledger = Ledger(cursor, _REMEMBERED_ROWS)
        self._highest: dict[str, int] = {
            key.removeprefix(_HIGHEST): each
            for key, each in cursor.items()
            if key.startswith(_HIGHEST)
        }
        self._active: dict[
            str, tuple[int, int]
        ] = {}  # the poll and the time of each one's last row
        self._last_times: deque[int] = deque(maxlen=2)  # since one stamp may be far ahead
        self._n_polls, self._next_sweep = 0, 0.0
        sample = stamp_of(timing.sample, timing.options)
        self._lowest_offset, self._has_offsets = sample.offset or 0, bool(sample.offset)
        self._origin = 0  # the earliest time that is wanted
        if source.since:
            zone = inlet.job_of(source.asset).options.timezone
            since = stamp_of(source.since, ReadOptions(timezone=zone))
            if sample.offset is None:
                self._origin = since.on_the_wall
            else:
                self._origin = since.time - (since.offset is None) * sample.offset * SECOND

    def poll(self) -> None:
        start = time.monotonic()
        is_sweep = start >= self._next_sweep
        since = max(self._ledger.floor or 0, self._origin)
        if self._active and not is_sweep:
            last_times = [*self._last_times, *(last for _, last in self._active.values())]
            since = max(since, min(last_times))
        with closing(_Spool()) as spool:
            self._catch_up(self._fetch(self._database.query, since, spool), since, spool)
            if is_sweep:  # the time for new rows would have been spent in any case
                elapsed = (time.monotonic() - start) * spool.share_known
                self._next_sweep = start + elapsed / _SWEEP_SHARE
            if not self._stop.is_set():
                self._inlet.report_up()
                self._deliver(spool)

    def _catch_up(self, assets: dict[str, Row], since: int, spool: "_Spool") -> None:
        """An asset that is new, or back, may have brought older rows too."""
        starts = {asset: max(self._highest.get(asset, 0), self._origin) for asset in assets}
        behind = [asset for asset, start in starts.items() if start < since]
        if not behind:
            return
        earliest, names = min(starts.values()), self._timing.names
        if self._source.asset is None and len(behind) <= _MOST_LISTED:
            column = find_asset_key(names, self._source.by)
            values = [assets[asset][names.index(column)] for asset in behind]
            with suppress(QueryError):
                self._fetch(self._database.narrow(column, values), earliest, spool)
                return
        self._fetch(self._database.query, earliest, spool)

    def _fetch(self, query: Executable, since: int, spool: "_Spool") -> dict[str, Row]:
        """Put the new rows into the spool, and return one of each asset."""
        timing, assets = self._timing, {}
        # An hour more allows for the end of summer time.
        offset = self._lowest_offset - self._has_offsets * HOUR // SECOND
        value = timing.spell(since, offset) if since else timing.opening
        for row in self._database.fetch(query, value, timing.names, self._stop.is_set):
            spool.n_read += 1
            if (digest := digest_of(repr(row).encode())) in self._ledger:
                continue
            asset, moment = self._place(row)
            if moment is None or self._is_due(asset, moment):
                spool.add(since if moment is None else moment, digest, row)
                if asset and moment is not None:
                    assets[asset] = row
        return assets

    def _place(self, row: Row) -> tuple[str | None, int | None]:
        """Its asset and time, as far as they can be read."""
        asset = moment = None
        with suppress(InputError):  # it is rejected when its turn comes
            moment, offset = self._timing.stamp_of(row)
            self._lowest_offset = min(self._lowest_offset, offset or 0)
            self._has_offsets |= bool(offset)
            asset = self._take_asset(dict(zip(self._timing.names, row, strict=True)))
        return asset, moment

    def _take_asset(self, cells: dict[str, Any]) -> str:
        return self._source.asset or take_asset(cells, self._source.by)

    def _is_due(self, asset: str | None, moment: int) -> bool:
        """Where the ledger has forgotten, only a row past all of its asset's is surely new."""
        floor = self._ledger.floor
        if moment < self._origin:
            return False
        if floor is None or moment > floor:
            return True
        return asset is not None and moment > self._highest.get(asset, -1)

    def _deliver(self, spool: "_Spool") -> None:
        """The rows of one stamp stay together, so that an asset's highest time is a whole one."""
        entries: list[tuple[int, str]] = []
        changes: dict[str, int] = {}
        for moment, digest, row in spool.in_time_order():
            is_full = max(self._delivery.n_cells, len(entries)) >= _DELIVERED_CELLS
            if is_full and moment != entries[-1][0]:
                self._delivery.send(changes | self._ledger.add(entries))
                entries, changes = [], {}
                if self._stop.is_set():
                    return
            entries.append((moment, digest))
            if asset := self._add(row):
                self._active[asset] = self._n_polls, moment
                if moment not in self._last_times:
                    self._last_times.append(moment)
                if moment > self._highest.get(asset, -1):
                    self._highest[asset] = changes[f"{_HIGHEST}{asset}"] = moment
        if entries:
            self._delivery.send(changes | self._ledger.add(entries))
            self._n_polls += 1
            oldest = self._n_polls - _ACTIVE_POLLS
            self._active = {name: own for name, own in self._active.items() if own[0] >= oldest}

    def _add(self, row: Row) -> str | None:
        """Returns its asset, unless it is rejected."""
        cells, asset = dict(zip(self._timing.names, row, strict=True)), None
        try:
            asset = self._take_asset(cells)
            self._delivery.add(asset, self._delivery.maker_of(asset).convert_row(cells))
        except InputError as error:
            fact = f"A row of {self._source.name}: {error.note.fact}"
            self._delivery.reject(asset, Note(fact, error.note.advice))
            return None
        return asset


class _Spool:
    """Sorts rows in a temporary file, which SQLite makes once they outgrow its cache."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE rows (time INTEGER, digest TEXT, content BLOB)")
        self.n_read = self._n_added = 0

    @property
    def share_known(self) -> float:
        return 1 - self._n_added / max(self.n_read, 1)

    def add(self, moment: int, digest: str, row: Row) -> None:
        self._db.execute("INSERT INTO rows VALUES (?, ?, ?)", (moment, digest, pickle.dumps(row)))
        self._n_added += 1

    def in_time_order(self) -> Iterator[tuple[int, str, Row]]:
        """Each row once. Those of one time stay in the order in which they came."""
        query = "SELECT time, digest, content, min(rowid) AS place FROM rows GROUP BY digest"
        for moment, digest, content, _ in self._db.execute(f"{query} ORDER BY time, place"):
            yield moment, digest, pickle.loads(content)

    def close(self) -> None:
        self._db.close()
