import numpy as np
import pytest
from numpy.testing import assert_array_equal

from akpca._base.notes import InputError

VALUES = [[1.5, -2], [3, 4.25], [5, 6]]
BODY = "1.5,-2\n3,4.25\n5,6\n"
TIMED = "10:00,1.5,-2\n10:01,3,4.25\n10:02,5,6\n"

UNTIDY = {
    "clean": "a,b\n" + BODY,
    "decimal commas": "a;b\n1,5;-2\n3;4,25\n5;6",
    "tabs": "a\tb\r\n1,5\t-2\r\n3\t4,25\r\n5\t6\r\n",
    "spaces": "  a    b\r 1,5   -2\r   3 4,25\r   5    6\r",
    "quoted decimal commas": 'a,b\n"1,5",-2\n3,"4,25"\n5,6\n',
    "padded": "a , b \n1.5 , −2\n 3, 425e-2\n5, +6\n",
    "title": "Plant 7, line 2\n\nExported,2024-01-31,by,me\n\na,b\n" + BODY,
    "padded title": "Report,,\nRows,3,\n,,\ntime,a,b\n" + TIMED,
    "units": "a,b\n°C,m3/h\n" + BODY,
    "some units": "time,a,b\n,,bar\n" + TIMED,
    "no units": "time,a,b\n-,-,-\n" + TIMED,
    "empty margin": ",a,b\n,1.5,-2\n,3,4.25\n,5,6\n",
    "group names": ",Pump,Pump\nwhen,a,b\n" + TIMED,
    "comments": '# it is 5" wide,"really\na,b\n1.5,-2\n# pause\n3,4.25\n5,6\n',
    "savetxt": "# run 3\n# a b\n1.5 -2\n3 4.25\n5 6\n",
    "empty rows": "\n\na,b\n\n1.5,-2\n  \n,\n3,4.25\n5,6\n,\n\n",
    "sep line": "sep=|\na|b\n" + BODY.replace(",", "|"),
    "empty columns": "a,b,,\n" + BODY.replace("\n", ",,\n"),
    "separator after the data only": "a,b\n" + BODY.replace("\n", ",\n"),
    "row names": '"a" "b"\n"1" 1.5 -2\n"2" 3 4.25\n"3" 5 6\n',
    "pandas index": ",a,b\n0,1.5,-2\n1,3,4.25\n2,5,6\n",
    "numeric id": "ID,a,b\n7,1.5,-2\n8,3,4.25\n9,5,6\n",
    "bars": "a|b\n" + BODY.replace(",", "|"),
    "commented units": "#a b\n#m s\n1.5 -2\n3 4.25\n5 6\n",
    "totals": "time,a,b\n" + TIMED + "Mean,3.2,2.75\n",
    "notes": 'a,b,note\n1.5,-2,"two\nlines, ""quoted"""\n3,4.25,5" pipe\n5,6\n',
}


@pytest.mark.parametrize("step", [None, 1], ids=["file", "pipe"])
@pytest.mark.parametrize("form", UNTIDY)
def test_untidy_files_read_like_the_clean_one(read, form, step):
    result = read(UNTIDY[form], step=step)
    assert result.columns == ["a", "b"]
    assert_array_equal(result.values, VALUES)


@pytest.mark.parametrize("separator", [";", "\t", " "])
@pytest.mark.parametrize(
    "stamp",
    [
        "2024-01-31 10:00:00",
        "2024-01-31T10:00:00.250+01:00",
        "31.01.2024 10:00",
        "1/31/24 9:05:00 PM",
        "31-Jan-24 10:00:00",
        "31 Jan 2024",
        "Jan 31, 2024",
        "18.00.00",
    ],
)
def test_times_are_carried_as_typed(read, stamp, separator):
    result = read(separator.join(["when", "a"]) + f"\n{stamp}{separator}-1200" * 2)
    assert result.table.schema.labels == ("when",)
    assert result.labels == [(stamp,)] * 2
    assert_array_equal(result.values, [[-1200]] * 2)


def test_date_and_time_share_a_label_between_spaces(read):
    result = read("date time a\n2024-01-31 10:00 1\n")
    assert (result.table.schema.labels, result.columns) == (("date time",), ["a"])


