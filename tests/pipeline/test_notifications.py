import base64
import email
import io
import itertools
import logging
import random
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import reduce
from urllib.parse import unquote

import pytest
import requests
from apprise import URLBase
from apprise.plugins import jira, opsgenie

from akpca._base.notes import InputError
from akpca._monitor.events import Event, EventTransition
from akpca._pipeline.job import Job
from akpca._pipeline.message import Message, message_for
from akpca._pipeline.outbox import Outbox
from akpca._pipeline.sinks import notifications
from akpca._pipeline.sinks.notifications import Notifier
from tests.receivers import eventually, free_port, mail_server, titles, webhook


@pytest.fixture(autouse=True)
def _direct_and_brisk(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
    monkeypatch.setattr(notifications, "_FIRST_PAUSE", 0.002)
    monkeypatch.setattr(notifications, "_LONGEST_CLOSING_PAUSE", 0.02)
    monkeypatch.setattr(notifications, "_CLOSING_RETRIES", 0.5)


@pytest.fixture
def port(monkeypatch):
    """On loopback, where every request goes, whatever its address."""
    port, request = free_port(), requests.Session.request

    def to_the_mock(session, method, url, **settings):
        return request(session, method, f"http://127.0.0.1:{port}", **settings)

    monkeypatch.setattr(requests.Session, "request", to_the_mock)
    return port


def messages(*names):
    return [Message(str(name), f"about {name}", True, str(name)) for name in names]


def run(urls, posted):
    """One run. Return what is left for the next, and the warnings."""
    notes = []
    notifier = Notifier(urls, notes.append)
    notifier.post("pump", posted)
    assert notifier.close() == len(notifier.undelivered("pump"))
    return notifier.undelivered("pump"), [note.worded() for note in notes]


def hook(port):
    return f"json://127.0.0.1:{port}"


def test_the_words_of_a_message():
    event = Event(
        "alarm", 7, 9, 4.25, 8, id=3, variables=("flow",), contributions=(1.0,), actual=(80.0,)
    )
    event = replace(event, expected=(20.0,))
    start = message_for(event, "started", "<b>\n")
    assert start.title == "_b__: alarm started"
    assert start.body.startswith(
        "<b>\\n, event 3, low severity, since row 7: alarm, peak 4.2 times"
    )
    dated = replace(event, start_time=datetime(2024, 3, 1, 8), end_time=datetime(2024, 3, 1, 10))
    end = message_for(dated, "ended", "<b>\n")
    assert "ended at 2024-03-01T10:00:00, after 2 h from 2024-03-01T08:00:00" in end.body
    assert (start.is_start, end.is_start, end.key) == (True, False, start.key)
    assert message_for(event, "started", "other").key != start.key
    reminder = message_for(replace(dated, trend="rising", severity="high"), "goes on", "<b>\n")
    assert "high severity, has lasted 2 h from 2024-03-01T08:00:00 and is rising: " in reminder.body
    assert (reminder.is_start, reminder.key, reminder.severity) == (True, start.key, "high")
    assert "; flow read 80" in start.body
    assert "; at first, flow read 80" in reminder.body
    escalation = message_for(replace(dated, kind="escalation"), "ended", "pump")
    assert escalation.body.endswith("may last until its alarm ends.")
    stuck = replace(dated, kind="sensor", actual=(32767.0,), end_time=datetime(2024, 3, 4, 10))
    assert message_for(stuck, "goes on", "pump").body.endswith(
        "3.1 days from 2024-03-01T08:00:00: flow is frozen at 32767 (expected 20)."
    )


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_receivers_that_fail_hang_or_are_down_get_every_message_in_order(seed):
    plan = random.Random(seed)

    def moody(dice):
        def answer(request):
            mood = dice.choice([200, 200, 200, 503, 500, 429, 400, None, "hang"])
            if mood == "hang":
                time.sleep(0.3)
                return None
            return mood

        return answer

    ports = [free_port() for _ in range(3)]
    urls = [hook(port) for port in ports]
    answers = {port: moody(random.Random(plan.random())) for port in ports}
    received = {port: [] for port in ports}
    left, n_posted = (), 0
    for night in range(30):
        is_busy = night < 3
        if not is_busy and not left:
            break
        with ExitStack() as stack:
            up = [port for port in ports if not is_busy or plan.random() < 0.6]
            taken = {port: stack.enter_context(webhook(port, answers[port])) for port in up}
            fresh = messages(*range(n_posted, n_posted + 3)) if is_busy else []
            n_posted += len(fresh)
            left, _ = run(plan.sample(urls, len(urls)), [*left, *fresh])
        for port in up:
            received[port] += titles(taken[port])
    assert not left
    assert list(received.values()) == [[str(i) for i in range(9)]] * 3


def test_a_receiver_that_fails_now_and_then_hears_the_start_first():
    statuses = itertools.cycle([503, 503, 200, 503])
    with webhook(port := free_port(), lambda _: next(statuses)) as taken:
        start, end = messages("start", "end")
        left, warnings = run([hook(port)], [start, replace(end, is_start=False)])
    assert (left, titles(taken)) == ((), ["start", "end"])
    assert [request.json["type"] for request in taken] == ["failure", "success"]
    assert warnings == ["Receiver 1 (JSON) did not take a message (HTTP 503). Trying again."] * 2


def test_a_request_that_is_never_answered_is_made_again():
    is_first, release = iter([True]), threading.Event()

    def hang_once(request):
        return release.wait() and None if next(is_first, False) else 200

    with webhook(port := free_port(), hang_once) as taken:
        notifier = Notifier([f"{hook(port)}?rto=0.3"], lambda note: None)
        notifier.post("pump", messages("a"))
        assert titles(eventually(lambda: taken))[0] == "a"
        release.set()
        notifier.close()


def test_retries_go_on_while_a_run_does():
    port, notes = free_port(), []
    notifier = Notifier([hook(port)], notes.append)
    notifier.post("pump", messages("a"))
    eventually(lambda: notes)
    assert (notifier.take_changed(), notifier.take_changed()) == ({"pump"}, set())
    with webhook(port) as taken:
        assert eventually(notifier.take_changed) == {"pump"}
    assert (notifier.undelivered("pump"), titles(taken), notifier.close()) == ((), ["a"], 0)


def test_a_slow_receiver_gets_no_copy_and_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(URLBase, "socket_read_timeout", 1.0)  # Apprise's own, which we override

    def slowly(request):
        time.sleep(URLBase.socket_read_timeout + 0.3)
        return 200

    with webhook(slow := free_port(), slowly) as late, webhook(quick := free_port()) as early:
        notifier = Notifier([f"{hook(slow)},{hook(quick)}"], pytest.fail)
        notifier.post("pump", messages("a"))
        eventually(lambda: early)
        assert not late
        assert notifier.close() == 0
    assert titles(late) == titles(early) == ["a"]


def test_a_receiver_that_hangs_does_not_hang_the_exit():
    script = """if True:
        import sys
        from akpca._pipeline.message import Message
        from akpca._pipeline.sinks import notifications
        notifications._CLOSING_WAIT = 0.5
        notifier = notifications.Notifier(sys.argv[1:], print)
        notifier.post("pump", [Message("a", "b", True, "c")])
        print(notifier.close())
    """
    release = threading.Event()
    with webhook(port := free_port(), lambda _: release.wait() and None):
        try:
            command = [sys.executable, "-c", script, f"{hook(port)}?rto=600"]
            assert subprocess.check_output(command, text=True, timeout=50) == "1\n"
        finally:
            release.set()


def test_a_full_mailbox_gives_the_other_recipients_no_copies():
    port = free_port()
    people = "to=a@example.com,b@example.com&cc=c@example.com&bcc=d@example.com"
    url = f"mailto://127.0.0.1:{port}?from=akpca@example.com&mode=insecure&{people}"
    with mail_server(port, {"a@example.com"}) as first:
        left, warnings = run([url], messages(1, 2))
    with mail_server(port) as second:
        assert run([url], left) == ((), [])

    def subjects(envelopes):
        mails = [(each.rcpt_tos, email.message_from_bytes(each.content)) for each in envelopes]
        return {
            name: "".join(mail["Subject"] for to, mail in mails if f"{name}@example.com" in to)
            for name in "abcd"
        }

    assert subjects(first) == {"a": "", "b": "12", "c": "12", "d": "12"}
    assert subjects(second) == {"a": "12", "b": "", "c": "", "d": ""}
    assert warnings == ["Recipient 1 of receiver 1 (E-Mail) did not take a message. Trying again."]


def test_each_topic_of_one_address_has_its_own_queue():
    def all_but_day(request):
        return 503 if request.json["topic"] == "day" else 200

    url = f"ntfy://127.0.0.1:{(port := free_port())}/day/night?mode=private"
    with webhook(port, all_but_day) as first:
        left, _ = run([url], messages(1, 2))
    with webhook(port) as second:
        run([url], left)
    sent = [(each.json["topic"], each.json["title"]) for each in first + second]
    assert sent == [("night", "1"), ("night", "2"), ("day", "1"), ("day", "2")]


def test_messages_that_a_receiver_can_never_take_do_not_block_it():
    with webhook(port := free_port(), lambda r: 400 if "bad" in r.json["title"] else 200) as taken:
        left, warnings = run([hook(port)], messages("bad 1", "bad 2", "good"))
    assert (left, titles(taken)) == ((), ["good"])
    assert warnings[1:] == [
        f"Receiver 1 (JSON) refuses this message (HTTP 400): about bad {i}" for i in (1, 2)
    ]


def test_a_receiver_that_refuses_everything_loses_nothing():
    with webhook(port := free_port(), lambda _: 400):
        assert run([hook(port)], messages(1, 2))[0] == tuple(messages(1, 2))


@pytest.mark.parametrize("scheme", ["opsgenie", "jira"])
def test_an_alert_is_closed_by_a_later_run(scheme, monkeypatch):
    port, alerts = free_port(), {}
    for endpoints in opsgenie.OPSGENIE_API_LOOKUP, jira.JIRA_API_LOOKUP:
        for region in endpoints:
            monkeypatch.setitem(endpoints, region, f"http://127.0.0.1:{port}/v2/alerts")

    def api(request):
        if request.headers["Authorization"] != "GenieKey key":
            return 401
        if request.path == "/v2/alerts":
            alerts.setdefault(request.json["alias"], request.json)
            return 202
        alias = request.path.removeprefix("/v2/alerts/").removesuffix("/close?identifierType=alias")
        return 202 if alerts.pop(alias, None) else 404

    urls = [f"{scheme}://key/@ann/@bob"]
    starts = messages("first", "second")
    end = replace(starts[0], title="over", body="it is over", is_start=False)
    with webhook(port, api):
        assert run(urls, starts) == ((), [])
        assert [len(alert["responders"]) for alert in alerts.values()] == [2, 2]
        assert run(urls, [end, end]) == ((), [])  # twice, as after a crash
        assert [alert["message"] for alert in alerts.values()] == ["second"]
        assert run([f"{scheme}://wrong"], [end])[0] == (end,)


@pytest.mark.parametrize(
    ("url", "field"),
    [
        ("pagerduty://integration@key", "dedup_key"),
        ("splunk://route@key", "entity_id"),
        ("signl4://secret", "X-S4-ExternalID"),
        ("pagertree://int_abcdefg1234", "id"),
    ],
)
def test_a_pager_knows_each_event_as_one_incident(url, field, port):
    first, second = (Message("started", "words", True, key) for key in "ab")
    with webhook(port) as taken:
        run([url], [first, second])
        run([url], [Message("ended", "other words", False, "a")])
    opened, other, closed = (each.json[field] for each in taken)
    assert opened == closed != other


@pytest.mark.parametrize(
    ("url", "path", "values"),
    [
        ("pagerduty://integration@key", "payload severity", "warning error critical"),
        ("pagerduty://integration@key?severity=info", "payload severity", "info info info"),
        ("opsgenie://key", "priority", "P3 P2 P1"),
        ("jira://key", "priority", "P3 P2 P1"),
        ("pagertree://int_abcdefg1234", "urgency", "low medium high"),
        ("ilert://abcdefg1234", "priority", "LOW HIGH HIGH"),
        ("squadcast://abcdefg1234", "priority", "P3 P2 P1"),
        ("opsimate://token@127.0.0.1", "severity", "warning warning critical"),
        (
            "firehydrant://abcdefg1234",
            "annotations signals.firehydrant.com/notification-priority",
            "LOW MEDIUM HIGH",
        ),
    ],
)
def test_a_pager_gets_the_severity_on_its_own_scale(url, path, values, port):
    posted = [Message("t", "words", True, "a", severity=each) for each in ("low", "medium", "high")]
    with webhook(port) as taken:
        assert run([url], posted) == ((), [])
    assert [reduce(dict.get, path.split(), each.json) for each in taken] == values.split()


def test_a_rise_that_only_confirms_an_alert_reaches_pagers_alone(port):
    event = Event("alarm", 0, 4, 50.0, 0, announced_at=0, severity="high")
    rises = [EventTransition("worsened", row, event, severity_before="medium") for row in (4, 99)]
    early, late = Outbox.of(rises, Job(notifies=True), None, "pump", []).messages
    for url, count in ("pagerduty://integration@key", 2), (hook(port), 1):
        with webhook(port) as taken:
            assert run([url], [early, late]) == ((), [])
        assert len(taken) == count


def test_an_invalid_mailbox_is_not_dropped_in_silence():
    url = f"mailto://127.0.0.1:{free_port()}/a@example.com/bob?from=akpca@example.com"
    assert "has an invalid recipient" in run([url], [])[1][0]


@pytest.mark.parametrize("secret", ["a#b", "a/b", "a@b", "a:b?c&d", "50%41 +x", "x json://y", "ü"])
def test_a_secret_arrives_as_it_is(secret, monkeypatch):
    monkeypatch.setenv("SECRET", secret)
    monkeypatch.setenv("PLAIN", "a&b#c")
    with webhook(port := free_port()) as taken:
        run([f"json://me:${{SECRET}}@127.0.0.1:{port}/?:key=${{PLAIN}}"], messages("a"))
    [request] = taken
    login = base64.b64decode(request.headers["Authorization"].split()[1])
    assert (login.decode("latin-1"), request.json["key"]) == (f"me:{secret}", "a&b#c")


@pytest.mark.parametrize(
    ("url", "value"),
    [
        ("${PART}", "json://{host}/a/b%23c"),
        ("json://${PART}/a/b%23c", "{host}"),
        ("json://{host}/${PART}", "a/b#c"),
    ],
)
def test_a_variable_may_hold_any_part_of_an_address(url, value, monkeypatch):
    host = f"127.0.0.1:{(port := free_port())}"
    monkeypatch.setenv("PART", value.replace("{host}", host))
    with webhook(port) as taken:
        run([url.replace("{host}", host)], messages("a"))
    assert [unquote(request.path) for request in taken] == ["/a/b#c"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("pigeon://hunter2@loft", "Address 2 is none"),
        ("", "Address 2 is none"),
        ("json://me:hunter2@${UNSET_HOST}", "UNSET_HOST}, which is not set"),
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(url, cause, monkeypatch):
    log = io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    with pytest.raises(InputError, match=cause) as refusal:
        Notifier([hook(free_port()), url], pytest.fail)
    assert "hunter2" not in f"{refusal.value} {log.getvalue()}"


def test_what_is_saved_does_not_depend_on_a_password():
    with webhook(port := free_port()):
        saved = [
            run([f"json://me:{password}@127.0.0.1:{port}", hook(free_port())], messages("a"))[0]
            for password in ("hunter2", "other")
        ]
    assert saved[0] == saved[1]
    assert len(saved[0][0].reached) == 1


def test_a_message_from_format_2_goes_to_those_who_lack_it():
    with webhook(one := free_port()) as first, webhook(two := free_port()) as second:
        assert run([hook(one), hook(two)], [Message("a", "b", True, "", ("0",))]) == ((), [])
    assert (titles(first), titles(second)) == ([], ["a"])


def test_the_oldest_messages_are_dropped_with_a_warning():
    left, warnings = run([hook(free_port())], messages(*range(1002)))
    assert left == tuple(messages(*range(2, 1002)))
    assert "Dropped the oldest 2 undelivered messages." in warnings


def test_a_fleet_needs_one_thread_for_each_recipient():
    before = set(threading.enumerate())
    notifier = Notifier([hook(free_port()), hook(free_port())], lambda note: None)
    for asset in range(5000):
        notifier.post(str(asset), messages(asset))
    assert len(set(threading.enumerate()) - before) == 2
    assert notifier.undelivered("17") == tuple(messages(17))
    assert notifier.close() == 5000
