"""What people do about an event or an asset. Each answer is durable before it is confirmed."""

import threading
import time
from concurrent.futures import Future

from akpca._base.notes import InputError, Note, as_key
from akpca._base.time import SECOND, spoken_roughly
from akpca._service.bookkeeper import Bookkeeper
from akpca._service.engine import Engine
from akpca._service.roll import Action, Roll
from akpca._service.standing import Standing
from akpca._service.store import events, facts
from akpca._service.store.database import Connection
from akpca._service.store.journal import Entry

_PATIENCE = 30  # seconds that a request waits for the monitor's own answer
_MOST_WINDOWS = 100  # of maintenance. The oldest are forgotten.
_EFFECTS = {
    "normal": "Marked as normal. The monitor accepts this state from now on.",
    "fault": "Marked as a fault. The monitor alerts it whenever it returns.",
    None: "The mark is taken back.",
}


class Answers:
    """Each method returns what follows from it, in words."""

    def __init__(self, roll: Roll, engine: Engine, bookkeeper: Bookkeeper) -> None:
        self._roll, self._engine, self._bookkeeper = roll, engine, bookkeeper
        self._windows_lock = threading.Lock()

    def acknowledge(self, standing: Standing, event: int) -> str:
        words = "Acknowledged. There will be no more reminders of it."

        def write(db: Connection) -> None:
            self._acknowledge(db, standing, event)
            events.log(db, standing.name, event, "acknowledge", words)

        self._roll.store.write(write)
        return words

    def note(self, standing: Standing, event: int, note: str) -> str:
        self._roll.store.write(
            lambda db: events.log(db, standing.name, event, "note", "Noted.", note)
        )
        return "The note is kept with the event."

    def mark(self, standing: Standing, event: int, verdict: str | None, note: str | None) -> str:
        """None takes a mark back. A person's verdict is kept even if the monitor cannot use it."""

        def write(db: Connection) -> None:
            events.set_mark(db, standing.name, event, verdict)
            self._acknowledge(db, standing, event)
            events.log(db, standing.name, event, "mark", _EFFECTS[verdict], note)

        entry = Entry.of(standing.name, "mark", {"event": event, "verdict": verdict})
        try:
            refusal = self._ask(standing, entry, write)
        except TimeoutError:
            return "Your verdict is kept. The monitor is busy, and takes it in as soon as it can."
        if refusal:
            reason = refusal.worded(as_key)
            return f"Your verdict is kept, but the monitor cannot learn from it. {reason}"
        return _EFFECTS[verdict]

    def snooze(self, standing: Standing, seconds: float) -> str:
        until, words = time.time() + seconds, "The snooze has ended. Messages are sent again."
        if seconds:
            words = f"Snoozed: its messages are held back for {spoken_roughly(seconds * SECOND)}."

        def write(db: Connection) -> None:
            facts.write(db, facts.SNOOZES, {standing.name: until})
            events.log(db, standing.name, None, "snooze", words)

        self._roll.store.write(write, lambda _: setattr(standing, "snoozed_until", until))
        return words

    def retire(self, standing: Standing) -> str:
        now, words = time.time(), "Retired. It is off the list until it sends a row again."

        def write(db: Connection) -> None:
            facts.write(db, facts.RETIRED, {standing.name: now})
            events.log(db, standing.name, None, "retire", words)

        self._roll.store.write(write, lambda _: setattr(standing, "retired_at", now))
        return words

    def add_window(self, standing: Standing, period: str, note: str | None) -> str:
        words = (
            f"Maintenance from {_spell(period)}. Rows of that time that come now count as stopped."
        )
        with self._windows_lock:
            others = [each for each in standing.maintenance if each != period]
            self._set_windows(standing, [*others, period][-_MOST_WINDOWS:], words, note)
        return words

    def remove_window(self, standing: Standing, period: str) -> str:
        words = f"No maintenance from {_spell(period)}."
        with self._windows_lock:
            others = [each for each in standing.maintenance if each != period]
            self._set_windows(standing, others, words, None)
        return words

    def retrain(self, standing: Standing, period: str, note: str | None) -> str:
        words = f"Asked for training on the rows from {_spell(period)}."
        entry = Entry.of(standing.name, "retrain", period)

        def write(db: Connection) -> None:
            events.log(db, standing.name, None, "retrain", words, note)

        try:
            refusal = self._ask(standing, entry, write, _PATIENCE if standing.gist else 0)
        except TimeoutError:
            return f"{words} It is done as soon as it can be."
        if refusal:
            raise InputError(f"The monitor stays as it was. {refusal.fact}", refusal.advice)
        return f"Retrained on the rows from {_spell(period)}. Its events and marks are kept."

    def _acknowledge(self, db: Connection, standing: Standing, event: int) -> None:
        events.acknowledge(db, standing.name, event)
        standing.n_unanswered = events.count_unanswered(db, standing.name)

    def _set_windows(
        self, standing: Standing, periods: list[str], words: str, note: str | None
    ) -> None:
        def write(db: Connection) -> None:
            facts.write(db, facts.MAINTENANCE, {standing.name: periods})
            events.log(db, standing.name, None, "maintenance", words, note)

        self._roll.enter([Entry.of(standing.name, "maintenance", periods)], write).result()
        standing.maintenance = periods

    def _ask(
        self, standing: Standing, entry: Entry, also: Action, seconds: float = _PATIENCE
    ) -> Note | None:
        """Put it in the journal, and wait for the monitor. Returns why that has refused it."""
        answer: Future[Note | None] = Future()
        awaited, key = self._bookkeeper.awaited, (entry.asset, entry.arrived)
        awaited[key] = answer
        try:
            self._roll.enter([entry], also).result()
            self._engine.hurry(standing)
            return answer.result(seconds)
        finally:
            awaited.pop(key, None)


def _spell(period: str) -> str:
    return period.replace("T", " ").replace("..", " to ")
