"""Giving an asset its first monitor, or a new one. It takes seconds, so other processes do it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from akpca._base.notes import InputError
from akpca._base.time import DAY
from akpca._base.words import shown
from akpca._monitor import feed
from akpca._pipeline.account import Account
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.intake import Intake
from akpca._pipeline.job import Job
from akpca._pipeline.notices import explain
from akpca._pipeline.periods import Period
from akpca._pipeline.resuming import input_names
from akpca._pipeline.rows import Rows
from akpca._pipeline.training import Trainer, choose_trainer
from akpca._pipeline.training_file import read_training_files
from akpca._service.records import Record
from akpca._service.scoring.layout import Layout, times_of
from akpca._service.scoring.live_asset import LiveAsset
from akpca._service.scoring.progress import News
from akpca._service.scoring.scans import Scans
from akpca._service.scoring.survey import sample_of, survey
from akpca._service.store import journal
from akpca._service.store.database import Connection
from akpca._service.store.journal import Entry


class Trainee(LiveAsset):
    """The monitor depends only on the journal, and not on when it is trained."""

    def __init__(self, name: str, job: Job, db: Connection) -> None:
        super().__init__(name, job)
        self._db, self._asset = db, name
        self._undrawn: list[Rows] = []  # which sensors are drawn is known only after training

    def begin(self, saved: Path | None) -> bool:
        """Returns whether it has a monitor now. If not, it needs more rows."""
        if saved:
            self._begin_from(saved)
            return True
        if choice := journal.last_of_kind(self._db, self._asset, "retrain"):
            periods = (choice.content,)
            self._job = replace(
                self._job, train=None, train_span=None, train_file=None, train_period=periods
            )
            self._trained_at = choice.seq
        self._prepare()
        if file := self._job.train_file:
            inputs = input_names(self._monitor)
            self._train(
                read_training_files([file], self._job, self._checkpoint, inputs, self.voice)
            )
            return True
        entries = (each for each in journal.after(self._db, self._asset, 0) if each.kind == "rows")
        first_rows = sample_of(self._stretch(choice) if choice else ())
        if not (first_rows := first_rows or sample_of(entry.records for entry in entries)):
            return False
        self._open(survey(first_rows, self._job, self._intake.running, input_names(self._monitor)))
        self._trainer = choose_trainer(self._job, "this asset", self.voice)
        while self._trainer:
            seq = self.seq
            self.advance(journal.after(self._db, self._asset, seq), told_seq=0)
            if self.seq == seq:
                return False
        return True

    def retrain(self) -> None:
        """As the next entry asks. If that fails, the old monitor goes on."""
        entry = next(journal.after(self._db, self._asset, self.seq))
        self.seq = self._trained_at = entry.seq
        settings, refusal = self._monitor.get_params(), None
        try:
            self._monitor.set_params(**self._job.model)
            self._retrain_on(entry)
        except Exception as error:
            self._monitor.set_params(**settings)
            refusal = explain(error)
        self.progress.answers[entry.arrived] = refusal

    def _begin_from(self, saved: Path) -> None:
        self._load(saved.read_bytes(), str(saved))
        self._checkpoint.unfinished = None
        for event in self._monitor.events_:
            if event.announced_at is not None:
                self.progress.news.append(News("known", self._record_of(event)))

    def _retrain_on(self, request: Entry) -> None:
        layout, rows = self._read_stretch(request)
        old = feed.schema_of(self._monitor)
        self._train(rows, keeps_history=True)
        self._intake.update_checkpoint()
        self._checkpoint.change_columns(old, layout.schema)
        self._prepare()
        self._open(layout)

    def _read_stretch(self, request: Entry) -> tuple[Layout, Rows]:
        if not (first_rows := sample_of(self._stretch(request))):
            raise InputError(
                f"No rows of {shown(request.content)} are kept in full.", "Choose another stretch."
            )
        intake = Intake(
            self._job, Checkpoint(running=self._checkpoint.running), Account(), self.voice
        )
        layout = survey(first_rows, self._job, intake.running, input_names(self._monitor))
        intake.open(layout)
        intake.downtime = self._intake.downtime
        trainer = Trainer("that stretch", self.voice)
        for delivery in self._deliveries(self._stretch(request), layout):
            intake.begin_delivery()
            for rows in intake.admit(layout.batch_of(delivery, self.voice.warn)):
                trainer.feed(rows)
        return layout, trainer.collect()

    def _stretch(self, request: Entry) -> Iterator[list[Record]]:
        """The records that it asks for, of each entry before it."""
        period = Period.parse(request.content, True)
        # The journal knows rows by the clock on the wall, which is less than a day off.
        start, end = int(period.start.nanoseconds) - DAY, int(period.end.nanoseconds) + DAY
        entries = journal.rows_between(self._db, self._asset, start, end)
        for entry in takewhile(lambda entry: entry.seq < request.seq, entries):
            records = entry.records
            is_inside = period.holds(times_of(records))
            if is_inside.any():
                yield [records[i] for i in is_inside.nonzero()[0]]

    def _deliveries(self, parts: Iterable[list[Record]], layout: Layout) -> Iterator[list[Record]]:
        """Parts go together while time goes on, since a batch for each row is slow and large."""
        scans, waiting = Scans(), list[Record]()
        for records in parts:
            selected = (layout.select(record, self.voice.warn) for record in records)
            rows = list(scans.join(selected, layout.step, layout.n_keys))
            goes_back = rows and waiting and rows[0].stamp.time <= waiting[-1].stamp.time
            if goes_back or len(waiting) >= layout.most_rows:
                yield waiting
                waiting = []
            waiting += rows
        if waiting:
            yield waiting

    def _hear_new(self, rows: Rows) -> None:
        super()._hear_new(rows)
        if self._trainer:
            self._undrawn.append(rows)

    def _end_training(self, trainer: Trainer, rest: Rows | None) -> None:
        super()._end_training(trainer, rest)
        rows, scored = Rows.join(self._undrawn), self.progress.pieces
        rows = rows.at(slice(rows.batch.n_rows - (rest.batch.n_rows if rest else 0)))
        self.progress.pieces, self._undrawn = [], []
        self._draw(rows, None)
        self.progress.pieces += scored
