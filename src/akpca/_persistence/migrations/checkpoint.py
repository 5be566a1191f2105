"""The pipeline's checkpoint, which format 2 kept inside the monitor as its ledger."""

from datetime import UTC, datetime

import numpy as np

from akpca._persistence.migrations.trees import Tree, pick

_HOUR = 3600 * 10**9
_BEGINNING = -(2**62)
# Rows before the training period were read too, but the file does not say from when on.
_BEFORE_TRAINING = 366 * 24 * _HOUR
_LONGEST_SETBACK = 2 * _HOUR  # of a clock, at the end of summer time
_MOST_ROWS = 4000
_JUDGES = 12  # rows before the latest stamp, which show whether it is in line
_N_GROUPS = 4  # in a fingerprint


def checkpoint_from_format_2(learned: Tree) -> Tree:
    ledger = learned["ledger"]
    position = ledger["position"] or {}
    messages = [
        pick(message, "title", "body")
        | {
            "is_start": not message["title"].endswith(" ended"),
            "key": "",
            "severity": None,
            "is_only_for_pagers": False,
            "reached": [str(number) for number in message["reached"]],
        }
        for message in ledger["unsent"]
    ]
    return pick(ledger, "asset", "running") | {
        "coverage": _coverage(learned, position),
        "files": [],
        "date_order": position.get("date_order", ""),
        "is_order_sure": position.get("is_order_sure", False),
        "labels": [],
        "last_values": position.get("last_values", []),
        "unfinished": None,
        "unfinished_in": "",
        "interval": None,
        "outbox": {"lines": ledger["unwritten"], "messages": messages},
        "is_stopped": False,
        "withheld": [],
    }


def _coverage(learned: Tree, position: Tree) -> Tree:
    """One stretch for all that came before the latest stamp, and then the rows from that one on."""
    starts = ends = np.zeros(0, np.int64)
    if position:
        rows = _last_rows(learned["watch"].get("timeline"), position)
        end = rows[0] - 1
        starts = np.append(min(_start(learned["training"]), end - _BEFORE_TRAINING), rows)
        ends = np.append(end, rows)
    shape = len(starts), _N_GROUPS
    return {
        "starts": starts,
        "ends": ends,
        "offsets": np.full(len(starts), position.get("offset") or 0),
        "row_numbers": np.arange(len(starts)),
        "fingerprints": {"sums": np.zeros(shape), "presence": np.full(shape, -1)},
        "n_rows": len(starts),
        "is_zoned": not position or position["offset"] is not None,
    }


def _last_rows(timeline: Tree | None, position: Tree) -> np.ndarray:
    """The position counts the rows from the first with the latest stamp, but lacks their times."""
    latest, n_rows = position["nanoseconds"], min(max(position["n_rows"], 1), _MOST_ROWS)
    microseconds = timeline["microseconds"] if timeline else np.zeros(0)
    times = microseconds[~np.isnan(microseconds)].astype(np.int64)[-n_rows - _JUDGES :] * 1000
    is_from_latest = np.logical_or.accumulate(times // 1000 == latest // 1000)
    if is_from_latest.any() and len(times) > _JUDGES:
        step = np.median(np.abs(np.diff(times)))
        if latest - np.median(times) > _LONGEST_SETBACK + _JUDGES * step:
            return times  # the latest stamp is a wrong one, and says nothing of the time before it
    has_stepped_back = (times[is_from_latest] < latest - 1000).any()
    return times[is_from_latest] if has_stepped_back else np.full(n_rows, latest)


def _start(training: Tree | None) -> int:
    if not training or not isinstance(training["start_time"], str):
        return _BEGINNING
    moment = datetime.fromisoformat(training["start_time"]).replace(tzinfo=UTC)
    return max(round(moment.timestamp()) * 10**9 - _BEFORE_TRAINING, _BEGINNING)
