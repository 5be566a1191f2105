"""The way of one asset's rows, which the command and the service share: sort, train, score."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace

from akpca._estimators.model import attach, attachment_of, learned_by
from akpca._monitor import feed
from akpca._monitor.events import EventTransition
from akpca._monitor.monitor import KernelPCAMonitor
from akpca._monitor.result import MonitorResult
from akpca._persistence.model_file import from_bytes, to_bytes
from akpca._pipeline.account import Account
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.intake import Intake
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.outbox import Outbox
from akpca._pipeline.resuming import check_kind, choose_running
from akpca._pipeline.rows import Rows
from akpca._pipeline.training import Trainer


class Watch(ABC):
    """A subclass brings the rows to `_handle`, and hears what comes of them."""

    def __init__(self, job: Job, voice: Voice) -> None:
        self.name, self._job, self.voice = voice.asset, job, voice
        self.account = Account()
        self._checkpoint = Checkpoint()
        self._monitor = KernelPCAMonitor(**job.model)
        self._trainer: Trainer | None = None

    @abstractmethod
    def _hear_ready(self) -> None:
        """The monitor has been trained or loaded."""

    @abstractmethod
    def _hear_new(self, rows: Rows) -> None:
        """These rows come next, to be trained on or scored."""

    @abstractmethod
    def _hear_scored(self, rows: Rows, result: MonitorResult | None) -> None:
        """`result` is of the rows in which the machine runs."""

    @abstractmethod
    def _hear_news(self, transitions: list[EventTransition]) -> None: ...

    def to_bytes(self, undelivered: Outbox) -> bytes:
        """Its state, with this news and any that the run has no sink for."""
        self._intake.update_checkpoint()
        outbox = self._checkpoint.outbox + undelivered
        attach(self._monitor, replace(self._checkpoint, outbox=outbox).to_tree())
        content = to_bytes(self._monitor)
        attach(self._monitor, None)  # it would only go stale, and it is large
        return content

    def _read_state(self, content: bytes, file_name: str) -> None:
        self._monitor = check_kind(from_bytes(content, file_name), KernelPCAMonitor, file_name)
        self._checkpoint = Checkpoint.from_tree(attachment_of(self._monitor), file_name)
        attach(self._monitor, None)

    def _prepare(self) -> None:
        """Once any saved state has been read, and given the job's settings."""
        monitor, checkpoint = self._monitor, self._checkpoint
        is_resumed = monitor.__sklearn_is_fitted__()
        checkpoint.asset = self.name or checkpoint.asset
        choose_running(checkpoint, self._job.running, self.voice, is_resumed=is_resumed)
        self._intake = Intake(self._job, checkpoint, self.account, self.voice)
        if is_resumed:
            feed.rules_of(monitor, learned_by(monitor).state.clock)  # or a bad length is saved
            self._begin_monitoring()

    def _handle(self, parts: Iterable[Rows]) -> None:
        for rows in parts:
            self._hear_new(rows)
            if self._trainer is None:
                self._score(rows)
                continue
            self.account.trained += int(rows.n_read.sum())
            if (rest := self._trainer.feed(rows)) is not None:
                self._end_training(self._trainer, rest)

    def _end_training(self, trainer: Trainer, rest: Rows | None) -> None:
        self._train(trainer.collect())
        if rest is not None and rest.batch.n_rows:
            self.account.trained -= int(rest.n_read.sum())
            self._score(rest)

    def _train(self, rows: Rows, *, keeps_history: bool = False) -> None:
        monitor = self._monitor
        for note in feed.train(monitor, rows.batch, rows.follows_stop, keeps_history=keeps_history):
            self.voice.warn(note)
        self.voice.review(monitor.training_report_)
        self._trainer = None
        self._begin_monitoring()

    def _begin_monitoring(self) -> None:
        feed.start_emitting(self._monitor, *self._job.min_duration or ())
        if self._job.remind:
            feed.remind_every(self._monitor, *self._job.remind)
        self._hear_ready()
        self._collect_news()  # a mark or a retraining may have ended events

    def _score(self, rows: Rows) -> None:
        running, result = rows.running, None
        if running.batch.n_rows:
            result = feed.advance(self._monitor, running.batch, running.follows_stop)
        self.account.enter(rows)
        self._hear_scored(rows, result)
        self._collect_news()

    def _collect_news(self) -> None:
        if transitions := feed.take_transitions(self._monitor):
            self.account.alerts += sum(each.step == "alerted" for each in transitions)
            self._hear_news(transitions)