@pytest.mark.parametrize(
    ("text", "options", "columns", "first_row"),
    [
        (BODY, {}, ["x1", "x2"], [1.5, -2]),
        ("Run 7 of 9\n" + BODY, {}, ["x1", "x2"], [1.5, -2]),
        ("NA,NA\n" + BODY, {}, ["x1", "x2"], [np.nan, np.nan]),
        (TIMED, {}, ["x2", "x3"], [1.5, -2]),
        ("0,1\n" + BODY, {}, ["0", "1"], [1.5, -2]),
        ("0,1\n" + BODY, {"header": False}, ["x1", "x2"], [0, 1]),
        ("400,410\n" + BODY, {"header": True}, ["400", "410"], [1.5, -2]),
        ("time,400,410\n" + TIMED, {}, ["400", "410"], [1.5, -2]),
        ("a,a,a_2,\n1,2,3,4\n", {}, ["a", "a_3", "a_2", "x4"], [1, 2, 3, 4]),
        ("Run 7\nPump 1\tPump 2\n1\t2\n", {}, ["Pump 1", "Pump 2"], [1, 2]),
        ("level\n1.5\n2\n", {}, ["level"], [1.5]),
        ("level\n1,5\n2,5\n", {"decimal": ","}, ["level"], [1.5]),
        ("a,dead\n" + "1,\n" * 300 + "1,2\n", {}, ["a", "dead"], [1, np.nan]),
        ("id,a,B,c\n1,2,3,4\n", {"columns": (" b ", "ID")}, ["B", "id"], [3, 1]),
        ("id,a,B,c\n1,2,3,4\n", {"columns": ("2-4",), "ignore": (3,)}, ["a", "c"], [2, 4]),
        ("a|b\n1|2\n", {"separator": "|"}, ["a", "b"], [1, 2]),
    ],
)
def test_columns_are_named_and_chosen(read, text, options, columns, first_row):
    result = read(text, **options)
    assert result.columns == columns
    assert_array_equal(result.values[0], first_row)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "no rows of numbers"),
        ("a~b\n1~2\n", {}, "separator"),
        ("level\n1,5\n2,5\n", {}, "decimal"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "header has 2 of the 4 cells"),
        ("a,b\n" + BODY, {"header": False, "ignore": ("a",)}, "no column 'a'"),
        ("a,b\n1,2\n", {"ignore": ("c",)}, "no column 'c'.*ignore"),
        ("a,b\n1,2\n", {"columns": ("1-999999999",)}, "from 1 to 2"),
        ("ab,AB\n1,2\n", {"columns": ("Ab",)}, "Spell it exactly"),
        ("a,b\n1,2\n", {"ignore": ("1-2",)}, "no numeric column"),
        ("1", {"separator": "ab"}, "separator"),
        ("1", {"decimal": ";"}, "decimal"),
        ("1", {"encoding": "hex"}, "encoding"),
    ],
)
def test_what_cannot_be_settled_is_named(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_summary_is_one_safe_line(read):
    summary = read('Title\nDate;"st\nate\x1b[2J";a\n31.01.2024;idle;1,5\n').summary
    assert summary.endswith(
        "plant.csv: semicolon-separated; header on line 2, "
        "data from line 4 (titles and units skipped); decimal commas; 1 numeric column; "
        r"rows labelled by 'Date'; time: day first; left out as text: 'st\nate\x1b[2J'"
    )


def test_air_quality_reads_as_published(read, data_folder):
    result = read(data_folder / "air-quality/AirQualityUCI.csv", missing=("-200",))
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv(data_folder / "air-quality/AirQualityUCI.csv", sep=";", decimal=",")
    assert result.table.schema.labels == (
        "Date",
        "Time",
    )
    assert_array_equal(result.values, frame.iloc[:9357, 2:15].replace(-200, np.nan))


@pytest.mark.parametrize(
    ("file", "how"),
    [
        ("skab/valve1/0.csv", {"delimiter": ";", "skiprows": 1, "usecols": range(1, 9)}),
        ("weather/NEweather_data.csv", {"delimiter": ","}),
        ("tennessee-eastman/d13_te.dat", {}),
        ("abalone/abalone.data", {"delimiter": ",", "usecols": range(1, 9)}),
        ("usps/zip.test", {}),
    ],
)
def test_public_files_read_as_published(read, data_folder, file, how):
    assert_array_equal(read(data_folder / file).values, np.loadtxt(data_folder / file, **how))


@pytest.mark.parametrize(
    "preamble",
    [
        "Mean,3.2,2.75\nSerial,77,78\n",
        "Latitude,Longitude,Height\n52.1,13.4,30\n",
        "".join(f"Setting {i},{i}\n" for i in range(300)),
        "[Channels]\nName,Gain,Offset\na,1,0\nb,2,0\n[Data]\n",
    ],
)
def test_a_preamble_of_any_shape(read, preamble):
    rows = "".join(f"2024-01-31 {i // 60:02}:{i % 60:02},1.5,{i % 7}\n" for i in range(400))
    result = read(f"{preamble}when,a,b\n,°C,bar\n{rows}")
    assert [(each.name, each.unit) for each in result.table.schema.columns] == [
        ("a", "°C"),
        ("b", "bar"),
    ]
    assert result.values.tolist() == [[1.5, i % 7] for i in range(400)]
