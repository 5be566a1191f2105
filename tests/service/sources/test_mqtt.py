import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from secrets import token_hex

import pytest

from akpca._base.notes import InputError
from akpca._pipeline.job import Job
from akpca._service import limits
from akpca._service.records import Record, Stamp
from akpca._service.sources import SourceError
from akpca._service.sources import broker as broker_module
from akpca._service.sources.mqtt import MqttSource, Topics
from tests.receivers import free_port, program
from tests.service.sources.inlet import Crash, KeepingInlet, crash
from tests.service.sources.servers import LOGIN, PASSWORD, Mosquitto, serving

NOON = "2024-03-01T12:00:00+01:00"
STAMP = Stamp.of(datetime.fromisoformat(NOON))


@pytest.fixture
def root():
    return token_hex(4)


@pytest.fixture
def source(broker, root):
    return MqttSource("plant", broker.url, f"{root}/{{asset}}/{{sensor}}")


@pytest.fixture
def inlet():
    return KeepingInlet()


def numbers(root, values):
    return [(f"{root}/pump/a", value) for value in values]


def drain(broker, root, inlet):
    """All that was published before has then come."""
    marker = token_hex(4)
    broker.publish([(f"{root}/{marker}/a", '{"value": 1}')])
    inlet.wait_for(lambda: marker in inlet.rows)


def test_the_payloads_of_a_sensor(broker, source, root, inlet):
    timed = {"value": 2, "ts": NOON, "unit": "bar"}
    payloads = "12.5", "on", "true", "21,5 °C", "", *map(json.dumps, [timed, [timed, timed]])
    with inlet.running(source):
        start = time.time_ns()
        broker.publish(numbers(root, [*payloads, json.dumps(timed | {"quality": "Bad"})]))
        drain(broker, root, inlet)
    assert inlet.values("pump") == [12.5, "on", 1, "21,5 °C", 2, 2, 2, None]
    first, *_, last = inlet.rows["pump"]
    assert last == Record(STAMP, {"a": None}, "reading")
    assert start < first.stamp.time < time.time_ns()
    assert first.stamp.offset == time.localtime().tm_gmtoff


def test_rows_that_name_their_assets(broker, root, inlet):
    rows = [{"time": NOON, "unit": name, "a": i} for i, name in enumerate(["p", None, 7])]
    with inlet.running(MqttSource("plant", broker.url, f"{root}/#", by="unit")):
        broker.publish([(root, json.dumps(rows[0])), (f"{root}/x/y", json.dumps(rows[1:]))])
        inlet.wait_for(lambda: inlet.rejected)
    assert inlet.rows == {"p": [Record(STAMP, {"a": 0})], "7": [Record(STAMP, {"a": 2})]}
    assert inlet.rejected == {None: 1}


def test_bad_messages_are_counted_once_and_harm_nobody(broker, source, root, inlet, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 200_000)
    bad = "1" * 200_001, "[" * 100_000, '{"value": ', b"\xff\xfe\xfd", "[1, 2]", "x" * 2000, "{}"
    bad += '{"value": 1, "time": "soon"}', '{"value": ' + "[" * 20 + "]" * 20 + "}"
    with inlet.running(source):
        broker.publish([*numbers(root, [1, *bad, 2]), (f"{root}/../a", 1), (f"{root}/pump/", 1)])
        drain(broker, root, inlet)
    with inlet.running(source):
        drain(broker, root, inlet)
    assert inlet.values("pump") == [1, 2]
    assert inlet.rejected == {"pump": len(bad) + 1, None: 1}


