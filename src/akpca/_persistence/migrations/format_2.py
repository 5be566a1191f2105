"""From format 2 to format 3, which changed only the monitor."""

import numpy as np

from akpca._persistence.migrations.checkpoint import checkpoint_from_format_2
from akpca._persistence.migrations.trees import Tree, pick

_NO_TIME = np.iinfo(np.int64).min
_LATEST_MICROSECOND = 9e15  # either side of 1970, that 64 bits of nanoseconds hold


def from_format_2(kind: str, state: Tree) -> Tree:
    if kind != "KernelPCAMonitor":
        return state | {"checkpoint": None}
    learned = state["learned"]
    old = learned["watch"]
    log = old["log"] | {"timeline": _timeline(old), "emitter": _emitter(old)}
    columns = {"schema": _schema(state), "kept": learned["columns"]["kept"]}
    twin = old["twin"] | {"units": old["normal"]["anchors"]["units"]}
    watch = old | {"log": log, "normal": _normal(old["normal"]), "twin": twin}
    monitor = learned | {"columns": columns, "watch": watch}
    return state | {"learned": monitor, "checkpoint": checkpoint_from_format_2(learned)}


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
        pick(notice, "row", "event")
        | {
            "step": "ended" if notice["state"] == "ended" else "alerted",
            "was_alerted": notice["state"] == "ended",
            "verdict": None,
        }
        for notice in old["notices"]
    ]
    return pick(old, min_rows="least_rows", min_seconds="least_seconds", alerted_ids="open_ids") | {
        "open_ids": [event["id"] for event in (*log["sensors"], *runs)],
        "transitions": transitions,
    }
