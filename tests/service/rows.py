"""Rows with faults, and what `akpca monitor` makes of them."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.processes import ForkedCommand

SENSORS = "flow", "head", "current", "bearing"
START = pd.Timestamp("2024-03-01")
KEYS = "id", "state", "kind", "severity", "start", "end", "peak", "variables"


def time_of(row):
    return (START + pd.Timedelta(minutes=row)).isoformat()


def faulty_rows(n_rows, seed=0):
    """A row a minute. From row 700 on, a sensor is far out in 60 of each 400 rows."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(n_rows, 1)) * [4, 2, 1, 0.5] + [100, 50, 30, 60]
    values += random.normal(0, 0.2, values.shape)
    for number, start in enumerate(range(700, n_rows, 400)):
        values[start : start + 60, 3 - number % 4] += 5
    return [
        {"time": time_of(i), **dict(zip(SENSORS, row, strict=True))}
        for i, row in enumerate(values.round(3).tolist())
    ]


def essentials(events):
    """The last word on each event. The file has one that goes on only as it began."""
    last = {event["id"]: event for event in events}
    return [
        {key: event[key] for key in (KEYS if event["state"] == "ended" else KEYS[:3])}
        for _, event in sorted(last.items())
    ]


def events_of_the_command(rows, *flags):
    """As `essentials`."""
    with tempfile.TemporaryDirectory() as folder:
        table, events = Path(folder, "rows.csv"), Path(folder, "events.jsonl")
        pd.DataFrame(rows).to_csv(table, index=False)
        command = ForkedCommand(["monitor", str(table), "--events", str(events), *flags])
        _, errors = command.communicate()
        assert command.returncode == 0, errors
        command.close()
        return essentials(map(json.loads, events.read_text().splitlines()))
