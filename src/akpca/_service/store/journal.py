"""The journal: each asset's rows and the answers that change its monitor, in order."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, Literal, NamedTuple

from akpca._service.records import Record, Stamp
from akpca._service.store.database import Connection

Kind = Literal["rows", "rejected", "mark", "maintenance", "retrain"]

_COLUMNS = "asset, kind, source, arrived, n_rows, n_new, n_repeated, earliest, latest, body"
# Entries and characters that are read at once, so that no query stays open during other work.
_PAGE, _PAGE_LENGTH = 200, 2**20
_PLACES = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_MOST_INSERTED = 90  # an older SQLite takes 999 values in a statement
_MOST_DELETED = 5000  # at once, since other writes wait meanwhile


class Entry(NamedTuple):
    asset: str
    kind: Kind
    source: str
    arrived: float
    n_rows: int
    # Of its rows, how many are later than all before, and how many are not.
    n_new: int
    n_repeated: int
    earliest: int | None
    latest: int | None
    body: str
    seq: int = 0  # its place, once it is stored

    @classmethod
    def of_rows(cls, asset: str, source: str, records: Sequence[Record], after: int) -> "Entry":
        """`after` is the time of the asset's latest row so far."""
        times = {record.stamp.on_the_wall for record in records}
        n_new = sum(each > after for each in times)
        n_rows = len(records)
        if records[0].form == "reading":  # those of one time are one row, which may have begun
            n_rows = 0 if times == {after} else len(times)
        counts = len(records), n_new, n_rows - n_new
        body = json.dumps(records, separators=(",", ":"))
        return cls(asset, "rows", source, time.time(), *counts, min(times), max(times), body)

    @classmethod
    def of(cls, asset: str, kind: Kind, content: Any, n_rows: int = 0) -> "Entry":
        return cls(asset, kind, "", time.time(), n_rows, 0, 0, None, None, json.dumps(content))

    @property
    def content(self) -> Any:
        return json.loads(self.body)

    @property
    def records(self) -> list[Record]:
        return [Record(Stamp(*stamp), cells, form) for stamp, cells, form in self.content]


def append(db: Connection, entries: Sequence[Entry]) -> list[Entry]:
    """Many in each statement, since after each the writer has to win Python's lock again."""
    stored: list[Entry] = []
    for start in range(0, len(entries), _MOST_INSERTED):
        own = entries[start : start + _MOST_INSERTED]
        query = f"INSERT INTO journal ({_COLUMNS}) VALUES {', '.join([_PLACES] * len(own))}"
        last = db.execute(query, [value for entry in own for value in entry[:-1]]).lastrowid or 0
        stored += (entry._replace(seq=seq) for seq, entry in enumerate(own, last - len(own) + 1))
    return stored


def after(db: Connection, asset: str, seq: int) -> Iterator[Entry]:
    return _read(db, "asset = ?", (asset,), seq)


def of_all_after(db: Connection, seq: int) -> Iterator[Entry]:
    return _read(db, "1", (), seq)


def rows_between(db: Connection, asset: str, start: int, end: int) -> Iterator[Entry]:
    """The entries that reach into this stretch."""
    return _read(db, "asset = ? AND latest >= ? AND earliest <= ?", (asset, start, end), 0)


def latest_rows(db: Connection, asset: str) -> Iterator[Entry]:
    """The latest entry first."""
    query = (
        f"SELECT {_COLUMNS}, seq FROM journal WHERE asset = ? AND kind = 'rows' ORDER BY seq DESC"
    )
    with closing(db.execute(query, (asset,))) as found:
        yield from map(Entry._make, found)


def last_of_kind(db: Connection, asset: str, kind: Kind) -> Entry | None:
    query = f"SELECT {_COLUMNS}, seq FROM journal WHERE asset = ? AND kind = ? ORDER BY seq DESC"
    found = db.execute(f"{query} LIMIT 1", (asset, kind)).fetchone()
    return found and Entry(*found)


def prune(db: Connection, asset: str, saved_seq: int, before: float) -> bool:
    """Delete old entries that a saved state has passed. Returns whether more may be due."""
    query = "SELECT seq, arrived FROM journal WHERE asset = ? AND seq <= ? ORDER BY seq LIMIT ?"
    last, n_old = 0, 0
    for seq, arrived in db.execute(query, (asset, saved_seq, _MOST_DELETED)):
        if arrived >= before:
            break
        last, n_old = seq, n_old + 1
    db.execute("DELETE FROM journal WHERE asset = ? AND seq <= ?", (asset, last))
    return n_old == _MOST_DELETED


def _read(db: Connection, condition: str, values: tuple[Any, ...], seq: int) -> Iterator[Entry]:
    query = f"SELECT {_COLUMNS}, seq FROM journal WHERE {condition} AND seq > ? ORDER BY seq"
    is_full = True
    while is_full:
        page, length, is_full = [], 0, False
        with closing(db.execute(query, (*values, seq))) as found:
            for entry in map(Entry._make, found):
                page.append(entry)
                seq, length = entry.seq, length + len(entry.body)
                if is_full := len(page) == _PAGE or length >= _PAGE_LENGTH:
                    break
        yield from page
