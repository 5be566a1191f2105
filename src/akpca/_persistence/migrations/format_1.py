"""From format 1 to format 2."""

import math
from typing import Any

import numpy as np

from akpca._persistence.migrations.format_1_forecast import calibrate_forecast
from akpca._persistence.migrations.trees import Tree, pick

_NEVER = 2.0**62
_TYPICAL_INDEX = 0.5


def from_format_1(kind: str, state: Tree) -> Tree:
    convert = {
        "AdaptiveKernelPCA": _adaptive,
        "IncrementalKernelPCA": _incremental,
        "KernelPCAMonitor": _monitor,
    }.get(kind, _baseline)
    return {
        "settings": state["settings"],
        "columns": pick(state, "n_features", "labels", are_names="labels_are_names")
        | {"units": None},
        "output": state["output"],
        "learned": convert(state["learned"], state["settings"]),
    }


def _first_rows(learned: Tree) -> Any:
    return learned["warm_up"] and learned["warm_up"]["rows"]


def _adaptive(learned: Tree, settings: Tree) -> Tree:
    tracker, n_seen = learned["tracker"], learned["n_samples_seen"]
    ring, basis, polish = tracker["ring"], tracker["basis"], tracker["polish"]
    n_wanted, half_life = tracker["n_wanted"], settings["half_life"]
    magnitude, rebuild_ratio, accumulated_error = tracker["gauges"].tolist()
    cache = {
        "version": 1,
        "products": pick(ring, "diagonal", with_mean="mean_products")
        | {"magnitude": magnitude, "rebuild_ratio": rebuild_ratio},
        "basis": pick(basis, "mixing", "variances")
        | {"directions": pick(basis, "coefficients", "scores")},
        "schedule": {
            "n_tracked": basis["n_tracked"],
            "polishes_per_window": tracker["polishes_a_turn"],
            "polish_at": n_seen + tracker["rows_to_polish"],
            "earliest_polish_at": n_seen + max(tracker["grace"], 1),
        },
        "polish": polish
        and pick(polish, "staying", "product", "n_strips", "strips_done", residuals="vectors"),
        "accumulated_error": accumulated_error,
        "n_steps": 0,
    }
    capacity = len(ring["rows"])
    if ring["cursor"] == capacity:  # the window is still filling
        capacity = math.ceil(min(settings["window"], 60 * (half_life or math.inf)))
    window = pick(ring, "rows", "weights", next_slot="cursor") | {
        "kernel": tracker["kernel"],
        "capacity": capacity,
        "half_life": half_life,
        "n_seen": n_seen,
    }
    saved = {
        "n_wanted": n_wanted,
        "coefficients": np.matmul(basis["mixing"][:n_wanted], basis["coefficients"]),
        "variances": basis["variances"][:n_wanted],
        "window": window,
        "cache": cache,
    }
    return {"tracker": saved, "first_rows": _first_rows(learned)}


def _incremental(learned: Tree, settings: Tree) -> Tree:
    old, summary = learned["tracker"], learned["tracker"]["summary"]
    cache = {"version": 1} | pick(summary, weight="chosen_weight", missed="chosen_missed")
    tracker = pick(old, "n_wanted", "guide", "guide_rows") | {
        "plan": pick(settings, "n_landmarks", "half_life")
        | {"seed": old["seed"], "is_random": False},
        "summary": pick(summary, "span", "moments", "sample", "n_rows") | {"cache": cache},
        "waiting": [old["waiting"]] if old["waiting"] else [],
    }
    return {"tracker": tracker, "first_rows": _first_rows(learned)}


def _baseline(learned: Tree, settings: Tree) -> Tree:
    return pick(learned, "state", n_seen="n_samples_seen")


