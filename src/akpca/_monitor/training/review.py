"""Saying in plain words whether the training rows are enough, and what to expect."""

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._base.time import DAY
from akpca._monitor.alerts import Action, AlertPolicy, Signs
from akpca._monitor.detectors.limits import smooth
from akpca._monitor.state import MonitorState

ENOUGH = "That is enough to start with."
_WEEK = 7 * DAY
_ROWS_PER_VALUE = 3  # of a row with its lags. With fewer, the forecast is mostly chance.
_FEWEST_ROWS = 200
_UNSETTLED = 2.0  # times as far from the model as the rows that it has seen
_DIRTY_SHARE = 0.1
_UNTIMED_ROWS = 10_000


def review(
    state: MonitorState, index: Floats, novelty: Floats, is_set_aside: Flags, left_out: list[str]
) -> tuple[str, ...]:
    """`index` and `novelty` are of training rows that the detectors had not seen."""
    n_rows, clock = len(is_set_aside), state.clock
    n_sensors = state.n_variables - len(state.intake.inputs)
    length = f", which cover {clock.in_words(n_rows * clock.step)}" if clock.step else ""
    opening = f"The monitor was trained on {n_rows:,} rows of {n_sensors:,} sensors{length}."
    doubts = _find_doubts(state, is_set_aside)
    verdict = f"That may not be enough. {' '.join(doubts)}" if doubts else ENOUGH
    parts = [
        f"{opening} {verdict}",
        _foretell_alerts(state, index, novelty),
        *_describe_context(state),
    ]
    if left_out:
        parts.append(f"These columns are not monitored: {', '.join(left_out)}.")
    return tuple(parts)


def _find_doubts(state: MonitorState, is_set_aside: Flags) -> list[str]:
    modes, doubts = state.reference.modes, []
    n_used, span = int((~is_set_aside).sum()), len(is_set_aside) * state.clock.step
    needed = max(_ROWS_PER_VALUE * modes.training.mean.shape[1], _FEWEST_ROWS)
    if n_used < needed:
        doubts.append(f"Give it at least {needed:,} rows, or it will miss small faults.")
    elif modes.usual_distance > _UNSETTLED * max(modes.own_distance, 1.0):
        doubts.append(
            "The parts of these rows differ much from each other, "
            "so a longer stretch will hold more that is new."
        )
    if is_set_aside.mean() > _DIRTY_SHARE:
        doubts.append(f"{is_set_aside.mean():.0%} of them did not look normal, and were set aside.")
    if state.calendar and span < DAY:
        doubts.append("If the process changes with the time of day, give it at least two days.")
    return doubts


def _foretell_alerts(state: MonitorState, index: Floats, novelty: Floats) -> str:
    n_alerts, step = _count_alerts(state, index / state.reference.limit, novelty), state.clock.step
    n_rows, period = (
        (_WEEK / step, "a week") if step else (_UNTIMED_ROWS, f"in {_UNTIMED_ROWS:,} rows")
    )
    # One more than were seen, since a stretch without any does not show that there are none.
    rate = (n_alerts + 1) * n_rows / len(index)
    rounded = f"{rate:,.0f}" if rate >= 10 else f"{rate:#.2g}"
    return (
        f"Expect up to about {rounded} false alerts {period}, if the process stays as it was. "
        f"Monitoring {len(index):,} of the training rows would have given {n_alerts:,}."
    )


def _count_alerts(state: MonitorState, sizes: Floats, novelty: Floats) -> int:
    policy, average, n_alerts = AlertPolicy(), state.averages.forecast, 0
    for size, is_novel in zip(sizes.tolist(), (novelty > 1).tolist(), strict=True):
        index, average = smooth(average, size, state.reference.recipe.smoothing)
        action = policy.decide(Signs(size, is_novel)) if index > 1 else policy.pass_quiet_row()
        n_alerts += action in (Action.ALERT, Action.ESCALATE, Action.WORSEN)
        if action is Action.END_ALARM:
            policy = policy.for_next_event()
    return n_alerts


def _describe_context(state: MonitorState) -> list[str]:
    parts, names = [], np.array(state.log.names, dtype=object)
    if context := state.intake.context:
        driven = ", ".join(names[context.is_driven]) or "no sensor"
        parts.append(
            f"The inputs are {', '.join(names[state.intake.inputs])}. They drive {driven}."
        )
    if state.calendar:
        known = [cycle.period for cycle in state.calendar.known]
        for cycle in state.calendar.cycles:
            status = (
                "is known"
                if cycle.period in known
                else f"will be known once two {cycle.period}s have been seen and a third begins"
            )
            parts.append(f"What is usual at each time of the {cycle.period} {status}.")
    if state.clock.settling:
        length = state.clock.in_words(state.clock.settling)
        parts.append(f"After a start, the process is given {length} to settle.")
    return parts
