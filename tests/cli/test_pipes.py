"""The commands as real processes: slow pipes, signals and a terminal."""

import signal
import sys
import time
from pathlib import Path

import pytest

from akpca import load

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def converse(process, n_training, n_answers, first_column="time"):
    """Send rows one at a time, each only once the last has been answered."""
    header, *lines = Path("plant.csv").read_text().splitlines(keepends=True)
    process.stdin.write("".join([header, *lines[:n_training]]))
    answers = []
    for line in lines[n_training:][:n_answers]:
        process.stdin.write(line)
        if not answers:
            assert process.stdout.readline().startswith(f"{first_column},")
        answers.append(process.stdout.readline())
        assert answers[-1].split(",")[0] == line.split(",")[0]
    return answers


@pytest.mark.parametrize(
    ("command", "n_training", "stop"),
    [("track", 0, signal.SIGINT), ("monitor - --train 300", 300, signal.SIGTERM)],
)
def test_rows_are_answered_at_once_and_a_signal_saves(spawn, plant, command, n_training, stop):
    process = spawn(*command.split(), "--state", "s")
    converse(process, n_training, 40)
    process.send_signal(stop)
    assert process.wait() == 128 + stop
    assert process.stderr.read().endswith("Stopped. The state is saved in s.\n")
    assert load("s").n_samples_seen_ == 40


def test_a_bad_cell_does_not_stop_a_live_pipe(spawn, plant):
    plant.astype({"flow": object}).replace(plant["flow"][5], "Bad").to_csv("plant.csv", index=False)
    process = spawn("track")
    answers = converse(process, 0, 10)
    process.stdin.close()
    assert process.wait() == 0
    assert [answer.endswith(",\n") for answer in answers] == [row == 5 for row in range(10)]
    assert "line 7, column 3 ('flow'): 'Bad'" in process.stderr.read()


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_model_can_go_to_standard_output(spawn, plant, output):
    with Path("model").open("wb") as file:
        process = spawn("fit", "plant.csv", "--landmarks", 20, "-o", output, stdout=file.fileno())
        assert process.wait() == 0
    assert load("model").n_samples_seen_ == 900
    assert not Path("-").exists()


def test_an_idle_run_saves_and_a_kill_leaves_that_file(spawn, plant):
    process = spawn("track", "--state", "s")
    converse(process, 0, 30)
    for _ in range(600):
        if load("s").n_samples_seen_ == 30:
            break
        time.sleep(0.1)
    process.kill()
    process.wait()
    assert load("s").n_samples_seen_ == 30


def test_a_closed_pipe_ends_quietly(spawn_afresh, plant):
    process = spawn_afresh("track", "plant.csv")
    process.stdout.readline()
    process.stdout.close()
    assert process.wait() == 0
    assert all("Error" not in line and "Traceback" not in line for line in process.stderr)
