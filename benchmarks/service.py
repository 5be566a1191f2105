"""How large a site one `akpca serve` carries. The senders run on the same machine.

python -m benchmarks.service [--only TABLE ...] [--assets 1000] [--seconds 600]
"""

import argparse
import asyncio
import json
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from paho.mqtt import client as mqtt
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from akpca import KernelPCAMonitor, save
from benchmarks.measure import print_table, timed
from tests.receivers import free_port, program, running
from tests.service.running import Running, path_of

N_SENSORS, YEAR = 10, 365 * 1440
SENSORS = [f"sensor {i}" for i in range(N_SENSORS)]
MIXING = np.random.default_rng(0).normal(size=(3, N_SENSORS))
WARM_UP = 0.06  # seconds for each asset, in which they are loaded, and that do not count
ASSETS_A_CONNECTION = 5
BROKER_SETTINGS = "allow_anonymous true\nmax_queued_messages 1000000\nmax_inflight_messages 20000\n"


def readings(random, n_rows):
    values = random.normal(size=(n_rows, 3)) @ MIXING + random.normal(0, 0.3, (n_rows, N_SENSORS))
    return values.round(3)


@contextmanager
def site(toml=""):
    with tempfile.TemporaryDirectory() as folder:
        service = Running(Path(folder), toml, is_afresh=True)
        times = pd.date_range("2024-01-01", periods=500, freq="s", tz="UTC")
        training = pd.DataFrame(readings(np.random.default_rng(1), 500), times, SENSORS)
        save(KernelPCAMonitor().fit(training), service.folder / "trained.npz")
        try:
            yield service
        finally:
            service.kill()


def row_of(random, due):
    stamp = datetime.fromtimestamp(due, UTC).isoformat()
    return {"time": stamp, **dict(zip(SENSORS, readings(random, 1)[0].tolist(), strict=True))}


def schedule(names, first, n_all, start, seconds):
    """Each asset has a moment of its own in each second."""
    for second in range(seconds):
        for i, name in enumerate(names):
            yield name, start + second + (first + i * n_all / len(names)) / n_all


def send_by_http(service, names, start, seconds, lateness):
    """A request for each row. A plain socket leaves the service more of the two cores."""
    n_connections, random = max(len(names) // ASSETS_A_CONNECTION, 1), np.random.default_rng(2)

    async def send(first):
        reader, writer = await asyncio.open_connection("127.0.0.1", service.port)
        for name, due in schedule(names[first::n_connections], first, len(names), start, seconds):
            await asyncio.sleep(due - time.time())
            body = json.dumps([row_of(random, due)])
            head = f"POST {path_of(name, 'rows')} HTTP/1.1\r\nHost: akpca\r\n"
            head += f"Authorization: Bearer {service.token}\r\nContent-Length: {len(body)}\r\n\r\n"
            lateness.append(time.time() - due)
            writer.write((head + body).encode())
            reply = await reader.readuntil(b"}")
            assert reply.startswith(b"HTTP/1.1 200"), reply

    async def send_all():
        await asyncio.gather(*map(send, range(n_connections)))

    asyncio.run(send_all())


def send_by_mqtt(port, names, start, seconds, lateness):
    client, random = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), np.random.default_rng(2)
    client.max_inflight_messages_set(0)
    client.connect("127.0.0.1", port)
    client.loop_start()
    for name, due in schedule(names, 0, len(names), start, seconds):
        if (early := due - time.time()) > 0.01:
            time.sleep(early)
        sent = client.publish(f"site/{name}", json.dumps(row_of(random, due)), qos=1)
        lateness.append(time.time() - due)
    sent.wait_for_publish()
    client.loop_stop()


def scrape(service, name):
    lines = service.client.get("/metrics").text.splitlines()
    text = "".join(f"{line}\n" for line in lines if line.startswith(name))
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def delays(service):
    return {float(s.labels["le"]): s.value for s in scrape(service, "akpca_delay_seconds_bucket")}


def megabytes(service):
    """Of all its processes, with the memory that they share counted once."""
    process = psutil.Process(service.pid)
    return sum(each.memory_full_info().pss for each in (process, *process.children(True))) / 1e6


def seconds_to_open(browser, service, name):
    with browser.new_context() as context:
        page, began = context.new_page(), time.perf_counter()
        page.goto(f"{service.url}/?token={service.token}", wait_until="commit")
        page.get_by_text(name).first.wait_for()
        return time.perf_counter() - began


