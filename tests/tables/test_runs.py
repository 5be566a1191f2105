"""An export as one of many: what an earlier run settled, and bad or growing files."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from akpca._base.batch import Column, Schema
from akpca._base.notes import InputError
from akpca._tables import EmptyTableError, Precedent, ReadOptions, Wanted, open_table


def after(result, **others):
    latest = int(result.batch.times.nanoseconds[-1])
    table = result.table
    return Wanted(Precedent(table.schema, table.date_order, table.is_order_sure, latest), **others)


def long_form(wide):
    long = wide.reset_index().melt("time", var_name="tag").dropna()
    return long.sort_values("time", kind="stable")


def as_json(wide):
    rows = wide.reset_index().astype({"time": str}).to_dict("records")
    return "".join(json.dumps({k: v for k, v in row.items() if v == v}) + "\n" for row in rows)


WRITERS = {
    "wide": lambda wide: wide.to_csv(),
    "long": lambda wide: long_form(wide).to_csv(index=False),
    "json": as_json,
    "long json": lambda wide: as_json(long_form(wide).set_index("time")),
}


@pytest.mark.parametrize("step", [None, 60])
@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("cuts", [(40, 41, 44), (43, 50, 59)])
def test_rows_do_not_depend_on_where_the_export_was_cut(read, wide, form, cuts, step):
    wide.iloc[np.arange(60) % 6 > 0, 1:] = np.nan
    whole, first = read(WRITERS[form](wide)), read(WRITERS[form](wide[: cuts[0]]))
    for start, stop in zip(cuts, [*cuts[1:], 60], strict=True):
        part = read(WRITERS[form](wide[start:stop]), wanted=after(first), step=step)
        assert (part.columns, part.warned) == (list(wide.columns), "")
        assert part.times == whole.times[start:stop]
        assert_array_equal(part.values, whole.values[start:stop])
        assert_array_equal(part.is_held, whole.is_held[start:stop])


def with_stamps_a_second_apart(wide):
    long = long_form(wide)
    return long.assign(time=long["time"] + pd.to_timedelta(long.index // len(wide), "s"))


HARD_TO_SEE = {
    "a count with no telling name": lambda wide: wide.set_axis(
        wide.index.as_unit("s").astype(int).rename("x")
    ).to_csv(),
    "parts with no names": lambda wide: wide.to_csv(header=False, date_format="%Y,%j,%H%M").replace(
        '"', ""
    ),
    "a scan that takes a while": lambda wide: with_stamps_a_second_apart(wide).to_csv(index=False),
}


@pytest.mark.parametrize("n_rows", [1, 4])
@pytest.mark.parametrize("form", HARD_TO_SEE)
def test_a_short_export_has_the_times_of_a_long_one(read, wide, form, n_rows):
    write, rows = HARD_TO_SEE[form], slice(40, 40 + n_rows)
    part = read(write(wide[rows]), wanted=after(read(write(wide[:40]))))
    assert part.times == read(write(wide)).times[rows]
    assert_array_equal(part.values, wide[rows])


@pytest.mark.parametrize("step", [None, 30])
def test_a_column_that_is_lacking_new_or_all_words_costs_one_warning(read, wide, step):
    wanted, dead = after(read(wide.to_csv())), wide.assign(level=np.nan)
    changes = [
        (wide.drop(columns="level"), dead, "lacks 'level'"),
        (wide.assign(level="OPEN"), dead, "'OPEN'"),
        (wide.assign(spare=1.5).iloc[:, ::-1].rename(columns=str.upper), wide, "has 'SPARE'"),
    ]
    for changed, expected, warning in changes:
        result = read(changed.to_csv(), wanted=wanted, step=step)
        assert_array_equal(result.values, expected)
        assert not result.is_held.any()
        assert warning in result.warned
        assert result.n_warnings == 1 or step
    with pytest.raises(InputError, match="needs a numeric column"):
        read("a,b\n1,2\n", wanted=wanted)


def test_a_model_that_knows_no_slow_tags_leaves_them_to_the_table(read, wide):
    wide.iloc[np.arange(60) % 6 > 0, 1] = np.nan
    for is_sparse, expected in (None, True), (False, False):
        schema = Schema((Column("level", is_sparse=is_sparse),))
        assert read(wide.to_csv(), wanted=Wanted(Precedent(schema))).is_held.any() == expected


def test_units_of_the_cells_are_those_of_the_model(read):
    first = read("time,used,n\n2024-01-01,512 MiB,900\n2024-01-02,900 MiB,950\n")
    later = read("time,used,n\n2024-01-03,2 GiB,1.2 K\n", wanted=after(first))
    assert later.values.tolist() == [[2048, 1200]]


def test_the_order_of_dates_is_remembered(read):
    first = read("time,a\n03/30/2024 10:00,1.5\n03/31/2024 10:00,2.5\n")
    later = read("time,a\n04/01/2024 10:00,1.5\n", wanted=after(first))
    assert (later.times, later.table.is_order_sure) == (["2024-04-01T10:00:00"], True)


def test_carried_columns(read, wide):
    text = wide.assign(mode="auto", pump=["on", "off"] * 30).to_csv()
    result = read(text, wanted=Wanted(carry=dict.fromkeys(["Mode", "flow", "pump"], "running")))
    assert (result.columns, result.table.schema.extras) == (list(wide.columns), ("Mode", "pump"))
    assert result.batch.extras[1].tolist() == ["auto", "off"]
    for content in text, as_json(wide):
        with pytest.raises(InputError, match=r"no column 'speed'.*Give running"):
            read(content, wanted=Wanted(carry={"speed": "running"}))


def test_unusable_files_are_passed_over_and_a_missing_one_is_not(wide, tmp_path):
    contents = {"a": "", "b": "time,flow,level,heat\n", "c": wide.to_csv(), "d": "\x01\x02\x03"}
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    paths, errors = sorted(tmp_path.iterdir()), {}
    arguments = ReadOptions(), print, Wanted(), errors.__setitem__
    with open_table(paths, *arguments) as table:
        assert [file.input.name for file in table.files] == ["c"]
    kinds = {path.name: type(error) for path, error in errors.items()}
    assert kinds == {"a": EmptyTableError, "b": EmptyTableError, "d": InputError}
    with pytest.raises(EmptyTableError), open_table(paths[:2], *arguments):
        pass
    with pytest.raises(InputError, match="Cannot read"), open_table([*paths, "no"], *arguments):
        pass


@pytest.mark.parametrize("form", WRITERS)
def test_a_file_that_is_cut_anywhere_gives_no_wrong_value(read, wide, form):
    text, whole = WRITERS[form](wide[:20]), read(WRITERS[form](wide[:20]))
    for length in range(len(text) - 90, len(text) + 1, 3):
        result = read(text[:length], wanted=Wanted(may_grow=True), strict=True)
        n_rows, unfinished = len(result.values), result.table.files[0].unfinished
        assert (result.times, result.warned) == (whole.times[:n_rows], "")
        assert_array_equal(result.values, whole.values[:n_rows])
        assert n_rows >= 17
        if unfinished:
            is_read = ~np.isnan(unfinished.values[0])
            assert_array_equal(unfinished.values[0, is_read], whole.values[n_rows, is_read])
    assert read(text, wanted=Wanted(may_grow=True)).table.files[0].unfinished is None


@pytest.mark.parametrize("n_cut", [1, 2])
def test_a_last_line_with_no_end_loses_only_a_cell_that_lacks_decimals(read, wide, n_cut):
    result = read(wide.to_csv(lineterminator="\n")[:-n_cut], wanted=Wanted(may_grow=True))
    assert len(result.values) == 59
    last = wide.iloc[-1, 2] if n_cut == 1 else np.nan
    assert_array_equal(result.table.files[0].unfinished.values, [[*wide.iloc[-1, :2], last]])


def test_a_reading_with_no_time_is_counted(read, wide):
    long = long_form(wide).astype({"time": str}).reset_index(drop=True)
    long.loc[[7, 20], "time"] = "#NV"
    assert read(long.to_csv(index=False)).table.files[0].rejected.total() == 2


@pytest.mark.parametrize("form", ["wide", "long"])
@pytest.mark.parametrize("days", [6, -6])
@pytest.mark.parametrize("row", [0, 1, 30, 58, 59])
def test_a_far_wrong_stamp_stays_in_place(read, wide, form, days, row):
    lines = WRITERS[form](wide).replace(str(wide.index[row]), "WRONG")
    wrong = wide.index[row] + pd.Timedelta(days=days)
    result = read(lines.replace("WRONG", str(wrong)))
    assert_array_equal(result.values, wide)
    assert result.times[row] == wrong.isoformat()


def test_a_far_wrong_stamp_does_not_order_the_files(read, wide, tmp_path):
    (tmp_path / "a").write_text(wide[30:].to_csv().replace("2024", "2014", 1))
    wide[:30].to_csv(tmp_path / "b")
    assert_array_equal(read(sorted(tmp_path.iterdir())).values, wide)


def yearless(start, periods, step="6h"):
    times = pd.date_range(start, periods=periods, freq=step, name="time")
    frame = pd.DataFrame({"a": np.arange(periods) % 7 + 0.5}, times)
    return frame.to_csv(date_format="%b %d %H:%M")


@pytest.mark.parametrize("step", [None, 50])
def test_dates_with_no_year_run_on_over_new_year(read, step):
    first = read(yearless("2022-12-20", 100), step=step)
    assert (first.times[0], first.times[-1]) == ("2000-12-20T00:00:00", "2001-01-13T18:00:00")
    later = read(yearless("2023-01-14", 8), wanted=after(first), step=step)
    assert later.times[0] == "2001-01-14T00:00:00"


def test_a_whole_history_with_no_year_keeps_its_years(read):
    first = read(yearless("2021-06-01", 500, "1D"))
    assert read(yearless("2021-06-01", 501, "1D"), wanted=after(first)).times[:-1] == first.times


def test_files_with_no_year_are_ordered_over_new_year(read, tmp_path):
    (tmp_path / "a").write_text(yearless("2023-01-01", 20))
    (tmp_path / "b").write_text(yearless("2022-12-27", 20))
    times = read(sorted(tmp_path.iterdir())).times
    assert (times[0], times[20]) == ("2000-12-27T00:00:00", "2001-01-01T00:00:00")


def test_the_29th_of_february_takes_the_next_leap_year(read):
    times = read(yearless("2023-12-31", 63, "1D")).times
    assert [time[:10] for time in times[-4:-1]] == ["2001-02-28", "2004-02-29", "2004-03-01"]


@pytest.mark.parametrize("row", [1, 9, 40])
def test_a_wrong_stamp_does_not_decide_the_year(read, row):
    lines = yearless("2022-01-10", 40).splitlines(keepends=True)
    lines[row] = lines[row].replace("Jan", "Nov")
    times = read("".join(lines)).times
    assert {time[:7] for time in times[: row - 1] + times[row:]} == {"2000-01"}


@pytest.mark.parametrize("n_rows", [3, 20])
def test_an_export_that_starts_with_the_second_two_o_clock(read, n_rows):
    times = pd.date_range("2024-10-27", periods=40, freq="10min", tz="Europe/Berlin", name="time")
    frame = pd.DataFrame({"a": np.arange(40) % 7 + 0.5}, times.tz_localize(None))
    wanted = after(read(frame[:18].to_csv(), timezone="Europe/Berlin"))
    for rows in slice(18, 18 + n_rows), slice(13, 30), slice(None):
        result = read(frame[rows].to_csv(), timezone="Europe/Berlin", wanted=wanted)
        assert result.times == [time.isoformat() for time in times[rows]]


def test_an_export_of_one_row_with_no_end_or_of_one_dead_sensor(read, wide):
    wanted = after(read(wide[["flow"]].to_csv()))
    assert np.isnan(read(wide[["flow"]].assign(flow="OPEN").to_csv(), wanted=wanted).values).all()
    path = read(wide[:1].to_csv().rstrip()).table.files[0].input
    with open_table(path, ReadOptions(), print, Wanted(may_grow=True)) as table:
        assert (list(table.files[0].batches()), table.files[0].unfinished.n_rows) == ([], 1)
