"""Connections, and the one thread that writes. Writes that wait together share a commit."""

import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from akpca._base.notes import InputError
from akpca._service.processes import vital_thread

T = TypeVar("T")
Connection = sqlite3.Connection

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"akpc")
_BUSY_SECONDS = 30  # that another program, such as a backup, may hold a lock
_MOST_WRITES = 2000  # in one commit
_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # a commit survives a loss of power
    "wal_autocheckpoint = 4000",  # pages. Each asset's rows dirty a page of the index.
    f"journal_size_limit = {2**26}",
)


class StoreError(Exception):
    """Nothing of a write has taken effect."""


class _Write(NamedTuple):
    action: Callable[[Connection], Any]
    then: Callable[[Any], None] | None
    future: Future[Any]


def connect_to_read(path: Path) -> Connection:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    return sqlite3.connect(
        uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.trouble: str | None = None  # why a write has failed, until a large one succeeds
        try:
            self._connection = _open(path)
        except sqlite3.Error as error:
            remedy = "Check that its disk has room, or restore it from a backup."
            raise InputError(f"{path} cannot be opened: {error}.", remedy) from None
        self._readers: list[Connection] = []
        self._writes: SimpleQueue[_Write | None] = SimpleQueue()
        self._writer = vital_thread(self._serve)
        self._writer.start()

    def submit(
        self, action: Callable[[Connection], T], then: Callable[[T], None] | None = None
    ) -> Future[T]:
        """`then` is called once it is durable, on the writer's thread and in order."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()  # a caller that gives up does not undo it
        self._writes.put(_Write(action, then, future))
        return future

    def write(
        self, action: Callable[[Connection], T], then: Callable[[T], None] | None = None
    ) -> T:
        return self.submit(action, then).result()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            connection = self._readers.pop()
        except IndexError:
            connection = connect_to_read(self.path)
        try:
            yield connection
        finally:
            self._readers.append(connection)

    def close(self) -> None:
        self._writes.put(None)
        self._writer.join()
        for connection in *self._readers, self._connection:
            connection.close()

    def _serve(self) -> None:
        is_open = True
        while is_open:
            waiting = [self._writes.get()]
            while len(waiting) < _MOST_WRITES and not self._writes.empty():
                waiting.append(self._writes.get())
            is_open = None not in waiting
            self._commit([write for write in waiting if write])

    def _commit(self, writes: list[_Write]) -> None:
        try:
            with self._connection as connection:
                connection.execute("BEGIN IMMEDIATE")
                results = [write.action(connection) for write in writes]
        except Exception as error:
            if len(writes) > 1:  # the fault may be that of one alone
                for write in writes:
                    self._commit([write])
            elif writes:
                writes[0].future.set_exception(self._explain(error))
            return
        for (_, then, future), result in zip(writes, results, strict=True):
            try:
                if then:
                    then(result)
                future.set_result(result)
            except Exception as error:
                future.set_exception(error)

    def _explain(self, error: Exception) -> Exception:
        if not isinstance(error, sqlite3.DatabaseError):
            return error
        self.trouble = f"The store cannot be written: {error}. Make room on the data folder's disk."
        return StoreError(self.trouble)


def _open(path: Path) -> Connection:
    connection = sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        is_new = not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
        if not is_new:
            _check_format(connection, path)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        if is_new:
            schema = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
            marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
            connection.executescript(f"BEGIN; {schema} {marks} COMMIT;")
    except BaseException:
        with closing(connection):
            raise
    return connection


def _check_format(connection: Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise InputError(f"{path} is another program's database.", "Give {data} another folder.")
    if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise InputError(
            f"{path} has format {found}, and this akpca reads up to {FORMAT}.", "Upgrade akpca."
        )
