"""One asset on its way through the journal."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from akpca._base.batch import Role, Schema
from akpca._base.notes import InputError, Note
from akpca._base.time import SECOND, written
from akpca._estimators.model import learned_by
from akpca._monitor import feed
from akpca._monitor.events import Event, EventTransition
from akpca._monitor.result import MonitorResult, predicted_in
from akpca._monitor.words import describe
from akpca._pipeline.account import CLASSES, Account
from akpca._pipeline.coverage import Coverage
from akpca._pipeline.job import Job
from akpca._pipeline.message import key_for
from akpca._pipeline.notices import Notice, Voice, explain
from akpca._pipeline.outbox import Outbox
from akpca._pipeline.periods import Period
from akpca._pipeline.resuming import apply_settings
from akpca._pipeline.rows import Rows
from akpca._pipeline.sinks.events import record_for
from akpca._pipeline.watch import Watch
from akpca._service.records import Record
from akpca._service.scoring.layout import Layout
from akpca._service.scoring.progress import News, Progress, closing_news
from akpca._service.scoring.scans import Scans, step_of
from akpca._service.store.curves import Piece
from akpca._service.store.journal import Entry
from akpca._service.store.states import Gist, Profile, State
from akpca._tables.names import NameFinder
from akpca.report._sensors import Sensors

_MOST_ROWS = 5000  # that are taken in one turn, so that a backlog holds up no other asset
_MOST_WARNINGS = 10  # of one turn. A sender that makes names up gives one for each.
_NO_COVERAGE = Coverage.empty()


class LiveAsset(Watch):
    """What it has to tell gathers in `progress`."""

    def __init__(self, name: str, job: Job) -> None:
        super().__init__(job, Voice(self._listen, name))
        self.progress = Progress(name)
        self.seq = self._n_handled = 0
        self._alerts: Counter[str] = Counter()
        self._layout: Layout | None = None
        self._scans = Scans()
        self._sensors: Sensors | None = None
        self._maintenance: list[str] = []
        self._trained_at = 0  # the last entry that has asked for training
        self._latest: str | None = None
        self._last_time = 0  # of the last row in the journal, as it was stamped
        self._is_replaying = False
        self._unused: list[float] | None = None
        self._is_idle = False  # its last row counted as stopped, as one with no readings does

    def resume(self, state: State) -> None:
        gist, memo = state.gist, state.memo
        self.seq, self._n_handled, self._latest = gist.seq, gist.n_handled, gist.latest
        self._alerts, self._scans = Counter(gist.alerts), Scans(memo["scans"])
        self._maintenance, self._trained_at = memo["maintenance"], memo["trained_at"]
        self._last_time, self._unused = memo["last_time"], gist.unused
        self._is_idle = gist.is_stopped
        counts = {name: gist.counts[name] for name in (*CLASSES[:-1], "alerts")}
        self.account = Account(**counts, reasons=Counter(memo["reasons"]))
        self._load(state.model, "The saved monitor")
        if memo["layout"]:
            self._open(self._lay_out(**memo["layout"]))

    def advance(self, entries: Iterable[Entry], told_seq: int) -> None:
        """For one turn. It stops before an entry that asks for training."""
        rows: list[Record] = []
        n_before, n_used, arrivals = self._n_handled, self._n_used, []
        for entry in entries:
            if entry.kind != "rows" or self._is_replaying != (entry.seq <= told_seq):
                self._admit(rows)
            self._is_replaying = entry.seq <= told_seq
            if entry.kind == "retrain" and entry.seq > self._trained_at:
                self.progress.needs_training = True
                break
            if entry.kind == "rows":
                self._add_rows(entry, rows)
                arrivals.append(entry.arrived)
            else:
                self._obey(entry)
            self.seq, self._n_handled = entry.seq, self._n_handled + entry.n_rows
            is_full = self._layout and len(rows) >= self._layout.most_rows
            if is_full or self._n_handled - n_before >= _MOST_ROWS:
                break
        self._admit(rows)
        if self._n_used > n_used:
            self._unused = None
        elif arrivals:
            self._unused = [(self._unused or arrivals)[0], arrivals[-1]]

    def reconcile(self, stored: list[dict[str, Any]]) -> None:
        """After a replay, which under other settings or a later release may find other events."""
        self._is_replaying = False
        log = learned_by(self._monitor).state.log
        ongoing, known = feed.open_alerts(self._monitor), {record["id"] for record in stored}
        log.next_id = max([log.next_id, *(each + 1 for each in known)])
        for record in stored:
            if record["state"] == "started" and record["id"] not in ongoing:
                self.progress.news.append(closing_news(record, self._job))
        known.update(self._checkpoint.withheld)  # those are told once they are severe enough
        untold = [event for event in feed.ongoing_alerts(self._monitor) if event.id not in known]
        self._tell([EventTransition("alerted", event.end, event) for event in untold])

    def take_progress(self, *, must_save: bool) -> Progress:
        progress, self.progress = self.progress, Progress(self.progress.asset)
        progress.gist = gist = self._gist()
        if must_save:
            memo = {
                "layout": self._layout and self._layout.to_json(),
                "scans": self._scans.to_json(),
                "maintenance": self._maintenance,
                "trained_at": self._trained_at,
                "last_time": self._last_time,
                "reasons": self.account.reasons,
            }
            progress.state = State(gist, self._profile(), memo, self.to_bytes(Outbox()))
        self._checkpoint.coverage = _NO_COVERAGE  # the cursor has it, and a stale copy is large
        return progress

    @property
    def _n_used(self) -> int:
        return self.account.trained + self.account.scored + self.account.stopped

    def _load(self, content: bytes, file_name: str) -> None:
        self._read_state(content, file_name)
        for name, value in self._job.model.items():
            try:
                apply_settings(self._monitor, {name: value}, "The monitor")
            except InputError as error:  # to refuse would leave the asset unwatched
                self.voice.warn(Note(error.note.fact, "The new setting holds once you retrain it."))
        self._prepare()

    def _lay_out(self, **facts: Any) -> Layout:
        """For the columns of a monitor that is trained."""
        schema = feed.schema_of(self._monitor)
        extras = _extras_of(schema, self._intake.running.columns)
        return Layout(replace(schema, labels=(), extras=extras), self._job.reading, **facts)

    def _open(self, layout: Layout) -> None:
        self._layout = layout
        self._intake.open(layout)
        self._intake.downtime = tuple(Period.parse(text, True) for text in self._maintenance)

    def _add_rows(self, entry: Entry, waiting: list[Record]) -> None:
        """Each entry is sorted as a file of its own. Where time only goes on, that is no matter."""
        records = entry.records
        if self._layout is None:
            is_zoned, step = records[0].stamp.offset is not None, self._step_in_training(records)
            self._open(self._lay_out(is_zoned=is_zoned, step=step, ranges=None, left_out=[]))
        rows = list(self._join(records))
        if not self._is_replaying:
            self.progress.arrivals.append((entry.arrived, entry.n_rows))
        times = [row.stamp.time for row in rows]
        if times and min(times) <= self._last_time:
            self._admit(waiting)
            self._intake.begin_delivery()
            self._admit(rows)
            self._intake.begin_delivery()
        waiting += rows
        self._last_time = max([self._last_time, *times])

    def _join(self, records: Iterable[Record]) -> Iterator[Record]:
        layout = self._layout
        assert layout is not None
        selected = (layout.select(record, self.voice.warn) for record in records)
        return self._scans.join(selected, layout.step, layout.n_keys)

    def _step_in_training(self, records: Sequence[Record]) -> float:
        return learned_by(self._monitor).state.clock.step or step_of(records)

    def _admit(self, rows: list[Record]) -> None:
        """It empties the list."""
        if not rows:
            return
        assert self._layout is not None
        n_late = self.account.late
        self._handle(self._intake.admit(self._layout.batch_of(rows, self.voice.warn)))
        rows.clear()
        if self.account.late > n_late:
            fact = "Some rows came late, after later ones had been scored. They are not scored."
            self.voice.warn(Note(fact, "Send each asset's rows in the order of their times."))

    def _obey(self, entry: Entry) -> None:
        content, refusal = entry.content, None
        if entry.kind == "rejected":
            self.account.reasons["a source could not read them"] += entry.n_rows
        elif entry.kind == "maintenance":
            self._maintenance = content
            self._intake.downtime = tuple(Period.parse(text, True) for text in content)
        elif entry.kind == "mark":
            try:
                self._mark(content["event"], content["verdict"])
            except ValueError as error:
                refusal = explain(error)
        if entry.kind != "rejected" and not self._is_replaying:
            self.progress.answers[entry.arrived] = refusal

    def _mark(self, event_id: int, verdict: Any) -> None:
        event = next((each for each in self._monitor.events_ if each.id == event_id), None)
        if event is None:
            raise InputError(f"Event {event_id} is too old: the monitor no longer has it.")
        if verdict:
            self._monitor.mark(event_id, verdict)
        else:
            feed.take_back_mark(self._monitor, event)
        self._collect_news()

    def _listen(self, notice: Notice) -> None:
        warnings = self.progress.warnings
        is_fresh = notice.level == "warning" and notice.note not in warnings
        if is_fresh and len(warnings) < _MOST_WARNINGS:
            warnings.append(notice.note)

    def _hear_ready(self) -> None:
        self._sensors = Sensors(self._monitor)

    def _hear_new(self, rows: Rows) -> None:
        times = rows.batch.times
        assert times is not None
        self._latest = written(times.nanoseconds[-1], times.offsets[-1], times.kind)

    def _hear_scored(self, rows: Rows, result: MonitorResult | None) -> None:
        self._is_idle = bool(np.isnan(rows.batch.values[-1]).all() & ~rows.batch.is_garbled[-1])
        self._draw(rows, result)

    def _draw(self, rows: Rows, result: MonitorResult | None) -> None:
        sensors, batch, stop = self._sensors, rows.batch, self._monitor.n_samples_seen_
        assert sensors is not None
        assert batch.times is not None
        n_sensors = len(sensors.names)
        values = np.full((batch.n_rows, 1 + 2 * n_sensors), np.nan)
        values[:, 1 : 1 + n_sensors] = actual = sensors.actual(batch.values)
        if result:
            running, numbers = rows.is_running, np.arange(stop - len(result.index), stop)
            values[running, 0] = result.index
            expected = sensors.expected(numbers, actual[running], predicted_in(result))
            values[running, 1 + n_sensors :] = expected
        self.progress.pieces.append(Piece.of(sensors.names, batch.times.on_the_wall, values))

    def _hear_news(self, transitions: list[EventTransition]) -> None:
        self._alerts.update(each.event.kind for each in transitions if each.step == "alerted")
        self._tell(transitions)

    def _tell(self, transitions: list[EventTransition]) -> None:
        name = self.progress.asset
        for each in transitions:
            outbox = Outbox.of([each], self._job, name, name, self._checkpoint.withheld)
            if each.is_of_an_alert and not self._is_replaying:
                record = self._record_of(each.event)
                self.progress.news.append(News(each.step, record, outbox.lines, outbox.messages))

    def _record_of(self, event: Event) -> dict[str, Any]:
        record = record_for(event, True, self.name)
        record |= {"words": describe(event), "last": record["end"]}
        record["key"] = key_for(event, self.progress.asset)
        return record | {"state": "started", "end": None} if event.ongoing else record

    def _gist(self) -> Gist:
        monitor = self._monitor
        index = feed.latest_index(monitor) if monitor.n_samples_seen_ else math.nan
        return Gist(
            self.seq,
            self._n_handled,
            self.account.to_json(),
            dict(self._alerts),
            index if math.isfinite(index) else None,
            self._checkpoint.is_stopped or self._is_idle,
            self._latest,
            learned_by(monitor).state.clock.step / SECOND,
            [self._record_of(event) for event in feed.ongoing_alerts(monitor)],
            self._unused,
        )

    def _profile(self) -> Profile:
        assert self._sensors is not None
        learned, sensors = learned_by(self._monitor), self._sensors
        units = [learned.columns.schema.columns[i].unit for i in learned.columns.kept]
        facts = zip(sensors.names, units, sensors.is_input.tolist(), sensors.bands, strict=True)
        described = [
            {"name": name, "unit": unit, "is_input": is_input, "band": None if is_input else band}
            for name, unit, is_input, band in facts
        ]
        stretch, trained_on = learned.training, None
        if stretch and hasattr(stretch.start_time, "isoformat"):
            trained_on = {
                "start": stretch.start_time.isoformat(),
                "end": stretch.end_time.isoformat(),
            }
        return Profile(described, trained_on, list(learned.report))


def _extras_of(schema: Schema, asked: list[str]) -> tuple[str, ...]:
    """The columns of a condition that the values do not give, or give only as 1 and 0."""
    places = map(NameFinder(schema.names, "the monitor").find, asked)
    pairs = zip(asked, places, strict=True)
    return tuple(name for name, i in pairs if i is None or schema.columns[i].role is Role.FLAG)
