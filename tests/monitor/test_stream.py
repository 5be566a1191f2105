import copy
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from akpca import KernelPCAMonitor, load, save
from akpca._base.constraints import StateError
from akpca._estimators.model import learned_by, learned_type
from akpca._persistence.codec import decode, encode
from akpca._persistence.schema import SCHEMA

N_ROWS = 1200


@pytest.fixture(scope="module")
def eventful(process):
    """A monitor, a stream with drift, gaps, a spike and a step, and the unbroken run."""
    rows = process(300 + N_ROWS)
    stream = rows[300:]
    stream[:, 0] += np.linspace(0, 0.2, N_ROWS)
    stream[np.random.default_rng(1).random(stream.shape) < 0.02] = np.nan
    stream[200:205] = np.nan
    stream[420, 3] = 1e30
    stream[610:, 4] += 2
    monitor = KernelPCAMonitor(rebaseline_after=130).fit(rows[:300])
    unbroken = copy.deepcopy(monitor)
    result = unbroken.track(stream)
    assert "rebaseline" in [event.kind for event in unbroken.events_]
    assert result.frozen.any()
    assert result.index[400] != result.drift[400]
    return monitor, stream, result, unbroken.events_


def assert_same_in_pieces(eventful, cuts, between=lambda monitor: monitor):
    monitor, stream, whole, events = eventful
    monitor, pieces = copy.deepcopy(monitor), []
    for start, stop in pairwise([0, *sorted(cuts), N_ROWS]):
        pieces.append(monitor.track(stream[start:stop]))
        monitor = between(monitor)
    for name, expected in vars(whole).items():
        joined = np.concatenate([getattr(piece, name) for piece in pieces])
        np.testing.assert_array_equal(joined, expected, err_msg=name)
    assert monitor.events_ == events
    assert monitor.n_samples_seen_ == N_ROWS


@settings(max_examples=6)
@given(cuts=st.lists(st.integers(0, N_ROWS), min_size=3, max_size=30))
def test_any_split_gives_the_same_bits(eventful, cuts):
    assert_same_in_pieces(eventful, cuts)


def test_row_by_row_gives_the_same_bits(eventful):
    assert_same_in_pieces(eventful, range(1, N_ROWS))


def test_a_saved_monitor_resumes_exactly(eventful, tmp_path):
    def through_a_file(monitor):
        save(monitor, tmp_path / "monitor.npz")
        return load(tmp_path / "monitor.npz")

    assert_same_in_pieces(eventful, [0, 614, *range(1, N_ROWS, 103)], through_a_file)


def test_a_pickled_monitor_resumes_exactly(eventful):
    cuts = range(1, N_ROWS, 103)
    assert_same_in_pieces(eventful, cuts, lambda monitor: pickle.loads(pickle.dumps(monitor)))


def test_state_that_no_monitor_could_have_is_refused(eventful):
    state = encode(learned_by(eventful[0]), SCHEMA)
    state["columns"]["kept"] = np.array([0.0, 99.0])
    with pytest.raises(StateError, match="kept"):
        decode(state, learned_type(eventful[0]), "learned", SCHEMA)


def test_the_caller_may_reuse_its_buffer(eventful):
    monitor, stream, whole, _ = eventful
    monitor, buffer, index = copy.deepcopy(monitor), np.empty((40, 6)), []
    for piece in np.split(stream, N_ROWS // 40):
        buffer[:] = piece
        index.append(monitor.track(buffer).index)
    np.testing.assert_array_equal(np.concatenate(index), whole.index)


def test_state_does_not_grow_with_the_stream(process):
    rows = process(8300)
    monitor, sizes = KernelPCAMonitor(1e-4).fit(rows[:300]), []
    for piece in np.split(rows[300:], 4):
        monitor.track(piece)
        sizes.append(len(pickle.dumps(monitor)))
    assert sizes[-1] < 1.1 * sizes[0]


def test_bad_rows_are_refused_and_nothing_changes(process):
    frame = pd.DataFrame(process(120), columns=list("abcdef"))
    monitor = KernelPCAMonitor().fit(frame[:100])
    with pytest.raises(ValueError, match="same order"):
        monitor.track(frame[100:][list("fedcba")])
    frame.loc[107, "c"] = np.inf
    with pytest.raises(ValueError, match=r"infinity at row 7, column 2 \('c'\)"):
        monitor.track(frame[100:])
    assert monitor.n_samples_seen_ == 0


def test_a_kernel_that_fails_leaves_the_monitor_as_it_was(process):
    def kernel(left, right):
        return np.where(np.abs(left[:, :1]) < 100, left @ right.T, np.nan)

    rows = process(200)
    rows[190, 0] = 1e6
    monitor = KernelPCAMonitor(kernel=kernel).fit(rows[:100])
    with pytest.raises(ValueError, match="kernel returned NaN"):
        monitor.track(rows[100:])
    assert monitor.n_samples_seen_ == 0


@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.asfortranarray, lambda X: X.astype(int)])
def test_other_containers_give_the_same_result(process, convert):
    rows = np.round(100 * process(150))
    plain, other = (
        KernelPCAMonitor().fit(X[:100]).track(X[100:]).index for X in (rows, convert(rows))
    )
    np.testing.assert_array_equal(plain, other)
