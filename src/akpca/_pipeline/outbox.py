"""News on its way out. It is saved with the state before it is sent, so no crash can lose it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from akpca._monitor.events import EventTransition, is_at_least
from akpca._monitor.tuning import ONSET_ALARMS
from akpca._pipeline.job import Job
from akpca._pipeline.message import Message, News, message_for
from akpca._pipeline.sinks.events import line_for


@dataclass(frozen=True)
class Outbox:
    lines: tuple[str, ...] = ()  # for the events file
    messages: tuple[Message, ...] = ()  # for the receivers

    @classmethod
    def of(
        cls,
        transitions: Iterable[EventTransition],
        job: Job,
        asset: str | None,
        subject: str,
        withheld: list[int],
    ) -> "Outbox":
        """`withheld` has the open alerts that no message has told of. It is kept up to date."""
        lines, messages = [], []
        for transition in (each for each in transitions if each.is_of_an_alert):
            step, event = transition.step, transition.event
            if job.writes_events and step in ("alerted", "ended"):
                lines.append(line_for(event, step == "ended", asset))
            news = _choose_news(transition, job, withheld)
            if news and job.notifies:
                message = message_for(event, news, subject)
                is_minor = news == "worsened" and _only_confirms_alert(transition)
                messages.append(replace(message, is_only_for_pagers=is_minor))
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


def _only_confirms_alert(worsening: EventTransition) -> bool:
    """A gross fault starts as medium, and is high as soon as it proves to be more than a spike."""
    alerted_at = worsening.event.announced_at or 0
    return worsening.severity_before == "medium" and worsening.row - alerted_at <= ONSET_ALARMS


def _choose_news(transition: EventTransition, job: Job, withheld: list[int]) -> News | None:
    """People hear that an event has started once it is severe enough, and then of all its steps."""
    step, event = transition.step, transition.event
    if step == "alerted":
        withheld.append(event.id)
    if event.id in withheld:
        is_due = step != "ended" and job.notifies and is_at_least(event.severity, job.notify_from)
        if is_due or step == "ended":
            withheld.remove(event.id)
        return "started" if is_due else None
    if step == "ended":
        return None if event.kind == "drift" else "ended"  # drift ends as soon as it starts
    if step == "worsened":
        return None if event.kind == "escalation" else "worsened"  # its alarm tells of that
    return "goes on"
