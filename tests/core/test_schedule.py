"""When to polish. None of it needs a matrix."""

import numpy as np

from akpca._core.window.schedule import (
    FEWEST_POLISHES,
    HARD_POLISHES,
    MOST_POLISHES,
    Schedule,
    is_flat,
)

WANTED, ROWS = 10, 960


def after(*excesses, flat=False):
    schedule = Schedule.first(WANTED, 0, ROWS)
    for excess in excesses:
        schedule = schedule.after_polish(WANTED, schedule.polish_at, ROWS, excess, is_flat=flat)
    return schedule


def test_it_quickens_at_once_and_slows_by_degrees():
    assert after(1).polishes_per_window == 8
    assert after(100).polishes_per_window == 32
    assert after(0).polishes_per_window == 4


def test_the_rate_is_bounded():
    assert after(*[0] * 20).polishes_per_window == FEWEST_POLISHES
    assert after(*[1e9] * 20).polishes_per_window == MOST_POLISHES
    assert after(*[0] * 20, flat=True).polishes_per_window == HARD_POLISHES


def test_accumulated_error_brings_a_polish_forward_but_not_to_every_row():
    def first_due(error):
        return next(row for row in range(ROWS) if after().is_due(row, error, tol=1e-3))

    assert (first_due(0.0), first_due(1.0)) == (ROWS / 8, ROWS / MOST_POLISHES)


def test_an_easy_stream_tracks_fewer_spares():
    assert (
        WANTED
        < after(0, 0, 0).n_tracked
        < after().n_tracked
        == after(0, 0, 0, 1e9, 1e9, 1).n_tracked
    )


def test_a_spectrum_is_flat_while_its_spares_matter():
    assert is_flat(np.ones(30), WANTED, 1e-3)
    assert not is_flat(0.5 ** np.arange(30), WANTED, 1e-3)
    assert not is_flat(np.ones(11), WANTED, 1e-3)  # nothing lies outside the basis
