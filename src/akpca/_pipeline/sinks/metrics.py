"""What Prometheus scrapes."""

import re
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, get_args

from akpca._base.notes import InputError
from akpca._base.words import shown
from akpca._monitor.events import Kind

_ALERTED_KINDS = [kind for kind in get_args(Kind) if kind != "rebaseline"]
_GAUGES = {
    "index": "Of the last scored row. 1 is the limit.",
    "alarm": "1 if that row is in alarm.",
    "open_events": "Alerted events that go on.",
    "last_row_timestamp_seconds": "The last row's own time, if it has one.",
    "last_read_timestamp_seconds": "When a row last came, or the run began.",
}


@dataclass
class Readings:
    """Of one asset. A gauge that is not known yet is left out, since 0 would say all is well."""

    n_rows: int = 0
    n_events: Counter[str] = field(default_factory=Counter)
    gauges: dict[str, float] = field(
        default_factory=lambda: {"last_read_timestamp_seconds": time.time()}
    )


class Metrics:
    """Serves at `address`, which is PORT or HOST:PORT. In a fleet, each has the label `asset`."""

    def __init__(self, address: str, is_fleet: bool) -> None:
        try:
            from prometheus_client import CollectorRegistry, start_http_server
        except ImportError:
            raise ImportError(
                "Metrics need prometheus-client. Install akpca with the extra [metrics]."
            ) from None
        match = re.fullmatch(r"(?:\[?(.+?)\]?:)?(\d{1,5})", address)
        if match is None or not 0 < int(match[2]) < 2**16:
            raise InputError(
                f"{shown(address)} is no port.", "{metrics_port} takes PORT or HOST:PORT."
            )
        self._is_fleet = is_fleet
        self._readings: dict[tuple[str, ...], Readings] = {} if is_fleet else {(): Readings()}
        self._lock = threading.Lock()  # scrapes come on the server's threads
        registry = CollectorRegistry()
        registry.register(self)
        try:
            self._server, _ = start_http_server(int(match[2]), match[1] or "127.0.0.1", registry)
        except OSError as error:
            raise InputError(
                f"Cannot serve metrics on {address}: {error.strerror}.", "Choose another port."
            ) from error

    def update(
        self,
        asset: str,
        n_rows: int,
        alerted_kinds: Iterable[str],
        n_open: int,
        index: float | None,
        stamp: float | None,
    ) -> None:
        """Add the rows and alerts since the last update. `stamp` is in seconds since 1970.

        With no rows, it shows a saved monitor as it was left.
        """
        labels = (asset,) if self._is_fleet else ()
        with self._lock:
            readings = self._readings.setdefault(labels, Readings())
            readings.n_rows += n_rows
            readings.n_events.update(alerted_kinds)
            gauges = readings.gauges
            gauges["open_events"] = n_open
            if index is not None:
                gauges.update(index=float(index), alarm=float(index > 1))
            if n_rows:
                now = time.time()
                gauges["last_read_timestamp_seconds"] = now
                gauges["last_row_timestamp_seconds"] = now if stamp is None else stamp

    def collect(self) -> Iterator[Any]:
        """Called by the registry, for each scrape."""
        with self._lock:
            return iter(families_of(["asset"] if self._is_fleet else [], self._readings))

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def families_of(names: list[str], by_labels: dict[tuple[str, ...], Readings]) -> list[Any]:
    """`names` are those of the labels."""
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    rows = CounterMetricFamily("akpca_rows", "Rows read.", labels=names)
    events = CounterMetricFamily("akpca_events", "Events alerted.", labels=[*names, "kind"])
    gauges = {
        name: GaugeMetricFamily(f"akpca_{name}", meaning, labels=names)
        for name, meaning in _GAUGES.items()
    }
    for labels, readings in by_labels.items():
        rows.add_metric(labels, readings.n_rows)
        for kind in _ALERTED_KINDS:
            events.add_metric([*labels, kind], readings.n_events[kind])
        for name, value in readings.gauges.items():
            gauges[name].add_metric(labels, value)
    return [rows, events, *gauges.values()]
