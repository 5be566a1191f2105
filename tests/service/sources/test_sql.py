import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from secrets import token_hex

import pytest

from akpca._base.notes import InputError
from akpca._pipeline.job import Job
from akpca._service.sources import SourceError, ledger, query, sql
from akpca._service.sources.sql import SqlSource
from tests.receivers import free_port
from tests.service.sources.inlet import Crash, KeepingInlet, crash
from tests.service.sources.servers import LOGIN, PASSWORD

START = datetime(2024, 3, 1, 9, tzinfo=UTC)
QUERY = "select * from readings where time >= :since"


def naive(time):
    return time.replace(tzinfo=None)


def in_zone(hours):
    return lambda time: time.astimezone(timezone(timedelta(hours=hours))).isoformat()


class Readings:
    """A table in SQLite, in which `a` is the row's minute unless it is given."""

    def __init__(self, path, kind="text", spell=lambda time: str(naive(time))):
        self._path, self._spell = path, spell
        self.execute(f"create table readings (time {kind}, asset text, a real)")
        self.source = SqlSource("db", self.url, QUERY, 0.005)

    @property
    def url(self):
        return f"sqlite:///{self._path}"

    def execute(self, statement, rows=((),)):
        with closing(sqlite3.connect(self._path)) as db, db:
            db.executemany(statement, rows) if "?" in statement else db.execute(statement)

    def add(self, minutes, asset="p", value=None):
        times = [(self._spell(START + timedelta(minutes=i)), i) for i in minutes]
        rows = [(time, asset, i if value is None else value) for time, i in times]
        self.execute("insert into readings values (?, ?, ?)", rows)


class ServedReadings(Readings):
    def __init__(self, server, *how):
        self._server, self._name = server, f"t{token_hex(4)}"
        super().__init__(None, *how)
        self.source = replace(self.source, query=QUERY.replace("readings", self._name))

    @property
    def url(self):
        return self._server.url

    def execute(self, statement, rows=None):
        self._server.execute(statement.replace("readings", self._name).replace("?", "%s"), rows)


@pytest.fixture
def table(tmp_path):
    return Readings(tmp_path / "plant #1.db")


@pytest.fixture
def inlet():
    return KeepingInlet()


@pytest.fixture
def no_sweeps(monkeypatch):
    """But for one or two at the start."""
    monkeypatch.setattr(sql, "_SWEEP_SHARE", 1e-9)


@pytest.fixture
def short_memory(monkeypatch):
    monkeypatch.setattr(sql, "_REMEMBERED_ROWS", 20)
    monkeypatch.setattr(sql, "_DELIVERED_CELLS", 10)
    monkeypatch.setattr(ledger, "_PAGE_SIZE", 5)


@pytest.fixture
def sizes(monkeypatch):
    """Of the results."""
    sizes, fetch = [], query.Database.fetch

    def counting_fetch(*arguments):
        rows = list(fetch(*arguments))
        sizes.append(len(rows))
        return rows

    monkeypatch.setattr(query.Database, "fetch", counting_fetch)
    return sizes


