"""Whatever the service has confirmed outlasts a crash, a full disk and an upgrade."""

import json
import lzma
import resource
import threading
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from tests.receivers import free_port, titles, webhook
from tests.service.rows import essentials, events_of_the_command, faulty_rows
from tests.service.running import Running, path_of

FIXTURE = Path(__file__).parents[1] / "fixtures" / "store-format-1.db.xz"


class Client:
    """It goes on from the last thing that was confirmed, and sends nothing confirmed again."""

    def __init__(self, service, rows):
        self.service, self.rows, self.n_confirmed, self.notes = service, rows, 0, {}

    def work(self, stop):
        with suppress(httpx.TransportError):
            while self.n_confirmed < stop:
                self.service.post("pump", self.rows[self.n_confirmed : self.n_confirmed + 10])
                self.n_confirmed += 10
                for event in self.service.events("pump"):
                    if event["id"] not in self.notes:
                        note = {"note": f"after {self.n_confirmed}"}
                        self.service.answer("pump", "events", event["id"], "note", body=note)
                        self.notes[event["id"]] = note["note"]


@pytest.mark.parametrize("n_kills", [2, pytest.param(100, marks=pytest.mark.slow)])
def test_kill_9_loses_and_doubles_nothing(start_service, n_kills):
    random, port = np.random.default_rng(0), free_port()
    rows = faulty_rows(1300 + 200 * n_kills)
    with webhook(port) as told:
        service = start_service(f'[defaults]\nnotify = ["json://127.0.0.1:{port}"]')
        client = Client(service, rows)
        client.work(800)
        service.settled("pump")
        for _ in range(n_kills):
            thread = threading.Thread(target=client.work, args=(client.n_confirmed + 200,))
            thread.start()
            time.sleep(random.uniform(0, 0.3))
            service.kill()
            thread.join()
            service.start()
            notes = {event["id"]: event["note"] for event in service.events("pump")}
            assert client.notes.items() <= notes.items()
        client.work(len(rows))
        counts, expected = service.settled("pump")["rows"], events_of_the_command(rows)
        assert (counts["trained"], counts["scored"]) == (500, len(rows) - 500)
        assert essentials(service.events("pump")) == expected
        service.stop()
    # A message that was on its way at the moment of a kill comes again.
    starts = [each.json["message"] for each in told if each.json["title"].endswith("started")]
    assert len(expected) == len(set(starts)) >= len(starts) - n_kills


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_marks_are_replayed_and_a_lost_worker_is_replaced(start_service):
    rows, service = faulty_rows(1300), start_service(is_afresh=True)
    for name in "steady", "shaken":
        service.feed(name, rows[:730])
        event = service.events(name)[0]["id"]
        service.answer(name, "events", event, "mark", body={"verdict": "normal", "note": "fine"})
    steady = service.feed("steady", rows[730:])
    for child in psutil.Process(service.pid).children():
        for worker in child.children():
            worker.kill()
    service.feed("shaken", rows[730:900])
    workers = psutil.Process(service.pid).children(recursive=True)
    service.kill()
    service.wait_for(lambda: not any(map(is_alive, workers)))
    service.is_afresh = False
    assert service.start().feed("shaken", rows[900:])["rows"] == steady["rows"]
    events = [[each | {"asset": ""} for each in service.events(n)] for n in ("steady", "shaken")]
    assert events[0] == events[1]
    assert events[0][-1]["mark"] == "normal"
    assert service.get(path_of("steady", "series")) == service.get(path_of("shaken", "series"))


def test_a_replay_under_other_settings_overwrites_no_event_and_leaves_none_open(start_service):
    rows, port = faulty_rows(1600), free_port()
    settings = f'events = "events.jsonl"\n[defaults]\nnotify = ["json://127.0.0.1:{port}"]\n'
    with webhook(port) as told:
        service = start_service(settings)
        service.feed("pump", rows[:500])
        service.feed("pump", rows[500:1130])
        before = service.events("pump")
        service.kill()
        service.configure(settings + 'running = "current - flow / 4 < 7"')
        service.start().feed("pump", rows[1130:])
        closing = f"event {before[0]['id']}, {before[0]['severity']} severity, ended at"
        service.wait_for(lambda: any(closing in str(request) for request in told))
    lines = map(json.loads, (service.folder / "events.jsonl").read_text().splitlines())
    started, ended = (line for line in lines if line["id"] == before[0]["id"])
    assert (ended["state"], list(ended)) == ("ended", list(started))
    *later, second, first = service.events("pump")
    assert (before[0]["state"], second["state"], second["id"]) == (
        "started",
        "ended",
        before[0]["id"],
    )
    assert first == before[1]
    assert [event["variables"][0]["name"] for event in later] == ["head"]


def test_an_event_that_only_the_replay_finds_is_told(start_service):
    rows, port = faulty_rows(1300), free_port()
    settings = f'[defaults]\nnotify = ["json://127.0.0.1:{port}"]\n'
    with webhook(port) as told:
        service = start_service(settings + 'min_duration = "30d"')
        service.feed("pump", rows[:500])
        service.feed("pump", rows[500:1130])
        assert not service.events("pump")
        service.kill()
        service.configure(settings + "min_duration = 0")
        service.start().feed("pump", rows[1130:1132])
        service.wait_for(lambda: any("alarm started" in str(request) for request in told))
    assert service.events("pump")[0]["state"] == "started"


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Linux can limit a running process")
def test_on_a_full_disk_rows_are_refused_and_none_that_was_taken_is_lost(start_service):
    rows, port = faulty_rows(1300), free_port()
    with webhook(port) as told:
        service = start_service(f'[defaults]\nnotify = ["json://127.0.0.1:{port}"]')
        service.feed("pump", rows[:650])
        size = (service.folder / "data" / "akpca.db-wal").stat().st_size
        resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (size + 100_000, -1))
        n_taken = 650
        while (
            reply := service.client.post(path_of("pump", "rows"), json=rows[n_taken:][:50])
        ).is_success:
            n_taken += 50
        assert (reply.status_code, n_taken < 1200) == (503, True)
        assert "Make room" in reply.text
        assert service.client.get("/healthz").status_code == 503
        service.wait_for(lambda: "akpca: rows cannot be stored" in titles(told))

        resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (-1, -1))
        service.wait_for(lambda: service.client.get("/healthz").is_success)
        assert service.feed("pump", rows[n_taken:])["rows"]["scored"] == 800
        assert essentials(service.events("pump")) == events_of_the_command(rows)
        service.stop()
    assert titles(told).count("pump: alarm started") == 2


def test_a_store_of_format_1_opens_whole_and_goes_on(tmp_path):
    """It was killed after row 1,130, with a mark, a note and rows that only its journal has."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "akpca.db").write_bytes(lzma.decompress(FIXTURE.read_bytes()))
    rows, service = faulty_rows(1700), Running(tmp_path).start()
    try:
        assert service.asset("young")["rows"]["trained"] == 100
        counts = service.feed("pump", rows[1100:])["rows"]
        assert (counts["trained"], counts["scored"], counts["seen"]) == (500, 1200, 30)
        events = service.events("pump")[::-1]
        assert [each["variables"][0]["name"] for each in events] == ["bearing", "current", "head"]
        assert [(each["mark"], each["note"]) for each in events[:2]] == [
            ("fault", "worn"),
            (None, "seen"),
        ]
        assert len(service.get(path_of("pump", "series"), points=4000)["times"]) == 1700
    finally:
        service.kill()
