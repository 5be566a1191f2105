"""The disk really fills up, at every point of a run. The rerun is whole."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

import pandas as pd
import pytest

from akpca._cli import main
from tests.pipeline.nights import FILES, export, lines

resource = pytest.importorskip("resource")
PAGE = 4096


def run(*arguments):
    """Its messages go to memory, which the full disk does not stop."""
    sys.argv = ["akpca", "monitor", *map(str, arguments)]
    with redirect_stderr(io.StringIO()) as said, pytest.raises(SystemExit) as ending:
        main()
    return ending.value.code or 0, said.getvalue()


@contextmanager
def size_limit(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def room_left(n_bytes):
    filler = Path("site/filler")
    filler.write_bytes(bytes(shutil.disk_usage("site").free - n_bytes))
    yield
    filler.unlink()


@pytest.fixture(params=["file size limit", "small disk"])
def squeeze(request, monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    Path("site").mkdir()
    if request.param == "file size limit":
        yield size_limit
        return
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", "site"]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    site = Path("site").resolve()
    yield room_left
    subprocess.run(["umount", "--lazy", site], check=True)


@pytest.mark.parametrize("is_fleet", [False, True])
@pytest.mark.parametrize("growth", [3, pytest.param(1.1, marks=pytest.mark.slow)])
@pytest.mark.each_value
def test_a_full_disk_is_a_clear_error_and_the_rerun_is_whole(plant, squeeze, is_fleet, growth):
    plant, flags = plant[450:780], ["--train", 150]
    if is_fleet:
        plant = pd.concat([plant.assign(unit=name) for name in "xy"]).sort_index(kind="stable")
        flags += ["--by", "unit", "--jobs", 1]
    export(a=plant.loc[:649], b=plant.loc[640:])

    def outputs(folder):
        names = *FILES, "-o", "results", "--report", "report"
        return [name if name.startswith("-") else f"{folder}/{name}" for name in names]

    Path("whole").mkdir()
    assert run("a", *flags, *outputs("whole"))[0] == 0
    shutil.copytree("whole", "first night")
    assert run("b", *flags, *outputs("whole"))[0] == 0
    n_bytes, n_failures, code = 0, 0, 1
    while code:
        shutil.copytree("first night", "site", dirs_exist_ok=True)
        with squeeze(n_bytes):
            code, said = run("b", *flags, *outputs("site"))
        if code:
            last = said.splitlines()[-1]
            assert last.startswith("Error: ")
            assert os.strerror(27) in last or os.strerror(28) in last, said
            assert run("b", *flags, *outputs("site"))[0] == 0
        for name in "results", "events":
            assert lines(f"site/{name}") == lines(f"whole/{name}")
        assert not list(Path("site").rglob("*.part"))
        n_bytes, n_failures = max(int(growth * n_bytes), n_bytes + PAGE), n_failures + code
    assert n_failures >= 3
