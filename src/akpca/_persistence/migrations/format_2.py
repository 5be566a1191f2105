"""From format 2 to format 3, which changed the monitor and the outlier detector."""

import math

import numpy as np

from akpca._persistence.migrations.checkpoint import checkpoint_from_format_2
from akpca._persistence.migrations.format_2_outliers import detector_from_format_2
from akpca._persistence.migrations.trees import Tree, pick

_NO_TIME = np.iinfo(np.int64).min
_NEVER, _LONG = 2.0**62, 10**6
_LEVEL_ROWS, _LASTING_ROWS, _LARGE_PEAK = 7, 60, 4.0
_LATEST_MICROSECOND = 9e15  # either side of 1970, that 64 bits of nanoseconds hold


def from_format_2(kind: str, state: Tree) -> Tree:
    if kind == "KernelPCAOutlierDetector":
        detector = detector_from_format_2(state["learned"], state["settings"]["contamination"])
        return state | {"learned": detector, "checkpoint": None}
    if kind != "KernelPCAMonitor":
        return state | {"checkpoint": None}
    learned = state["learned"]
    old = learned["watch"]
    timeline = _timeline(old)
    log = _log(old["log"]) | {"timeline": timeline, "emitter": _emitter(old)}
    columns = {"schema": _schema(state), "kept": learned["columns"]["kept"]}
    zeros = np.zeros(old["n_variables"])
    clock = _clock(timeline)
    watch = old | {
        "log": log,
        "normal": _normal(old["normal"]),
        "intake": old["intake"] | {"health": _health(old["intake"]["health"]), "context": None},
        "policy": _policy(old["policy"], old["index"]),
        "memory": None,  # the monitor makes one from the training rows that the file holds
        "step_chart": _step_chart(old["strays"]["record"], zeros),
        "clock": clock,
        "calendar": _calendar(len(zeros)) if clock["step"] else None,
        "n_strays": 0,
        "last_alerted": None,
        "last_shifts": zeros,
    }
    monitor = learned | {"columns": columns, "watch": watch, "report": []}
    return state | {"learned": monitor, "checkpoint": checkpoint_from_format_2(learned)}


def _event(old: Tree) -> Tree:
    """Its severity is judged by its peak and its length, which is all that is known."""
    is_lasting = old["end"] - old["start"] >= _LASTING_ROWS
    points = (old["peak"] >= _LARGE_PEAK) * (1 + is_lasting)
    points = {"sensor": 1, "drift": 0, "rebaseline": 0}.get(old["kind"], points)
    severity = ("low", "medium", "high")[points]
    new = {"severity": severity, "trend": "steady", "recurrences": 0}
    return old | new | {"constants": [], "plausible": []}


def _log(old: Tree) -> Tree:
    log = old | {name: list(map(_event, old[name])) for name in ("closed", "sensors")}
    for name in "alarm", "escalation":
        if run := old[name]:
            reading = run["reading"] | {"constants": [], "plausible": []}
            log[name] = run | {"event": _event(run["event"]), "reading": reading}
    return log


def _policy(old: Tree, index: float) -> Tree:
    """What an open alarm's size is held against is measured over its next rows."""
    sizes = dict.fromkeys(("size", "earlier_size", "alerted_size"), math.log(max(index, 1.0)))
    counts = dict.fromkeys(("n_large", "n_bursts", "n_since_alert", "n_calm", "n_since_step"), 0)
    if not old["n_alarms"]:
        counts |= {"n_calm": _LONG, "n_since_step": _LONG}
    kept = pick(old, "n_alarms", "n_quiet", "is_escalated", is_alerted="is_announced")
    kept |= pick(old, n_unexpected="n_alarms", n_in_burst="n_alarms")
    return kept | sizes | counts | {"n_since_repeat": _LONG, "has_worsened": False}


def _health(old: Tree) -> Tree:
    """How long a slow tag goes without a reading was not learned, so any length is allowed."""
    patience = np.array([old["patience"], old["gap_patience"], 0 * old["patience"] + _NEVER])
    rests = np.array([old["n_repeats"], old["n_missing"], 0 * old["n_missing"]])
    return pick(old, "last_values", "allowances") | {"patience": patience, "rests": rests}


def _step_chart(record: float, zeros: np.ndarray) -> Tree:
    latest = np.tile(zeros, (_LEVEL_ROWS, 1))
    chart = {"values": latest + np.nan, "levels": latest + np.nan, "errors": latest}
    return chart | {
        "records": zeros + record,
        "this_tile": zeros,
        "last_tile": zeros,
        "stepping": [],
        "out": [],
    }


def _clock(timeline: Tree) -> Tree:
    """The latest times stand in for those of the training rows."""
    times = timeline["times"]["nanoseconds"] if timeline["times"] else np.zeros(0, np.int64)
    steps = np.abs(np.diff(times[times != _NO_TIME]))
    clock: Tree = {"step": 0, "pause": 0, "settling": 0, "last_time": None, "since_start": 2**61}
    if steps.any():
        step = round(float(np.median(steps[steps > 0])))
        clock |= {
            "step": step,
            "pause": min(round(max(6 * step, 2 * np.quantile(steps, 0.95))), 2**61),
        }
    return clock


