"""What a known incident's link shows."""

import numpy as np

from akpca._base.arrays import Floats
from akpca.report._run import Run

_ROWS_BEFORE = 50  # against which an incident's rows are held
_N_CHARTED = 2


def find_changed_sensors(run: Run, start: int, end: int) -> list[int]:
    """Those whose distance from their expected values changed most from just before these rows.

    A sensor that was off already, in an alarm that went on, is no part of the incident.
    """
    earliest = max(start - _ROWS_BEFORE, run.first)
    before, first, last = ((row - run.first) // run.ranges.width for row in (earliest, start, end))
    _, lows, highs = run.ranges.steps()
    steps = np.stack([lows[before : last + 1], highs[before : last + 1]], axis=1)
    errors = (steps[..., 0] - steps[..., 1]) / run.sensors.bands
    usual = _average(errors[: first - before])
    changes = _average(np.abs(errors[first - before :] - usual)).mean(axis=0)
    watched = np.flatnonzero(~run.sensors.is_input)
    return watched[np.argsort(-changes[watched], kind="stable")[:_N_CHARTED]].tolist()


def _average(values: Floats) -> Floats:
    """Over the steps that have a value; 0 if none has."""
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
