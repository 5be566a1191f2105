"""`akpca serve --demo`: a site whose one source is a simulation."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from akpca._pipeline.job import Job
from akpca._service.demo_plant import FIRST_ROW, MACHINES, TRAINING_ROWS, Kind
from akpca._service.records import Record, Stamp
from akpca._service.settings import AssetSettings, Settings
from akpca._service.sources import Inlet

_STEP = 30  # seconds of the plant's time from row to row. A row comes each second.
# The plant's clock starts so many seconds behind. It catches up in an hour, and then keeps time.
_HEAD_START = 30 * 3600
_KEPT_SECONDS = 24 * 3600.0
_PAUSE_SECONDS = 0.25


@dataclass
class SimulatedPlant:
    name: str = "Simulated plant"
    type: str = "demo"
    silent_after: float | None = None
    began: float = field(default_factory=time.time)

    def run(self, inlet: Inlet, stop: Event) -> None:
        inlet.report_up()
        next_row = inlet.read_cursor().get("row", FIRST_ROW)
        while not stop.is_set():
            if due := range(next_row, self.find_latest_row(time.time()) + 1):
                inlet.deliver(self.simulate(due), {"row": due.stop})
                next_row = due.stop
            stop.wait(_PAUSE_SECONDS)

    def check(self, job: Job) -> str:
        return f"It simulates {len(MACHINES)} machines."

    def find_latest_row(self, now: float) -> int:
        return int(min(now - self.began, (now - self._origin) / _STEP))

    def simulate(self, rows: range) -> dict[str, list[Record]]:
        moments = (datetime.fromtimestamp(self._origin + row * _STEP).astimezone() for row in rows)
        stamps = list(map(Stamp.of, moments))
        return {
            machine.name: [
                Record(stamp, dict(machine.read(row)))
                for row, stamp in zip(rows, stamps, strict=True)
                if row >= machine.installed
            ]
            for machine in MACHINES
        }

    @property
    def _origin(self) -> float:
        """The time of row 0."""
        return (self.began - _HEAD_START) // _STEP * _STEP


@contextmanager
def open_demo() -> Iterator[Settings]:
    """Its folder is deleted at the end."""
    with TemporaryDirectory(prefix="akpca-demo-") as folder:
        yield Settings(
            Path(folder),
            port=_choose_port(),
            name="Demo plant",
            keep=_KEPT_SECONDS,
            assets={machine.name: _set_up(machine.kind) for machine in MACHINES},
            sources=(SimulatedPlant(),),
        )


def _set_up(kind: Kind) -> AssetSettings:
    model = {"inputs": list(kind.inputs)}
    return AssetSettings(Job(model=model, train=TRAINING_ROWS, running=kind.running))


def _choose_port() -> int:
    try:
        socket.create_server((Settings.host, Settings.port)).close()
    except OSError:
        return 0
    return Settings.port
