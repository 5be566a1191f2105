"""Storing what the workers bring back, and only then showing and sending it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from akpca._base.notes import Note, as_key
from akpca._pipeline.notices import Notice
from akpca._pipeline.sinks.events import EventsFile
from akpca._service.messenger import Letter, Messenger
from akpca._service.roll import Roll
from akpca._service.scoring.progress import News, Progress
from akpca._service.standing import Standing
from akpca._service.store import curves, events, facts, states
from akpca._service.store.curves import Tail
from akpca._service.store.database import Connection, StoreError


class Bookkeeper:
    def __init__(self, roll: Roll, messenger: Messenger) -> None:
        self._roll, self._messenger = roll, messenger
        self._events_file = EventsFile(roll.settings.events) if roll.settings.events else None
        self._file_lock = threading.Lock()
        self.on_scored: Callable[[float, int], None] = lambda seconds, n_rows: None
        self.awaited: dict[tuple[str, float], Future[Note | None]] = {}  # by asset and time asked

    def keep(self, progresses: list[Progress]) -> None:
        """If it raises, it can be called again. Most rows bring nothing to write."""
        durable = [each for each in progresses if each.state or each.news or each.answers]
        if durable:
            self._roll.store.write(partial(self._write, durable), self._messenger.post)
        if any(news.lines for each in durable for news in each.news):
            with suppress(StoreError):  # the news is stored, and must not be stored again
                self.append_lines()
        for progress in progresses:
            self._show(progress, self._standing_of(progress))

    def append_lines(self) -> None:
        """They wait in the store until the events file has them, so its faults hold up no alert."""
        if self._events_file is None:
            return
        with self._file_lock:
            with self._roll.store.reading() as db:
                waiting = facts.read(db, facts.LINES)
            if not waiting:
                return
            try:
                self._events_file.append([line for key in sorted(waiting) for line in waiting[key]])
            except OSError as error:
                fact = f"{error.filename} cannot be written: {error.strerror}."
                self._roll.warn(None, Note(fact, "Its lines are kept until it can."))
                return
            self._roll.store.write(lambda db: facts.write(db, facts.LINES, dict.fromkeys(waiting)))

    def _write(self, progresses: list[Progress], db: Connection) -> list[Letter]:
        letters = []
        for progress in progresses:
            name, standing = progress.asset, self._standing_of(progress)
            assert progress.gist is not None
            for news in progress.news:
                events.keep(db, news.record)
                letters += self._tell(db, standing, news)
            for record in (
                progress.gist.open_events if progress.gist.seq >= standing.told_seq else ()
            ):
                events.keep(db, record)
            for refusal in filter(None, progress.answers.values()):
                events.log(db, name, None, "refused", refusal.worded(as_key))
            facts.write(db, facts.TOLD, {name: max(standing.told_seq, progress.gist.seq)})
            if progress.state:
                states.write(db, name, progress.state)
                unsaved = Tail()
                for piece in *standing.tail.pieces, *progress.pieces:
                    unsaved.add(piece)
                for piece in unsaved.pieces:
                    curves.append(db, name, piece)
            standing.n_unanswered = events.count_unanswered(db, name)
        lines = [line for each in progresses for news in each.news for line in news.lines]
        if lines and self._events_file:
            facts.write(db, facts.LINES, {f"{time.time_ns()} {progresses[0].asset}": lines})
        return letters

    def _tell(self, db: Connection, standing: Standing, news: News) -> list[Letter]:
        name, event = standing.name, news.record["id"]
        if news.step == "known":  # of a backtest
            events.acknowledge(db, name, event)
        if news.step == "reminded" and (events.find(db, name, event) or {}).get("acknowledged"):
            return []
        linked = (self._messenger.with_link(message, name, event) for message in news.messages)
        return [each for m in linked for each in self._messenger.enter(db, standing, m, news.step)]

    def _show(self, progress: Progress, standing: Standing) -> None:
        for note in progress.warnings:
            self._roll.warn(standing.name, note)
        standing.failure = progress.failure.worded(as_key) if progress.failure else None
        if progress.failure:
            self._roll.warn(standing.name, progress.failure)
        if progress.gist is None:
            return
        self._report(progress, standing)
        if progress.state:
            standing.saved_gist, standing.profile = progress.gist, progress.state.profile
            standing.tail, standing.unsaved_since = Tail(), None
        elif standing.saved_gist and progress.gist.seq > standing.saved_gist.seq:
            for piece in progress.pieces:
                standing.tail.add(piece)
            standing.unsaved_since = standing.unsaved_since or time.monotonic()
        standing.is_retraining = progress.needs_training
        standing.told_seq, standing.gist = max(standing.told_seq, progress.gist.seq), progress.gist
        for arrived, n_rows in progress.arrivals:
            self.on_scored(time.time() - arrived, n_rows)
        for asked, refusal in progress.answers.items():
            with suppress(KeyError):
                self.awaited.pop((standing.name, asked)).set_result(refusal)

    def _report(self, progress: Progress, standing: Standing) -> None:
        lines = [
            f"Event {n.record['id']}: {n.record['words']}."
            for n in progress.news
            if n.step == "alerted"
        ]
        if progress.gist and standing.gist is None:
            lines.insert(0, "Monitoring has begun.")
        for line in lines:
            self._roll.listener(Notice(standing.name, "info", Note(line)))

    def _standing_of(self, progress: Progress) -> Standing:
        standing = self._roll.get(progress.asset)
        assert standing is not None
        return standing