def check_that_polls_ask_for_the_latest(table, inlet, sizes, step=1):
    minutes = [i * step for i in range(205)]
    table.add(minutes[:200][::-1])
    with inlet.running(table.source):
        inlet.wait_for_polls()
        table.add(minutes[200:])
        inlet.wait_for_polls()
        assert 2 <= sizes[-1] <= 70  # text with an offset goes back an hour more
    assert inlet.values("p") == minutes


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("datetime", lambda time: str(naive(time))),
        ("text", lambda time: f"{time:%Y-%m-%dT%H:%M}"),
        ("text", lambda time: f"{time:%Y-%m-%dT%H:%M:%S.%f}Z"),
        ("text", lambda time: f"{time:%Y%m%dT%H%M%S}+0000"),
        ("text", in_zone(-5)),
        ("text", in_zone(5.5)),
        ("text", lambda time: str(int(time.timestamp()))),
        ("integer", lambda time: int(time.timestamp() * 1000)),
        ("integer", lambda time: int(f"{time:%Y%m%d%H%M%S}")),
        ("real", lambda time: time.timestamp() + 0.25),
    ],
)
@pytest.mark.usefixtures("no_sweeps")
def test_the_times_of_sqlite(tmp_path, inlet, sizes, kind, spell):
    check_that_polls_ask_for_the_latest(Readings(tmp_path / "db", kind, spell), inlet, sizes)


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("timestamp", naive),
        ("timestamptz", lambda time: time),
        ("date", datetime.date),
        ("text", datetime.isoformat),
        ("bigint", lambda time: int(time.timestamp() * 1000)),
        ("numeric", datetime.timestamp),
    ],
)
@pytest.mark.usefixtures("no_sweeps")
def test_the_times_of_postgresql(postgres, inlet, sizes, monkeypatch, kind, spell):
    monkeypatch.setenv("PGTZ", "America/Chicago")
    table, step = ServedReadings(postgres, kind, spell), 1440 if kind == "date" else 1
    check_that_polls_ask_for_the_latest(table, inlet, sizes, step)


@pytest.mark.usefixtures("no_sweeps")
@pytest.mark.parametrize("comparison", [">=", ">"])
def test_rows_that_share_the_newest_stamp(table, inlet, comparison):
    with inlet.running(replace(table.source, query=QUERY.replace(">=", comparison))):
        for value in range(4):
            table.add([0], value=value)
            inlet.wait_for_polls()
    assert inlet.values("p") == [0, 1, 2, 3]


@pytest.mark.usefixtures("no_sweeps")
def test_a_stamp_far_ahead_hides_no_row(table, inlet):
    table.add([0, 1, 10**8])
    with inlet.running(table.source):
        for minute in 2, 3, 4:
            inlet.wait_for_polls()
            table.add([minute])
        inlet.wait_for_polls()
    assert inlet.values("p") == [0, 1, 10**8, 2, 3, 4]


@pytest.mark.usefixtures("no_sweeps", "short_memory")
@pytest.mark.parametrize("is_served", [False, True])
def test_an_asset_that_is_new_or_back_brings_its_older_rows_in_order(
    table, inlet, sizes, is_served, request
):
    table = ServedReadings(request.getfixturevalue("postgres")) if is_served else table
    table.add(range(3), "back")
    table.add(range(206))
    with inlet.running(replace(table.source, query=f"{table.source.query} -- all\n;")):
        for minute in range(206, 212):
            table.add([minute])
            inlet.wait_for(lambda: minute in inlet.values("p"))  # noqa: B023
        table.add(range(3, 212), "back")
        inlet.wait_for_polls()
        table.add(range(212), "new")
        inlet.wait_for_polls()
    assert [inlet.values(asset) for asset in ("p", "back", "new")] == [list(range(212))] * 3
    assert max(sizes) == 212  # the other assets' rows were not asked for


def test_a_sweep_finds_rows_that_are_written_late(table, inlet):
    table.add(range(0, 100, 2))
    with inlet.running(table.source):
        inlet.wait_for_polls()
        table.add([7])
        table.add([1, 2], "slow")
        inlet.wait_for(lambda: "slow" in inlet.rows)
        inlet.wait_for_polls()
    assert (inlet.values("p"), inlet.values("slow")) == ([*range(0, 100, 2), 7], [1, 2])


@pytest.mark.usefixtures("short_memory")
def test_a_crash_at_each_delivery_of_a_large_first_result(table, inlet):
    minutes = random.Random(0).sample(range(60), 60)
    for asset in "pqr":
        table.add(minutes, asset)
    inlet.after = crash
    while sum(inlet.sizes) < 180:
        with pytest.raises(Crash), inlet.running(table.source):
            inlet.wait_for(lambda: False)
    with inlet.running(table.source):
        inlet.wait_for_polls()
    assert [inlet.values(asset) for asset in "pqr"] == [list(range(60))] * 3
    assert max(inlet.sizes) == 12
    assert len(inlet.cursor) < 10


