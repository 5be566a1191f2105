"""Files of every format open whole, and a cache may be dropped. Never regenerate a fixture."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import akpca
from akpca import (
    IncrementalKernelPCA,
    KernelPCA,
    KernelPCADriftDetector,
    KernelPCAMonitor,
    KernelPCAOutlierDetector,
    baselines,
)
from akpca._core.window import schedule
from akpca._monitor import feed
from akpca._persistence import archive
from akpca._persistence.model_file import FORMAT
from akpca._persistence.schema import SCHEMA
from tests.test_persistence import pack, unpack

ROOT = Path(__file__).parents[1]
FILES = sorted(
    set(ROOT.glob("tests/fixtures/format-*/*.npz")) - set(ROOT.glob("tests/*/*/recorded.npz"))
)
LATEST = [path for path in FILES if path.parent.name == f"format-{FORMAT}"]
ADDED_IN = {"KernelPCA": 2, "KernelPCAOutlierDetector": 2, "KernelPCADriftDetector": 3}
pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm")


def recorded(path):
    """What the version that wrote the file answered."""
    with np.load(path.with_name("recorded.npz")) as file:
        known = {key.split(".")[1]: file[key] for key in file if key.startswith(f"{path.stem}.")}
    return known | {"has_forecast": path.parent.name != "format-1"}


def assert_answers(model, known, going_on=1e-5):
    rows = known["rows"]
    if hasattr(model, "feature_names_in_"):
        rows = pd.DataFrame(rows, columns=model.feature_names_in_)
    if isinstance(model, KernelPCA):
        assert_allclose(model.transform(rows), known["scores"], atol=1e-10)
        if model.fit_inverse_transform:
            assert_allclose(model.inverse_transform(known["scores"]), known["inverse"], atol=1e-9)
        return
    assert model.n_samples_seen_ == known["n_seen"]
    if isinstance(model, KernelPCADriftDetector):
        # The p-value's simulation follows NumPy's random numbers, which may change.
        assert model.test(rows).statistic == pytest.approx(known["statistic"], rel=0.2)
        assert np.mean(model.track(rows) == known["flags"]) > 0.9
        return
    if isinstance(model, KernelPCAOutlierDetector):
        assert_allclose(model.decision_function(rows), known["scores"], atol=1e-8)
        return
    if isinstance(model, KernelPCAMonitor):
        events = [[event.start, event.end, event.peak, event.ongoing] for event in model.events_]
        assert_allclose(events, known["events"])
        result, statistics = model.track(rows), known["statistics"]  # up to the next learning
        compared = np.arange(len(statistics))
        if known["has_forecast"]:
            # Format 2's monitor next learned after 15 rows. Today's learns at other times.
            assert_allclose(result.index[:15], known["index"][:15], rtol=going_on)
            assert np.mean(result.alarm == (known["index"] > 1)) > 0.95
        else:  # the forecast now stands in for gaps, in a row or in its lags
            compared = compared[np.convolve(result.missing, [1, 1, 1])[compared] == 0]
        assert len(compared) >= 3
        found = np.column_stack([result.t2, result.spe])
        assert_allclose(found[compared], statistics[compared], rtol=going_on)
        return
    # Waiting rows are summed in single precision, which each processor rounds in its own way.
    rounding = 1e-6 if isinstance(model, IncrementalKernelPCA) else 1e-10
    assert_allclose(model.eigenvalues_, known["eigenvalues"], rtol=rounding)
    assert_allclose(model.transform(rows), known["scores"], atol=rounding)
    if "scores_after" in known:
        assert_allclose(
            model.partial_fit(rows).transform(rows), known["scores_after"], atol=going_on
        )


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_a_file_opens_whole_and_so_does_its_resaved_copy(path, tmp_path):
    akpca.save(akpca.load(path), tmp_path / "again")
    for model in akpca.load(path), akpca.load(tmp_path / "again"):
        assert_answers(model, recorded(path))


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_kind_of_model_has_a_fixture(version):
    kinds = {unpack(path)[0]["kind"] for path in FILES if path.parent.name == f"format-{version}"}
    later = {kind for kind, since in ADDED_IN.items() if since > version}
    assert kinds == {*akpca.__all__, *baselines.__all__} - {"save", "load", *later}


def test_the_stored_keys_are_those_of_the_format():
    """To change them, raise `FORMAT` and write a migration. Never edit a released list."""
    listed = (ROOT / f"tests/fixtures/format-{FORMAT}/keys.txt").read_text().splitlines()
    assert sorted(" ".join(sorted(keys)) for keys in SCHEMA.values()) == listed


@pytest.mark.parametrize("version", [2, 3])
def test_a_monitor_keeps_its_times_its_marks_and_its_open_alert(version):
    """`akpca monitor` wrote it, with an event that was marked as a fault, and one that goes on."""
    monitor = akpca.load(ROOT / f"tests/fixtures/monitor-alerting-format-{version}.npz")
    marked, ongoing = (event for event in monitor.events_ if event.announced_at is not None)
    assert feed.open_alerts(monitor) == (ongoing.id,)
    assert feed.latest_time(monitor).isoformat() == "2024-03-01T02:29:00+05:30"
    assert marked.start_time == datetime.fromisoformat("2024-03-01T01:30:00+05:30")

    rows = np.random.default_rng(1).normal(size=(120, 3))
    rows[60:, 0] += 15
    monitor.set_params(rebaseline_after=40).track(pd.DataFrame(rows, columns=list("abc")))
    ended, *later = feed.take_transitions(monitor)
    assert (ended.step, ended.event.id, ended.was_alerted) == ("ended", ongoing.id, True)
    assert [each.event.variables[0] for each in later if each.step == "alerted"] == ["a"]
    assert monitor.events_[-1].ongoing  # a marked fault is never accepted by the rule


def groups(tree):
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for item in list(tree.values() if isinstance(tree, dict) else tree):
            yield from groups(item)


@pytest.mark.parametrize("path", LATEST, ids=name_of)
@pytest.mark.parametrize("cache", [None, {"version": 99, "of": "another solver"}])
def test_without_its_cache_a_model_answers_the_same_and_goes_on(path, cache, tmp_path):
    header, arrays = unpack(path)
    for group in groups(header["state"]):
        if "cache" in group:
            group["cache"] = cache
    header["sha256"] = archive.digest({key: header[key] for key in ("kind", "state")}, arrays)
    pack(tmp_path / "model.npz", header, arrays)
    assert_answers(akpca.load(tmp_path / "model.npz"), recorded(path), going_on=2e-2)


def test_tuning_the_solver_spoils_no_file(monkeypatch):
    monkeypatch.setattr(schedule, "FEWEST_POLISHES", 20.0)
    monkeypatch.setattr(schedule, "spare_components", lambda *_, **__: 2)
    for path in FILES:
        assert_answers(akpca.load(path), recorded(path), going_on=2e-2)


def test_a_monitor_that_has_been_through_both_old_formats_opens_whole():
    """It was re-baselined in format 1, and saved again by the release that wrote format 2."""
    first = ROOT / "tests/fixtures/format-1/monitor-eventful.npz"
    second = ROOT / "tests/fixtures/monitor-format-1-resaved-as-2.npz"
    assert_answers(akpca.load(second), recorded(first))
    # That release calibrated a forecast for it with the monitor's own code.
    assert akpca.load(first).limit_ == pytest.approx(akpca.load(second).limit_)
    rows = recorded(first)["rows"]
    migrated, resaved = (akpca.load(path).track(rows).alarm for path in (first, second))
    assert migrated.any()
    assert migrated.tolist() == resaved.tolist()


def test_a_re_baselined_monitor_of_format_1_still_knows_its_training_rows():
    path = ROOT / "tests/fixtures/format-1/monitor-eventful.npz"
    arrays, monitor = unpack(path)[1], akpca.load(path).set_params(rebaseline_after=None)
    centre, scale, support = (
        arrays[f"learned.first.{key}"] for key in ("centre", "scale", "subspace.support")
    )
    is_kept = ~np.isin(monitor.variables_, monitor.left_out_)
    rows = np.full((len(support), len(is_kept)), np.nan)
    rows[:, is_kept] = (centre + scale * support)[:, : is_kept.sum()]
    assert monitor.track(rows).drift[-40:].max() < 1