def _monitor(learned: Tree, settings: Tree) -> Tree:
    old, first, columns = learned["watch"], learned["first"], learned["columns"]
    baseline, model = old["baseline"] or first, old["learner"]["model"]
    names = [columns["names"][int(column)] for column in columns["kept"]]
    width, zeros = len(first["centre"]), np.zeros(len(names))
    given = "false_alarm_rate", "smoothing", "kernel", "gamma", "n_components", "standardize"
    recipe = pick(settings, *given, "limit") | pick(learned, "lags", "window")

    trained = _restore(first, first["subspace"]["support"])
    accepted = old["baseline"] and _restore(baseline, baseline["subspace"]["support"])
    latest = _restore(baseline, old["learner"]["rows"]) if model or old["baseline"] else trained[:0]
    anchors, window = calibrate_forecast(trained, accepted, latest, recipe)
    learner = pick(old["learner"], "rows", "spread", "mean") | {
        "baseline": baseline,
        "size": min(learned["window"], 1000),
        "tracker": model and _adaptive(model["learned"], model["settings"])["tracker"],
    }
    normal = {"recipe": recipe, "anchors": anchors, "learner": learner, "window": window}
    normal |= {"n_offered": 0, "original": old["baseline"] and first, "accepted": None}

    guard = {name: _restore(baseline, rows) for name, rows in old["guard"].items()}
    policy = {"n_calm": 0, "is_announced": old["log"]["n_alarms"] > 0, "is_escalated": False}
    levels = dict.fromkeys(("forecast", "anchored_place", "anchored_forecast"), _TYPICAL_INDEX)
    watch = pick(old, "n_rows", "is_frozen", "recent") | {
        "n_variables": len(names),
        "width": width,
        "intake": _intake(old["lags"], trained[:, : len(names)], learned["window"]),
        "normal": normal,
        "strays": {"record": 0.0},
        "drift": {"average": anchors["training"]["mean"], "announced": zeros},
        "levels": levels | {"place": old["memory"]},
        "profile": zeros,
        "guard": guard | {"level": old["learner"]["strain"]},
        "log": _log(old["log"], names),
        "policy": pick(old["log"], "n_alarms", "n_quiet") | policy,
        "recall": {"episodes": [], "faults": []},
        "recent_numbers": list(range(old["n_rows"] - len(old["recent"]), old["n_rows"])),
        "is_known_fault": False,
    }
    watch |= dict.fromkeys(("index", "accepted_at", "alarmed_until"), 0)
    ledger: Tree = dict.fromkeys(("asset", "running", "position")) | {"unwritten": [], "unsent": []}
    added = {"set_aside": np.zeros(0), "place_width": width, "training": None, "ledger": ledger}
    return {"columns": columns, "watch": watch} | added


def _restore(baseline: Tree, rows: np.ndarray) -> np.ndarray:
    return baseline["centre"] + baseline["scale"] * rows


def _intake(last_rows: np.ndarray, sample: np.ndarray, n_trained: int) -> Tree:
    """No column is an angle. A sensor has frozen after 10 times its longest rest in training."""
    zeros, patience = np.zeros(sample.shape[1]), []
    for column in sample.T:
        rests = np.diff(np.flatnonzero(np.diff(column, prepend=np.nan, append=np.nan)))
        longest = rests.max() * max(n_trained / len(sample), 1)
        patience.append(max(10 * longest, 50.0) if len(rests) > 1 else _NEVER)
    health = {"patience": np.array(patience), "gap_patience": zeros + 50, "allowances": []}
    health |= {"last_values": zeros + np.nan, "n_repeats": zeros, "n_missing": zeros}
    angles = {"longest_step": zeros, "middle": zeros, "since": zeros + _NEVER, "n_rows": 0}
    return {"last_rows": last_rows, "health": health, "angles": angles}


def _log(old: Tree, names: list[str]) -> Tree:
    """Every alarm was an alert then. What the sensors read was not kept."""
    events, timeless = [], {"start_time": None, "end_time": None}
    for number, event in enumerate(old["closed"]):
        unknown = [None] * len(event["variables"])
        announced_at = event["start"] if event["kind"] == "alarm" else None
        added = {"id": number, "announced_at": announced_at, "actual": unknown, "expected": unknown}
        events.append(event | added | timeless | {"peak_variables": []})
    lists = "variables", "contributions", "actual", "expected", "peak_variables"
    unnamed: Tree = {name: [] for name in lists}
    flags = {"kind": "alarm", "ongoing": False, "by_deviation": False, "id": len(events)}
    event = pick(old, "start", "end", "peak", "peak_row", announced_at="start") | flags | unnamed
    alarm = {
        "event": event | timeless,
        "onset": old["onset"],
        "n_onset": min(old["n_alarms"], 10),
        "strongest": 0.0,
        "reading": dict.fromkeys(("actual", "expected"), np.full(len(names), np.nan)),
        "peak_shares": np.zeros(len(names)),
    }
    return {
        "names": names,
        "next_id": len(events) + 1,
        "closed": events,
        "sensors": [],
        "escalation": None,
        "alarm": alarm if old["n_alarms"] else None,
    }
