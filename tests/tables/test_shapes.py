import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from akpca._base.notes import InputError
from akpca._tables.formats import stream


def melted(wide, tag="tag", value="value"):
    return wide.reset_index().melt("time", var_name=tag, value_name=value)


def assert_same(result, wide):
    assert result.columns == list(wide.columns)
    assert_array_equal(result.values, wide)
    assert result.times == [time.isoformat() for time in wide.index]


@pytest.mark.parametrize("names", [("tag", "value"), ("Messstelle", "Messung")])
@pytest.mark.parametrize("order", ["tag by tag", "in time order", "newest first"])
@pytest.mark.parametrize("chunk", [500, 1 << 20])
def test_long_form_in_any_order(read, wide, monkeypatch, names, order, chunk):
    monkeypatch.setattr(stream, "CHUNK_BYTES", chunk)
    long = melted(wide, *names)
    if order != "tag by tag":
        long = long.sort_values("time", kind="stable", ascending=order == "in time order")
    assert_same(read(long.to_csv(index=False)), wide)


def test_long_form_on_a_live_pipe(read, wide):
    long = melted(wide).sort_values("time", kind="stable")
    assert_same(read(long.to_csv(index=False), step=40), wide)
    assert_same(read(long.to_json(orient="records", lines=True, date_format="iso"), step=70), wide)


def test_further_keys_make_the_name_and_what_they_imply_does_not(read, wide):
    long = pd.concat([melted(wide).assign(sensor_id=i, site="north") for i in (7, 8)])
    long = long.assign(unit=long["tag"].map({"flow": "m3/h", "level": "m", "heat": "kW"}))
    result = read(long.assign(about=long["tag"].str.upper()).to_csv(index=False))
    assert result.columns == [f"{tag} {i}" for i in (7, 8) for tag in wide.columns]
    assert [each.unit for each in result.table.schema.columns][:2] == ["m3/h", "m"]
    assert read(long.to_csv(index=False), columns=("heat 8", "flow 7")).columns == [
        "heat 8",
        "flow 7",
    ]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("Quality", "Good", "Bad"), ("Validity", 1, 0), ("quality", 192, 24), ("valid", True, False)],
)
def test_a_value_that_is_called_invalid_is_a_gap(read, wide, name, good, bad):
    long = melted(wide).assign(**{name: good})
    long.loc[5, name] = bad
    beside = wide.assign(**{f"flow {name}": long[name][:60].to_numpy()})
    texts = long.to_csv(index=False), beside.to_csv()
    wide.iloc[5, 0] = np.nan
    for text in texts:
        assert_same(read(text), wide)


def test_slow_tags_are_held_in_every_shape(read, wide):
    wide.iloc[np.arange(60) % 6 > 0, 1] = np.nan
    pairs = [wide[name].dropna().reset_index() for name in wide.columns]
    for frame in wide.reset_index(), melted(wide).dropna(), pd.concat(pairs, axis=1):
        result = read(frame.to_csv(index=False), gaps=False)
        assert_same(result, wide)
        assert result.table.is_sparse[1]
        assert_array_equal(result.is_held, wide.isna())


