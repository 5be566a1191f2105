import gzip
import json
from datetime import datetime, timedelta

import pytest

from akpca._base.notes import InputError
from akpca._pipeline.job import Job
from akpca._pipeline.running import Running
from akpca._service import limits
from akpca._service.records import Record, Stamp, TooLargeError
from akpca._service.scoring.survey import survey
from akpca._service.tables import records_of_table
from akpca._tables import ReadOptions


def at(text):
    return Stamp.of(datetime.fromisoformat(text))


def read(text, habits=None, warnings=None, running=None, **options):
    job, warn = Job(ReadOptions(**options), running=running), (warnings if warnings == [] else [])
    records, habits = records_of_table(text.encode(), job, habits or {}, warn.append)
    return records, json.loads(json.dumps(habits))


def cells(text, **options):
    return [record.cells for record in read(text, **options)[0]]


def minutes(n_rows):
    return [(i, datetime(2024, 3, 1) + timedelta(minutes=i)) for i in range(n_rows)]


@pytest.mark.parametrize(
    ("stamp", "meant"),
    [
        ("2024-03-01 12:00:00", "2024-03-01T12:00"),
        ("2024-03-01T12:00:00+01:00", "2024-03-01T12:00+01:00"),
        ("1709294400", "2024-03-01T12:00Z"),
        ("13.03.2024 12:00", "2024-03-13T12:00"),
    ],
)
@pytest.mark.parametrize("end", ["", "\r\n"])
def test_one_row_is_a_table(stamp, meant, end):
    records, _ = read(f"time,flow,pressure,level\n{stamp},1.5,999,{end}")
    assert records == [Record(at(meant), {"flow": 1.5, "pressure": 999.0, "level": None})]


def test_no_guess_leaves_a_column_out():
    rows = [f"{time},{i},{i % 2},7,{i * i % 11},auto,open\n" for i, time in minutes(40)]
    found = cells("time,count,fault,station,flow,mode,valve\n" + "".join(rows))
    last = {"count": 39, "fault": 1, "station": 7, "flow": 3, "mode": "auto", "valve": "open"}
    assert (len(found), found[-1]) == (40, last)


def test_names_that_another_table_has_are_no_error():
    text = "time,flow,level,speed\n2024-03-01 12:00,1,2,3\n"
    options = {"ignore": ("level", "other"), "columns": ("flow", "more"), "angles": ("yaw",)}
    assert cells(text, **options) == [{"flow": 1, "speed": 3}]


def test_held_cells_are_left_out_and_bad_ones_are_gaps():
    lines = [f"{time},{i}.5,{'' if i % 4 else i}" for i, time in minutes(20)]
    lines[5] = lines[5].replace("5.5", "Bad")
    records, _ = read("time,flow,level\n" + "\n".join(lines))
    assert {record.form for record in records} == {"scan"}
    assert [each.cells for each in records[4:6]] == [{"flow": 4.5, "level": 4}, {"flow": None}]


def test_in_long_form_the_scans_at_the_ends_may_go_on():
    lines = [f"{time},{tag},{i},Good" for i, time in minutes(3) for tag in "ab"]
    lines[3] = lines[3].replace("Good", "Bad")
    records, _ = read("time,tag,value,quality\n" + "\n".join(lines[1:]))
    assert [(record.cells, record.form) for record in records] == [
        ({"b": 0}, "reading"),
        ({"a": 1, "b": None}, "scan"),
        ({"a": 2, "b": 2}, "reading"),
    ]
    one, _ = read("time,tag,value\n2024-03-01 12:00,a,1\n")
    assert one == [Record(at("2024-03-01T12:00"), {"a": 1}, "reading")]


def test_the_order_of_day_and_month_is_remembered():
    for first, meant in ("13/03/2024", "2024-04-01"), ("03/13/2024", "2024-01-04"):
        _, habits = read(f"time,flow\n{first} 12:00,1\n")
        (record,), _ = read("time,flow\n01/04/2024 12:00,1\n", habits)
        assert record.stamp == at(f"{meant}T12:00")
    read("time,flow\n01/04/2024 12:00,1\n", warnings=(warnings := []))
    assert "{time_format}" in warnings[0].advice


def test_the_unit_of_the_first_table_holds():
    _, habits = read("time,memory\n2024-03-01 12:00,1.5 GiB\n")
    (record,), _ = read("time,memory\n2024-03-01 12:01,512 MiB\n", habits)
    assert record.cells == {"memory": 0.5}


def test_a_name_in_two_lines():
    assert cells('time,"Flow\n(l/s)"\n2024-03-01 12:00,1.5\n') == [{"Flow (l/s)": 1.5}]


def test_a_table_with_no_header_has_names_by_position():
    assert cells("2024-03-01 12:00,1.5,2\n2024-03-01 12:01,2.5,3\n")[1] == {"x2": 2.5, "x3": 3}


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "time,a\n0,1\n1,2\n", "time,a\n12:00:01,1\n"])
def test_rows_with_no_dates_are_refused(text):
    with pytest.raises(InputError, match=r"No dates .* name their column with time"):
        read(text)


@pytest.mark.parametrize("content", [b"", b"time,a\n", b"\0\1\2\3" * 9, b"PAR1\x15", b"\x1f\x8bxx"])
def test_what_is_no_table_is_refused(content):
    with pytest.raises(InputError):
        records_of_table(content, Job(), {}, print)


def test_the_limit_of_rows_holds_for_a_packed_table(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    text = "time,a\n" + "".join(f"{time},{i}\n" for i, time in minutes(11))
    with pytest.raises(TooLargeError):
        records_of_table(gzip.compress(text.encode()), Job(), {}, print)


def test_columns_are_not_chosen_by_position():
    job, running = Job(ReadOptions(ignore=("2",))), Running(None, (), print)
    records, _ = records_of_table(b"a,b,time\n1,2,2024-03-01 12:00\n", job, {}, print)
    with pytest.raises(InputError, match="Give ignore names"):
        survey(records, job, running, ())
