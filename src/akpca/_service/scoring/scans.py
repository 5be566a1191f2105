"""Joining single readings into rows, in the order in which they come."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from akpca._base.time import SECOND, usual_step
from akpca._service.records import Record, Stamp

_SCAN_SHARE = 0.5  # of the quickest sensor's step: readings so close are one scan
_NEARLY_ONE = 1.2  # stamps a scan, if its readings share theirs
# Readings that are stamped one by one may be stamped on arrival, and a backlog comes in bursts.
_LEAST_STEP = 2.0 * SECOND
_REMEMBERED_READINGS = 500  # a sender repeats its last few after it has lost its connection


def step_of(records: Sequence[Record]) -> float:
    """The usual nanoseconds between two readings of the sensor that has the most."""
    counts = Counter(name for record in records for name in record.cells)
    quickest = max(counts, key=counts.__getitem__, default="")
    times = [record.stamp.time for record in records if quickest in record.cells]
    step = usual_step(np.array(times, np.int64))
    has_own_stamps = len({record.stamp.time for record in records}) > _NEARLY_ONE * len(times)
    return max(step, _LEAST_STEP) if has_own_stamps and records[0].form == "reading" else step


class Scans:
    """A scan ends with its last sensor, when one comes again, or when time has moved on."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._open: Record | None = None
        self._latest: dict[int, None] = dict.fromkeys(saved["latest"] if saved else ())
        if saved and saved["open"]:
            stamp, cells, form = saved["open"]
            self._open = Record(Stamp(*stamp), cells, form)

    def to_json(self) -> dict[str, Any]:
        return {"open": self._open, "latest": list(self._latest)}

    def join(self, records: Iterable[Record], step: float, n_sensors: int) -> Iterator[Record]:
        """Whole rows pass through."""
        for record in records:
            if record.form != "reading":
                yield from self.close()
                yield record
            elif record.cells and self._is_new(record):
                if not self._is_open_to(record, _SCAN_SHARE * step):
                    yield from self.close()
                self._open = self._open or Record(record.stamp, {}, "scan")
                self._open.cells.update(record.cells)
                if len(self._open.cells) == n_sensors:
                    yield from self.close()

    def close(self) -> Iterator[Record]:
        scan, self._open = self._open, None
        if scan:
            yield scan

    def _is_open_to(self, reading: Record, slack: float) -> bool:
        if self._open is None or not self._open.cells.keys().isdisjoint(reading.cells):
            return False
        return abs(reading.stamp.time - self._open.stamp.time) <= slack

    def _is_new(self, reading: Record) -> bool:
        text = repr((reading.stamp.time, reading.cells))
        digest = int.from_bytes(blake2b(text.encode(), digest_size=8).digest())
        if digest in self._latest:
            return False
        self._latest[digest] = None
        if len(self._latest) > _REMEMBERED_READINGS:
            del self._latest[next(iter(self._latest))]
        return True
