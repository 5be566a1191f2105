"""The monitor as the pipeline drives it: batches in, transitions out."""

import copy
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest

from akpca import KernelPCAMonitor
from akpca._base.batch import Batch, Column, Role, Schema
from akpca._base.notes import InputError
from akpca._base.time import MINUTE, Times
from akpca._monitor import feed
from akpca._persistence.model_file import from_bytes, to_bytes

SCHEMA = Schema(tuple(Column(name, unit="bar") for name in "abcdef"), labels=("time",))


def batch_of(rows, schema=SCHEMA):
    times = Times(np.arange(len(rows)) * MINUTE, np.zeros(len(rows), np.int64), "local")
    return Batch.of(schema, rows, times)


def with_role(role):
    return Schema((Column("a", role), *SCHEMA.columns[1:]))


def steps(transitions):
    return [(each.step, each.event.kind, each.row) for each in transitions]


@pytest.fixture(scope="module")
def trained(process):
    monitor = KernelPCAMonitor(1e-5)
    assert feed.train(monitor, batch_of(process(400))) == []
    feed.start_emitting(monitor)
    return monitor


@pytest.fixture
def monitor(trained):
    return copy.deepcopy(trained)


@pytest.fixture(scope="module")
def stream(process):
    """A fault in rows 100 to 139, and a sensor that is dead in rows 250 to 329."""
    rows = process(400, seed=1)
    rows[100:140, 1] += 3
    rows[250:330, 4] = np.nan
    return batch_of(rows)


def test_an_event_starts_is_alerted_and_ends(monitor, stream):
    result = feed.advance(monitor, stream.at(slice(120)))
    assert steps(feed.take_transitions(monitor)) == [
        ("started", "alarm", 100),
        ("alerted", "alarm", 100),
        ("worsened", "alarm", 104),
    ]
    assert feed.open_alerts(monitor) == (monitor.events_[0].id,)
    assert feed.latest_index(monitor) == result.index[-1]
    assert feed.latest_time(monitor) == datetime(1970, 1, 1, 1, 59)

    feed.advance(monitor, stream.at(slice(120, None)))
    alarm, sensor = monitor.events_
    transitions = feed.take_transitions(monitor)
    assert steps(transitions) == [
        ("ended", "alarm", alarm.end + 10),
        ("started", "sensor", 299),
        ("alerted", "sensor", 299),
        ("ended", "sensor", 330),
    ]
    assert [each.event for each in transitions if each.was_alerted] == [alarm, sensor]
    assert sensor.start_time == datetime(1970, 1, 1, 4, 10)
    assert (feed.open_alerts(monitor), feed.take_transitions(monitor)) == ((), [])


@pytest.mark.parametrize("least", [{"min_rows": 31}, {"min_seconds": 1800}])
def test_an_alert_waits_until_the_event_has_lasted(monitor, stream, least):
    feed.start_emitting(monitor, **least)
    feed.advance(monitor, stream.at(slice(200)))
    assert steps(feed.take_transitions(monitor))[1] == ("alerted", "alarm", 130)


def test_an_event_that_is_too_short_ends_without_an_alert(monitor, stream):
    feed.start_emitting(monitor, min_rows=500)
    feed.advance(monitor, stream.at(slice(200)))
    started, ended = feed.take_transitions(monitor)
    assert (started.step, ended.step, ended.was_alerted) == ("started", "ended", False)


def test_transitions_depend_neither_on_splits_nor_on_saving(monitor, stream, rng):
    whole = copy.deepcopy(monitor)
    feed.advance(whole, stream)
    for start, stop in pairwise([0, *sorted(rng.integers(0, 400, 12)), 400]):
        feed.advance(monitor, stream.at(slice(start, stop)))
        monitor = from_bytes(to_bytes(monitor), "the state")
    assert feed.take_transitions(monitor) == feed.take_transitions(whole)
    assert feed.schema_of(monitor) == SCHEMA


def test_a_mark_is_a_transition(monitor, stream):
    feed.advance(monitor, stream.at(slice(120)))
    feed.take_transitions(monitor)
    transitions = feed.take_transitions(monitor.mark(0, "normal"))
    assert [each.step for each in transitions] == ["marked", "ended", "started", "ended"]
    assert transitions[0].verdict == "normal"
    assert feed.open_alerts(monitor) == ()


@pytest.mark.parametrize(("role", "left_out"), [(Role.COUNTER, ["a"]), (Role.SENSOR, [])])
def test_the_schema_alone_says_what_is_a_counter(process, role, left_out):
    rows, monitor = process(200), KernelPCAMonitor()
    rows[:, 0] = np.arange(200)
    notes = feed.train(monitor, batch_of(rows, with_role(role)))
    assert monitor.left_out_ == left_out
    assert sum("only count up" in note.fact for note in notes) == len(left_out)


@pytest.mark.parametrize(
    ("role", "alarms"), [(Role.ANGLE, False), (Role.POSSIBLE_ANGLE, False), (Role.SENSOR, True)]
)
def test_the_schema_alone_says_what_is_an_angle(process, rng, role, alarms):
    rows, monitor = process(450), KernelPCAMonitor(1e-5)
    rows[:, 0] = rng.uniform(350, 359.9, 450)
    rows[420, 0] = 0.1
    batch = batch_of(rows, with_role(role))
    feed.train(monitor, batch.at(slice(400)))
    assert feed.advance(monitor, batch.at(slice(400, None))).alarm.any() == alarms


def test_rows_with_other_columns_are_refused(monitor, process):
    with pytest.raises(InputError, match="5 columns, but the monitor was trained on 6"):
        feed.advance(monitor, batch_of(process(10, 5)))
    assert monitor.n_samples_seen_ == 0
