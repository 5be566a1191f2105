import os
from contextlib import suppress

import pytest

COMMANDS = [
    (["track", "plant.csv", "-o", "out.csv"], ["Reading", "900 rows"]),
    (["fit", "plant.csv", "-o", "model"], ["Fitting", "900 rows"]),
    (["outliers", "plant.csv", "-o", "out.csv"], ["Reading", "Ranking", "100%, 900 rows"]),
    (["monitor", "plant.csv", "--train", "400"], ["Training"]),  # with results on the terminal too
]


@pytest.mark.parametrize(("arguments", "words"), COMMANDS, ids=[each[0] for each, _ in COMMANDS])
def test_a_terminal_shows_a_bar_and_a_pipe_none(arguments, words, spawn, akpca, plant, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = os.openpty()
    process = spawn(*arguments, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert process.wait() == 0
    bars = " ".join(line for line in shown.decode().splitlines() if "━" in line)
    assert [word for word in words if word not in bars] == []

    piped = akpca(*arguments)
    assert piped.code == 0
    assert not any(sign in piped.err for sign in ("━", "\x1b", "[0:"))