def load(by_mqtt, n_assets, seconds):
    names, port, lateness = [f"asset-{i:04}" for i in range(n_assets)], free_port(), []
    warm_up = round(WARM_UP * n_assets)
    toml = "".join(f'[assets.{name}]\nstate = "trained.npz"\n' for name in names)
    if by_mqtt:
        toml += (
            f'[[sources]]\ntype = "mqtt"\nurl = "mqtt://127.0.0.1:{port}"\ntopic = "site/{{asset}}"'
        )
    with ExitStack() as stack:
        service = stack.enter_context(site(toml))
        broker = service.folder / "mosquitto.conf"
        broker.write_text(f"listener {port} 127.0.0.1\n{BROKER_SETTINGS}")
        stack.enter_context(running(program("mosquitto"), "-c", broker))
        service.start()
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=program("chromium"))
        while any(asset["status"] == "training" for asset in service.get("/api/assets")):
            time.sleep(2)

        send = send_by_mqtt if by_mqtt else send_by_http
        start = time.time() + 1
        task = port if by_mqtt else service, names, start, warm_up + seconds, lateness
        sender = threading.Thread(target=send, args=task)
        sender.start()
        time.sleep(warm_up + 1)
        before, n_early, sizes, openings, lags = delays(service), len(lateness), [], [], []
        for part in range(1, 5):
            time.sleep(max(start + warm_up + (part - 0.05) * seconds / 4 - time.time(), 0))
            sizes.append(megabytes(service))
            lags += [sample.value for sample in scrape(service, "akpca_source_lag_seconds")]
            openings.append(seconds_to_open(browser, service, "asset-0"))
        sender.join()
        n_sent = n_assets * (warm_up + seconds)
        service.wait_for(lambda: delays(service)[np.inf] >= n_sent or time.sleep(1))
        counts = {bound: count - before[bound] for bound, count in delays(service).items()}
        assert sum(asset["rows"]["scored"] for asset in service.get("/api/assets")) == n_sent
        on_disk = sum(path.stat().st_size for path in (service.folder / "data").iterdir())
        service.kill()
        _, restart = timed(lambda: service.start().get("/api/assets"))
    return [
        "MQTT" if by_mqtt else "HTTP",
        f"{100 * counts[2.0] / counts[np.inf]:.1f}",
        f"{min(bound for bound, count in counts.items() if count >= 0.99 * counts[np.inf]):g}",
        f"{max(np.quantile(lateness[n_early:], 0.99), *lags):.2f}",
        ", ".join(f"{size:,.0f}" for size in sizes),
        f"{min(openings):.1f} to {max(openings):.1f}",
        f"{on_disk / 1e6:,.0f}",
        f"{restart:.1f}",
    ]


def year():
    random = np.random.default_rng(3)
    times = pd.date_range("2024-01-01", periods=YEAR, freq="min", name="time")
    frame = pd.DataFrame(readings(random, YEAR), times, SENSORS)
    frame.iloc[random.integers(1000, YEAR, 50), 0] += 20
    frame = frame.round(3)
    with site() as service:
        service.start()
        began = time.perf_counter()
        for start in range(0, YEAR, 50_000):
            table = frame[start : start + 50_000].to_csv()
            service.client.post(path_of("old", "rows"), content=table).raise_for_status()
        service.settled("old")
        yield ["taking it in", f"{time.perf_counter() - began:.0f}", ""]
        for name, n_rows in {
            "a year": YEAR,
            "9 months": 270 * 1440,
            "a month": 43_200,
            "an hour": 60,
        }.items():
            slowest, n_peaks = 0.0, 0
            for start in random.integers(0, YEAR - n_rows + 1, 10):
                rows = frame[start : start + n_rows]
                first, last = (stamp.value // 10**6 for stamp in rows.index[[0, -1]])
                path = f"{path_of('old', 'series')}?start={first}&end={last}&points=1200"
                reply, seconds = timed(service.client.get, path)
                highs = [max(curve["high"]) for curve in reply.json()["sensors"]]
                slowest, n_peaks = max(slowest, seconds), n_peaks + (highs >= rows.max()).sum()
            yield [name, f"{slowest:.2f}", f"{n_peaks} of {10 * N_SENSORS}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=["http", "mqtt", "year"])
    parser.add_argument("--assets", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    header = ["source", "% scored within 2 s", "99% within, s", "wait before that, s"]
    header += ["MB at each quarter", "page opens, s", "MB on disk", "back after kill -9, s"]
    sources = [name == "mqtt" for name in options.only if name != "year"]
    print_table("load", header, (load(each, options.assets, options.seconds) for each in sources))
    if "year" in options.only:
        print_table("year", ["stretch", "slowest, s", "peaks kept"], year())


if __name__ == "__main__":
    main()
