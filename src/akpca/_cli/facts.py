"""What `akpca info` finds, as plain values and in words."""

import io
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from akpca._base.batch import Batch, Role
from akpca._base.time import SECOND, spoken, written
from akpca._base.words import counted, printable
from akpca._cli.terminal import flag_for, progress
from akpca._tables import Table, open_output
from akpca._tables.statistics import Moment, Statistics

Facts = dict[str, Any]
_LISTED_PAUSES = 3
_LISTED_ROWS, _WIDTH = 1000, 120  # of a table
_FIRST_NAME_AT = 30  # in a zip archive


def of_table(table: Table, batches: Iterator[Batch], output: Path | None) -> Facts:
    kind, statistics = table.time_kind, Statistics(len(table.schema.names))
    with ExitStack() as stack:
        header = ["time"] * bool(kind) + table.schema.names
        tidy = output and stack.enter_context(open_output(output, header, is_exact=True))
        advance = stack.enter_context(progress("Reading", writes_to_stdout=str(output) == "-"))
        for batch in batches:
            statistics.add(batch)
            if tidy:
                tidy.write(zip(batch.times.written() if batch.times else []), [batch.values])
            advance(batch.n_rows, table.fraction_read)

    def time(moment: Moment | None) -> str | float | None:
        if moment is None or kind is None:
            return None
        return moment[0] / SECOND if kind == "elapsed" else written(*moment, kind)

    n_rows, pauses = max(statistics.n_rows, 1), statistics.pauses if kind else []
    details = {
        variable.name: {
            "unit": variable.unit,
            "low": _finite(statistics.low[i]),
            "high": _finite(statistics.high[i]),
            "gaps": statistics.n_gaps[i] / n_rows,
            "held": statistics.n_held[i] / n_rows,
            "longest_frozen": int(statistics.longest_run[i]),
            "is_angle": variable.role is Role.ANGLE,
        }
        for i, variable in enumerate(table.schema.columns)
    }
    return {
        "rows": statistics.n_rows,
        "variables": table.schema.names,
        "first_time": time(statistics.first),
        "last_time": time(statistics.last),
        "left_out": table.left_out,
        "step": kind and statistics.step and statistics.step / SECOND,
        "pauses": [{"after": time(start), "length": length / SECOND} for length, start in pauses],
        "details": details,
    }


def _finite(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def table_in_words(facts: Facts) -> Iterator[str]:
    yield f"{counted(facts['rows'], 'row')} of {counted(len(facts['variables']), 'variable')}"
    if facts["first_time"] is None:
        yield "no time"
    else:
        unit = " s" * isinstance(facts["first_time"], float)
        step = f", every {spoken(facts['step'] * SECOND)}" if facts["step"] else ""
        yield f"from {facts['first_time']}{unit} to {facts['last_time']}{unit}{step}"
    if pauses := facts["pauses"]:
        longest = (f"{spoken(each['length'] * SECOND)} after {each['after']}" for each in pauses)
        yield f"{counted(len(pauses), 'pause')}: {', '.join(list(longest)[:_LISTED_PAUSES])}"
    yield ""
    rows = [["variable", "unit", "low", "high", "gaps", "longest frozen"]]
    for name, found in facts["details"].items():
        ends = ["" if end is None else f"{end:.6g}" for end in (found["low"], found["high"])]
        frozen = counted(found["longest_frozen"], "row") * (found["longest_frozen"] > 1)
        rows.append([name, found["unit"], *ends, f"{found['gaps']:.1%}", frozen])
    yield from _tabulate(rows, n_texts=2)
    if facts["left_out"]:
        yield ""
        yield from _tabulate([["left out", "as"], *map(list, facts["left_out"].items())], n_texts=2)


def plan_in_words(table: Table) -> Iterator[str]:
    """How the oldest file is read. The lines on standard error say where others differ."""
    rows = [["about", "finding", "why", "to change it"]]
    for subject, finding, reason, setting, _ in table.decisions(table.files[0]):
        rows.append([subject, finding, reason, setting and flag_for(setting)])
    yield ""
    yield from _tabulate(rows, n_texts=4)


def _tabulate(rows: list[list[str]], n_texts: int) -> Iterator[str]:
    """The first row names the columns. The first columns go to the left, and the others right."""
    from rich.console import Console
    from rich.table import Table as Columns
    from rich.text import Text

    columns = Columns(box=None, pad_edge=False)
    for i, name in enumerate(rows[0]):
        columns.add_column(name, justify="left" if i < n_texts else "right", overflow="fold")
    for row in rows[1 : 1 + _LISTED_ROWS]:
        columns.add_row(*(Text(printable(cell)) for cell in row))
    Console(file=(text := io.StringIO()), width=_WIDTH, color_system=None).print(columns)
    yield from map(str.rstrip, text.getvalue().splitlines())
    if (n_more := len(rows) - 1 - _LISTED_ROWS) > 0:
        yield f"and {n_more:,} more, which --json lists"


def is_model_file(path: Path) -> bool:
    """By its first member, so that a damaged one is called that."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_FIRST_NAME_AT + len(b"header.npy"))
    return head.startswith(b"PK") and head.endswith(b"header.npy")


def of_model(path: Path) -> Facts:
    from akpca import KernelPCA, KernelPCAMonitor, load
    from akpca._estimators.model import columns_of, learned_by

    model = load(path)
    is_drop_in = isinstance(model, KernelPCA)
    unnamed = [f"x{i}" for i in range(model.n_features_in_)]
    facts = {
        "kind": type(model).__name__,
        "rows": model.X_fit_.shape[0] if is_drop_in else int(model.n_samples_seen_),
        "variables": columns_of(model).labels or unnamed,
        "components": int(model.n_components_),
        "settings": model.get_params(),
    }
    if not isinstance(model, KernelPCAMonitor):
        return facts
    last = learned_by(model).state.log.timeline.time_of(model.n_samples_seen_ - 1)
    alerted = [event for event in model.events_ if event.announced_at is not None]
    return facts | {
        "variables": [name for name in model.variables_ if name not in model.left_out_],
        "left_out": dict.fromkeys(model.left_out_, "mostly empty in training, or a counter"),
        "settings": model.settings_,
        "last_time": last.isoformat()
        if hasattr(last, "isoformat")
        else last and last.total_seconds(),
        "announced_events": dict(Counter(event.kind for event in alerted)),
        "ongoing_events": [event.id for event in alerted if event.ongoing],
        "training_report": model.training_report_,
    }


def model_in_words(facts: Facts) -> Iterator[str]:
    for name, value in facts.items():
        if name == "training_report":
            yield from ["", *value.splitlines()]
            continue
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        text = ", ".join(map(str, value)) if isinstance(value, list) else value
        title = "alerted events" if name == "announced_events" else name.replace("_", " ")
        yield f"{title}: {'none' if text in ('', None) else text}"
