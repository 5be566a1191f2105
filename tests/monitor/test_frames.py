import copy
import pickle

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import akpca
from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCAMonitor

pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm")
FORMS = {
    "pandas index": lambda frame: frame.set_index("at"),
    "pandas column": lambda frame: frame,
    "polars": pl.from_pandas,
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}


@pytest.fixture(params=[None, "Europe/Berlin"])
def frame(process, request):
    frame = pd.DataFrame(process(700), columns=list("abcdef"))
    frame.loc[450:470, "b"] += 5
    frame.loc[560:, "d"] = frame.loc[560, "d"]
    frame.insert(2, "at", pd.date_range("2024-10-22", periods=700, freq="15min", tz=request.param))
    return frame


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_time_is_no_variable_and_events_get_it(frame, form):
    monitor, values = KernelPCAMonitor().fit(form(frame[:400])), frame.drop(columns="at").to_numpy()
    plain = KernelPCAMonitor().fit(values[:400])
    result = monitor.track(form(frame[400:]))
    assert_array_equal(result.index, plain.track(values[400:]).index)
    assert monitor.variables_ == list("abcdef")
    assert {"alarm", "sensor"} <= {event.kind for event in monitor.events_}
    for event in monitor.events_:
        times = frame["at"][[400 + event.start, 400 + event.end]]
        assert [str(event.start_time), str(event.end_time)] == list(map(str, times))
    assert {event.start_time for event in plain.events_} == {None}

    table, should = (
        pickle.loads(pickle.dumps(result)).to_frame(),
        monitor.expected(form(frame[400:])),
    )
    assert type(table) is type(should) is type(form(frame))
    for answer in table, should:
        answer = answer.reset_index() if isinstance(answer, pd.DataFrame) else answer.to_pandas()
        assert list(answer["at"]) == list(frame["at"][400:])
    assert_array_equal(table["alarm"], result.alarm)


def test_times_do_not_depend_on_calls_or_on_saving(frame, tmp_path):
    whole = KernelPCAMonitor().fit(frame[:400])
    pieces = copy.deepcopy(whole)
    whole.track(frame[400:])
    for start in range(400, 700, 23):
        pieces.track(frame[start : start + 23])
        akpca.save(pieces, tmp_path / "m")
        pieces = akpca.load(tmp_path / "m")
    assert pieces.events_ == whole.events_
    assert pieces.rebaseline().events_[-2].start_time == frame["at"].iloc[-1]


def test_an_index_of_durations_or_of_anything_else(process, tmp_path):
    rows = process(330)
    rows[320:, 0] += 9
    monitor = KernelPCAMonitor().fit(rows[:300])
    result = monitor.track(pd.DataFrame(rows[300:], pd.to_timedelta(range(30), "s")))
    akpca.save(monitor, tmp_path / "m")
    assert akpca.load(tmp_path / "m").events_[-1].start_time == pd.Timedelta("20s")
    assert result.to_frame().index[-1] == pd.Timedelta("29s")
    assert list(monitor.track(pd.DataFrame(rows[:2], ["x", "y"])).to_frame().index) == ["x", "y"]
    assert list(monitor.track(rows[:2]).to_frame())[:2] == ["index", "alarm"]


@pytest.mark.parametrize("kind", [AdaptiveKernelPCA, IncrementalKernelPCA])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_estimators_leave_the_time_out_too(frame, form, kind):
    frame, values = frame[:60], frame.drop(columns="at").to_numpy()[:60]
    model = kind(2).fit(form(frame))
    assert list(model.feature_names_in_) == list("abcdef")
    assert_allclose(model.transform(form(frame)), kind(2).fit_transform(values), atol=1e-5)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_text_is_named_and_nulls_are_gaps(frame, form):
    with pytest.raises(ValueError, match="'state' holds text"):
        KernelPCAMonitor().fit(form(frame.assign(state="on")))
    frame = frame.astype({"a": "Float64", "b": object})
    frame.loc[301, ["a", "b"]] = pd.NA
    monitor = KernelPCAMonitor().fit(form(frame[:300]))
    assert monitor.track(form(frame[300:303])).missing.tolist() == [0, 2, 0]
    with pytest.raises(ValueError, match=r"NaN at row 301, column 0 \('a'\)"):
        AdaptiveKernelPCA(2).fit(form(frame))


def test_two_datetime_columns_are_refused(frame):
    with pytest.raises(ValueError, match="several datetime columns"):
        KernelPCAMonitor().fit(frame.assign(again=frame["at"]))
