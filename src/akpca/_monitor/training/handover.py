"""Handing a monitor's history to a new model: its events, their ids, and what was marked."""

from dataclasses import replace

import numpy as np

from akpca._base.arrays import Floats
from akpca._monitor.episodes import EventMemory
from akpca._monitor.explain import expected_values
from akpca._monitor.state import MonitorState


def hand_over(old: MonitorState, new: MonitorState) -> None:
    """Both are changed. Sensors are matched by name, and open events end."""
    old.end_alarm()
    old.log.follow_sensors(np.zeros(old.n_variables, bool), old.last_row)
    places = {name: i for i, name in enumerate(old.log.names)}
    sources = np.array([places.get(name, -1) for name in new.log.names])
    # With other inputs, the same readings are corrected to other values.
    centres = old.reference.modes.units.centre[sources] - new.reference.modes.units.centre
    is_corrected = old.intake.context is not None or new.intake.context is not None

    def move_profile(profile: Floats) -> Floats:
        return np.where(sources < 0, 0.0, profile[sources])

    def move_rows(rows: Floats) -> Floats:
        steps = rows.reshape(len(rows), -1, old.n_variables)
        lags = np.minimum(np.arange(new.reference.recipe.lags + 1), steps.shape[1] - 1)
        values = steps[:, lags][:, :, sources] - centres * is_corrected
        return np.where(sources < 0, np.nan, values).reshape(len(rows), new.width)

    def fill_new_sensors(rows: Floats) -> Floats:
        """With what the sensors that are as usual expect. Those of the mode would mislead."""
        expected = expected_values(new.reference, new.reference.complete(rows))
        return np.where(np.isnan(rows), np.tile(expected, new.reference.recipe.lags + 1), rows)

    new.log = replace(old.log, names=new.log.names)
    new.n_rows = new.accepted_at = old.n_rows
    new.episodes = EventMemory(
        tuple(
            each._replace(rows=move_rows(each.rows), profile=move_profile(each.profile))
            for each in old.episodes.episodes
        ),
        tuple(each._replace(profile=move_profile(each.profile)) for each in old.episodes.faults),
    )
    for mode in old.reference.modes.accepted:
        if (
            mode.origin != "rule" and (sources >= 0).any()
        ):  # the rule's were only the old model's patches
            new.accept(fill_new_sensors(move_rows(mode.rows)), mode.events, mode.origin, new.n_rows)
    targets = {int(source): i for i, source in enumerate(sources)}
    allowances = (
        each._replace(sensor=targets[each.sensor])
        for each in old.intake.health.allowances
        if each.sensor in targets
    )
    new.intake = replace(
        new.intake, health=replace(new.intake.health, allowances=tuple(allowances))
    )
