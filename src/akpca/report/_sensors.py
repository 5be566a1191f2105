"""The monitored sensors: what each should have read, and how far it usually strays from that."""

from dataclasses import replace

import numpy as np

from akpca import KernelPCAMonitor
from akpca._base.arrays import Floats, Indices, Numbers
from akpca._estimators.model import learned_by

BAND_DEVIATIONS = 3
_TURN = 360.0


class Sensors:
    """`bands` has half the width of each one's normal band, in its own units.

    The inputs are among them, but nothing is expected of those.
    """

    def __init__(self, monitor: KernelPCAMonitor) -> None:
        self._monitor, self._columns = monitor, learned_by(monitor).columns
        self.names: list[str] = self._columns.monitored
        self.places = {name: i for i, name in enumerate(self.names)}
        intake = learned_by(monitor).state.intake
        self.is_input = np.isin(np.arange(len(self.names)), intake.inputs)
        self.inputs = [self.names[i] for i in np.flatnonzero(self.is_input)]
        self.watched = [self.names[i] for i in np.flatnonzero(~self.is_input)]
        trained = replace(learned_by(monitor).state.reference.modes, accepted=())
        self._units = trained.units
        # The training rows fit better than new ones do.
        optimism = max(trained.usual_distance / (trained.own_distance or np.inf), 1.0)
        spreads = self._units.by_sensor(trained.forecast.error_spreads)[0] * np.sqrt(optimism)
        self.bands: Floats = BAND_DEVIATIONS * spreads * self._units.scale

    def readings(self, rows: Indices, values: Numbers, predicted: Numbers) -> Floats:
        """The actual and expected values, of shape (rows, sensors, 2)."""
        actual = self.actual(values)
        return np.stack([actual, self.expected(rows, actual, predicted)], axis=2)

    def actual(self, values: Numbers) -> Floats:
        return self._columns.of(values)

    def expected(self, rows: Indices, actual: Floats, predicted: Numbers) -> Floats:
        """An angle is moved by whole turns, to lie near the actual one."""
        expected = self._units.restore(predicted.astype(float))
        is_angle = learned_by(self._monitor).state.intake.angles.since <= rows[:, None]
        if is_angle.any():
            near = np.where(np.isnan(actual), _TURN / 2, actual)
            expected -= is_angle * _TURN * np.round((expected - near) / _TURN)
        expected[:, self.is_input] = np.nan
        return expected
