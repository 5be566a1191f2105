"""Filling in the HTML page: a chapter for each asset, and one viewer that moves between them."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from akpca import __version__
from akpca._base.words import counted
from akpca._persistence.files import replacing
from akpca.report import _text
from akpca.report._context import Context
from akpca.report._data import chart_data
from akpca.report._packing import pack
from akpca.report._run import Run
from akpca.report._sensors import BAND_DEVIATIONS
from akpca.report._story import Story

_MEANINGS = {
    "false_alarm_rate": "Share of normal rows that may alarm",
    "learn": "Follows slow change",
    "rebaseline_after": "Rows in alarm before a new normal",
    "inputs": "Columns that drive the process",
    "cycles": "Daily and weekly patterns",
    "settle": "Time to settle after a start",
    "dead_after": "Silence before a sensor has failed",
    "window": "Normal rows that the model describes",
    "lags": "Earlier rows read with each row",
    "standardize": "Sensors on a common scale",
    "kernel": "Kernel",
    "gamma": "Kernel's inverse squared width",
    "n_components": "Components",
    "smoothing": "Newest row's weight in the index",
    "limit": "Limit, in multiples of a normal row",
}
_IF_NONE = {"rebaseline_after": "never", "settle": "as trained", "dead_after": "as trained"}
_SCRIPTS = (
    "dom",
    "packing",
    "axis",
    "plot",
    "panels",
    "stack",
    "timeline",
    "finder",
    "table",
    "export",
    "card",
    "page",
)
_IMPORT = re.compile(r"^import [^;]*;\n", re.MULTILINE)


class Chapter(NamedTuple):
    """The part of a page that shows one monitor's run."""

    verdict: str  # as HTML, like the details
    details: str
    data: str  # packed; empty if there is nothing to draw


class Heading(NamedTuple):
    title: str
    subject: str  # stands for the asset, unless the page is of a fleet
    source: str = ""  # where the rows came from


def heading_of(paths: Sequence[str]) -> Heading:
    """For the rows of these files. "-" is standard input."""
    if paths[0] == "-":
        return Heading("Condition report", "", "standard input")
    file_name = Path(paths[0]).name
    subject, later = _text.name_in_words(file_name), " and the later files" * (len(paths) > 1)
    return Heading(f"Condition report: {subject}", subject, file_name + later)


def chapter_of(run: Run, context: Context) -> Chapter:
    snapshot = run.snapshot()
    story, settings = Story(run, snapshot, context), run.monitor.settings_
    facts = {"run": run, "story": story, "axis": snapshot.axis, "backtest": context.backtest}
    details = (
        _environment()
        .get_template("details.html")
        .render(
            facts,
            format_mark=context.format_mark,
            settings=[
                (name, meaning, _format_setting(name, settings[name]))
                for name, meaning in _MEANINGS.items()
            ],
        )
    )
    data = pack(chart_data(run, snapshot, story)) if run.n_rows else ""
    return Chapter(_environment().get_template("verdict.html").render(facts), details, data)


def write_report(path: Path, heading: Heading, chapter: Chapter) -> None:
    write_page(path, "report.html", heading=heading, chapter=chapter)


def write_page(path: Path, template: str, **facts: Any) -> None:
    common = {"version": __version__, "script": _script(), "band_deviations": BAND_DEVIATIONS}
    page = _environment().get_template(template).render(common | facts)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name may hold stray bytes


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("akpca.report", "_templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = counted, _text.listed, _text.short, _text.times_the_limit, _text.written
    environment.filters |= {each.__name__: each for each in filters}
    return environment


def _script() -> str:
    """The modules as one, since a script inside a page can import nothing."""
    folder = files("akpca.report") / "_scripts"
    sources = ((folder / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    return _IMPORT.sub("", "\n".join(sources))


def _format_setting(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    return _IF_NONE.get(name, "none") if value is None else getattr(value, "__name__", str(value))
