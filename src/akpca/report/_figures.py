"""The page's charts as Plotly figures, for notebooks. Rows are evenly spaced in them."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats
from akpca._monitor.backtest import Backtest
from akpca.report import _drawing as draw
from akpca.report._axis import Axis
from akpca.report._drawing import BLUE, GREEN, INK, MUTED, RED, Spec
from akpca.report._events import Entry, Excerpt
from akpca.report._run import Run, Snapshot
from akpca.report._stamps import STAMP, Stamps
from akpca.report._text import inert
from akpca.report._thinning import Sample

_EVENT_HEIGHT, _MAX_PANEL_HEIGHT, _PANEL_TITLE_HEIGHT = 500, 170, 26
_SENSOR_DIGITS = 7
_LANE = 0.05  # of a chart's height, for the incidents
_KEYS = {"alarm": "event", "escalation": "escalation", "sensor": "failure"}
_ONSETS = {"escalation": "#b35900", "sensor": "#7a3fb0", "drift": "#0b7285"}


def all_figures(run: Run, sensors: list[str], backtest: Backtest | None) -> dict[str, Spec]:
    snapshot = run.snapshot()
    figures = {
        "index": _index(snapshot),
        "drift": _timeline(snapshot.drift, snapshot, "drift", "#6b4fa1", 240),
        "scores": _scores(run, snapshot),
    }
    if backtest:
        figures["index"]["data"] += _incidents(backtest, run.first)
    for key, entry in _key_by_name(snapshot.entries):
        if entry.excerpt:
            figures[key] = _event(run, snapshot.axis, entry, entry.excerpt)
    return figures | {f"sensor {name}": _sensor(run, snapshot.axis, name) for name in sensors}


def _key_by_name(entries: list[Entry]) -> list[tuple[str, Entry]]:
    """Each kind is numbered in order of time."""
    counts: Counter[str] = Counter()
    keyed = []
    for entry in entries:
        if word := _KEYS.get(entry.event.kind):
            counts[word] += 1
            keyed.append((f"{word} {counts[word]}", entry))
    return keyed


def _labels(axis: Axis, stamps: Stamps) -> list[str]:
    return [axis.label(stamp) for stamp in stamps]


def _index(snapshot: Snapshot) -> Spec:
    figure = _timeline(snapshot.levels, snapshot, "index", BLUE, 320)
    traced = [entry for entry in snapshot.entries if entry.excerpt and "peak" in entry.stamps]
    marked = [entry for entry in traced if entry.event.kind == "alarm"]
    labels = _labels(snapshot.axis, np.array([entry.stamps["peak"] for entry in marked], STAMP))
    notes = [[at, *e.event.peak_variables[:1]] for at, e in zip(labels, marked, strict=True)]
    numbers = {entry: key.split()[1] for key, entry in _key_by_name(snapshot.entries)}
    figure["data"].append(
        {
            "type": "scatter",
            "name": "peaks",
            "yaxis": "y2",
            "x": [entry.event.peak_row for entry in marked],
            "y": draw.numbers(np.array([entry.event.peak for entry in marked])),
            "customdata": [int(numbers[entry]) for entry in marked],
            "text": ["<br>".join(map(inert, note)) for note in notes],
            "mode": "markers",
            "marker": {"color": RED, "size": 6},  # a larger one loses the hover to the line
            "hovertemplate": "<b>event %{customdata}</b>, peak %{y}<br>%{text}<extra></extra>",
        }
    )
    for kind, colour in _ONSETS.items():
        if rows := [e.event.start - 0.5 for e in snapshot.entries if e.event.kind == kind]:
            figure["data"].append(draw.uprights(rows, f"{kind} events", colour, "solid"))
    if rows := [each.before + 0.5 for each in snapshot.axis.breaks]:
        figure["data"].append(draw.uprights(rows, "pauses and stops", MUTED, "dash"))
    return figure


def _incidents(backtest: Backtest, first: int) -> list[Spec]:
    covered = set(backtest.already_in_alarm)
    found = [each for each in backtest.incidents if each.found_at is not None]
    missed = [each for each in backtest.incidents if each.found_at is None and each not in covered]
    groups = [("found", GREEN, found), ("missed", INK, missed)]
    if covered:
        groups.append(("already in alarm", MUTED, list(backtest.already_in_alarm)))
    return [
        draw.outlines(
            [(first + each.start, first + each.end) for each in incidents],
            _LANE,
            name=f"incidents {outcome}",
            fillcolor=colour,
        )
        for outcome, colour, incidents in groups
    ]


def _timeline(line: NDArray, snapshot: Snapshot, name: str, colour: str, height: int) -> Spec:
    rows, levels, labels = (
        line["stamp"]["row"],
        line["value"],
        _labels(snapshot.axis, line["stamp"]),
    )
    events = [entry.event for entry in snapshot.entries]
    limit, limit_label = draw.limit("y2")
    alarms = [(event.start, event.end) for event in events if event.kind == "alarm"]
    rebaselines = [event.start + 0.5 for event in events if event.kind == "rebaseline"]
    return {
        "data": [
            *draw.curve(
                rows.tolist(), draw.numbers(levels), draw.texts(labels), name, colour, yaxis="y2"
            ),
            draw.outlines(alarms, name="events"),
            draw.uprights(rebaselines, "re-baselines", INK, "dot"),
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


def _expectation(x: list, text: list, ends: Floats, band: float, **axis: str) -> list[Spec]:
    """`ends` has the lowest and the highest expected values."""
    middle = draw.numbers(ends.mean(axis=0), _SENSOR_DIGITS)
    return [
        draw.area(x, ends[0] - band, ends[-1] + band, "normal band", draw.BAND, **axis),
        *draw.curve(x, middle, text, "expected", GREEN, **axis),
    ]


def _sensor(run: Run, axis: Axis, name: str) -> Spec:
    """Where a step has several rows, the line goes to their lowest and then their highest."""
    place, (stamps, lows, highs) = run.sensors.places[name], run.ranges.steps()
    ends = np.array([lows[:, place], highs[:, place]][: run.ranges.width])
    x, labels = stamps["row"].tolist(), _labels(axis, stamps)
    text = draw.texts(labels)
    actual = draw.curve(
        np.repeat(x, len(ends)).tolist(),
        draw.numbers(ends[:, :, 0].T.ravel(), _SENSOR_DIGITS),
        np.repeat(text, len(ends)).tolist(),
        inert(name),
        BLUE,
    )
    expected = _expectation(x, text, ends[:, :, 1], run.sensors.bands[place])
    return {
        "data": actual if run.sensors.is_input[place] else actual + expected,
        "layout": draw.layout(
            280,
            xaxis=draw.time_axis(stamps["row"], labels),
            yaxis=draw.axis(title={"text": inert(name, 32)}, automargin=True),
        ),
    }


def _event(run: Run, axis: Axis, entry: Entry, excerpt: Excerpt) -> Spec:
    """The index above the sensors behind it, strongest first."""
    rows, labels = excerpt.stamps["row"], _labels(axis, excerpt.stamps)
    x, text = rows.tolist(), draw.texts(labels)
    data, expectations = draw.curve(x, draw.numbers(excerpt.level), text, "index", INK), []
    titles, axes = [f"<b>Index</b> (id {entry.event.id})"], [draw.level_axis(excerpt.level)]
    for name, readings in excerpt.sensors.items():
        yaxis, band = f"y{len(axes) + 1}", run.sensors.bands[run.sensors.places[name]]
        values = draw.numbers(readings[:, 0], _SENSOR_DIGITS)
        data += draw.curve(x, values, text, inert(name), BLUE, yaxis=yaxis)
        expectations += _expectation(x, text, readings.T[1:], band, yaxis=yaxis)
        titles.append(f"<b>{inert(name, 32)}</b>")
        axes.append(draw.axis(fixedrange=True, nticks=4, automargin=True))

    limit, limit_label = draw.limit("y")
    height = min(_EVENT_HEIGHT, _MAX_PANEL_HEIGHT * len(axes))
    layout = draw.layout(
        height + 50,
        xaxis=draw.time_axis(rows, labels) | {"anchor": "free", "position": 0},
        shapes=[draw.band(entry.event), limit],
        annotations=[limit_label],
    )
    for i, (title, scale) in enumerate(zip(titles, axes, strict=True)):
        bottom = (len(axes) - 1 - i) / len(axes)
        top = bottom + 1 / len(axes) - _PANEL_TITLE_HEIGHT / height
        layout[f"yaxis{i + 1 if i else ''}"] = scale | {"domain": [bottom, top]}
        layout["annotations"].append(
            {"text": title, "font": {"color": INK}, "showarrow": False}
            | {"xref": "paper", "x": 0, "xanchor": "left", "xshift": -52}
            | {"yref": "paper", "y": top, "yanchor": "bottom"}
        )
    return {"data": data + expectations, "layout": layout}


def _scores(run: Run, snapshot: Snapshot) -> Spec:
    by_time = {
        "color": run.normal.stamps["row"].tolist(),
        "colorscale": [[0, "#b5d7ee"], [1, "#0d3a6b"]],
        "size": 5,
    }
    crosses = {"color": RED, "size": 5, "symbol": "x", "opacity": 0.6}
    data = [
        _cloud(run.normal, snapshot.axis, "normal: light is early, dark is late", by_time),
        _cloud(run.alarmed, snapshot.axis, "in alarm", crosses),
    ]
    first = draw.axis(title={"text": "component 1"})
    if run.normal.scores.shape[1] > 1:
        x, y = first, first | {"title": {"text": "component 2"}}
    else:
        stamps = snapshot.levels["stamp"]
        x, y = draw.time_axis(stamps["row"], _labels(snapshot.axis, stamps)), first
    margin = {"l": 68, "r": 12, "t": 44, "b": 44}
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"}
    return {
        "data": data,
        "layout": draw.layout(400, xaxis=x, yaxis=y, showlegend=True, legend=legend, margin=margin),
    }


def _cloud(sample: Sample, axis: Axis, name: str, marker: Spec) -> Spec:
    *_, x, y = [sample.stamps["row"].tolist(), *map(draw.numbers, sample.scores.T)]
    return {
        "type": "scatter",
        "name": name,
        "x": x,
        "y": y,
        "text": draw.texts(_labels(axis, sample.stamps)),
        "mode": "markers",
        "marker": marker,
        "hovertemplate": "%{text}<extra></extra>",
    }
