import numpy as np
import pytest

from akpca._base.batch import Batch, Column, Schema
from akpca._base.notes import InputError
from akpca._base.time import DAY, HOUR, MINUTE, Times
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.periods import Period
from akpca._pipeline.rows import Rows
from akpca._pipeline.training import choose_trainer

START = np.datetime64("2024-03-01", "ns").astype(int)
AN_HOUR = Job(train_span=HOUR)
THAT_HOUR = Job(train_period=("2024-03-01..2024-03-01T01:00",))


def minutes(n_rows):
    return START + MINUTE * np.arange(n_rows)


def divide(job, stamps, size, is_running=None):
    """The positions of the rows that train, and of those that are monitored."""
    n = len(stamps)
    times = Times(stamps, np.zeros(n, np.int64), "local")
    batch = Batch.of(Schema((Column("x"),)), np.zeros((n, 1)), times)
    is_running = np.ones(n, bool) if is_running is None else is_running
    rows = Rows(batch, is_running, np.zeros(n, bool), np.arange(n), np.ones(n, int))
    trainer = choose_trainer(job, "the table", Voice(lambda notice: None))
    for start in range(0, n, size):
        if (rest := trainer.feed(rows.at(slice(start, start + size)))) is not None:
            break
    else:
        rest = trainer.finish()
    monitored = [*([] if rest is None else rest.numbers), *range(start + size, n)]
    return list(trainer.collect().numbers), monitored


@pytest.mark.parametrize("size", [1, 7, 1000])
class TestHoweverRowsAreSplit:
    @pytest.mark.parametrize("job", [AN_HOUR, THAT_HOUR])
    @pytest.mark.parametrize("n_rows", [60, 62, 100])
    def test_an_hour_is_sixty_rows(self, job, n_rows, size):
        assert divide(job, minutes(n_rows), size) == ([*range(60)], [*range(60, n_rows)])

    @pytest.mark.parametrize("job", [AN_HOUR, THAT_HOUR])
    @pytest.mark.parametrize("wrong", [[3], [20], [31, 32, 33, 34]])
    @pytest.mark.parametrize("error", [-400 * DAY, 400 * DAY])
    def test_wrong_stamps_do_not_end_the_training(self, job, wrong, error, size):
        stamps = minutes(100)
        stamps[wrong] += error
        trained, monitored = divide(job, stamps, size)
        assert monitored == [*range(60, 100)]
        assert set(trained) | set(wrong) == set(range(60))

    @pytest.mark.parametrize("error", [-400 * DAY, -HOUR, 400 * DAY])
    def test_a_wrong_first_stamp_does_not_set_the_start(self, error, size):
        stamps = minutes(100)
        stamps[0] += error
        assert divide(AN_HOUR, stamps, size)[1] == [*range(61, 100)]

    def test_the_span_starts_when_the_machine_does(self, size):
        is_running = np.ones(200, bool)
        is_running[:90] = is_running[100:110] = False
        trained, monitored = divide(AN_HOUR, minutes(200), size, is_running)
        assert trained == [*range(90, 100), *range(110, 150)]
        assert monitored == [*range(150, 200)]

    def test_a_table_shorter_than_the_span_is_refused(self, size):
        with pytest.raises(InputError, match=r"needs 1 h of rows.* after 58 rows"):
            divide(AN_HOUR, minutes(58), size)


def test_a_period_with_no_zone_goes_by_the_wall():
    times = Times(START + HOUR * np.arange(4), np.full(4, HOUR), "zoned")
    on_the_wall = Period.parse("2024-03-01T01:00..2024-03-01T03:00", is_dated=True)
    in_utc = Period.parse("2024-03-01T01:00Z..2024-03-01T03:00Z", is_dated=True)
    assert on_the_wall.holds(times).tolist() == [True, True, False, False]
    assert in_utc.holds(times).tolist() == [False, True, True, False]


def test_the_command_trains_for_a_time(akpca, plant):
    by_time = akpca("monitor", "plant.csv", "--train", "5h")
    assert by_time.table.equals(akpca("monitor", "plant.csv", "--train", 300).table)
    akpca("monitor", "plant.csv", "--train", "0").assert_refused("--train takes a number of rows")
    akpca("monitor", "plant.csv", "--train", "5h", "--time", "none").assert_refused("has no time")
