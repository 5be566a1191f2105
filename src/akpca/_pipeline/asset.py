"""One asset: it is handed arrivals, and gives results and news. It touches no store and no sink."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from akpca._base.batch import Batch, Schema
from akpca._base.notes import InputError, Note
from akpca._base.words import shown
from akpca._monitor import feed
from akpca._monitor.events import EventTransition
from akpca._monitor.result import MonitorResult
from akpca._pipeline.account import Account
from akpca._pipeline.backtest import Truth
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice, explain
from akpca._pipeline.outbox import Outbox
from akpca._pipeline.recap import Findings, Recap
from akpca._pipeline.resuming import apply_settings, input_names
from akpca._pipeline.rows import Rows
from akpca._pipeline.sinks.results import format_results, results_header
from akpca._pipeline.sources import Arrival, Began, Ended, Failed, Opened, Skipped
from akpca._pipeline.stores import Saved
from akpca._pipeline.training import DEFAULT_ROWS, choose_trainer
from akpca._pipeline.training_file import read_training_files
from akpca._pipeline.watch import Watch
from akpca._tables import Input, Table, Wanted


@dataclass
class Step:
    """What an asset has to give to the sinks since it was last asked."""

    header: bytes = b""  # of the results, once the asset has a monitor
    results: list[bytes] = field(default_factory=list)
    n_rows: int = 0
    alerted_kinds: list[str] = field(default_factory=list)
    n_open: int = 0
    index: float | None = None  # of the last scored row
    stamp: float | None = None  # of the last row, in seconds since 1970

    def count(self, batch: Batch) -> None:
        self.n_rows += batch.n_rows
        moment = batch.times.moment(-1) if batch.times else None
        if isinstance(moment, datetime):
            self.stamp = moment.timestamp()  # one without a zone is taken in this machine's


class Outcome(NamedTuple):
    account: Account
    findings: Findings = Findings()
    error: Note | None = None


class Asset(Watch):
    """In a fleet, an error ends only this asset's run, and its other rows count as rejected."""

    def __init__(self, job: Job, voice: Voice, n_assets: int = 1) -> None:
        super().__init__(job, voice)
        self._n_assets = n_assets
        self.error: Note | None = None
        self.outbox = Outbox()  # news that this run has a sink for, and has not sent yet
        self._step = Step()
        self._table: Table | None = None
        self._training_rows: Rows | None = None
        self._recap: Recap | None = None
        self._truth: Truth | None = None

    @property
    def is_monitoring(self) -> bool:
        """Whether it has a state that can be saved."""
        return self._recap is not None and self.error is None

    def start(self, saved: Saved | None, training_file: Input | None) -> None:
        with self._isolate_errors():
            if saved and saved.content is not None:
                self._load(saved.content, saved.name)
            self._prepare()
            if self._job.train_file and not self._recap:
                self._training_rows = self._read_training_file(training_file)

    @property
    def wanted(self) -> Wanted:
        """What it asks of the reader."""
        job, schema = self._job, self._training_rows.batch.schema if self._training_rows else None
        if self.error:
            return Wanted()
        if self._recap:
            schema = feed.schema_of(self._monitor)
        carry = dict.fromkeys(self._intake.running.columns, "running")
        if job.truth_column:
            carry[job.truth_column] = "truth"
        n_awaited = 1 if schema else job.train or DEFAULT_ROWS
        precedent, inputs = self._intake.precedent(schema), input_names(self._monitor)
        return Wanted(precedent, carry, n_awaited, job.state is not None, inputs)

    def take(self, arrival: Arrival) -> None:
        if self.error:
            n_rows = arrival.n_rows if isinstance(arrival, Batch | Failed) else 0
            self.account.reasons[self.error.fact] += n_rows
            return
        with self._isolate_errors(arrival.n_rows if isinstance(arrival, Batch | Failed) else 0):
            match arrival:
                case Skipped():
                    self._intake.skip(arrival.record)
                case Opened():
                    self._open(arrival.table)
                case Began():
                    self._intake.begin(arrival)
                case Batch():
                    self._handle(self._intake.admit(arrival))
                case Ended():
                    self._intake.end(arrival.unfinished)
                case Failed():
                    raise arrival.error

    def finish(self, *, is_cut_short: bool) -> Outcome:
        """At the end of the input."""
        findings = Findings()
        if not self.error:
            with self._isolate_errors():
                self._handle(self._intake.finish(is_cut_short=is_cut_short))
                if self._trainer and not is_cut_short:
                    self._end_training(self._trainer, self._trainer.finish())
                self._intake.report()
                if self._recap:
                    findings = self._recap.conclude(self._table, self._truth)
        if self._recap is None:
            self.account = self.account.reject_all("no monitor was trained")
        return Outcome(self.account, findings, self.error)

    def take_step(self) -> Step:
        step, self._step = self._step, Step()
        if self.is_monitoring:
            step.header = results_header(self._job.by, self._checkpoint.labels)
            step.n_open = len(feed.open_alerts(self._monitor))
            if self._monitor.n_samples_seen_:
                step.index = feed.latest_index(self._monitor)
        return step

    def to_final_bytes(self) -> bytes | None:
        """After a run on files, whose events are written before its states take effect."""
        is_kept = self._job.state and self.is_monitoring
        return self.to_bytes(Outbox(messages=self.outbox.messages)) if is_kept else None

    @contextmanager
    def _isolate_errors(self, n_arriving: int = 0) -> Iterator[None]:
        n_before = self.account.read
        try:
            yield
        except Exception as error:
            if self.name is None:
                raise
            self.error = explain(error)
            self.account.reasons[self.error.fact] += max(
                n_before + n_arriving - self.account.read, 0
            )
            self.voice.fail(self.error)

    def _load(self, content: bytes, file_name: str) -> None:
        self._read_state(content, file_name)
        job, monitor, checkpoint = self._job, self._monitor, self._checkpoint
        apply_settings(monitor, job.model, file_name)
        if any(map(job.is_truth, monitor.variables_)):
            raise InputError(
                f"{file_name} monitors the column {shown(job.truth_column or '')}.",
                "To use that as {truth}, train anew.",
            )
        self.outbox, checkpoint.outbox = checkpoint.outbox.split(job)
        fact = f"Resuming from {file_name}, after {monitor.n_samples_seen_:,} rows"
        self.voice.tell(Note(f"{fact}; no training needed."))

    def _read_training_file(self, source: Input | None) -> Rows:
        if source is None:
            raise InputError(f"{self._job.train_file} has no rows of this asset to train on.")
        inputs = input_names(self._monitor)
        return read_training_files([source], self._job, self._checkpoint, inputs, self.voice)

    def _open(self, table: Table) -> None:
        job, is_first, self._table = self._job, self._table is None, table
        for description in table.descriptions:
            self.voice.tell(description)
        if job.settings_in_time and not table.time_kind:
            remedy = f"Give {{{job.settings_in_time[0]}}} as a number of rows."
            raise InputError(f"{table.name} has no time.", remedy)
        self._intake.open(table)
        if not is_first:
            return
        if job.truth_column or job.truth_file:
            self._truth = Truth(job, table, self.voice)
        if rows := self._training_rows:
            self._train(rows._replace(batch=_borrow_names(rows.batch, table)))
        elif not self._recap:
            self._trainer = choose_trainer(job, table.name, self.voice)

    def _hear_ready(self) -> None:
        self._training_rows = None
        self._recap = Recap(self._monitor, self._job, self.voice, self._n_assets)

    def _hear_new(self, rows: Rows) -> None:
        self._step.count(rows.batch)

    def _hear_scored(self, rows: Rows, result: MonitorResult | None) -> None:
        assert self._recap is not None
        self._step.results.append(format_results(self.name, rows, result))
        self._recap.add(rows, result)
        if self._truth:
            self._truth.add(rows)

    def _hear_news(self, transitions: list[EventTransition]) -> None:
        assert self._recap is not None
        for alert in (each for each in transitions if each.step == "alerted"):
            self._step.alerted_kinds.append(alert.event.kind)
            self._recap.add_alert(alert)
        withheld = self._checkpoint.withheld
        self.outbox += Outbox.of(transitions, self._job, self.name, self._subject, withheld)

    @property
    def _subject(self) -> str:
        """What its messages call it."""
        if self.name is not None:
            return self.name
        if self._job.state:
            return self._job.state.stem
        return Path(self._table.name).name if self._table else ""


def _borrow_names(training_rows: Batch, table: Table) -> Batch:
    """If the training file has no header, the monitored table names the columns."""
    schema, plan = training_rows.schema, table.files[0].plan
    names = [each.column.name for each in plan.variables]
    if schema.has_names or not plan.heading.names or len(names) != len(schema.columns):
        return training_rows
    pairs = zip(schema.columns, names, strict=True)
    columns = tuple(column._replace(name=name) for column, name in pairs)
    return replace(training_rows, schema=Schema(columns))
