"""The running service's parts, and the chores that it does between rows."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from akpca._persistence.lock import locked
from akpca._pipeline.notices import Listener
from akpca._service.answers import Answers
from akpca._service.bookkeeper import Bookkeeper
from akpca._service.engine import Engine
from akpca._service.feeds import Feeds
from akpca._service.messenger import Messenger
from akpca._service.processes import vital_thread
from akpca._service.roll import Roll
from akpca._service.settings import Settings
from akpca._service.standing import Standing
from akpca._service.store import curves, facts, journal
from akpca._service.store.database import Connection, Database, StoreError
from akpca._service.vigil import Vigil

STORE_NAME = "akpca.db"
_CHORE_SECONDS = 0.5
_COUNTING_SECONDS, _PRUNING_SECONDS = 20, 600
_PROBE_BYTES = 2**20  # a small write can succeed on a disk that has no room for rows


class Site:
    def __init__(self, settings: Settings, store: Database, listener: Listener, address: str):
        self.settings, self.store = settings, store
        self.roll = roll = Roll(settings, store, listener)
        self.messenger = Messenger(roll, address)
        self.bookkeeper = Bookkeeper(roll, self.messenger)
        self.engine, self.feeds = Engine(roll, self.bookkeeper), Feeds(roll)
        self.answers = Answers(roll, self.engine, self.bookkeeper)
        self._vigil, self._stop = Vigil(roll, self.feeds, self.messenger), threading.Event()
        self._chores = vital_thread(self._do_chores)
        self._counted_at = self._pruned_at = 0.0
        self._unpruned: list[Standing] = []

    def start(self) -> None:
        self.engine.start()
        self.feeds.start()
        self._chores.start()

    def close(self) -> None:
        self._stop.set()
        self.feeds.stop()
        self._chores.join()
        self.engine.stop()
        with suppress(StoreError):  # the journal has it all
            self.roll.write_arrivals()
            self.messenger.close()

    def _do_chores(self) -> None:
        chores = (
            self._probe,
            self._vigil.look,
            self.engine.look_over,
            self.messenger.settle,
            self.bookkeeper.append_lines,
            self._count,
            self._prune,
        )
        while not self._stop.wait(_CHORE_SECONDS):
            for chore in chores:
                with suppress(StoreError):  # the vigil tells of that
                    chore()

    def _probe(self) -> None:
        def write(db: Connection) -> None:
            facts.write(db, facts.SITE, {"probe": " " * _PROBE_BYTES})

        if self.store.trouble and not self.engine.is_held_up:  # a monitor may need more room
            self.store.write(write)
            self.store.write(lambda db: facts.write(db, facts.SITE, {"probe": None}))
            self.store.trouble = None

    def _count(self) -> None:
        if time.monotonic() > self._counted_at + _COUNTING_SECONDS:
            self._counted_at = time.monotonic()
            self.roll.write_arrivals()

    def _prune(self) -> None:
        """A few assets at a time, since other writes wait meanwhile."""
        if not self._unpruned and time.monotonic() > self._pruned_at + _PRUNING_SECONDS:
            self._pruned_at, self._unpruned = time.monotonic(), list(self.roll)
        deadline = time.monotonic() + _CHORE_SECONDS / 5
        while self._unpruned and time.monotonic() < deadline:
            if not self.store.write(self._prune_next):
                self._unpruned.pop()

    def _prune_next(self, db: Connection) -> bool:
        standing, now = self._unpruned[-1], time.time()
        before = now - self.settings.keep
        curves.prune(db, standing.name, before, now - self.settings.keep_thinned)
        counted = facts.read(db, facts.SITE).get("counted", 0)
        saved = standing.saved_gist.seq if standing.saved_gist else 0
        return journal.prune(db, standing.name, min(saved, counted), before)


@contextmanager
def open_site(settings: Settings, listener: Listener, address: str) -> Iterator[Site]:
    """`address` is that of the page, to which messages link."""
    path = settings.data / STORE_NAME
    with locked(path), closing(Database(path)) as store:
        site = Site(settings, store, listener, address)
        site.start()
        with closing(site):
            yield site
