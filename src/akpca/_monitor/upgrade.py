"""A monitor of file format 1 had the place chart alone. The rest is calibrated from its rows."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Count, Mark
from akpca._monitor.angles import Angles
from akpca._monitor.calibration import fit_forecast
from akpca._monitor.events import EventLog
from akpca._monitor.guard import GappyRows, Guard
from akpca._monitor.health import Health
from akpca._monitor.intake import Intake
from akpca._monitor.learner import Learner
from akpca._monitor.normal import Normal
from akpca._monitor.place import Baseline, Sample
from akpca._monitor.policy import Policy
from akpca._monitor.recipe import Recipe
from akpca._monitor.rows import Scales
from akpca._monitor.screening import obviously_dirty
from akpca._monitor.watch import Watch


@dataclass(frozen=True, eq=False)
class PlaceOnly:
    recipe: Recipe
    learner: Learner
    original: Baseline | None
    log: EventLog
    policy: Policy
    guard: Guard
    last_rows: Annotated[Floats, "lags", "variables", Mark.GAPS]
    recent: GappyRows
    n_rows: Count
    is_frozen: bool
    memory: Annotated[float, NOT_NEGATIVE]

    def completed(self) -> Watch:
        recipe, learner, n_variables = self.recipe, self.learner, len(self.log.names)
        trained = self.original or learner.baseline
        rows = trained.restored(trained.subspace.support)
        kept = np.flatnonzero(~obviously_dirty(rows[:, :n_variables])[0])
        values, stride = rows[kept, :n_variables], max(recipe.window / len(rows), 1)
        scales = Scales.of(values)
        anchors, twin, _ = fit_forecast(Sample(rows[kept], kept), scales, recipe)
        normal = Normal(recipe, anchors, learner, twin.rows[:, :0], original=self.original)
        if self.original:
            accepted = learner.baseline.restored(learner.baseline.subspace.support)
            normal = normal.accepting(accepted, (), "person", normal.limit(recipe.false_alarm_rate))
        if self.original or not learner.is_untaught:
            learned = learner.baseline.restored(learner.rows)
            normal = replace(normal, window=normal.anchors.settled(learned).rows)
            twin = twin.taught(anchors.units.grouped(learned), np.random.default_rng(0))

        health = Health.for_training(values, scales.is_constant, stride)
        intake = Intake(self.last_rows, health, Angles.none(n_variables))
        watch = Watch.begun(intake, normal, twin, self.log)
        return replace(
            watch,
            levels=watch.levels._replace(place=self.memory),
            policy=self.policy,
            guard=self.guard,
            recent=self.recent,
            recent_numbers=list(range(self.n_rows - len(self.recent), self.n_rows)),
            n_rows=self.n_rows,
            is_frozen=self.is_frozen,
        )
