"""Real receivers, brokers and scrapers, each started here on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Message
from akpca._cli.gauges import Gauges, Progress

from akpca._cli import notify
from benchmarks.operations import history
from tests.cli.test_pipes import converse

MANUAL = Path(__file__).parents[2] / "docs/operations.md"


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(attempt):
    for _ in range(900):
        with suppress(OSError):
            if result := attempt():
                return result
        time.sleep(0.1)
    pytest.fail("it never came")


def fetch(port, path):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=5) as reply:
        return reply.read().decode()


@contextmanager
def running(*command, **streams):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def webhook(port, is_open=None, refused="nothing"):
    """It hangs until `is_open` is set, and then drops what it has hung on."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if is_open and not is_open.is_set():
                is_open.wait()
                return
            is_taken = refused.encode() not in body
            received.extend([json.loads(body)] * is_taken)
            self.send_response(200 if is_taken else 400)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield received
        finally:
            if is_open:
                is_open.set()
            server.shutdown()


def test_a_webhook_and_a_mailbox_are_told_in_words(akpca, plant, monkeypatch):
    class Mailbox(Message):
        def handle_message(self, message):
            mails.append(message)

    plant.rename(columns={"flow": "<b>"}).to_csv("plant.csv", index=False)
    mails, web, smtp = [], free_port(), free_port()
    mail = f"mailto://127.0.0.1:{smtp}?from=akpca@example.com&to=shift@example.com&mode=insecure"
    monkeypatch.setenv("AKPCA_NOTIFY", f"json://127.0.0.1:{web} {mail}")
    server = Controller(Mailbox(), hostname="127.0.0.1", port=smtp)
    server.start()
    with webhook(web) as received:
        assert akpca("monitor", "plant.csv", "--state", "pump.npz").code == 0
    server.stop()
    titles = ["pump: alarm started", "pump: alarm ended"]
    assert [each["title"] for each in received] == [each["Subject"] for each in mails] == titles
    assert re.search(
        r"since 2024-03-01T11:40:00: .*<b> read \S+ \(expected", received[0]["message"]
    )
    assert mails[0].get_content_type() == "text/plain"
    assert b"<b> read" in mails[0].get_payload(decode=True)


@pytest.mark.parametrize("flags", [[], ["--by", "asset", "--jobs", 1]], ids=["one", "fleet"])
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
    assert first == second


def test_a_receiver_that_hangs_delays_no_row(spawn, plant):
    port, is_open = free_port(), threading.Event()
    with webhook(port, is_open) as received:
        process = spawn("monitor", "--train", 690, "--notify", f"json://127.0.0.1:{port}?rto=600")
        converse(process, 690, 40)
        assert received == []
        is_open.set()
        assert "alarm started" in eventually(lambda: received)[0]["title"]


def test_neither_a_refused_message_nor_a_dead_receiver_holds_up_the_rest(akpca, plant):
    with webhook(port := free_port(), refused="started") as received:
        urls = f"json://127.0.0.1:{port},json://127.0.0.1:{free_port()}"
        said = akpca("monitor", "plant.csv", "--notify", urls).err
    assert [each["title"] for each in received] == ["plant.csv: alarm ended"]
    assert "receiver 1 refuses this message" in said


def test_a_run_ends_though_its_receiver_hangs(akpca, plant, monkeypatch):
    monkeypatch.setattr(notify, "_PATIENCE", 0.2)
    with webhook(port := free_port(), threading.Event()):
        outcome = akpca("monitor", "plant.csv", "--notify", f"json://127.0.0.1:{port}?rto=600")
    assert "2 messages not delivered" in outcome.err


def test_a_bad_address_is_refused_and_not_repeated(akpca, plant):
    outcome = akpca("monitor", "plant.csv", "--notify", "pigeon://hunter2@loft")
    outcome.assert_refused("none that Apprise knows")
    assert "hunter2" not in outcome.err
    akpca("monitor", "plant.csv", "--notify", "json://${UNSET_HOST}").assert_refused("not set")
    akpca("monitor", "plant.csv", "--metrics-port", "all").assert_refused("PORT or HOST:PORT")


def test_from_a_broker_to_prometheus(akpca, spawn):
    broker, metrics, web = free_port(), free_port(), free_port()
    frame = history(640)
    frame[:500].to_csv("normal.csv")
    akpca("monitor", "normal.csv", "--train", 500, "--state", "s")
    lines = frame[500:].reset_index().to_json(orient="records", lines=True, date_format="iso")
    Path("mosquitto.conf").write_text(f"listener {broker} 127.0.0.1\nallow_anonymous true\n")
    job = {"job_name": "akpca", "static_configs": [{"targets": [f"127.0.0.1:{metrics}"]}]}
    Path("prometheus.yml").write_text(
        json.dumps({"scrape_configs": [job | {"scrape_interval": "1s"}]})
    )
    settings = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    topic = "-h", "127.0.0.1", "-p", str(broker), "-t", "plant/pump", "-q", "1"
    publish = [program("mosquitto_pub"), *topic]
    with (
        running(program("mosquitto"), "-c", "mosquitto.conf"),
        running(program("prometheus"), *settings, f"--web.listen-address=127.0.0.1:{web}"),
    ):
        first, rest = lines.split("\n", 1)
        eventually(
            lambda: (
                subprocess.run([*publish, "-r", "-m", first], capture_output=True).returncode == 0
            )
        )
        with running(program("mosquitto_sub"), *topic, stdout=subprocess.PIPE) as feed:
            flags = "--state", "s", "--events", "events", "--metrics-port", metrics
            spawn("monitor", *flags, stdin=feed.stdout)
            eventually(lambda: "akpca_rows_total 1.0" in fetch(metrics, "/metrics"))
            subprocess.run([*publish, "-l"], input=rest.encode(), check=True)

            def scraped(query):
                found = json.loads(fetch(web, f"/api/v1/query?query={query}"))["data"]["result"]
                return sum(float(series["value"][1]) for series in found)

            eventually(lambda: scraped("akpca_rows_total") == 140)
            assert scraped("akpca_events_total") == 1
            assert (
                scraped("akpca_last_row_timestamp_seconds")
                == frame.index[-1].to_pydatetime().timestamp()
            )
    assert json.loads(Path("events").read_text().splitlines()[0])["start"] == "2024-01-03T00:00:00"


def test_an_assets_name_stays_text_in_the_metrics():
    gauges = Gauges(str(port := free_port()), is_fleet=True)
    gauges.update('a"b\n', Progress(7, ["alarm"], 1, 2.5, None))
    text = fetch(port, "/metrics")
    gauges.close()
    assert 'akpca_index{asset="a\\"b\\n"} 2.5' in text
    subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), check=True)


def test_the_manuals_alert_rules():
    [rules] = re.findall(r"^```yaml\n(.*?)^```", MANUAL.read_text(encoding="utf-8"), re.M | re.S)
    Path("rules.yml").write_text(rules)
    subprocess.run([program("promtool"), "check", "rules", "rules.yml"], check=True)
