from contextlib import ExitStack

import pytest

from akpca._base.notes import InputError
from akpca._persistence.lock import locked


def test_a_state_has_one_user_at_a_time_and_nothing_is_left(tmp_path):
    state, link = tmp_path / "pump.npz", tmp_path / "link.npz"
    link.symlink_to(state)
    (tmp_path / "pump.npz.0123abcd.part").touch()  # of a process that was killed
    with locked(state):
        for path in state, link:
            with pytest.raises(InputError, match="in use by another"), locked(path):
                pass
    with locked(state):
        pass
    assert list(tmp_path.iterdir()) == [link]


def test_a_lock_file_that_was_just_removed_is_no_lock(tmp_path, monkeypatch):
    """The second has opened the file. Before it locks it, the first leaves and a third comes."""
    fcntl = pytest.importorskip("fcntl")
    state, flock = tmp_path / "pump.npz", fcntl.flock
    with ExitStack() as first, ExitStack() as third:
        first.enter_context(locked(state))

        def flock_late(descriptor, operation):
            monkeypatch.setattr(fcntl, "flock", flock)
            first.close()
            third.enter_context(locked(state))
            flock(descriptor, operation)

        monkeypatch.setattr(fcntl, "flock", flock_late)
        with pytest.raises(InputError, match="in use by another"), locked(state):
            pass
        assert fcntl.flock is flock


def test_a_state_below_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write beside"), locked(tmp_path / "file/pump.npz"):
        pass
