"""A queue and a thread for each recipient, which gets every message once and in order."""

import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from akpca._base.notes import Note, Warn
from akpca._base.words import counted
from akpca._pipeline.message import Message
from akpca._pipeline.sinks.recipients import REPLY_TIMEOUT, Recipient, Reply, load_recipients

MAX_UNDELIVERED = 1000  # of one asset; past that, the oldest are dropped
# Seconds between attempts. The pause doubles after each failure.
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_CLOSING_PAUSE = 0.1, 60.0, 0.5
# Seconds for which the end of a run tries a recipient that fails, and waits for one that is silent.
_CLOSING_RETRIES = 8.0
_CLOSING_WAIT = REPLY_TIMEOUT + 2
# These replies blame the message, not the receiver. After a few, the next message may go ahead.
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
_MAX_REFUSALS = 5


@dataclass(eq=False)
class _Entry:
    """A message that some recipient lacks. All their queues share it."""

    asset: str
    message: Message


@dataclass(eq=False)
class _Queue:
    """What one recipient lacks, oldest first.

    A message that the recipient can never take must not hold up all later ones. So one that is
    refused again and again is passed over. If a later one is then taken, it has one more try.
    """

    recipient: Recipient
    entries: OrderedDict[_Entry, None] = field(default_factory=OrderedDict)
    n_refusals: Counter[_Entry] = field(default_factory=Counter)
    overtaken: set[_Entry] = field(default_factory=set)
    is_served: bool = True  # its thread has not ended
    has_warned: bool = False

    def choose_next(self) -> _Entry:
        hopeful = (entry for entry in self.entries if self.n_refusals[entry] < _MAX_REFUSALS)
        return next(hopeful, next(iter(self.entries)))

    def record(self, entry: _Entry, reply: Reply) -> bool:
        """Return whether the recipient is done with this message."""
        if reply.is_taken:
            self.overtaken.update(self.n_refusals.keys() - {entry})
            self.n_refusals.clear()
            return True
        if reply.status not in _REFUSALS:
            return False
        self.n_refusals[entry] += 1
        return entry in self.overtaken

    def remove(self, entry: _Entry) -> None:
        self.entries.pop(entry, None)
        self.n_refusals.pop(entry, None)
        self.overtaken.discard(entry)


class Notifier:
    """Sends messages in the background. `warn` may be called from its threads."""

    def __init__(self, urls: Sequence[str], warn: Warn) -> None:
        self._warn = warn
        self._queues = [_Queue(recipient) for recipient in load_recipients(urls, warn)]
        self._entries: dict[str, list[_Entry]] = {}  # by asset
        self._changed_assets: set[str] = set()
        self._condition = threading.Condition()  # guards all of the above
        self._closing = threading.Event()
        self._is_closed = False
        for queue in self._queues:
            threading.Thread(target=self._serve, args=(queue,), daemon=True).start()

    def post(self, asset: str, messages: Iterable[Message]) -> None:
        """Queue each message for the recipients that lack it, and return at once."""
        with self._condition:
            entries = self._entries.setdefault(asset, [])
            for message in messages:
                entry = _Entry(asset, message)
                queues = [queue for queue in self._queues if queue.recipient.lacks(message)]
                for queue in queues:
                    queue.entries[entry] = None
                if queues:
                    entries.append(entry)
                self._changed_assets.add(asset)
            self._drop_oldest(entries)
            self._condition.notify_all()

    def undelivered(self, asset: str) -> tuple[Message, ...]:
        """What to save, and to post again in the next run."""
        with self._condition:
            return tuple(entry.message for entry in self._entries.get(asset, ()))

    def take_changed(self) -> set[str]:
        """The assets whose undelivered messages have changed since the last call."""
        with self._condition:
            changed, self._changed_assets = self._changed_assets, set()
            return changed

    def close(self) -> int:
        """Wait for as long as messages are getting through. Return how many have not."""
        with self._condition:
            self._closing.set()
            self._condition.notify_all()
            while not self._is_closed and any(queue.is_served for queue in self._queues):
                self._is_closed = not self._condition.wait(_CLOSING_WAIT)
            return sum(map(len, self._entries.values()))

    def _drop_oldest(self, entries: list[_Entry]) -> None:
        dropped = entries[:-MAX_UNDELIVERED]
        del entries[:-MAX_UNDELIVERED]
        for queue in self._queues:
            for entry in dropped:
                queue.remove(entry)
        if dropped:
            self._warn(Note(f"Dropped the oldest {counted(len(dropped), 'undelivered message')}."))

    def _serve(self, queue: _Queue) -> None:
        while self._wait_for_entries(queue) and self._deliver_one(queue):
            pass
        with self._condition:
            queue.is_served = False
            self._condition.notify_all()

    def _wait_for_entries(self, queue: _Queue) -> bool:
        with self._condition:
            self._condition.wait_for(lambda: queue.entries or self._closing.is_set())
            return bool(queue.entries) and not self._is_closed

    def _deliver_one(self, queue: _Queue) -> bool:
        """Try until the queue has moved on. Return False if the run ends first."""
        pause = _FIRST_PAUSE
        while not self._closing.is_set():
            if self._attempt(queue):
                return True
            self._closing.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        pause, deadline = _FIRST_PAUSE, time.monotonic() + _CLOSING_RETRIES
        while time.monotonic() < deadline:
            if self._attempt(queue):
                return True
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_CLOSING_PAUSE)
        return False

    def _attempt(self, queue: _Queue) -> bool:
        with self._condition:
            if self._is_closed or not queue.entries:
                return True
            entry = queue.choose_next()
        reply = queue.recipient.send(entry.message)
        with self._condition:
            if self._is_closed or entry not in queue.entries:  # it was dropped meanwhile
                return True
            is_done = queue.record(entry, reply)
            self._warn_of(queue, entry, reply, is_done)
            if is_done:
                self._strike_off(queue, entry)
            return is_done

    def _warn_of(self, queue: _Queue, entry: _Entry, reply: Reply, is_done: bool) -> None:
        """Warn once for each spell of failures, and for each message that is given up."""
        name = queue.recipient.name
        status = f" (HTTP {reply.status})" if reply.status else ""
        if is_done and not reply.is_taken:
            self._warn(Note(f"{name} refuses this message{status}: {entry.message.body}"))
        elif not is_done and not queue.has_warned:
            self._warn(Note(f"{name} did not take a message{status}. Trying again."))
        queue.has_warned = not is_done

    def _strike_off(self, queue: _Queue, entry: _Entry) -> None:
        queue.remove(entry)
        reached = (*entry.message.reached, queue.recipient.id)
        entry.message = replace(entry.message, reached=reached)
        if not any(entry in each.entries for each in self._queues):
            self._entries[entry.asset].remove(entry)
        self._changed_assets.add(entry.asset)
        self._condition.notify_all()
