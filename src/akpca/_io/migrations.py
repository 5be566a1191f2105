"""From each format's state to the next one's.

A migration is plain functions of dicts. It imports nothing from the package, so that no later
change there can alter what an old file means. Its result is checked like any other state.
"""

import math
from typing import Any

import numpy as np

Tree = dict[str, Any]


def from_format_1(kind: str, state: Tree) -> Tree:
    convert = {
        "AdaptiveKernelPCA": _adaptive,
        "IncrementalKernelPCA": _incremental,
        "KernelPCAMonitor": _monitor,
    }.get(kind, _baseline)
    return {
        "settings": state["settings"],
        "columns": _picked(state, "n_features", "labels", are_names="labels_are_names"),
        "output": state["output"],
        "learned": convert(state["learned"], state["settings"]),
    }


MIGRATIONS = {1: from_format_1}


def _picked(tree: Tree, *names: str, **renamed: str) -> Tree:
    return {name: tree[name] for name in names} | {new: tree[old] for new, old in renamed.items()}


def _first_rows(learned: Tree) -> Any:
    return learned["warm_up"] and learned["warm_up"]["rows"]


def _adaptive(learned: Tree, settings: Tree) -> Tree:
    tracker, n_seen = learned["tracker"], learned["n_samples_seen"]
    ring, basis, polish = tracker["ring"], tracker["basis"], tracker["polish"]
    n_wanted, half_life = tracker["n_wanted"], settings["half_life"]
    magnitude, rebuild_ratio, accumulated_error = tracker["gauges"].tolist()
    cache = {
        "version": 1,
        "products": _picked(ring, "diagonal", with_mean="mean_products")
        | {"magnitude": magnitude, "rebuild_ratio": rebuild_ratio},
        "basis": _picked(basis, "mixing", "variances")
        | {"directions": _picked(basis, "coefficients", "scores")},
        "schedule": {
            "n_tracked": basis["n_tracked"],
            "polishes_per_window": tracker["polishes_a_turn"],
            "polish_at": n_seen + tracker["rows_to_polish"],
            "earliest_polish_at": n_seen + max(tracker["grace"], 1),
        },
        "polish": polish
        and _picked(polish, "staying", "product", "n_strips", "strips_done", residuals="vectors"),
        "accumulated_error": accumulated_error,
        "n_steps": 0,
    }
    capacity = len(ring["rows"])
    if ring["cursor"] == capacity:  # the window is still filling
        capacity = math.ceil(min(settings["window"], 60 * (half_life or math.inf)))
    window = _picked(ring, "rows", "weights", next_slot="cursor") | {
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
    cache = {"version": 1} | _picked(summary, weight="chosen_weight", missed="chosen_missed")
    tracker = _picked(old, "n_wanted", "guide", "guide_rows") | {
        "plan": _picked(settings, "n_landmarks", "half_life") | {"seed": old["seed"]},
        "summary": _picked(summary, "span", "moments", "sample", "n_rows") | {"cache": cache},
        "waiting": [old["waiting"]] if old["waiting"] else [],
    }
    return {"tracker": tracker, "first_rows": _first_rows(learned)}


def _baseline(learned: Tree, settings: Tree) -> Tree:
    return _picked(learned, "state", n_seen="n_samples_seen")


def _monitor(learned: Tree, settings: Tree) -> Tree:
    old, first, columns = learned["watch"], learned["first"], learned["columns"]
    model, log = old["learner"]["model"], old["log"]
    recipe = _picked(
        settings, "false_alarm_rate", "smoothing", "kernel", "gamma", "standardize", "limit"
    ) | {"lags": learned["lags"], "n_components": len(first["subspace"]["variances"])}
    learner = _picked(old["learner"], "rows", "spread", "mean", "n_offered", level="strain") | {
        "baseline": old["baseline"] or first,
        "window": learned["window"],
        "standardize": settings["standardize"],
        "tracker": model and _adaptive(model["learned"], model["settings"])["tracker"],
    }
    names = [columns["names"][int(column)] for column in columns["kept"]]
    watch = _picked(old, "guard", "n_rows", "is_frozen", "level", "memory", "drift", "recent") | {
        "recipe": recipe,
        "width": len(first["centre"]),
        "original": old["baseline"] and first,
        "learner": learner,
        "log": log | {"names": names},
        "last_rows": old["lags"],
    }
    return {"columns": columns, "watch": watch}
