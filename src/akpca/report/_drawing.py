"""Parts of Plotly figures, as plain dicts: Plotly's classes take seconds over a hundred figures."""

import math
import re
from typing import Any

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._monitor.backtest import runs_of
from akpca._monitor.events import Event
from akpca.report._text import inert

Spec = dict[str, Any]

INK, MUTED, GRID, BLUE, RED = "#1c2733", "#5d6b7a", "#e9edf1", "#1f64a8", "#c8372d"
GREEN, BAND = "#22753f", "rgba(60, 160, 95, 0.2)"
_SHADE = "rgba(226, 74, 51, 0.16)"
_BEFORE_TIME = re.compile(r" |(?<=-\d\d)T")
_N_TICKS = 4
_DENSE_POINTS = 10_000
_LOWEST_LEVEL = 1e-3  # a logarithmic axis has no zero


def layout(height: int, **settings: Any) -> Spec:
    return {
        "height": height,
        "margin": {"l": 56, "r": 36, "t": 12, "b": 44},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": MUTED},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "bordercolor": MUTED, "font": {"color": INK}},
        **settings,
    }


def axis(**settings: Any) -> Spec:
    return {"gridcolor": GRID, "zeroline": False, "exponentformat": "e", **settings}


def time_axis(rows: Indices, labels: list[str]) -> Spec:
    """Rows are evenly spaced, and their labels are only shown, so any spelling of time works."""
    if not len(rows):
        return axis(showticklabels=False)
    targets = rows[0] + (rows[-1] - rows[0]) * (np.arange(_N_TICKS) + 0.5) / _N_TICKS
    ticks = np.unique(np.searchsorted(rows, targets))
    return axis(
        range=[int(rows[0]) - 0.5, int(rows[-1]) + 0.5],
        tickvals=rows[ticks].tolist(),
        ticktext=[_BEFORE_TIME.sub("<br>", inert(labels[i]), count=1) for i in ticks],
        tickangle=0,
        ticks="outside",
        tickcolor=GRID,
        showgrid=False,
    )


def level_axis(levels: Floats, **settings: Any) -> Spec:
    """Logarithmic, with the limit always in view."""
    known = np.log10(np.append(levels[np.isfinite(levels)], [0.5, 1.5]).clip(_LOWEST_LEVEL))
    low, high = float(known.min()), float(known.max())
    margin = 0.08 * (high - low)
    return axis(
        type="log",
        range=[low - margin / 2, high + margin],
        tickmode="auto",
        nticks=3,  # with more, Plotly crowds nine ticks into a decade
        tickformat=",~g",
        fixedrange=True,
        **settings,
    )


def numbers(values: Floats, digits: int = 5) -> list[float | None]:
    """Rounded, to keep a notebook small. None breaks a line."""
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in values.tolist()]


def texts(labels: list[str]) -> list[str]:
    return [inert(label) for label in labels]


def curve(x: list, y: list, text: list, name: str, colour: str, **settings: Any) -> list[Spec]:
    """A line, and dots for the points between two gaps, which a line would not show."""
    common = {
        "type": "scatter",
        "name": name,
        "hovertemplate": f"%{{text}}<br>{name}: <b>%{{y}}</b><extra></extra>",
        **settings,
    }
    line = {"x": x, "y": y, "text": text, "mode": "lines", "line": {"color": colour, "width": 1}}
    if len(x) > _DENSE_POINTS:  # a solid band would hide the limit
        common["opacity"] = 0.6
    known = np.array([False, *(value is not None for value in y), False])
    lone = np.flatnonzero(known[1:-1] & ~known[:-2] & ~known[2:])
    dots: Spec = {key: [line[key][i] for i in lone] for key in ("x", "y", "text")}  # type: ignore[index]
    dots |= {"mode": "markers", "marker": {"color": colour, "size": 3}}
    return [common | line, common | dots] if len(lone) else [common | line]


def area(x: list, lows: Floats, highs: Floats, name: str, colour: str, **settings: Any) -> Spec:
    """Between two lines, with a hole wherever they have a gap."""
    xs: list[int | None] = []
    ys: list[float | None] = []
    for start, end in runs_of(np.isfinite(lows)):
        span = slice(start, end + 1)
        xs += [*x[span], *x[span][::-1], None]
        ys += [*highs[span].tolist(), *lows[span][::-1].tolist(), None]
    fill = {"fill": "toself", "fillcolor": colour, "mode": "none", "hoverinfo": "skip"}
    return {"type": "scatter", "name": name, "x": xs, "y": ys} | fill | settings


def uprights(rows: list[float], name: str, colour: str, dash: str) -> Spec:
    return {
        "type": "scatter",
        "name": name,
        "x": [x for row in rows for x in (row, row, None)],
        "y": [0, 1, None] * len(rows),
        "mode": "lines",
        "line": {"color": colour, "width": 1, "dash": dash},
        "hoverinfo": "skip",
    }


def outlines(spans: list[tuple[int, int]], height: float = 1, **settings: Any) -> Spec:
    """All in one trace, since thousands of shapes would stall a notebook."""
    edges = [(start - 0.5, end + 0.5) for start, end in spans]
    return {
        "type": "scatter",
        "x": [x for left, right in edges for x in (left, left, right, right, None)],
        "y": [0, height, height, 0, None] * len(spans),
        "mode": "none",
        "fill": "toself",
        "fillcolor": _SHADE,
        "hoverinfo": "skip",
        **settings,
    }


def band(event: Event) -> Spec:
    return {
        "type": "rect",
        "x0": event.start - 0.5,
        "x1": event.end + 0.5,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "fillcolor": _SHADE,
        "line": {"width": 0},
        "layer": "below",
    }


def limit(yref: str) -> tuple[Spec, Spec]:
    """A line and its label. On a logarithmic axis, shapes take values and labels exponents."""
    place = {"xref": "paper", "yref": yref}
    line = {"x0": 0, "x1": 1, "y0": 1, "y1": 1, "line": {"color": RED, "width": 1, "dash": "dash"}}
    label = {"text": "limit", "x": 1, "y": 0, "xanchor": "left", "font": {"color": RED}}
    return place | line | {"type": "line"}, place | label | {"showarrow": False}
