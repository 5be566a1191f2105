"""How an asset, an event and a source stand, in the shapes of `views` and in words."""

import time
from typing import Any

from akpca._base.time import NO_TIME, SECOND, spoken_roughly, written
from akpca._base.words import counted
from akpca._monitor.events import SEVERITIES
from akpca._service.feeds import Feed
from akpca._service.maintenance import is_under_way
from akpca._service.standing import Standing
from akpca._service.web.views import Status

Json = dict[str, Any]

_URGENCY: tuple[Status, ...] = "alarm", "failed", "silent", "training", "stopped", "normal"


def status_of(standing: Standing) -> Status:
    gist = standing.gist
    if standing.why_unwatched:
        return "failed"
    if gist and gist.open_events:
        return "alarm"
    if standing.is_silent:
        return "silent"
    if gist is None:
        return "training"
    return "stopped" if gist.is_stopped or is_under_way(standing) else "normal"


def describe_asset(standing: Standing) -> Json:
    gist, arrivals, status = standing.gist, standing.arrivals, status_of(standing)
    open_events = sorted(gist.open_events if gist else (), key=_weight, reverse=True)
    latest = None if arrivals.latest == NO_TIME else written(arrivals.latest, 0, "local")
    return {
        "name": standing.name,
        "status": status,
        "rows": standing.counts,
        "words": _say(standing, status, open_events),
        "is_silent": standing.is_silent,
        "waiting": standing.n_waiting,
        "severity": open_events[0]["severity"] if open_events else None,
        "open_events": [event["id"] for event in open_events],
        "unanswered": standing.n_unanswered,
        "index": gist and gist.last_index,
        "training": None if gist else standing.training_share,
        "latest": (gist and gist.latest) or latest,
        "last_heard": arrivals.last_heard,
        "snoozed_until": standing.snoozed_until if standing.is_snoozed else None,
    }


def urgency_of(asset: Json) -> tuple[int, int, bool, str]:
    """The most pressing sorts first."""
    severity = SEVERITIES.index(asset["severity"] or "low")
    return _URGENCY.index(asset["status"]), -severity, not asset["unanswered"], asset["name"]


def as_it_stands(event: Json, standing: Standing | None) -> Json:
    """The store has an event as it was at its last step. One that goes on has grown since."""
    if event["state"] != "ended" and standing and standing.gist:
        event = event | next((e for e in standing.gist.open_events if e["id"] == event["id"]), {})
    return event | {"headline": _headline(event)}


def are_alike(event: Json, other: Json) -> bool:
    """Their strongest variable is the same, and has failed or moved in the same way."""
    return bool(event["variables"]) and _symptom(event) == _symptom(other)


def describe_source(feed: Feed) -> Json:
    status, words = "up", "Rows are coming." if feed.last_heard else "No row has come yet."
    if feed.error:
        status, words = "down", feed.error
    elif feed.is_silent:
        status, words = "silent", f"No rows{_for_how_long(feed.last_heard)}."
    elif not feed.is_up:
        status, words = "starting", "Connecting."
    facts = {"name": feed.name, "type": feed.type, "last_heard": feed.last_heard}
    return facts | {"status": status, "words": words}


def _say(standing: Standing, status: Status, open_events: list[Json]) -> str:
    silence = f"No rows{_for_how_long(standing.arrivals.last_heard)}."
    match status:
        case "failed":
            return f"Not watched. {standing.why_unwatched}"
        case "alarm":
            return f"{_headline(open_events[0])}.{f' {silence}' * standing.is_silent}"
        case "silent":
            return silence
        case "training":
            return _say_training(standing)
        case "stopped":
            return "In maintenance." if is_under_way(standing) else "Not running."
    if standing.arrivals.last_heard is None:
        return "Waiting for its first rows."
    if standing.is_retraining:
        return "Retraining."
    if standing.n_unanswered:
        return f"Normal now, with {counted(standing.n_unanswered, 'event')} to look at."
    is_faint = bool(standing.gist and (standing.gist.last_index or 0.0) > 1)
    return "Slightly unusual, but not enough to alert." if is_faint else "Running normally."


def _headline(event: Json) -> str:
    """What is wrong, by its strongest variable."""
    verb = "was" if event["state"] == "ended" else "is"
    if not event["variables"]:
        return f"The pattern of the readings {verb} unusual"
    first, *others = event["variables"]
    name, is_high = _symptom(event)
    if event["kind"] == "sensor":
        fault = "not reading" if first["actual"] is None else "stuck"
        more = f", and {len(others):,} more failed" if others else ""
        return f"{name} {verb} {fault}{more}"
    if is_high is None:
        return f"{name} {verb} unusual"
    if event["kind"] == "drift":
        return f"{name} has crept {'up' if is_high else 'down'}"
    if event["kind"] == "escalation":  # it ends when it is no longer new, even if its cause lasts
        verb = "became"
    return f"{name} {verb} too {'high' if is_high else 'low'}"


def _say_training(standing: Standing) -> str:
    share, n_rows = standing.training_share, standing.arrivals.n_new
    if not n_rows:
        return "Waiting for its first rows."
    if share == 1 and standing.settings.job.running:
        return "Learning what is normal. Only the rows in which it runs count."
    if share is None or share == 1:
        return f"Learning what is normal, from {counted(n_rows, 'row')} so far."
    return f"Learning what is normal: {int(100 * share)}% of the rows have come."


def _for_how_long(since: float | None) -> str:
    return f" for {spoken_roughly(max(time.time() - since, 1) * SECOND)}" if since else " yet"


def _weight(event: Json) -> tuple[int, bool, int]:
    return SEVERITIES.index(event["severity"]), event["kind"] == "alarm", event["id"]


def _symptom(event: Json) -> tuple[Any, ...]:
    for first in event["variables"][:1]:
        is_known = None not in (first["actual"], first["expected"]) and event["kind"] != "sensor"
        return first["name"], first["actual"] > first["expected"] if is_known else None
    return ()
