import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

from akpca._base.notes import InputError
from akpca._service.records import Record, Stamp
from akpca._service.store import curves, facts, journal
from akpca._service.store.curves import Piece
from akpca._service.store.database import Database
from akpca._service.store.journal import Entry


@pytest.fixture
def store(tmp_path):
    with closing(Database(tmp_path / "akpca.db")) as store:
        yield store


def extremes(store, start, end):
    with store.reading() as db:
        parts = list(curves.read(db, "pump", start, end))
    low, high = (np.vstack([getattr(part, side) for part in parts]) for side in ("low", "high"))
    return len(low), np.nanmin(low, axis=0).tolist(), np.nanmax(high, axis=0).tolist()


def test_thinning_loses_no_peak_however_the_rows_were_saved(store):
    random = np.random.default_rng(0)
    values = random.standard_cauchy((10_000, 3)).astype(np.float32)
    values[random.random(values.shape) < 0.1] = np.nan
    for rows in np.split(np.arange(10_000), [1, 40, 4096, 9000]):
        store.write(
            lambda db, rows=rows: curves.append(db, "pump", Piece.of("a", rows, values[rows]))
        )
    peaks = np.nanmin(values, axis=0).tolist(), np.nanmax(values, axis=0).tolist()
    assert extremes(store, 0, 10_000) == (10_000, *peaks)
    store.write(lambda db: curves.prune(db, "pump", time.time(), 0))
    assert extremes(store, 0, 10_000) == (313, *peaks)
    store.write(lambda db: curves.prune(db, "pump", time.time(), time.time()))
    with store.reading() as db:
        assert curves.first_time(db, "pump") is None


def test_the_journal_keeps_what_is_recent_or_not_yet_saved(store):
    entry = Entry.of_rows("pump", "http", [Record(Stamp(1, None), {"a": 1.0})], 0)
    for arrived in range(30):
        store.write(
            lambda db, arrived=arrived: journal.append(db, [entry._replace(arrived=arrived)])
        )
    for saved_seq, before, n_kept in (5, 20, 25), (30, 20, 10):
        store.write(lambda db, limits=(saved_seq, before): journal.prune(db, "pump", *limits))
        with store.reading() as db:
            assert len(list(journal.after(db, "pump", 0))) == n_kept


def test_the_journal_is_read_whole_whatever_the_size_of_its_entries(store):
    entries = [Entry.of("pump", "mark", "x" * size) for size in [1] * 450 + [2**20] * 2]
    stored = store.write(lambda db: journal.append(db, entries))
    with store.reading() as db:
        assert list(journal.after(db, "pump", 3)) == stored[3:]


def test_a_write_that_fails_leaves_nothing_and_harms_no_other(store):
    def fail(db):
        facts.write(db, "topic", {"bad": 1})
        raise ZeroDivisionError

    writes = [lambda _: time.sleep(0.05), fail, lambda db: facts.write(db, "topic", {"good": 1})]
    _, bad, good = map(store.submit, writes)
    assert (type(bad.exception()), good.exception()) == (ZeroDivisionError, None)
    with store.reading() as db:
        assert facts.read(db, "topic") == {"good": 1}


@pytest.mark.parametrize(
    ("pragma", "words"), [("user_version = 99", "Upgrade"), ("application_id = 1", "another")]
)
def test_a_file_that_it_cannot_use_is_refused_unchanged(tmp_path, pragma, words):
    path = tmp_path / "akpca.db"
    Database(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA {pragma}")
    before = path.read_bytes()
    with pytest.raises(InputError, match=words):
        Database(path)
    assert path.read_bytes() == before
