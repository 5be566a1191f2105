"""The store and the sinks of a run, and the order in which they hear of things.

Files can be read again, so a run on files is one transaction: its states take effect last, and
after a failure or a crash it is simply repeated. A pipe cannot, so a run on a pipe saves its
states every few seconds, and always before their news goes out.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from akpca._base.notes import Note
from akpca._base.words import counted
from akpca._estimators.model import attach, attachment_of
from akpca._persistence.files import remove_drafts, replacing
from akpca._persistence.model_file import from_bytes, to_bytes
from akpca._pipeline.asset import Asset, Step
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.outbox import Outbox
from akpca._pipeline.sinks.events import EventsFile
from akpca._pipeline.sinks.metrics import Metrics
from akpca._pipeline.sinks.notifications import Notifier
from akpca._pipeline.sinks.results import Results
from akpca._pipeline.stores import Saved, Store
from akpca._pipeline.stores.state_file import open_state_file
from akpca._pipeline.stores.state_folder import open_state_folder


@dataclass(frozen=True)
class Outputs:
    results: Path | None = None  # None is standard output
    report: Path | None = None
    summary: Path | None = None
    events: Path | None = None
    receivers: tuple[str, ...] = ()  # Apprise addresses
    metrics_address: str | None = None


class Site:
    def __init__(self, job: Job, outputs: Outputs, voice: Voice, is_live: bool, stack: ExitStack):
        self.job, self.outputs, self.voice, self.is_live = job, outputs, voice, is_live
        self._notifier = Notifier(list(outputs.receivers), voice.warn) if job.notifies else None
        self._store: Store | None = None
        if job.state and job.by:
            self._store = stack.enter_context(open_state_folder(job.state))
        elif job.state:
            self._store = stack.enter_context(open_state_file(job.state))
        self.checkpoints = self._store.checkpoints() if self._store else {}
        remove_drafts(outputs.report, outputs.summary)
        self._events = EventsFile(outputs.events) if outputs.events else None
        self._metrics: Metrics | None = None
        if outputs.metrics_address:
            metrics = Metrics(outputs.metrics_address, bool(job.by))
            self._metrics = stack.enter_context(closing(metrics))
        files, is_resumed = stack.enter_context(ExitStack()), bool(self.checkpoints)
        self.results = Results(outputs.results, files, is_live=is_live, is_resumed=is_resumed)
        self._header = b""
        self._news: dict[str | None, Outbox] = {}  # that is in staged states
        self._unsettled: set[str | None] = set()  # whose saved news has gone out since
        if job.state and not self.checkpoints:
            what = "a new monitor for each asset" if job.by else "a new monitor"
            voice.tell(Note(f"There is no {job.state} yet: training {what}, to be kept there."))

    def read(self, asset: str | None) -> Saved | None:
        saved = self._store.read(asset) if self._store else None
        if saved and saved.content is None and self.checkpoints:
            note = Note(f"There is no {saved.name} yet: training a new monitor, to be kept there.")
            self.voice._replace(asset=asset).tell(note)
        return saved

    def take(self, asset: str | None, step: Step) -> None:
        self._header = self._header or step.header
        if step.results:
            self.results.write(step.header, b"".join(step.results))
        if self._metrics and (step.header or step.n_rows):
            counts = step.n_rows, step.alerted_kinds, step.n_open
            self._metrics.update(asset or "", *counts, step.index, step.stamp)

    def stage(self, asset: str | None, state: bytes | None, news: Outbox) -> None:
        if self._store and state:
            self._store.stage(asset, state)
        if news:
            self._news[asset] = news

    def save_now(self, assets: Iterable[Asset]) -> None:
        """For a pipe."""
        for asset in (each for each in assets if each.is_monitoring):
            waiting = self._notifier.undelivered(asset.name or "") if self._notifier else ()
            undelivered = Outbox(messages=waiting) + asset.outbox
            self.stage(
                asset.name, asset.to_bytes(undelivered) if self._store else None, asset.outbox
            )
            asset.outbox = Outbox()
            self._unsettled.discard(asset.name)
        if self._store:
            self.results.sync(is_unfinished=True)
            self._store.commit()
        self._append_events()
        self._post_messages()

    def take_unsettled(self) -> set[str | None]:
        """The assets whose saved states hold news that has gone out."""
        changed = self._notifier.take_changed() if self._notifier else set()
        unsettled, self._unsettled = self._unsettled | {name or None for name in changed}, set()
        return unsettled

    def commit(self, summary: Mapping[str, object], *, has_new_rows: bool, is_whole: bool) -> None:
        """All that can fail for want of room comes before the states take effect."""
        if self._header and (has_new_rows or not self.results.is_file_there):
            self.results.write(self._header, b"")
        self.results.sync(is_unfinished=self._store is not None and not is_whole)
        with ExitStack() as drafts:
            if self.outputs.summary:
                file = drafts.enter_context(replacing(self.outputs.summary))
                file.write(f"{json.dumps(summary)}\n".encode())
                file.flush()
            self._append_events()
            self.results.publish()
        if self._store:
            self._store.commit()
        if is_whole:
            self.results.mark_finished()
        self._post_messages()
        self.wait_for_receivers()
        self._settle()

    def _append_events(self) -> None:
        if self._events:
            self._events.append([line for news in self._news.values() for line in news.lines])

    def _post_messages(self) -> None:
        for asset, news in self._news.items():
            if news.messages or self.is_live:
                self._unsettled.add(asset)
            if self._notifier:
                self._notifier.post(asset or "", news.messages)
        self._news = {}

    def wait_for_receivers(self) -> None:
        if self._notifier and (n_left := self._notifier.close()):
            fact = f"{counted(n_left, 'message')} not delivered."
            if self._store:
                self.voice.warn(Note(f"{fact} The next run tries again."))
            else:
                self.voice.warn(Note(fact, "With {state}, they would be kept."))

    def _settle(self) -> None:
        """Take the news that has gone out from the saved states."""
        if self._store is None:
            return
        for asset in self.take_unsettled():
            file_name, content = self._store.read(asset)
            monitor = from_bytes(content or b"", file_name)
            checkpoint = Checkpoint.from_tree(attachment_of(monitor), file_name)
            _, kept = checkpoint.outbox.split(self.job)
            waiting = self._notifier.undelivered(asset or "") if self._notifier else ()
            attach(monitor, replace(checkpoint, outbox=kept + Outbox((), waiting)).to_tree())
            self._store.stage(asset, to_bytes(monitor))
        self._store.commit()


@contextmanager
def open_site(job: Job, outputs: Outputs, voice: Voice, *, is_live: bool) -> Iterator[Site]:
    """Whatever has not been committed when the block ends is dropped."""
    with ExitStack() as stack:
        yield Site(job, outputs, voice, is_live, stack)