def test_a_scan_whose_stamps_differ_a_little_is_one_row(read, wide):
    long = melted(wide)
    long["time"] += pd.to_timedelta(long.index // 60, "s")
    assert_same(read(long.to_csv(index=False)), wide)


@pytest.mark.parametrize("by", ["tag", None])
def test_an_hour_that_comes_twice_in_long_form(read, wide, by):
    wide.index = pd.date_range(
        "2024-10-27", periods=60, freq="10min", tz="Europe/Berlin", name="time"
    )
    long = melted(wide) if by else melted(wide).sort_values("time", kind="stable")
    text = long.assign(time=long["time"].dt.tz_localize(None)).to_csv(index=False)
    assert_same(read(text, timezone="Europe/Berlin"), wide)


def test_a_text_column_beside_one_sensor_is_no_tag(read, wide):
    for mode in ["up", "down"] * 30, ["up"] * 30 + ["down"] * 30, "north":
        assert_same(read(wide[["flow"]].assign(mode=mode).to_csv()), wide[["flow"]])


def test_counters_clocks_and_truths_are_left_out_and_can_be_asked_for(read, wide):
    extra = {
        "RECORD": np.arange(60) + 1000,
        "uptime": np.arange(60) * 600_000 + 17,
        "hour": wide.index.hour,
        "anomaly": np.arange(60) // 50,
        "spare": np.nan,
    }
    text = wide.assign(**extra).to_csv()
    result = read(text)
    assert_same(result, wide)
    assert list(result.table.left_out.values()) == [
        "a counter",
        "a second clock",
        "a second clock",
        "labels of the truth",
        "empty",
    ]
    assert read(text, columns=("anomaly", "flow")).columns == ["anomaly", "flow"]


@pytest.mark.parametrize("code", [-9999, -7999, 9999, -999.9, 9.99e37, 65535])
def test_a_code_far_from_its_column_is_a_gap(read, wide, code):
    wide.iloc[7, 1] = code
    result = read(wide.to_csv(), gaps=False)
    assert_same(result, wide.replace(code, np.nan))
    assert f"{code:g} in 'level'" in result.warned


def test_a_reading_that_only_looks_like_a_code_stays(read, wide):
    wide["flow"], wide["level"] = np.linspace(940, 999, 60) - np.arange(60) % 2 * 7, 99.0
    wide.iloc[-1, 0], wide.iloc[3, 2] = 999, 99
    assert_same(read(wide.to_csv()), wide)


def test_a_switch_with_all_its_bits_set_is_no_code(read, wide):
    wide["level"] = np.arange(60) // 7 % 2 * 65535.0
    assert_same(read(wide.to_csv()), wide)


def test_tags_with_statistics_go_by_their_means(read, wide):
    long = melted(wide, value="avg")
    assert_same(read(long.assign(max=long["avg"] + 1).to_csv(index=False)), wide)


def test_directions_are_known_by_name_and_range(read, wide):
    extra = {"WindDir": 350, "Wdir_Std": 50, "Direct": 300, "flow direction": 1}
    result = read(wide.assign(**extra).to_csv())
    assert [each.name for each in result.table.schema.columns if each.role == "angle"] == [
        "WindDir"
    ]


def test_several_files_come_oldest_first(read, wide, tmp_path):
    parts = {"c": wide[:25].assign(heat=np.nan), "a": wide[25:45].iloc[:, ::-1], "b": wide[45:]}
    for name, part in parts.items():
        part.to_csv(tmp_path / name, sep=";" if name == "a" else ",")
    result = read(sorted(tmp_path.iterdir()))
    wide.iloc[:25, 2] = np.nan
    assert_same(result, wide)


def test_daily_files_settle_their_day_and_month_together(read, wide, tmp_path):
    for day in 1, 2, 3:
        rows = wide[:9].set_axis(wide.index[:9] + pd.Timedelta(days=day))
        rows.to_csv(tmp_path / str(day), date_format="%m/%d/%Y %H:%M")
    assert read(sorted(tmp_path.iterdir())).times[::9] == [
        f"2024-03-0{d}T21:00:00" for d in (5, 6, 7)
    ]


def test_later_files_are_converted_to_the_first_ones_unit(read, tmp_path):
    (tmp_path / "a").write_text("time,used\n2024-01-01,512 MiB\n2024-01-02,900 MiB\n")
    (tmp_path / "b").write_text("time,used\n2024-01-03,2 GiB\n2024-01-04,3 GiB\n")
    assert read(sorted(tmp_path.iterdir())).values[:, 0].tolist() == [512, 900, 2048, 3072]


def test_long_is_refused_without_a_time(read):
    with pytest.raises(InputError, match="long form needs a time column"):
        read("tag,value\na,1\nb,2\n", long=("tag", "value"))


@pytest.mark.parametrize("number", range(14))
def test_real_exports_with_no_flag(read, data_folder, number):
    contents = json.loads((data_folder / "exports/contents.json").read_text(encoding="utf-8"))
    name, truth = sorted(contents.items())[number]
    result, spot = read(data_folder / "exports" / name), truth["spot"]
    assert (len(result.values), result.columns) == (truth["rows"], truth["sensors"])
    assert (result.times[0], result.times[-1]) == (
        str(truth["first_time"]),
        str(truth["last_time"]),
    )
    place = result.times.index(str(spot["time"])), result.columns.index(spot["sensor"])
    assert_allclose(result.values[place], spot["value"], rtol=1e-15)
