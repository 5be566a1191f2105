import io
import pickle
import shutil
from collections import Counter
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from akpca._base.batch import Batch
from akpca._base.notes import InputError
from akpca._tables import (
    LiveTable,
    ReadOptions,
    Wanted,
    has_column,
    rows_by_asset,
    split_by_asset,
)
from akpca._tables.formats import stream
from akpca._tables.read import assets
from tests.tables.conftest import trickle


@pytest.fixture
def fleet(wide):
    parts = [(wide + 100 * i).assign(pump=f"p{i}") for i in range(3)]
    return pd.concat(parts).round(2).sort_index(kind="stable").reset_index()


def as_workbook(frame):
    frame.to_excel(file := io.BytesIO(), index=False, engine="xlsxwriter")
    return file.getvalue()


TEXTS = {
    "csv": lambda frame: frame.to_csv(index=False, sep=";", decimal=",").encode(),
    "json": lambda frame: frame.to_json(orient="records", lines=True, date_format="iso").encode(),
    "long": lambda frame: (
        frame.melt(["time", "pump"], var_name="tag")
        .sort_values("time", kind="stable")
        .to_csv(index=False)
        .encode()
    ),
}
FILES = TEXTS | {"parquet": pd.DataFrame.to_parquet, "excel": as_workbook}


def values_of(fleet, name):
    return fleet[fleet["pump"] == name][["flow", "level", "heat"]]


def split(content, folder, column="pump", **others):
    (folder / "fleet").write_bytes(content)
    return split_by_asset(
        folder / "fleet", column, ReadOptions(), print, folder / "parts", **others
    )


@pytest.mark.parametrize("form", FILES)
def test_a_part_is_a_table_that_can_travel(read, fleet, tmp_path, monkeypatch, form):
    monkeypatch.setattr(stream, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(assets, "_SORTED_CELLS", 200)
    parts = split(FILES[form](fleet), tmp_path).parts
    assert list(parts) == ["p0", "p1", "p2"]
    assert has_column(tmp_path / "fleet", "Pump", ReadOptions())
    assert not has_column(tmp_path / "fleet", "site", ReadOptions())
    sent = pickle.dumps(parts["p1"])
    assert_array_equal(read(parts["p2"]).values, values_of(fleet, "p2"))
    shutil.rmtree(tmp_path / "parts")
    result = read(pickle.loads(sent))
    assert_array_equal(result.values, values_of(fleet, "p1"))
    assert (result.table.left_out, result.warned) == ({}, "")


def test_messages_name_the_file_and_its_lines_and_no_row_vanishes(read, tmp_path):
    text = b"pump,a,b\nx,1,2\ny,3,4\n\n,5,6\npump,a,b\ny,Bad,7\ny,1,2,3\nx,8,9\n"
    found = split(text, tmp_path)
    assert found.rejected == {"no asset is named": 1, "too many cells": 1}
    assert read(found.parts["x"]).lines == [2, 9]
    assert (
        f"(line 7, column 2 ('a'): 'Bad'), in {tmp_path / 'fleet'}" in read(found.parts["y"]).warned
    )


def test_a_line_that_is_being_written(read, tmp_path):
    found = split(b"pump,a,b\nx,1,2\nx,3,4\nx,5,6", tmp_path, may_grow=True)
    result = read(found.parts["x"], wanted=Wanted(may_grow=True))
    assert (found.has_unfinished, len(result.values)) == (True, 2)
    assert_array_equal(result.table.files[0].unfinished.values, [[5, np.nan]])
    found = split(b"a,b,pump\n1,2,x1\n3,4,x1\n5,6,x", tmp_path, may_grow=True)
    assert (list(found.parts), found.has_unfinished, found.rejected.total()) == (["x1"], True, 1)


def test_too_many_assets_are_refused_before_any_is_stored(tmp_path):
    text = "pump,a\n" + "".join(f"p{i},1.5\n" for i in range(assets.MAX_ASSETS + 1))
    with pytest.raises(InputError, match="limit of 100,000 assets"):
        split(text.encode(), tmp_path)
    assert not any(path.stat().st_size for path in (tmp_path / "parts").iterdir())


@pytest.mark.parametrize("n_awaited", [1, 10, 500])
@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.each_value
def test_a_fleet_on_a_pipe_is_answered_as_it_comes(fleet, form, n_awaited):
    fleet = fleet[:60]
    pipe = stream.Pipe("standard input", trickle(TEXTS[form](fleet), 45))
    tables, batches, notes = {}, {}, []
    with mock.patch.object(assets, "open_stream", return_value=pipe):
        for name, rows in rows_by_asset("-", "pump", ReadOptions(), notes.append, Counter()):
            if name not in tables:
                tables[name] = LiveTable(
                    name, ReadOptions(), notes.append, Wanted(n_awaited=n_awaited)
                )
            batches.setdefault(name, []).extend(tables[name].push(rows))
    assert (list(tables), notes) == (["p0", "p1", "p2"], [])
    for name, table in tables.items():
        assert (table.table is None) == (n_awaited == 500)
        rest = table.finish()
        assert bool(rest) == (n_awaited == 500)
        assert_array_equal(Batch.joined(batches[name] + rest).values, values_of(fleet, name))
