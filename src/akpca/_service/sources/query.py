"""The user's query: running it without writing, and giving `:since` the type that it needs."""

import pickle
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import sqlalchemy
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from akpca._base.notes import InputError, as_key
from akpca._base.time import HOUR, SECOND
from akpca._base.words import listed, printable, shown
from akpca._service.records import Stamp, find_time_keys, join_time, stamp_of
from akpca._service.sources import SourceError
from akpca._tables import ReadOptions
from akpca._tables.cells import NUMBER
from akpca._tables.names import unique

Row = tuple[Any, ...]

_TIMEOUT = 10  # seconds
# A server that vanishes in mid-query is given up after a minute.
_POSTGRESQL = {"connect_timeout": _TIMEOUT, "keepalives_idle": 30, "keepalives_interval": 10}
_POSTGRESQL |= {"keepalives_count": 3}
_EPOCH = datetime(1970, 1, 1)
_OPENINGS = _EPOCH, 0, "0"  # one of them is before all rows, in a type that the column accepts
_FETCHED_ROWS = 1000
_UNITS = 86_400 * SECOND, HOUR, 60 * SECOND, SECOND, 10**6, 10**3, 1  # of a count since 1970


def parse_url(url: str) -> sqlalchemy.URL:
    """No error quotes it."""
    try:
        parsed = sqlalchemy.make_url(url)
        if parsed.drivername in ("postgres", "postgresql"):
            parsed = parsed.set(drivername="postgresql+psycopg")
        parsed.get_dialect()
        is_file = parsed.get_backend_name() == "sqlite"
        if "@" not in (parsed.host or "") and (
            not is_file or (parsed.database and not parsed.host)
        ):
            return parsed
    except (ArgumentError, ValueError):
        pass
    raise InputError(
        "This is no address of a database that SQLAlchemy knows.",
        "Write {url} as postgresql://user:password@host/name or sqlite:///file.db. In a password, "
        "write @ as %40.",
    )


def check_query(query: str) -> None:
    if set(sqlalchemy.text(query).compile().params) != {"since"}:
        raise InputError(
            "The query must have the one parameter :since.",
            r"End {query} with: where time >= :since. Write a cast of it as CAST(:since AS type), "
            r"and any other colon before a word as \:.",
        )


class Database:
    """It connects for each query, so it outlives a restart of the server."""

    def __init__(self, url: str, query: str) -> None:
        self._url, self.query = parse_url(url), sqlalchemy.text(query)
        backend = self._url.get_backend_name()
        self.is_typed = backend != "sqlite"
        settings: dict[str, Any] = {"poolclass": sqlalchemy.NullPool}
        if backend == "sqlite":
            address = f"{Path(self._url.database or '').absolute().as_uri()}?mode=ro"
            settings["creator"] = partial(sqlite3.connect, address, _TIMEOUT, uri=True)
        elif backend == "postgresql":
            settings["execution_options"] = {"postgresql_readonly": True}
            if "psycopg" in self._url.drivername:
                own = self._url.query
                settings["connect_args"] = {k: v for k, v in _POSTGRESQL.items() if k not in own}
        with self._explaining("Cannot use", "Install its driver, and check its address."):
            self._engine = sqlalchemy.create_engine(self._url, **settings)

    def __str__(self) -> str:
        host = f" at {self._url.host}" if self._url.host else ""
        return printable(f"the database {self._url.database or ''}".rstrip() + host)

    def fetch_first(self, since: Any) -> tuple[list[str], list[Row]]:
        """The names of the columns, and the first rows."""
        with self._run(self.query, since) as result:
            return unique(list(result.keys())), list(map(tuple, islice(result, _FETCHED_ROWS)))

    def narrow(self, column: str, values: Sequence[Any]) -> sqlalchemy.Executable:
        """The query, for the rows with one of these values. Not every query can be nested so."""
        bare = sqlalchemy.text(self.query.text.rstrip("; \n\t") + "\n")
        rows = bare.columns(sqlalchemy.column(column)).subquery("own")
        return sqlalchemy.select("*").select_from(rows).where(rows.c[column].in_(values))

    def fetch(
        self,
        query: sqlalchemy.Executable,
        since: Any,
        names: list[str],
        is_stopped: Callable[[], bool],
    ) -> Iterator[Row]:
        """By way of a file: while a query of SQLite is open, its writers may have to wait."""
        with TemporaryFile() as file:
            n_parts = 0
            with self._run(query, since) as result:
                if unique(list(result.keys())) != names:
                    raise SourceError(f"The columns of {self} have changed. They are read anew.")
                for part in result.partitions(_FETCHED_ROWS):
                    if is_stopped():
                        return
                    pickle.dump(list(map(tuple, part)), file)
                    n_parts += 1
            file.seek(0)
            for _ in range(n_parts):
                if is_stopped():
                    return
                yield from pickle.load(file)

    @contextmanager
    def _run(self, query: sqlalchemy.Executable, since: Any) -> Iterator[sqlalchemy.CursorResult]:
        """Nothing is ever committed."""
        with self._explaining("Cannot open", "Check its address, and that it is there."):
            connection = self._engine.connect()
        explaining = self._explaining("The query failed in", "Check it.", QueryError)
        with explaining, connection:
            streaming = connection.execution_options(stream_results=True)
            with closing(streaming.execute(query, {"since": since})) as result:
                yield result

    @contextmanager
    def _explaining(
        self, what: str, remedy: str, kind: type[SourceError] = SourceError
    ) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, ImportError) as error:
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            for secret in self._url.password, *self._url.normalized_query.get("password", ()):
                cause = cause.replace(secret, "***") if secret else cause
            raise kind(f"{what} {self} ({printable(cause)}). {remedy}") from None