def test_long_form_of_one_asset_from_a_time_on(table, inlet):
    table.add(range(5), "flow")
    table.add(range(5), "head", value=7)
    long = "select time as ts, asset as tag, a as value from readings where time >= :since;"
    source = replace(table.source, query=long, asset="pump", since="2024-03-01T09:03")
    assert "long form: 'pump' has 'flow'" in source.check(Job())
    with inlet.running(source):
        inlet.wait_for_polls()
    readings = [{"flow": 3}, {"head": 7}, {"flow": 4}, {"head": 7}]
    assert [(each.cells, each.form) for each in inlet.rows["pump"]] == [
        (cells, "reading") for cells in readings
    ]


def test_a_bad_row_is_rejected_once(table, inlet):
    table.execute("insert into readings values ('soon', 'p', 1)")
    table.add([0], None)
    table.add([0, 1])
    for _ in range(2):
        with inlet.running(table.source):
            inlet.wait_for_polls()
    assert (inlet.values("p"), inlet.rejected) == ([0, 1], {"p": 1, None: 1})


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("asset, a", "no time among"),
        ("time, a", "no column 'asset'"),
        ("time, b", "no such column: b"),
        ("strftime('%d/%m/%Y', time) as time, asset, a", "is no time"),
        ("datetime(time, '+1 day') as time, asset", "cannot choose its rows"),
    ],
)
def test_a_query_that_cannot_work_is_told(table, columns, cause):
    table.add([1])
    source = replace(table.source, query=QUERY.replace("*", columns))
    with pytest.raises(SourceError, match=cause):
        source.check(Job())


def test_nothing_is_written(table, postgres, tmp_path):
    for own in table, ServedReadings(postgres):
        own.add([1])
        deleting = own.source.query.replace("select *", "delete") + " returning *"
        with pytest.raises(SourceError, match="The query failed"):
            replace(own.source, query=deleting).check(Job())
        assert "'p' has 'a'" in own.source.check(Job())
    postgres.execute("create sequence tickets")  # no rollback would take its step back
    counting = "select nextval('tickets'), now() as time where now() > :since"
    with pytest.raises(SourceError, match="read-only"):
        SqlSource("db", postgres.url, counting, 1).check(Job())
    with pytest.raises(SourceError, match="Cannot open"):
        replace(table.source, url=f"sqlite:///{tmp_path}/absent.db").check(Job())
    assert not (tmp_path / "absent.db").exists()


def test_errors_name_the_cause_and_no_password(postgres):
    wrong = postgres.url.replace("hush", "rush"), f"postgres://{LOGIN}@127.0.0.1:{free_port()}/a"
    for url, cause in zip(wrong, ["password authentication", "refused"], strict=True):
        source = SqlSource("db", url, QUERY, 1)
        with pytest.raises(SourceError, match=cause) as caught:
            source.check(Job())
        assert "lullaby" not in str(caught.value) + repr(source)


@pytest.mark.parametrize(
    "settings",
    [
        {"url": f"postgresql://plant:{PASSWORD}@127.0.0.1/a"},
        *({"url": url} for url in ("plant.db", "sqlite://", "unknown://127.0.0.1")),
        *({"query": QUERY.replace(":since", each)} for each in ("0", ":since::date", ":start")),
        {"since": "yesterday"},
        {"poll": 0},
        {"by": "unit", "asset": "pump"},
    ],
)
def test_mistakes(settings):
    with pytest.raises(InputError) as caught:
        SqlSource(**{"name": "db", "url": "sqlite:///a", "query": QUERY, "poll": 1} | settings)
    assert f"{{{next(iter(settings))}}}" in caught.value.note.advice
    assert "lullaby" not in str(caught.value)
