"""Filling in the HTML page."""

import math
from typing import Any

from akpca import KernelPCAMonitor, __version__
from akpca.report._drawing import Spec
from akpca.report._events import MAX_TRACED, Entry
from akpca.report._figures import all_figures
from akpca.report._run import Run
from akpca.report._text import counted, short

_MEANINGS = {
    "false_alarm_rate": "Share of normal rows that may alarm",
    "learn": "Follows slow drift",
    "rebaseline_after": "Rows in alarm before a new normal",
    "window": "Normal rows that the model describes",
    "lags": "Earlier rows read with each row",
    "standardize": "Sensors on a common scale",
    "kernel": "Kernel",
    "gamma": "Kernel's narrowness",
    "n_components": "Components",
    "smoothing": "Newest row's weight in the index",
    "limit": "Limit, in multiples of a normal row",
}


def template(name: str) -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("akpca.report", "_templates"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters |= {"counted": counted, "short": short}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(name)


def render(title: str, monitor: KernelPCAMonitor, run: Run, entries: list[Entry]) -> str:
    from plotly.offline import get_plotlyjs

    figures = all_figures(run, entries)
    _drop_repeats(figures)
    settings = monitor.settings_
    return template("page.html").render(
        title=title,
        version=__version__,
        monitor=monitor,
        run=run,
        has_drift=math.isfinite(run.latest_drift),
        entries=entries,
        largest=max((e for e in entries if e.size), key=lambda entry: entry.size, default=None),
        max_traced=MAX_TRACED,
        settings=[(name, meaning, _shown(settings[name])) for name, meaning in _MEANINGS.items()],
        data={"figures": figures, "events": [_table_row(entry) for entry in entries]},
        plotly=get_plotlyjs(),
    )


def _drop_repeats(figures: dict[str, Spec]) -> None:
    """An event's traces share their rows and time stamps, which page.js puts back."""
    for figure in figures.values():
        first, *others = figure["data"]
        for trace in others:
            if trace["x"] is first["x"]:
                del trace["x"], trace["text"]


def _table_row(entry: Entry) -> dict[str, Any]:
    event = entry.event
    row = {"id": event.id, "start": event.start, "end": event.end, "began": entry.began}
    if event.kind == "rebaseline":
        return row | {"rebaseline": True}
    flags = {"ongoing": event.ongoing, "byDeviation": event.by_deviation}
    return row | {
        "ended": entry.ended,
        "peak": short(event.peak),
        "size": float(f"{min(entry.size, 1e300):.6g}"),
        "causes": [
            [name, short(amount)]
            for name, amount in zip(event.variables, event.contributions, strict=True)
        ],
        **{flag: True for flag, is_set in flags.items() if is_set},
    }


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3g}"
    return "never" if value is None else getattr(value, "__name__", str(value))
