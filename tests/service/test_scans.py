import json

import numpy as np

from akpca._base.time import SECOND
from akpca._service.records import Record, Stamp
from akpca._service.scoring.scans import Scans, step_of


def readings(*triples):
    return [Record(Stamp(round(t * SECOND), None), {n: x}, "reading") for t, n, x in triples]


def joined(records, n_sensors):
    """The state is saved and loaded after each reading."""
    saved, rows = None, []
    for record in records:
        scans = Scans(saved)
        rows += scans.join([record], step_of(records), n_sensors)
        saved = json.loads(json.dumps(scans.to_json()))
    return [row.cells for row in rows]


def test_a_missing_reading_shifts_no_other_and_a_repeated_one_is_dropped():
    records = readings(
        (0, "a", 0), (0, "b", 0), (1, "a", 1), (2, "b", 2), (1, "a", 1), (2, "a", 2), (3, "a", 3)
    )
    assert joined(records, 2) == [{"a": 0, "b": 0}, {"a": 1}, {"a": 2, "b": 2}]


def test_readings_that_are_stamped_as_they_come_in_bursts_keep_their_rows():
    times = iter(np.random.default_rng(0).lognormal(-8, 1.5, 300).cumsum())
    records = readings(*((next(times), name, row) for row in range(100) for name in "abc"))
    assert joined(records, 3) == [dict.fromkeys("abc", row) for row in range(100)]
