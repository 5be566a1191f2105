"""What the page's script draws."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats
from akpca._estimators.model import learned_by
from akpca.report._axis import Axis
from akpca.report._context import Context
from akpca.report._incidents import find_changed_sensors
from akpca.report._packing import coarse, four_digits
from akpca.report._run import Run, Snapshot
from akpca.report._story import Described, Known, Story
from akpca.report._thinning import Sample

Data = dict[str, Any]

_STEPS_IN_BAND = 100  # at least, by which readings are rounded
_MILLISECOND = 1000
_LARGEST = 1e300  # JSON has no infinity


def chart_data(run: Run, snapshot: Snapshot, story: Story) -> Data:
    resolutions = _resolutions(run)
    state, backtest = learned_by(run.monitor).state, story.context.backtest
    remembered = {episode.event for episode in state.episodes.episodes}
    return {
        "first": run.first,
        "stop": run.stop,
        "axis": _axis(snapshot.axis),
        "index": _line(snapshot.levels),
        "drift": _line(snapshot.drift),
        "stepRows": run.ranges.width,
        "sensors": _sensors(run, story.context, resolutions),
        "excerpts": _excerpts(run, snapshot, resolutions),
        "events": [_event(each, story, remembered) for each in story.events],
        "worst": story.worst and story.worst.event.id,
        "rebaselines": [each.event.start for each in story.rebaselines],
        "incidents": [_incident(run, i, each) for i, each in enumerate(story.incidents)],
        "falseEvents": [run.first + row for row in backtest.false_events] if backtest else [],
        "hasCommand": story.context.mark_command is not None,
        "scores": {"normal": _cloud(run.normal), "alarmed": _cloud(run.alarmed)},
    }


def _resolutions(run: Run) -> Floats:
    """An input has no band, so its range stands in."""
    _, lows, highs = run.ranges.steps()
    ranges = np.fmax.reduce(highs[:, :, 0]) - np.fmin.reduce(lows[:, :, 0])
    widths = np.where(run.sensors.is_input & (ranges > 0), ranges / 10, run.sensors.bands)
    return 10 ** np.floor(np.log10(widths / _STEPS_IN_BAND))


def _axis(axis: Axis) -> Data:
    common = {"rows": axis.rows, "breaks": axis.breaks}
    if not axis.is_to_scale:
        return common | {"positions": axis.positions(), "step": 1, "texts": axis.texts()}
    return common | {
        "positions": axis.positions() / _MILLISECOND,
        "step": axis.step / _MILLISECOND,
        "stretches": (np.array(axis.stretches()) / _MILLISECOND).tolist(),
        "isElapsed": axis.is_elapsed,
    }


def _line(line: NDArray) -> Data:
    return {"rows": line["stamp"]["row"], "values": four_digits(line["value"])}


def _sensors(run: Run, context: Context, resolutions: Floats) -> list[Data]:
    """Where a step is one row, its highs are its lows."""
    _, lows, highs = run.ranges.steps()
    ends = [coarse(each, resolutions[:, None]) for each in (lows, highs)[: run.ranges.width]]
    return [
        {
            "name": name,
            "unit": unit if (unit := context.units.get(name, "")) not in name else "",
            "isInput": bool(run.sensors.is_input[i]),
            "band": float(run.sensors.bands[i]),
            "resolution": float(resolutions[i]),
            "actual": [end[:, i, 0] for end in ends],
            "expected": [end[:, i, 1] for end in ends],
        }
        for i, name in enumerate(run.sensors.names)
    ]


def _excerpts(run: Run, snapshot: Snapshot, resolutions: Floats) -> list[Data]:
    if run.ranges.width == 1:
        return []
    found = []
    for excerpt in filter(None, (entry.excerpt for entry in snapshot.entries)):
        for name, readings in excerpt.sensors.items():
            sensor, first = run.sensors.places[name], int(excerpt.stamps["row"][0])
            actual, expected = coarse(readings, resolutions[sensor]).T
            found.append(
                {"sensor": sensor, "first": first, "actual": [actual], "expected": [expected]}
            )
    return found


def _event(described: Described, story: Story, remembered: set[int]) -> Data:
    event, entry = described.event, described.entry
    can_be_marked = event.ongoing or event.kind == "sensor" or event.id in remembered
    marks = {each: story.context.format_mark(event.id, each) for each in ("normal", "fault")}
    return {
        "id": event.id,
        "kind": event.kind,
        "isAlerted": described.is_alerted,
        "isFaint": not (described.is_alerted or event.id in story.overlooked_ids),
        "isOngoing": event.ongoing,
        "severity": event.severity,
        "trend": event.trend if event.ongoing and event.kind == "alarm" else None,
        "recurrences": event.recurrences,
        "start": event.start,
        "end": event.end,
        "began": described.began,
        "ended": described.ended,
        "length": described.length,
        "seconds": described.seconds,
        "peak": float(f"{min(event.peak, _LARGEST):.4g}") if described.quotes_peak else None,
        "sensor": described.sensor,
        "first": described.first,
        "most": described.most,
        "sensors": [story.run.sensors.places[name] for name in entry.sensors],
        "others": [name for name in event.variables if name not in entry.sensors],
        "marks": marks if can_be_marked else None,
    }


def _incident(run: Run, number: int, known: Known) -> Data:
    common = {"start": known.start, "end": known.end, "verdict": known.verdict}
    if number >= run.budget.n_events:  # it has no link
        return common
    if known.finder:
        return common | {"event": known.finder.event.id}
    return common | {"sensors": find_changed_sensors(run, known.start, known.end)}


def _cloud(sample: Sample) -> list[Floats]:
    """A model with one component has it drawn against the row number."""
    spread = np.abs(sample.scores).max(initial=0.0) or math.inf
    scores = coarse(sample.scores, min(spread / 1000, 1.0))
    return [sample.stamps["row"], *scores.T][-2:]
