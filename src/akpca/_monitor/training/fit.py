"""Training from start to end: choose the columns, set dirty rows aside, and calibrate."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from akpca._base.arrays import Flags, Indices
from akpca._base.batch import Batch
from akpca._base.constraints import Within, require
from akpca._base.limits import check_lagged_width
from akpca._base.notes import Note, Warn
from akpca._base.threads import one_blas_thread
from akpca._monitor.detectors.drift import DriftChart
from akpca._monitor.detectors.novelty import NoveltyDetector
from akpca._monitor.detectors.reference import ReferenceModel
from akpca._monitor.detectors.residuals import SensorResidualChart
from akpca._monitor.event_log import EventLog
from akpca._monitor.intake.angles import Angles
from akpca._monitor.intake.columns import Columns
from akpca._monitor.intake.health import SensorHealth
from akpca._monitor.intake.stream import Intake
from akpca._monitor.recipe import Recipe
from akpca._monitor.rows import Scales, choose_lags
from akpca._monitor.state import Averages, MonitorState
from akpca._monitor.timeline import Stretch
from akpca._monitor.training.calibration import calibrate
from akpca._monitor.training.screening import find_dirty_rows


@dataclass(eq=False)
class Learned:
    columns: Columns
    set_aside: Annotated[Indices, "rows set aside", Within(0)]
    kernel_width: Annotated[int, "features"]  # how many values the T²/SPE chart reads
    state: MonitorState
    training: Stretch | None  # an old file may not say

    def check(self) -> None:
        require(self.columns.monitored == self.state.log.names, "the variables should agree")


def fit(batch: Batch, first: int, recipe: Recipe, *, chooses_lags: bool, warn: Warn) -> Learned:
    """Train on the rows from `first` on."""
    batch = batch.at(slice(first, None))
    columns = Columns.choose(batch, warn)
    values = columns.of(batch.values)
    angles = Angles.train(values, columns.roles)
    is_dirty, is_wild = find_dirty_rows(angles.unwrap(values, angles.known))
    values[is_wild], values[is_dirty] = np.nan, np.nan
    if chooses_lags:
        recipe = replace(recipe, lags=choose_lags(values))
    check_lagged_width(values.shape[1], recipe.lags)
    with one_blas_thread():
        reference, novelty, is_abnormal = calibrate(values, angles, recipe)

    is_set_aside = is_dirty | is_abnormal
    if dirt := _describe_dirt(int(is_set_aside.sum()), is_wild, columns.monitored):
        warn(Note(dirt))
    if reference.trained.is_blind:
        fact = (
            f"With gamma={reference.trained.subspace.kernel.gamma:.3g}, even a row far from all "
            "training rows raises no alarm in the T²/SPE chart, and only the forecast is left."
        )
        warn(Note(fact, "Lower {gamma} or the limit, or train on more rows."))

    clean = values[~is_set_aside]
    health = SensorHealth.train(clean, Scales.of(clean).is_constant)
    # Monitored rows need not follow the training rows, so their first lags are gaps.
    intake = Intake(np.full((recipe.lags, values.shape[1]), np.nan), health, angles)
    state = _first_state(intake, reference, novelty, columns.monitored)
    set_aside, training = first + np.flatnonzero(is_set_aside), Stretch.of(batch)
    return Learned(columns, set_aside, len(reference.trained.centre), state, training)


def _first_state(
    intake: Intake, reference: ReferenceModel, novelty: NoveltyDetector, names: list[str]
) -> MonitorState:
    residuals = novelty.units.by_sensor(novelty.forecast.repairs(novelty.rows).errors)
    return MonitorState(
        n_variables=len(names),
        width=len(names) * (reference.recipe.lags + 1),
        intake=intake,
        reference=reference,
        novelty=novelty,
        residual_chart=SensorResidualChart.train(residuals),
        drift_chart=DriftChart(reference.modes.training.mean, np.zeros(len(names))),
        log=EventLog(names),
        averages=Averages.typical(reference),
        profile=np.zeros(len(names)),
    )


def _describe_dirt(n_set_aside: int, is_wild: Flags, names: list[str]) -> str:
    parts = []
    if n_set_aside:
        parts.append(
            f"{n_set_aside:,} of {len(is_wild):,} training rows do not look like normal operation, "
            "and were set aside."
        )
    if is_wild.any():
        wild = ", ".join(names[i] for i in np.flatnonzero(is_wild.any(axis=0)))
        parts.append(
            "Training values far beyond the rest of their column count as missing: "
            f"{is_wild.sum()} in {wild}."
        )
    return " ".join(parts)
