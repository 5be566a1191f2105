"""The experiments' quick mode. Its sizes are too small to compare the methods."""

import re

import pytest

from benchmarks import public_data
from benchmarks.experiments import arguments, measures
from benchmarks.experiments.__main__ import DOCS, main

BETWEEN_MARKERS = re.compile(r"<!-- begin (\S+) -->(.*?)<!-- end \1 -->", re.S)


def test_quick_mode_rewrites_every_table_and_plot(data_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(measures, "MOST_REPEATS", 0)
    prose = BETWEEN_MARKERS.sub(
        r"<!-- begin \1 -->\n<!-- end \1 -->", (DOCS / "experiments.md").read_text(encoding="utf-8")
    )
    (tmp_path / "experiments.md").write_text(prose, encoding="utf-8")
    main(["--quick", "--output", str(tmp_path)])

    page = (tmp_path / "experiments.md").read_text(encoding="utf-8")
    assert BETWEEN_MARKERS.sub("", page) == BETWEEN_MARKERS.sub("", prose)
    for name, text in BETWEEN_MARKERS.findall(page):
        assert re.search(r"\d", text), name
        assert not re.search(r"\b(nan|inf)\b", text), name
    plots = {f"figures/{path.name}" for path in (tmp_path / "figures").iterdir()}
    assert plots == set(re.findall(r"figures/\w+\.png", page))


def test_without_the_data_the_docs_are_left_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(public_data, "FOLDER", tmp_path / "missing")
    with pytest.raises(SystemExit):
        main(["--only", "denoising"])
    assert "set AKPCA_DATA" in capsys.readouterr().err
    main(["--only", "denoising", "--output", str(tmp_path)])
    assert "Not run: it needs the public data" in (tmp_path / "experiments.md").read_text("utf-8")


def test_old_rows_linger_under_a_half_life():
    deficits = dict(arguments.lingering(200))
    one_window = arguments.WINDOWS_SINCE_SWITCH.index(1)
    assert deficits["half-life, matched"][one_window] > 2 * deficits["sliding window"][one_window]


def test_an_offset_costs_only_the_uncentred_tracker():
    (ours, uncentred, _), (ours_moved, uncentred_moved, _) = (
        arguments.centring(200, offset) for offset in (0, 30)
    )
    assert max(ours, ours_moved, uncentred) < 0.01
    assert uncentred_moved > 0.1