def _calendar(n_variables: int) -> Tree:
    cycles = []
    for period, n_slots in ("day", 48), ("week", 168):
        reach = np.full((2, n_slots, n_variables + 1), np.nan)
        past = {"reaches": np.zeros((0, *reach.shape))}
        cycles.append({"period": period, "turn": 0, "reach": reach, "past": past})
    waiting = np.zeros((0, n_variables + 1))
    return {"cycles": cycles, "waiting": waiting, "waiting_times": np.zeros(0, np.int64)}


def _schema(state: Tree) -> Tree:
    """Why a column was left out is not known, so it counts as a sensor."""
    learned = state["learned"]
    names = learned["columns"]["names"]
    roles = ["sensor"] * len(names)
    angles = learned["watch"]["intake"]["angles"]
    for i, column in enumerate(learned["columns"]["kept"].astype(int)):
        if angles["since"][i] < 0:
            roles[column] = "angle"
        elif angles["longest_step"][i] > 0:
            roles[column] = "possible angle"
    cell_units = state["columns"]["units"] or [""] * len(names)
    columns = [
        {"name": name, "role": role, "unit": "", "cell_unit": cell_unit, "is_sparse": None}
        for name, role, cell_unit in zip(names, roles, cell_units, strict=True)
    ]
    has_names = state["columns"]["labels"] is not None
    return {"columns": columns, "labels": [], "extras": [], "has_names": has_names}


def _normal(old: Tree) -> Tree:
    """A monitor that began in format 1 may have widened scales, and two trained charts."""
    learner, anchors, first = old["learner"], old["anchors"], old["original"]
    spread, tracker = learner["spread"], learner["tracker"]
    if tracker and (spread != 1).any():  # its rows were divided by these, which its kernel now does
        window = tracker["window"]
        kernel = window["kernel"] | {"offset": 0 * spread, "scale": spread}
        window = window | {"kernel": kernel, "rows": window["rows"] * spread}
        old = old | {"learner": learner | {"tracker": tracker | {"window": window}}}
    if first:  # its chart was replaced at a re-baseline, so the first one's rows become a mode
        mode = {
            "events": [],
            "origin": "person",
            "shift": 0 * anchors["training"]["mean"],
            "widening": 0 * anchors["training"]["covariance"],
            "rows": first["centre"] + first["scale"] * first["subspace"]["support"],
            "profile": 0 * anchors["units"]["centre"],
        }
        old = old | {"anchors": anchors | {"states": [mode, *anchors["states"]]}, "accepted": None}
    return old


def _timeline(watch: Tree) -> Tree:
    """Times were floats, with NaN for an unknown one and for the offset of one without a zone."""
    old = watch.get("timeline")
    if not old or not len(old["microseconds"]):
        return {"first_row": 0, "times": None}
    is_known = np.abs(old["microseconds"]) < _LATEST_MICROSECOND
    has_zone = ~np.isnan(old["offsets"])
    is_zoned = bool(has_zone[is_known][-1:].any())
    is_known &= has_zone == is_zoned
    nanoseconds = np.full(len(is_known), _NO_TIME)
    nanoseconds[is_known] = old["microseconds"][is_known].astype(np.int64) * 1000
    offsets = np.where(is_known & has_zone, old["offsets"] * 1e9, 0).astype(np.int64)
    kind = "zoned" if is_zoned else "local"
    times = {
        "nanoseconds": nanoseconds,
        "offsets": offsets,
        "kind": "elapsed" if old["is_elapsed"] else kind,
    }
    return {"first_row": watch["n_rows"] - len(nanoseconds), "times": times}


def _emitter(watch: Tree) -> Tree | None:
    """Only alerted events had notices, and the notice of an alert was called "started"."""
    old, log = watch.get("herald"), watch["log"]
    if old is None:
        return None
    runs = [run["event"] for run in (log["alarm"], log["escalation"]) if run]
    transitions = [
        {
            "row": notice["row"],
            "event": _event(notice["event"]),
            "severity_before": None,
            "step": "ended" if notice["state"] == "ended" else "alerted",
            "was_alerted": notice["state"] == "ended",
            "verdict": None,
        }
        for notice in old["notices"]
    ]
    ongoing = [_event(event) for event in (*log["sensors"], *runs)]
    alerted = (event for event in ongoing if event["id"] in old["open_ids"])
    return pick(old, min_rows="least_rows", min_seconds="least_seconds") | {
        "open_ids": [event["id"] for event in ongoing],
        "alerts": [
            pick(event, "id", "severity") | {"n_rows": 0, "seconds": 0.0} for event in alerted
        ],
        "transitions": transitions,
        "remind_rows": 0,
        "remind_seconds": 0.0,
    }
