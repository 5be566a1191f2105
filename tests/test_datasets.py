import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from akpca.datasets import drifting_process, rotating_parabola, turning_manifold


def process_rows(n_rows, **options):
    return drifting_process(n_rows, **options).rows


@pytest.mark.parametrize("generate", [rotating_parabola, turning_manifold, process_rows])
def test_the_seed_decides_the_rows(generate):
    rows = generate(200, random_state=1)
    assert len(rows) == 200
    assert np.isfinite(rows).all()
    assert_array_equal(rows, generate(200, random_state=1))
    assert not np.allclose(rows, generate(200, random_state=2))
    assert [len(generate(n_rows)) for n_rows in (0, 1)] == [0, 1]


def test_the_parabola_turns_by_the_given_angle():
    points = rotating_parabola(101, degrees=60, noise=0) @ [1, 1j]
    turned_back = points * np.exp(-1j * np.radians(0.6) * np.arange(101))
    assert_allclose(turned_back.imag, turned_back.real**2, atol=1e-12)


def test_the_manifold_turns_and_comes_back():
    rows = turning_manifold(80_000, 10, rows_per_turn=40_000)
    start, quarter_turn, full_turn = (np.cov(rows[i : i + 2000].T) for i in (0, 10_000, 40_000))
    assert np.linalg.norm(quarter_turn - start) > 4 * np.linalg.norm(full_turn - start)


def test_the_manifolds_noise_has_the_given_size():
    noise = turning_manifold(1000, noise=0.3) - turning_manifold(1000, noise=0)
    assert noise.std() == pytest.approx(0.3, rel=0.02)


def unexplained(process, sensor):
    """What is left of a sensor after a quadratic in speed and inlet, fitted on the first rows."""
    columns = dict(zip(process.names, process.rows.T, strict=True))
    speed = columns["pump speed (rpm)"] / 2900
    terms = np.column_stack([speed**0, speed, speed**2, columns["inlet temperature (°C)"]])
    fit = np.linalg.lstsq(terms[:500], columns[sensor][:500])[0]
    residuals = columns[sensor] - terms @ fit
    return residuals / residuals[:500].std()


def test_the_process_has_its_faults_where_it_says():
    process = drifting_process()
    assert len(process.faults) == 2
    for sensor, start, stop in process.faults:
        outlying = np.flatnonzero(abs(unexplained(process, sensor)) > 10)
        assert_array_equal(outlying, np.arange(start, stop))


def test_the_process_drifts_without_a_step():
    levels = unexplained(drifting_process(), "outlet temperature (°C)").reshape(12, -1).mean(axis=1)
    assert levels[-1] > 5
    assert 0 < np.diff(levels).min() < np.diff(levels).max() < levels[-1] / 6