@contextmanager
def old_broker(port):
    """It refuses MQTT 5 as that version's standard expects, and passes on the rest."""

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def serve(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            if b"MQTT\x05" in client.recv(100, socket.MSG_PEEK):
                client.recv(2**16)
                client.sendall(b"\x20\x02\x00\x01")
                return
            threading.Thread(target=pump, args=(client, server), daemon=True).start()
            pump(server, client)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"mqtt://{LOGIN}@127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_crash_at_a_delivery_loses_and_doubles_nothing(
    broker, source, root, inlet, version, moment
):
    """Equal values with no time can be told apart only by the messages' numbers."""
    values = [i // 10 for i in range(200)]
    with old_broker(broker.port) as old_url:
        source = source if version == "5" else replace(source, url=old_url)
        assert f"MQTT {version} and QoS 1" in source.check(Job())
        with inlet.running(source):
            pass
        broker.publish(numbers(root, values))
        setattr(inlet, moment, crash)
        with pytest.raises(Crash), inlet.running(source):
            inlet.wait_for(lambda: False)
        setattr(inlet, moment, lambda: None)
        with inlet.running(source):
            drain(broker, root, inlet)
    assert inlet.values("pump") == values
    assert len({record.stamp for record in inlet.rows["pump"]}) == len(values)


def test_a_restart_of_the_broker_during_a_delivery(broker, source, root, inlet):
    with inlet.running(source):
        pass
    broker.publish(numbers(root, range(100)))
    inlet.before = broker.restart
    with pytest.raises(SourceError, match="was lost"), inlet.running(source):
        inlet.wait_for(lambda: False)
    inlet.before = lambda: None
    broker.publish(numbers(root, range(100, 200)))
    with inlet.running(source):
        drain(broker, root, inlet)
    assert inlet.values("pump") == list(range(200))


@pytest.mark.parametrize("qos", [0, 1])
def test_a_slow_store_pushes_back_and_gets_large_deliveries(
    broker, source, root, inlet, qos, monkeypatch
):
    monkeypatch.setattr(broker_module, "_MOST_WAITING_BYTES", 300_000)
    is_free = threading.Event()
    inlet.before = is_free.wait
    with inlet.running(source):
        broker.publish(numbers(root, range(1000)), qos)
        is_free.set()
        inlet.wait_for(lambda: len(inlet.values("pump")) == 1000)
    assert inlet.values("pump") == list(range(1000))
    assert 20 < max(inlet.sizes) <= 300


def test_a_backlog_is_delivered_before_the_subscription_is_answered(
    broker, source, root, inlet, monkeypatch
):
    monkeypatch.setattr(broker_module, "_MOST_WAITING_BYTES", 50_000)
    with inlet.running(source):
        pass
    broker.publish(numbers(root, range(200)))
    with inlet.running(source):
        drain(broker, root, inlet)
    assert inlet.values("pump") == list(range(200))
    assert max(inlet.sizes) <= 50


def test_a_retained_message_is_taken_once(broker, source, root, inlet):
    broker.publish(numbers(root, [5]), retain=True)
    for _ in range(2):
        with inlet.running(source):
            drain(broker, root, inlet)
    assert inlet.values("pump") == [5]
    broker.publish(numbers(root, [6]), qos=0, retain=True)  # it is not queued
    with inlet.running(source):
        drain(broker, root, inlet)
        broker.publish(numbers(root, [7, 7]), retain=True)
        drain(broker, root, inlet)
    with inlet.running(source):
        drain(broker, root, inlet)
    assert inlet.values("pump") == [5, 6, 7, 7]


def test_two_sites_with_the_same_settings_each_get_all(broker, source, root, inlet):
    other = KeepingInlet()
    with inlet.running(source), other.running(source):
        broker.publish(numbers(root, [1]))
        inlet.wait_for(lambda: inlet.values("pump") == other.values("pump") == [1])


def test_tls_needs_a_certificate_that_is_trusted(tmp_path, monkeypatch):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    source = MqttSource("plant", f"mqtts://{LOGIN}@127.0.0.1:{port}", "{asset}")
    with serving(Mosquitto, f"listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n"):
        with pytest.raises(SourceError, match="SSL_CERT_FILE"):
            source.check(Job())
        with pytest.raises(SourceError, match="mqtts://"):
            replace(source, url=source.url.replace("mqtts", "mqtt")).check(Job())
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert "QoS 1" in source.check(Job())


def test_errors_name_the_cause_and_no_password(broker, source):
    wrong = broker.url.replace("hush", "rush"), f"mqtt://{LOGIN}@127.0.0.1:{free_port()}"
    for url, cause in zip(wrong, ["user and password", "Cannot connect"], strict=True):
        with pytest.raises(SourceError, match=cause) as caught:
            replace(source, url=url).check(Job())
        assert "lullaby" not in str(caught.value) + repr(source)


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"url": f"mqtt://plant:{PASSWORD}@127.0.0.1"}, "url"),
        ({"url": "http://127.0.0.1:1"}, "url"),
        *(({"topic": each}, "topic") for each in ("", "a/#/b", "a+/b", "{machine}", "{sensor}")),
        ({"asset": "pump"}, "asset"),
    ],
)
def test_mistakes(settings, key):
    with pytest.raises(InputError) as caught:
        MqttSource(**{"name": "plant", "url": "mqtt://127.0.0.1", "topic": "{asset}"} | settings)
    assert f"{{{key}}}" in caught.value.note.advice
    assert "hush" not in str(caught.value)


def test_topics():
    assert Topics("$share/all/+/{asset}/#").match("a/b/c/d") == {"asset": "b"}
    assert Topics("a.b/pump-{asset}").match("a.b/fan-1") is None
