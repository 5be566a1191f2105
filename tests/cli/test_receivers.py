"""The command with real receivers."""

import email
import re
import threading
import time
from pathlib import Path

import pandas as pd
import pytest

from akpca._pipeline.sinks import notifications
from tests.receivers import (
    eventually,
    fetch,
    free_port,
    mail_server,
    titles,
    webhook,
)

ONE_OR_FLEET = pytest.mark.parametrize(
    "flags", [[], ["--by", "asset", "--jobs", 1]], ids=["one", "fleet"]
)


@pytest.fixture(autouse=True)
def _direct_and_brisk(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(notifications, "_CLOSING_RETRIES", 0.5)


def test_a_webhook_and_a_mailbox_are_told_in_words(akpca, plant, monkeypatch):
    plant.rename(columns={"flow": "<b>"}).to_csv("plant.csv", index=False)
    web, smtp = free_port(), free_port()
    mail = f"mailto://127.0.0.1:{smtp}?from=akpca@example.com&to=shift@example.com&mode=insecure"
    monkeypatch.setenv("AKPCA_NOTIFY", f"json://127.0.0.1:{web} {mail}")
    with webhook(web) as received, mail_server(smtp) as envelopes:
        assert akpca("monitor", "plant.csv", "--state", "pump.npz").code == 0
    mails = [email.message_from_bytes(each.content) for each in envelopes]
    expected = ["pump: alarm started", "pump: alarm ended"]
    assert titles(received) == [each["Subject"] for each in mails] == expected
    assert [each.json["type"] for each in received] == ["failure", "success"]
    words = received[0].json["message"]
    assert re.search(r"since 2024-03-01T11:40:00: .*<b> read \S+ \(expected", words)
    assert mails[0].get_content_type() == "text/plain"
    assert b"<b> read" in mails[0].get_payload(decode=True)


@ONE_OR_FLEET
def test_a_receiver_that_was_down_is_told_in_the_next_run(akpca, plant, monkeypatch, flags):
    plant.assign(asset="p1").to_csv("plant.csv", index=False)
    monkeypatch.setenv("TOKEN", "hunter2")
    up, down = free_port(), free_port()
    urls = [f"--notify=json://me:${{TOKEN}}@127.0.0.1:{port}" for port in (up, down)]
    command = "monitor", "plant.csv", "--state", "s", "--report", "r.html", *urls, *flags
    with webhook(up) as first:
        outcome = akpca(*command)
        assert (outcome.code, len(first)) == (0, 2)
        assert "2 messages not delivered. The next run tries again." in outcome.err
        files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
        assert not any(b"hunter2" in data for data in [*files, outcome.err.encode()])
        with webhook(down) as second:
            akpca(*command)
            akpca(*command)
    assert [each.json for each in first] == [each.json for each in second]


@ONE_OR_FLEET
def test_a_receiver_that_hangs_delays_no_row_and_a_kill_loses_no_message(
    akpca, spawn, plant, flags
):
    plant = plant.assign(asset="p1")
    plant.to_csv("plant.csv", index=False)
    plant[:690].to_csv("normal.csv", index=False)
    assert akpca("monitor", "normal.csv", "--state", "s", *flags).code == 0
    port, is_called, release = free_port(), threading.Event(), threading.Event()
    command = "monitor", "--state", "s", "--notify", f"json://127.0.0.1:{port}?rto=600", *flags

    def hang(request):
        is_called.set()
        release.wait()

    with webhook(port, hang):
        process = spawn(*command)
        for part, has_header in (plant[690:730], True), (plant[730:740], False):
            process.stdin.write(part.to_csv(index=False, header=has_header))
            process.stdin.flush()
            assert all(process.stdout.readline() for _ in range(len(part) + has_header))
            assert is_called.wait(60)
        process.kill()
        process.wait()
        release.set()
    with webhook(port) as received:
        assert akpca(*command, "plant.csv").code == 0
    assert [title.split(": ")[1] for title in titles(received)] == ["alarm started", "alarm ended"]


def test_bad_input_on_a_pipe_does_not_cut_off_the_alerts_before_it(akpca, spawn, plant):
    def slowly(request):
        time.sleep(0.5)
        return 200

    with webhook(port := free_port(), slowly) as received:
        flags = "--state", "s", "--notify", f"json://127.0.0.1:{port}"
        process = spawn("monitor", "--train", 600, *flags)
        process.stdin.write(plant.to_csv(index=False))
        process.stdin.flush()
        assert all(process.stdout.readline() for _ in range(200))
        assert "longer than the limit" in process.communicate("x" * 5_000_000)[1]
        assert len(received) == 2
        akpca("monitor", "plant.csv", *flags)
    assert titles(received) == ["s: alarm started", "s: alarm ended"]


def test_metrics_count_training_rows_and_take_times_in_the_machines_zone(spawn, plant, monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    process = spawn("monitor", "--train", 600, "--metrics-port", port := free_port())
    process.stdin.write(plant[:700].to_csv(index=False))
    process.stdin.flush()
    eventually(lambda: "akpca_rows_total 700.0" in fetch(port))
    [stamp] = re.findall(r"^akpca_last_row_timestamp_seconds (.*)", fetch(port), re.M)
    assert float(stamp) == pd.Timestamp(f"{plant.time[699]}+09:00").timestamp()


def test_an_asset_that_has_no_rows_tonight_still_gets_its_messages_out(akpca, plant):
    plant.assign(asset="p1").to_csv("first.csv", index=False)
    plant[:650].assign(asset="p2").to_csv("second.csv", index=False)
    port = free_port()
    flags = "--state", "s", "--by", "asset", "--jobs", 1, "--notify", f"json://127.0.0.1:{port}"
    akpca("monitor", "first.csv", *flags)
    with webhook(port) as received:
        akpca("monitor", "second.csv", *flags)
    assert titles(received) == ["p1: alarm started", "p1: alarm ended"]


def test_a_bad_address_is_refused_and_not_repeated(akpca, plant):
    outcome = akpca("monitor", "plant.csv", "--notify", "pigeon://hunter2@loft")
    outcome.assert_refused("none that Apprise knows", "--notify")
    assert "hunter2" not in outcome.err
    akpca("monitor", "plant.csv", "--notify", "json://${UNSET_HOST}").assert_refused("not set")
    akpca("monitor", "plant.csv", "--metrics-port", "all").assert_refused("--metrics-port takes")
