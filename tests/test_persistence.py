import json
import os
import pickle
import stat
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import akpca
from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCAMonitor
from akpca._estimators.model import attach, attachment_of
from akpca._persistence import archive, model_file
from akpca.datasets import turning_manifold
from tests.slow import examples

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = turning_manifold(1300, 4)
shares_tmp_path = settings(
    max_examples=examples(80, 150), suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def answers(model, rows):
    result = model.track(rows)
    return np.column_stack([result.t2, result.spe])


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    """The bytes of a small file of each kind."""
    path = tmp_path_factory.mktemp("models") / "model.npz"
    found = []
    for model in (
        AdaptiveKernelPCA(2, window=20, standardize=True).partial_fit(ROWS[:30]),
        IncrementalKernelPCA(2, 8, random_state=0).fit(ROWS[:40]),
        KernelPCAMonitor(n_components=2).fit(ROWS[:60]),
    ):
        model.track(ROWS[60:70])
        akpca.save(model, path)
        found.append(path.read_bytes())
    return found


def unpack(path):
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def pack(path, header, arrays):
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "cosine"])
def test_a_run_resumed_at_any_row_goes_on_exactly(kernel, tmp_path):
    def make():
        return AdaptiveKernelPCA(3, 600, 400, kernel, standardize=True, tol=1e-9)

    expected, model, found = answers(make(), ROWS), make(), []
    # Single rows reach into the warm-up, and into a polish that is spread over several.
    for rows in np.split(ROWS, [1, 7, 299, *range(700, 730)]):
        found.append(answers(model, rows))
        akpca.save(model, tmp_path / "model")
        model = akpca.load(tmp_path / "model")
    assert_array_equal(np.vstack(found), expected)


def test_names_settings_and_output_survive(tmp_path):
    frame = pd.DataFrame(ROWS[:30], columns=["a", "b", "°C", "d"])
    model = AdaptiveKernelPCA(np.int64(2), np.int64(25), gamma=np.float32(0.5)).set_output(
        transform="pandas"
    )
    akpca.save(model.fit(frame), tmp_path / "model")
    model = pickle.loads(pickle.dumps(model))
    loaded = akpca.load(str(tmp_path / "model"))
    assert loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.transform(frame), model.transform(frame))
    with pytest.raises(ValueError, match="same order"):
        loaded.transform(frame.iloc[:, ::-1])


def test_an_attachment_is_kept_until_the_next_fit(tmp_path):
    tree = {
        "times": np.array([2**62 + 1, -5]),
        "flags": np.array([[True, False]]),
        "cells": np.array([["°C", ""]], dtype=object),
        "by_file": {"../a.csv": [1, 2.5, None], "$array": np.ones(2)},
    }
    path, monitor = tmp_path / "model", KernelPCAMonitor().fit(ROWS[:60])
    attach(monitor, tree)
    akpca.save(monitor, path)
    monitor = akpca.load(path)
    monitor.track(ROWS[60:70] + 10)
    akpca.save(monitor.mark(0, "fault"), path)
    for found in attachment_of(akpca.load(path)), model_file.read_attachment(path):
        assert_equal(found, tree)
        assert [found[key].dtype for key in ("times", "flags")] == [np.int64, bool]
    assert attachment_of(monitor.fit(ROWS[:60])) is None


def test_a_model_file_is_told_from_other_files(contents, tmp_path):
    files = {"model": contents[2], "cut": contents[2][:500], "table": b"a,b\n", "empty": b""}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    names = [name for name in [*files, "missing", "."] if model_file.is_model_file(tmp_path / name)]
    assert names == ["model", "cut"]
    assert model_file.kind_in(tmp_path / "model") == "KernelPCAMonitor"
    with pytest.raises(ValueError, match="the state is truncated"):
        model_file.from_bytes(files["cut"], "the state")


