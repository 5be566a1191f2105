"""Which steps of an event reach the events file, and which reach people."""

import json
from pathlib import Path

import numpy as np
import pytest

from akpca._monitor.events import Event, EventTransition
from akpca._pipeline.job import Job
from akpca._pipeline.outbox import Outbox
from tests.pipeline.nights import FILES, export, lines
from tests.receivers import free_port, titles, webhook

LIFE = "alerted low, reminded low, worsened medium, reminded medium, worsened high, ended high"


def tell(life, withheld, kind="alarm", **settings):
    """The states of the lines, and each message's news and severity."""
    steps = [part.split() for part in life.split(", ")]
    transitions = [
        EventTransition(step, 9, Event(kind, 0, 9, 2.0, 5, severity=severity), step == "ended")
        for step, severity in steps
    ]
    job = Job(**{"writes_events": True, "notifies": True} | settings)
    outbox = Outbox.of(transitions, job, None, "pump", withheld)
    news = [f"{each.title.split(maxsplit=2)[2]} {each.severity}" for each in outbox.messages]
    return [json.loads(line)["state"] for line in outbox.lines], ", ".join(news)


@pytest.mark.parametrize(
    ("least", "news"),
    [
        ("low", "started low, goes on low, worsened medium, goes on medium, worsened high"),
        ("medium", "started medium, goes on medium, worsened high"),
        ("high", "started high"),
    ],
)
def test_people_hear_of_an_event_from_when_it_is_severe_enough(least, news):
    withheld = []
    assert tell(LIFE, withheld, notify_from=least) == (["started", "ended"], f"{news}, ended high")
    assert withheld == []


def test_a_change_of_the_filter_parts_no_start_from_its_end():
    for first, last, news in ("low", "high", "ended low"), ("high", "low", ""):
        withheld = []
        tell("alerted low", withheld, notify_from=first)
        assert (tell("ended low", withheld, notify_from=last)[1], withheld) == (news, [])


def test_an_event_from_a_run_without_receivers_starts_at_its_next_step():
    withheld = []
    tell("alerted high", withheld, notifies=False)
    assert tell("reminded high, ended high", withheld)[1] == "started high, ended high"


def test_an_escalation_leaves_its_worsening_to_its_alarm():
    life = "alerted low, worsened high, ended high"
    assert tell(life, [], "escalation")[1] == "started low, ended high"
    assert tell(life, [], "escalation", notify_from="high")[1] == "started high, ended high"


def test_a_fault_that_grows_from_night_to_night(akpca, plant, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)
    plant.loc[700:749, "flow"] -= 60
    plant.loc[600:849, "pressure"] += np.where(np.arange(250) < 50, 0.4, 8)
    export(a=plant[:640], b=plant[:700], c=plant)
    with webhook(port := free_port()) as taken:
        flags = *FILES, "--notify", f"json://127.0.0.1:{port}", "--notify-from", "high"
        akpca("monitor", "a", *flags, "--remind", "90min")
        [started] = map(json.loads, lines("events"))
        assert (started["severity"] != "high", taken) == (True, [])
        said = [akpca("monitor", name, *flags).err for name in "bc"]
    of_alarm = [each for each in taken if "alarm" in each.json["title"]]
    news = [title.removeprefix("state: alarm ") for title in titles(of_alarm)]
    assert news == ["started", "goes on", "goes on", "ended"]
    assert all("high severity" in each.json["message"] for each in taken)
    assert "has lasted 1.5" in of_alarm[1].json["message"]
    assert "(ongoing): high severity, alarm" in said[0]
    written = [json.loads(line) for line in Path("events").read_text().splitlines()]
    own = [(each["state"], each["severity"]) for each in written if each["id"] == started["id"]]
    assert own == [("started", started["severity"]), ("ended", "high")]
