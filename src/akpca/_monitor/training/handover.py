"""Handing a monitor's history to a new model: its events, their ids, and what was marked."""

from dataclasses import replace

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._monitor.episodes import EventMemory
from akpca._monitor.explain import expected_values
from akpca._monitor.state import MonitorState

_COMPARED_ROWS = 5000  # the latest training rows, on which the two models' corrections are compared


def hand_over(old: MonitorState, new: MonitorState, training: Floats) -> None:
    """Both are changed. Sensors are matched by name, and open events end.

    `training` has the new model's training rows, in its monitored columns.
    """
    old.end_alarm()
    old.log.follow_sensors(np.zeros(old.n_variables, bool), old.last_row)
    places = {name: i for i, name in enumerate(old.log.names)}
    sources = np.array([places.get(name, -1) for name in new.log.names])
    # What is left of a sensor given some inputs says nothing of what is left given others.
    pairs = zip(sources, _drivers_of(new), strict=True)
    old_drivers = _drivers_of(old)
    is_kept = np.array([source >= 0 and old_drivers[source] == own for source, own in pairs])
    offsets = _find_offsets(old, new, sources, training[-_COMPARED_ROWS:])

    def move_profile(profile: Floats) -> Floats:
        return np.where(sources < 0, 0.0, profile[sources])

    def move_rows(rows: Floats) -> Floats:
        steps = rows.reshape(len(rows), -1, old.n_variables)
        lags = np.minimum(np.arange(new.reference.recipe.lags + 1), steps.shape[1] - 1)
        values = steps[:, lags][:, :, sources] - offsets
        return np.where(is_kept, values, np.nan).reshape(len(rows), new.width)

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
        if mode.origin != "rule" and is_kept.any():  # the rule's only patched the old model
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


def _drivers_of(state: MonitorState) -> list[set[str]]:
    """For each variable, the inputs whose effect is taken off it."""
    context, inputs = state.intake.context, state.intake.inputs
    names = {state.log.names[i] for i in inputs}
    return [
        names if context and (context.is_driven[i] or i in inputs) else set()
        for i in range(state.n_variables)
    ]


def _find_offsets(
    old: MonitorState, new: MonitorState, sources: Indices, training: Floats
) -> Floats:
    """By how much the old model corrects the same readings to higher values than the new one.

    If an accepted state is what the new model was trained on, it must come to lie on those rows.
    Kept at its old distance from normal, it would accept a fault of that size on top of it.
    """
    rows = np.full((len(training), old.n_variables), np.nan)
    rows[:, sources[sources >= 0]] = training[:, sources >= 0]
    before = old.intake.prepare_apart(rows).values[:, sources]
    differences = np.ma.masked_invalid(before - new.intake.prepare_apart(training).values)
    return np.ma.filled(np.ma.median(differences, axis=0), 0.0)