@pytest.mark.parametrize("name", ["adaptive", "incremental", "monitor"])
def test_files_of_format_1_still_open(name):
    """Written by the first release. Never regenerate them."""
    recorded = np.loadtxt(FIXTURES / f"{name}-format-1.csv", delimiter=",")
    model = akpca.load(FIXTURES / f"{name}-format-1.npz")
    found = answers(model, recorded[:, :-2])
    # That release's monitor next learned after 15 rows. Today's learns at other times.
    same = 15 if name == "monitor" else None
    assert_allclose(found[:same], recorded[:same, -2:], rtol=1e-5)


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(NotFittedError):
        akpca.save(AdaptiveKernelPCA(), path)
    with pytest.raises(TypeError, match="holds data, not functions"):
        akpca.save(AdaptiveKernelPCA(kernel=lambda a, b: a @ b.T).fit(ROWS[:9]), path)
    with pytest.raises(TypeError, match="got Pipeline"):
        akpca.save(make_pipeline(AdaptiveKernelPCA()).fit(ROWS[:9]), path)
    assert path.read_text() == "old"


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    path = tmp_path / "model"
    path.write_text("old")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        akpca.save(AdaptiveKernelPCA().fit(ROWS[:9]), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="owners and modes are POSIX's")
def test_saving_keeps_the_owner_and_mode_and_syncs_the_folder(tmp_path, monkeypatch):
    path, synced = tmp_path / "model", []
    path.write_text("old")
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    akpca.save(AdaptiveKernelPCA().fit(ROWS[:9]), path)
    after = path.stat()
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)
    assert stat.S_IMODE(after.st_mode) == 0o640
    assert synced == [after.st_ino, tmp_path.stat().st_ino]


def test_a_file_that_is_not_ours_is_called_that(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    np.savez(tmp_path / "arrays.npz", X=ROWS)
    np.save(tmp_path / "array.npy", ROWS)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=rf"{path.name} is not an akpca model file\. Name one"):
            akpca.load(path)


@shares_tmp_path
@given(st.integers(0, 2), st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(contents, tmp_path, kind, share):
    (tmp_path / "model").write_bytes(contents[kind][: int(share * len(contents[kind]))])
    with pytest.raises(ValueError, match="truncated or altered"):
        akpca.load(tmp_path / "model")


@shares_tmp_path
@given(st.integers(0, 2), st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(contents, tmp_path, kind, place, flip):
    path, content = tmp_path / "model", bytearray(contents[kind])
    path.write_bytes(content)
    expected = answers(akpca.load(path), ROWS[70:73])
    content[int(place * len(content))] ^= flip
    path.write_bytes(content)
    try:
        outcome = answers(akpca.load(path), ROWS[70:73]).tolist()
    except ValueError as error:
        outcome = "truncated or altered" in str(error)
    assert outcome in (True, expected.tolist())


def entries(state):
    for key, value in state.items():
        yield state, key
        if isinstance(value, dict) and "$array" not in value:
            yield from entries(value)


@settings(shares_tmp_path, max_examples=examples(200, 400))
@given(kind=st.integers(0, 2), data=st.data())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_impossible_state_with_a_valid_checksum_is_refused(contents, tmp_path, kind, data):
    path = tmp_path / "model.npz"
    path.write_bytes(contents[kind])
    header, arrays = unpack(path)
    group, key = data.draw(st.sampled_from(list(entries(header["state"]["learned"]))))
    if isinstance(group[key], dict) and "$array" in group[key]:
        name = group[key]["$array"]
        array = np.atleast_1d(arrays[name])
        spoilt = [array[..., None], array.astype(np.float32)]
        arrays[name] = data.draw(st.sampled_from(spoilt + [array + np.inf] * bool(array.size)))
    else:
        group[key] = data.draw(st.sampled_from(["text", [[1]], float("nan"), {"a": 1}]))
    header["sha256"] = archive.digest({k: header[k] for k in ("kind", "state")}, arrays)
    pack(path, header, arrays)
    with pytest.raises(ValueError, match="truncated or altered"):
        akpca.load(path)


def test_an_edited_number_is_noticed(contents, tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(contents[0])
    header, arrays = unpack(path)
    arrays["learned.tracker.window.rows"][0, 0] += 1
    pack(path, header, arrays)
    with pytest.raises(ValueError, match="checksum"):
        akpca.load(path)


def test_a_newer_format_says_to_upgrade(tmp_path):
    pack(tmp_path / "model.npz", {"format": 99}, {})
    with pytest.raises(ValueError, match=r"format 99.*Upgrade akpca"):
        akpca.load(tmp_path / "model.npz")


def test_a_member_that_claims_a_huge_shape_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as file, file.open("header.npy", "w") as member:
        claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(member, claim)
    with pytest.raises(ValueError, match="size that it claims"):
        akpca.load(tmp_path / "model")


def test_a_file_past_the_limit_is_refused(contents, tmp_path, monkeypatch):
    (tmp_path / "model").write_bytes(contents[0])
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        akpca.load(tmp_path / "model")
