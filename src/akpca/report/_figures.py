"""The figures, for the page and for notebooks alike."""

import numpy as np
from numpy.typing import NDArray

from akpca._monitor.events import Event
from akpca.report import _drawing as draw
from akpca.report._drawing import BLUE, INK, RED, Spec
from akpca.report._events import Entry, Excerpt
from akpca.report._run import Run
from akpca.report._text import inert, short
from akpca.report._thinning import Sample, points

_EVENT_HEIGHT, _MAX_PANEL_HEIGHT, _PANEL_TITLE_HEIGHT = 500, 170, 26
_MINOR_SHARE, _NEGLIGIBLE_SHARE = 0.25, 0.05  # of the strongest contribution
_SENSOR_DIGITS = 7


def all_figures(run: Run, entries: list[Entry]) -> dict[str, Spec]:
    figures = {
        "index": _index(run, entries),
        "drift": _timeline(run.drift.line(), entries, "drift", "#6b4fa1", 240),
        "scores": _scores(run),
    }
    for number, entry in enumerate(entries, 1):
        if entry.excerpt:
            figures[f"event {number}"] = _event(entry.event, entry.excerpt)
    return figures


def _index(run: Run, entries: list[Entry]) -> Spec:
    peaked = [(n, e) for n, e in enumerate(entries, 1) if e.size and e.peaked is not None]
    # Two events can share a bucket, and each keeps its peak.
    peaks = points(
        np.array([entry.event.peak_row for _, entry in peaked]),
        np.array([entry.event.peak for _, entry in peaked]),
        np.array([entry.peaked for _, entry in peaked], object),
    )
    figure = _timeline(run.index.line(peaks), entries, "index", BLUE, 320)
    marked = [(number, entry) for number, entry in peaked if entry.excerpt]
    figure["data"].append(
        {
            "type": "scatter",
            "name": "peaks",
            "yaxis": "y2",
            "x": [entry.event.peak_row for _, entry in marked],
            "y": draw.numbers(np.array([entry.event.peak for _, entry in marked])),
            "customdata": [number for number, _ in marked],
            "text": [
                "<br>".join(map(inert, [entry.peaked or "", *entry.event.variables[:1]]))
                for _, entry in marked
            ],
            "mode": "markers",
            "marker": {"color": RED, "size": 6},  # a larger one loses the hover to the line
            "hovertemplate": "<b>Event %{customdata}</b>, peak %{y}<br>%{text}<extra></extra>",
        }
    )
    return figure


def _timeline(line: NDArray, entries: list[Entry], name: str, colour: str, height: int) -> Spec:
    rows, levels, labels = line["row"], line["value"], line["label"]
    events = [entry.event for entry in entries]
    limit, limit_label = draw.limit("y2")
    rebaselines = [event.start + 0.5 for event in events if event.kind == "rebaseline"]
    return {
        "data": [
            *draw.curve(
                rows.tolist(), draw.numbers(levels), draw.texts(labels), name, colour, yaxis="y2"
            ),
            draw.outlines([event for event in events if event.kind == "alarm"], name="events"),
            {
                "type": "scatter",
                "name": "re-baselines",
                "x": [x for row in rebaselines for x in (row, row, None)],
                "y": [0, 1, None] * len(rebaselines),
                "mode": "lines",
                "line": {"color": INK, "width": 1, "dash": "dot"},
                "hoverinfo": "skip",
            },
        ],
        "layout": draw.layout(
            height,
            xaxis=draw.time_axis(rows, labels),
            # The shading has an axis of its own, behind that of the line.
            yaxis={"range": [0, 1], "visible": False, "fixedrange": True},
            yaxis2=draw.level_axis(levels, overlaying="y"),
            shapes=[limit],
            annotations=[limit_label],
        ),
    }


def _event(event: Event, excerpt: Excerpt) -> Spec:
    """The index above the sensors behind it, strongest first."""
    x, text = excerpt.rows.tolist(), draw.texts(excerpt.labels)
    data = draw.curve(x, draw.numbers(excerpt.level), text, "index", INK)
    titles, axes = ["<b>Index</b>"], [draw.level_axis(excerpt.level)]
    measure = "deviation" if event.by_deviation else "contribution"
    for name, amount in zip(event.variables, event.contributions, strict=True):
        share = amount / event.contributions[0]
        # After a long gap at the onset, the blame can move to a sensor that was not kept.
        if share < _NEGLIGIBLE_SHARE or name not in excerpt.sensors:
            continue
        colour = BLUE if share >= _MINOR_SHARE else "#93a1b0"
        values = draw.numbers(excerpt.sensors[name], _SENSOR_DIGITS)
        data += draw.curve(x, values, text, inert(name), colour, yaxis=f"y{len(axes) + 1}")
        titles.append(f"<b>{inert(name, 32)}</b>  {measure} {short(amount)}")
        axes.append(draw.axis(fixedrange=True, nticks=4, automargin=True))

    limit, limit_label = draw.limit("y")
    height = min(_EVENT_HEIGHT, _MAX_PANEL_HEIGHT * len(axes))
    layout = draw.layout(
        height + 50,
        xaxis=draw.time_axis(excerpt.rows, excerpt.labels) | {"anchor": "free", "position": 0},
        shapes=[draw.band(event), limit],
        annotations=[limit_label],
    )
    for i, (title, axis) in enumerate(zip(titles, axes, strict=True)):
        bottom = (len(axes) - 1 - i) / len(axes)
        top = bottom + 1 / len(axes) - _PANEL_TITLE_HEIGHT / height
        layout[f"yaxis{i + 1 if i else ''}"] = axis | {"domain": [bottom, top]}
        layout["annotations"].append(
            {"text": title, "font": {"color": INK}, "showarrow": False}
            | {"xref": "paper", "x": 0, "xanchor": "left", "xshift": -52}
            | {"yref": "paper", "y": top, "yanchor": "bottom"}
        )
    return {"data": data, "layout": layout}


def _scores(run: Run) -> Spec:
    by_time = {
        "color": run.normal.rows.tolist(),
        "colorscale": [[0, "#b5d7ee"], [1, "#0d3a6b"]],
        "size": 5,
    }
    data = [
        _cloud(run.normal, "normal: light is early, dark is late", by_time),
        _cloud(run.alarmed, "in alarm", {"color": RED, "size": 5, "symbol": "x", "opacity": 0.6}),
    ]
    first = draw.axis(title={"text": "component 1"})
    if run.normal.scores.shape[1] > 1:
        x, y = first, first | {"title": {"text": "component 2"}}
    else:
        line = run.index.line()
        x, y = draw.time_axis(line["row"], line["label"]), first
    margin = {"l": 68, "r": 12, "t": 44, "b": 44}
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"}
    return {
        "data": data,
        "layout": draw.layout(400, xaxis=x, yaxis=y, showlegend=True, legend=legend, margin=margin),
    }


def _cloud(sample: Sample, name: str, marker: Spec) -> Spec:
    *_, x, y = [sample.rows.tolist(), *map(draw.numbers, sample.scores.T)]
    return {
        "type": "scatter",
        "name": name,
        "x": x,
        "y": y,
        "text": draw.texts(sample.labels),
        "mode": "markers",
        "marker": marker,
        "hovertemplate": "%{text}<extra></extra>",
    }
