import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.operations import DAY_ROWS, history, write_exports
from tests.test_docs import PAGES


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    found = re.findall(r"^akpca (.*)", "".join(blocks), re.M)
    return found + re.findall(r"^[\d *]+cd \S+ && akpca (.*)", page.read_text("utf-8"), re.M)


def arguments_of(command):
    words = shlex.split(command, comments=True)
    return [
        each for word in words for each in (sorted(Path().glob(word)) if "*" in word else [word])
    ]


def write_a_sites_files():
    frame = history(4 * DAY_ROWS).assign(speed=1500.0)
    for folder, part in {
        "history": frame[: 3 * DAY_ROWS],
        "exports": frame[2 * DAY_ROWS :],
    }.items():
        Path(folder).mkdir()
        write_exports(part, Path(folder))
    Path("incidents.csv").write_text("start,end\n2024-01-03 00:00,2024-01-03 01:00\n")
    pd.concat([frame[:200].assign(turbine=name) for name in ("T01", "T02")]).to_csv("fleet.csv")


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_in_the_docs_run(page, akpca, plant, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting a fleet's workers takes seconds
    plant[:400].to_csv("normal.csv", index=False)
    plant[400:].to_csv("today.csv", index=False)
    text = page.read_text(encoding="utf-8")
    for name, content in re.findall(r"This `(\S+)`.*?^```csv\n(.*?)^```", text, re.M | re.S):
        Path(name).write_text(content, encoding="utf-8")
    if page.name == "operations.md":
        write_a_sites_files()
    for command in commands(page):
        outcome = akpca(*arguments_of(command))
        for shown in re.findall(
            rf"{re.escape(command)}\n```\s*```text\n(.*?)^```", text, re.M | re.S
        ):
            assert outcome.err + outcome.out == shown
        assert outcome.code == 0, f"{command}: {outcome.err}"
