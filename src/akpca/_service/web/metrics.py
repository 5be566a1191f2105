"""What Prometheus scrapes from the service: the command's metrics, and those of a live site."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from akpca._pipeline.sinks.metrics import Readings, families_of
from akpca._service.site import Site
from akpca._service.standing import Standing
from akpca._service.web.describing import status_of

_DELAYS = 0.05, 0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 60.0  # seconds


class SiteMetrics:
    def __init__(self, site: Site) -> None:
        self._site, self._registry = site, CollectorRegistry()
        self._n_delayed, self._total_delay = [0] * (len(_DELAYS) + 1), 0.0
        self._registry.register(self)
        site.bookkeeper.on_scored = self._observe

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Any]:
        standings = self._site.roll.in_service
        yield from families_of(["asset"], {(each.name,): _readings_of(each) for each in standings})
        yield from _of_assets(standings)
        yield from self._of_sources()
        yield GaugeMetricFamily(
            "akpca_store_up", "1 if rows can be stored.", float(not self._site.store.trouble)
        )
        buckets = zip([*map(str, _DELAYS), "+Inf"], accumulate(self._n_delayed), strict=True)
        meaning = "From the arrival of a row until it has been scored."
        yield HistogramMetricFamily(
            "akpca_delay_seconds", meaning, list(buckets), self._total_delay
        )

    def _observe(self, seconds: float, n_rows: int) -> None:
        self._n_delayed[bisect_left(_DELAYS, seconds)] += n_rows
        self._total_delay += seconds * n_rows

    def _of_sources(self) -> Iterator[Any]:
        gauges = {
            "up": (
                "1 if it can be read, and is not silent.",
                lambda f: f.is_up and not f.is_silent,
            ),
            "lag_seconds": ("Since its last row's own time.", lambda f: f.lag),
            "last_read_timestamp_seconds": ("When it last brought a row.", lambda f: f.last_heard),
        }
        counters = {
            "rows": ("Rows or single readings that it has brought.", lambda f: f.n_rows),
            "rejected": ("Those that could not be read.", lambda f: f.n_rejected),
        }
        for kind, metrics in (GaugeMetricFamily, gauges), (CounterMetricFamily, counters):
            for name, (meaning, read) in metrics.items():
                family = kind(f"akpca_source_{name}", meaning, labels=["source"])
                for feed in self._site.feeds.in_use:
                    if (value := read(feed)) is not None:
                        family.add_metric([feed.name], float(value))
                yield family


def _readings_of(standing: Standing) -> Readings:
    gist, gauges = standing.gist, {}
    if standing.arrivals.last_heard:
        gauges["last_read_timestamp_seconds"] = standing.arrivals.last_heard
    if gist:
        gauges["open_events"] = len(gist.open_events)
    if gist and gist.last_index is not None:
        gauges |= {"index": gist.last_index, "alarm": float(gist.last_index > 1)}
    if gist and gist.latest:
        gauges["last_row_timestamp_seconds"] = datetime.fromisoformat(gist.latest).timestamp()
    return Readings(standing.counts["read"], Counter(gist.alerts if gist else ()), gauges)


def _of_assets(standings: list[Standing]) -> Iterator[Any]:
    statuses = GaugeMetricFamily("akpca_status", "1 for its status.", labels=["asset", "status"])
    waiting = GaugeMetricFamily("akpca_waiting_rows", "Stored, not yet scored.", labels=["asset"])
    unused = CounterMetricFamily("akpca_unused_rows", "By class.", labels=["asset", "class"])
    for standing in standings:
        statuses.add_metric([standing.name, status_of(standing)], 1)
        waiting.add_metric([standing.name], standing.n_waiting)
        for name in "late", "rejected":
            unused.add_metric([standing.name, name], standing.counts[name])
    yield from (statuses, waiting, unused)
