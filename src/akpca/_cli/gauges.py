"""`--metrics-port`: what Prometheus scrapes."""

import re
import time
from datetime import datetime
from typing import NamedTuple, get_args

from akpca._monitor.events import Kind


class Progress(NamedTuple):
    n_rows: int  # since the last update
    started_kinds: list[str]  # likewise
    n_open: int
    last_index: float | None
    stamp: datetime | None  # one with no zone is taken in this machine's


class Gauges:
    """In a fleet, each has the label `asset`."""

    def __init__(self, address: str, is_fleet: bool) -> None:
        try:
            import prometheus_client as client
        except ImportError:
            raise ImportError(
                "--metrics-port needs prometheus-client. Install akpca with the extra [metrics]."
            ) from None
        match = re.fullmatch(r"(?:\[?(.+?)\]?:)?(\d{1,5})", address)
        if match is None or not 0 < int(match[2]) < 2**16:
            raise ValueError(f"--metrics-port takes PORT or HOST:PORT, not {address!r}.")
        registry, labels = client.CollectorRegistry(), ["asset"] * is_fleet

        def gauge(name: str, meaning: str) -> client.Gauge:
            return client.Gauge(f"akpca_{name}", meaning, labels, registry=registry)

        self._gauges = {
            "index": gauge("index", "Of the last scored row. 1 is the limit."),
            "alarm": gauge("alarm", "1 if that row is in alarm."),
            "open": gauge("open_events", "Announced events that go on."),
            "stamp": gauge("last_row_timestamp_seconds", "The last row's own time, if it has one."),
            "read": gauge("last_read_timestamp_seconds", "When a row last came, or the run began."),
        }
        self._rows = client.Counter("akpca_rows", "Rows read.", labels, registry=registry)
        meaning = "Events announced."
        self._events = client.Counter("akpca_events", meaning, [*labels, "kind"], registry=registry)
        if not is_fleet:
            self.update(None, Progress(0, [], 0, None, None))
        try:
            self._server, _ = client.start_http_server(
                int(match[2]), match[1] or "127.0.0.1", registry
            )
        except OSError as error:
            raise ValueError(
                f"Cannot serve metrics on {address}: {error.strerror}. Choose another port."
            ) from error

    def update(self, asset: str | None, progress: Progress) -> None:
        n_rows, started_kinds, n_open, index, stamp = progress
        labels, now = [] if asset is None else [asset], time.time()
        values = {"open": n_open, "read": now, "stamp": stamp.timestamp() if stamp else now}
        if index is not None:
            values |= {"index": index, "alarm": index > 1}
        for name, value in values.items():
            gauge = self._gauges[name]
            (gauge.labels(*labels) if labels else gauge).set(value)
        (self._rows.labels(*labels) if labels else self._rows).inc(n_rows)
        for kind in set(get_args(Kind)) - {"rebaseline"}:
            self._events.labels(*labels, kind).inc(started_kinds.count(kind))

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