class QueryError(SourceError):
    """The database was reached."""


class Timing(NamedTuple):
    """Where a result has its time, and how that is spelled. Times go by the column's own clock."""

    names: list[str]
    places: list[int]
    options: ReadOptions  # with no zone
    opening: Any  # a value of `:since` that gives all rows
    sample: Any  # of the time

    @classmethod
    def learn(cls, database: Database, options: ReadOptions) -> "Timing | None":
        """None while there are no rows."""
        opening, (names, rows) = _open(database)
        try:
            places = [names.index(key) for key in find_time_keys(names, options.time)]
        except InputError as error:
            raise SourceError(error.note.worded(as_key)) from None
        if not places:
            raise SourceError(f"The query gives no time among {listed(names)}. Call it time.")
        timing = cls(names, places, ReadOptions(time_format=options.time_format), opening, None)
        errors = []
        for row in rows:
            try:
                timing.stamp_of(row)
            except InputError as error:
                errors.append(error)
            else:
                timing = timing._replace(sample=timing.value_of(row))
                timing.check_since(database, timing.stamp_of(row))
                return timing
        if errors:
            raise SourceError(str(errors[0]))
        return None

    def value_of(self, row: Sequence[Any]) -> Any:
        return join_time([row[i] for i in self.places])

    def stamp_of(self, row: Sequence[Any]) -> Stamp:
        return stamp_of(self.value_of(row), self.options)

    def spell(self, time: int, offset: int) -> Any:
        """A value a little before `time`, so that `>` finds it too.

        Text compares by the clock on the wall, so `offset` is the lowest that the column has.
        """
        sample, time = self.sample, max(time - SECOND, 0)
        if isinstance(sample, date):
            moment = _EPOCH + timedelta(microseconds=time // 1000)
            if not isinstance(sample, datetime):
                return moment.date()
            return moment.replace(tzinfo=UTC) if sample.tzinfo else moment
        stamp, text = stamp_of(sample, self.options), str(sample).strip()
        if NUMBER.fullmatch(text) and not _begins_with_year(text, stamp):
            unit = min(_UNITS, key=lambda unit: abs(float(text) * unit - stamp.time))
            return str(time // unit) if isinstance(sample, str) else time // unit
        wall = _EPOCH + timedelta(seconds=time // SECOND + offset)
        digits, spelled = list(f"{wall:%Y%m%d%H%M%S}"), ""
        for character in re.sub(r"(?<=:\d\d)[-+Z].*", "", text):
            if digits:
                spelled += digits.pop(0) if character.isdigit() else character
        return spelled if isinstance(sample, str) else int(spelled)

    def check_since(self, database: Database, stamp: Stamp) -> None:
        """A `:since` that compares wrongly would give no rows, and no error."""
        text = str(self.sample).strip()
        if NUMBER.fullmatch(text) or _begins_with_year(text, stamp):
            since = self.spell(stamp.time, stamp.offset or 0)
            if database.fetch_first(since)[1]:
                return
        raise SourceError(
            f"The query cannot choose its rows by a time such as {shown(text)}. Compare :since "
            "with the very column that it gives as the time: a timestamp, a number, or text "
            "that begins with the year, month and day."
        )


def _begins_with_year(text: str, stamp: Stamp) -> bool:
    wall = _EPOCH + timedelta(seconds=stamp.on_the_wall // SECOND)
    return re.sub(r"\D", "", text).startswith(f"{wall:%Y%m%d}")


def _open(database: Database) -> tuple[Any, tuple[list[str], list[Row]]]:
    errors = []
    for opening in _OPENINGS if database.is_typed else (0,):  # in SQLite, text follows numbers
        try:
            return opening, database.fetch_first(opening)
        except QueryError as error:
            errors.append(error)
    raise errors[0]
