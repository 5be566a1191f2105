"""Write docs/reference.md from the docstrings: `python docs/build_reference.py`."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from akpca._base import limits
from akpca._core.subspace import Projection, Subspace
from akpca._estimators.drift import DriftResult
from akpca._monitor.backtest import Backtest
from akpca._monitor.events import Event
from akpca._monitor.result import MonitorResult
from akpca._tables.base import MAX_LINE_LENGTH
from akpca._tables.formats.excel import MAX_WORKBOOK_BYTES
from akpca._tables.read.assets import MAX_ASSETS
from akpca.onnx._graph import MAX_ONNX_BYTES

PAGE = Path(__file__).with_name("reference.md")
MODULES = [
    "akpca",
    "akpca.report",
    "akpca.metrics",
    "akpca.dask",
    "akpca.river",
    "akpca.onnx",
    "akpca.datasets",
    "akpca.baselines",
]
RESULTS = [Projection, Subspace, DriftResult, MonitorResult, Event, Backtest]
LIMITS = {
    "rows in a window": limits.MAX_WINDOW,
    "features": limits.MAX_FEATURES,
    "features of sparse rows": limits.MAX_SPARSE_FEATURES,
    "components (`KernelPCA` leaves more to scikit-learn)": limits.MAX_COMPONENTS,
    "window × (features + components)": limits.MAX_WINDOW_CELLS,
    "landmarks": limits.MAX_LANDMARKS,
    "landmarks × features, or × the mean filled cells of a sparse row": limits.MAX_LANDMARK_CELLS,
    "rows in the drift detector's window": limits.MAX_DRIFT_WINDOW,
    "the monitor's lags": limits.MAX_LAGS,
    "its variables × (lags + 1)": limits.MAX_LAGGED_WIDTH,
    "values that `monitor` trains on, or `outliers` or `drift` reads": limits.MAX_TRAINING_CELLS,
    "the size of a value": limits.MAX_VALUE,
    "characters in a line of a table": MAX_LINE_LENGTH,
    "assets in a fleet": MAX_ASSETS,
    "bytes of a workbook, unpacked": MAX_WORKBOOK_BYTES,
    "bytes of a model file, unpacked": limits.MAX_MODEL_BYTES,
    "bytes of the constants in an ONNX model": MAX_ONNX_BYTES,
}
INTRODUCTION = """\
# API reference

<!-- Written by docs/build_reference.py. Change the docstrings, and run that. -->

These names are public, and keep working in later releases. Whatever starts with an underscore is
private. The terms are explained under [streams](streams.md), [whole histories](large-data.md) and
[monitoring](monitoring.md). See also the [results](#results) of methods, and the [limits](#limits).
Methods inherited from scikit-learn are not listed. The support for GPU arrays
[has not been run on a GPU](scikit-learn.md#sparse-float32-and-gpu-arrays).
"""
_LISTS = {"Parameters", "Attributes", "Returns", "Raises"}


def reference() -> str:
    modules = [import_module(name) for name in MODULES]
    homes: dict[Any, str] = {}  # for each method, the class under which it is described
    parts = [INTRODUCTION, contents(modules)]
    for module in modules:
        parts += [f"## {module.__name__}", markdown(module.__doc__)]
        for name in module.__all__:
            parts += entry(getattr(module, name), homes)
    parts += [
        "## Results",
        "Methods return these. What is listed is public; their modules are not.",
    ]
    for result in RESULTS:
        parts += [f"### {result.__name__}", markdown(result.__doc__)]
        if result is MonitorResult:
            parts += methods(result, homes, only="to_frame")
    parts += ["## Limits", "Input past a limit is refused before anything large is allocated."]
    parts.append(table(("", "at most"), {what: f"{most:,}" for what, most in LIMITS.items()}))
    return "\n\n".join(part.strip() for part in parts) + "\n"


def contents(modules: list[Any]) -> str:
    rows = {f"`{each.__name__}`": ", ".join(map(link, each.__all__)) for each in modules}
    return table(("module", "names"), rows)


def entry(member: Any, homes: dict[Any, str]) -> Iterator[str]:
    yield from (f"### {member.__name__}", signature(member), markdown(member.__doc__))
    if inspect.isclass(member):
        yield from methods(member, homes)


def methods(owner: type, homes: dict[Any, str], only: str = "") -> Iterator[str]:
    """Our own public methods. One that several classes share is described under the first."""
    shared: dict[str, list[str]] = {}
    for name, wrapped in inspect.getmembers(owner, inspect.isfunction):
        method = inspect.unwrap(wrapped)
        is_public = name == only if only else not name.startswith("_")
        if not is_public or not method.__module__.startswith("akpca"):
            continue
        home = homes.setdefault(method, owner.__name__)
        if home == owner.__name__:
            yield from (f"#### {home}.{name}", signature(method), markdown(method.__doc__))
        else:
            shared.setdefault(home, []).append(f"`{name}`")
    if shared:
        yield "#### Shared methods"
        yield "\n".join(f"- As in {link(home)}: {', '.join(shared[home])}." for home in shared)


def signature(member: Any) -> str:
    """Without the annotations, whose names are private. The docstrings give the types."""
    parameters = inspect.signature(member).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"`{member.__name__}{inspect.Signature(bare)}`"


def markdown(docstring: str) -> str:
    """Convert a docstring in numpydoc's style."""
    summary, *sections = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(docstring), flags=re.M)
    parts = [prose(summary)]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"**{title}**", items(body) if title in _LISTS else prose(body)]
    return "\n\n".join(part.strip() for part in parts)


def prose(text: str) -> str:
    paragraphs = text.strip().split("\n\n")
    return "\n\n".join(
        f"```pycon\n{each}\n```" if each.startswith(">>>") else escape(each) for each in paragraphs
    )


def items(body: str) -> str:
    """Each is a line `names : type`, or a type alone, and then indented lines that describe it."""
    lines = []
    for head, description in re.findall(r"^(\S.*)\n?((?: .*\n?)*)", body, re.M):
        names, _, kind = head.partition(" : ")
        line = "- " + re.sub(r"[^,\s][^,]*", r"`\g<0>`", names) if kind else f"- `{head}`"
        line += f" ({escape(kind)})" if kind else ""
        words = " ".join(description.split())
        lines.append(f"{line}: {escape(words)}" if words else line)
    return "\n".join(lines)


def escape(text: str) -> str:
    return text.replace("*", r"\*")


def link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


def table(heads: tuple[str, str], rows: dict[str, str]) -> str:
    cells = [heads, ("---", "---"), *rows.items()]
    return "\n".join(f"| {left} | {right} |" for left, right in cells)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
