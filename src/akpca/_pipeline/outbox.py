"""News on its way out. It is saved with the state before it is sent, so no crash can lose it."""

from collections.abc import Iterable
from dataclasses import dataclass

from akpca._monitor.events import EventTransition
from akpca._pipeline.job import Job
from akpca._pipeline.message import Message, message_for
from akpca._pipeline.sinks.events import line_for


@dataclass(frozen=True)
class Outbox:
    lines: tuple[str, ...] = ()  # for the events file
    messages: tuple[Message, ...] = ()  # for the receivers

    @classmethod
    def of(
        cls, transitions: Iterable[EventTransition], job: Job, asset: str | None, subject: str
    ) -> "Outbox":
        """People hear of an event when it is alerted, and then of its end."""
        lines, messages = [], []
        for transition in transitions:
            event = transition.event
            has_ended = transition.step == "ended" and transition.was_alerted
            if transition.step != "alerted" and not has_ended:
                continue
            if job.writes_events:
                lines.append(line_for(event, has_ended, asset))
            is_redundant = has_ended and event.kind == "drift"  # it ends as soon as it starts
            if job.notifies and not is_redundant:
                messages.append(message_for(event, has_ended, subject))
        return cls(tuple(lines), tuple(messages))

    def split(self, job: Job) -> tuple["Outbox", "Outbox"]:
        """What this run has a sink for, and what has to wait for another run."""
        lines, other_lines = (self.lines, ()) if job.writes_events else ((), self.lines)
        messages, other_messages = (self.messages, ()) if job.notifies else ((), self.messages)
        return Outbox(lines, messages), Outbox(other_lines, other_messages)

    def __bool__(self) -> bool:
        return bool(self.lines or self.messages)

    def __add__(self, later: "Outbox") -> "Outbox":
        return Outbox(self.lines + later.lines, self.messages + later.messages)
