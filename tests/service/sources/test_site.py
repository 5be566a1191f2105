"""One real service with every kind of source, whose servers and itself go down in mid-stream."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest

from tests.receivers import free_port, titles, webhook
from tests.service.rows import SENSORS, essentials, events_of_the_command, faulty_rows
from tests.service.running import path_of
from tests.service.sources.servers import LOGIN

ROWS = faulty_rows(1300)
ASSETS = [f"{way}-{form}" for way in ("mqtt", "sql", "files", "http") for form in ("wide", "long")]
SETTINGS = """
[defaults]
silent_after = "1h"
notify = ["json://127.0.0.1:{receiver}"]

[[sources]]
type = "mqtt"
url = "{broker}"
topic = "site/wide/{{asset}}"

[[sources]]
type = "mqtt"
url = "{broker}"
topic = "site/long/{{asset}}/{{sensor}}"

[[sources]]
type = "sql"
url = "{postgres}"
query = "select * from wide where time >= :since order by flow"
poll = "0.2s"

[[sources]]
type = "sql"
url = "sqlite:///{folder}/plant.db"
query = "select * from long where time >= :since order by tag"
asset = "sql-long"
poll = "0.2s"

[[sources]]
type = "files"
path = "{folder}/{{asset}}/*.csv"
poll = "0.2s"

[[sources]]
type = "mqtt"
url = "mqtt://{login}@127.0.0.1:{closed}"
topic = "{{asset}}"
silent_after = "1s"

[[sources]]
type = "sql"
url = "postgresql://{login}@127.0.0.1:{closed}/plant"
query = "select * from wide where time >= :since"
silent_after = "1s"
"""


def in_long_form(rows):
    return [{"time": row["time"], "tag": tag, "value": row[tag]} for row in rows for tag in SENSORS]


class Plant:
    def __init__(self, broker, postgres, folder):
        self.broker, self.postgres, self.folder, self._n_sent = broker, postgres, folder, 0
        columns = ", ".join(f"{sensor} float8" for sensor in SENSORS)
        postgres.execute(f"create table wide (asset text, time timestamp, {columns})")
        with closing(sqlite3.connect(folder / "plant.db")) as db:
            db.execute("create table long (time text, tag text, value real)")
        for form in "wide", "long":
            (folder / f"files-{form}").mkdir()

    def send(self, service, end):
        """In long form, a file or a request ends in the middle of a scan."""
        start, self._n_sent = self._n_sent, end
        rows, readings = ROWS[start:end], in_long_form(ROWS[start:end])
        cuts = [len(SENSORS) * row - 2 * (0 < row < len(ROWS)) for row in (start, end)]
        shifted = pd.DataFrame(in_long_form(ROWS)[slice(*cuts)])
        service.post("http-wide", rows)
        table = {"content": shifted.to_csv(index=False), "headers": {"Content-Type": "text/csv"}}
        service.client.post(path_of("http-long", "rows"), **table).raise_for_status()
        shifted.to_csv(self.folder / f"files-long/{start}.csv", index=False)
        log = self.folder / "files-wide/log.csv"
        pd.DataFrame(rows).to_csv(log, index=False, mode="a", header=not start)
        with closing(sqlite3.connect(self.folder / "plant.db")) as db, db:
            db.executemany("insert into long values (:time, :tag, :value)", readings)
        values = [("sql-wide", *row.values()) for row in rows]
        self.postgres.execute("insert into wide values (%s, %s, %s, %s, %s, %s)", values)
        messages = [("site/wide/mqtt-wide", json.dumps(row)) for row in rows]
        messages += [(f"site/long/mqtt-long/{each['tag']}", json.dumps(each)) for each in readings]
        self.broker.publish(messages)


def statuses(service):
    return [source["status"] for source in service.get("/api/site")["sources"]][:7]


@pytest.fixture(scope="module")
def site(start_shared_service, broker, postgres, tmp_path_factory):
    plant, port = Plant(broker, postgres, tmp_path_factory.mktemp("plant")), free_port()
    places = {"broker": broker.url, "postgres": postgres.url, "folder": plant.folder}
    with webhook(port) as messages, ThreadPoolExecutor(1) as pool:
        settings = SETTINGS.format(receiver=port, login=LOGIN, closed=free_port(), **places)
        service = start_shared_service(settings)
        service.wait_for(lambda: statuses(service) == ["up"] * 5 + ["down"] * 2)
        service.wait_for(lambda: len(messages) == 2)
        plant.send(service, 400)
        restart = pool.submit(broker.restart)
        postgres.restart()
        restart.result()
        plant.send(service, 730)
        service.wait_for(lambda: statuses(service)[:5] == ["up"] * 5)
        plant.send(service, 1000)
        service.kill()
        plant.send(service.start(), len(ROWS))

        def is_through(name):
            asset = service.asset(name)
            is_scored = asset and asset["status"] != "training" and not asset["waiting"]
            return is_scored and asset["rows"]["read"] >= len(ROWS)

        service.wait_for(lambda: all(map(is_through, ASSETS)))
        yield service, messages


def test_every_source_gives_the_events_of_the_command(site):
    service, expected = site[0], events_of_the_command(ROWS)
    assert [event["state"] for event in expected] == ["ended"] * 2
    assert {name: essentials(service.events(name)) for name in ASSETS} == dict.fromkeys(
        ASSETS, expected
    )


def test_no_row_is_lost_or_doubled(site):
    for asset in site[0].get("/api/assets"):
        counts = [asset["rows"][name] for name in ("read", "trained", "scored")]
        assert counts == [len(ROWS), 500, len(ROWS) - 500], asset


def test_a_source_that_stays_down_is_alerted_once(site):
    about_sources = [title for title in titles(site[1]) if "source" in title]
    assert len(about_sources) == len(set(about_sources)) == 2
    assert all(title.endswith("source is down") for title in about_sources)


def test_no_password_gets_out(site):
    service, messages = site
    texts = [service.client.get(path).text for path in ("/", "/api/site", "/metrics")]
    texts += [service.log, repr(messages)]
    texts += [
        path.read_text("latin-1") for path in (service.folder / "data").rglob("*") if path.is_file()
    ]
    assert sum("Cannot connect to the broker" in text for text in texts) >= 4
    assert not any("lullaby" in text for text in texts)
