import numpy as np
import pytest

from akpca._base.notes import InputError
from akpca._tables import ReadOptions, read_incidents

SPANS = [["2024-03-14T10:00", "2024-03-14T12:30"], ["2024-03-15T08:00", "2024-03-16T09:00"]]
FORMS = {
    "plain": "start,end\n2024-03-14 10:00,2024-03-14 12:30\n2024-03-15 08:00,2024-03-16 09:00",
    "no header": "2024-03-14 10:00,2024-03-14 12:30\n2024-03-15 08:00,2024-03-16 09:00\n",
    "unknown": "down;up\n14.03.2024 10:00;14.03.2024 12:30\n15.03.2024 08:00;16.03.2024 09:00\n",
    "a title, ids and notes": 'Log 2024\n\nid,what,From,To\n1,"leak, 2 m",2024-03-14 10:00,'
    "2024-03-14 12:30\n2,pump 3 trip,2024-03-15 08:00,2024-03-16 09:00\n",
    "ragged": "start,end,note\n2024-03-14 10:00,2024-03-14 12:30\n"
    "2024-03-15 08:00,2024-03-16 09:00,3 h\n",
    "dates and times": "Start date,Start time,End date,End time\n3/14/2024,10:00,3/14/2024,12:30\n"
    "3/15/2024,8:00,3/16/2024,9:00\n",
    "json": "".join(f'{{"start": "{start}", "end": "{end}"}}\n' for start, end in SPANS),
}


def spans(path, text, time_kind="local", **others):
    path.write_text(text)
    found = read_incidents(path, ReadOptions(), print, time_kind=time_kind, **others)
    times = np.column_stack(found[:2])
    return (
        np.datetime_as_string(times.view("M8[ns]"), "m").tolist() if time_kind else times.tolist()
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_incidents(tmp_path, form):
    assert spans(tmp_path / "log", FORMS[form]) == SPANS


def test_rows_whole_days_assets_and_none(tmp_path):
    path = tmp_path / "log"
    assert spans(path, "start,end\n5,9\n20,\n", None) == [[5, 9], [20, 20]]
    assert spans(path, "start,end\n") == []
    text = "pump,start,end\na,2024-03-14,2024-03-14\nb,2024-03-15,2024-03-16\n"
    assert spans(path, text, by="Pump", asset="b") == [["2024-03-15T00:00", "2024-03-16T23:59"]]


def test_dates_that_could_be_either_follow_the_table(tmp_path):
    path, text = tmp_path / "log", "start,end\n03/04/2024 10:00,03/04/2024 11:00\n"
    assert spans(path, text, date_order="month first")[0][0] == "2024-03-04T10:00"
    with pytest.raises(InputError, match="day or its month first"):
        spans(path, text)
