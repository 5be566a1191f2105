"""The report's public face."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from akpca import KernelPCAMonitor
from akpca._estimators.inputs import as_rows
from akpca._io.files import replacing
from akpca._monitor.result import MonitorResult
from akpca.report._events import Entry
from akpca.report._figures import all_figures
from akpca.report._page import render
from akpca.report._run import Run, shown_events

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Report:
    """Collects what a monitor finds, in bounded memory, for an HTML page or a notebook.

    Parameters
    ----------
    monitor : KernelPCAMonitor
        A fitted one. It may have tracked rows already.
    title : str, default="Fault monitoring"

    Examples
    --------
    >>> from akpca import KernelPCAMonitor
    >>> from akpca.datasets import turning_manifold
    >>> X = turning_manifold(400, 4)
    >>> monitor = KernelPCAMonitor().fit(X[:300])
    >>> report = Report(monitor)
    >>> report.add(X[300:], monitor.track(X[300:]))
    >>> list(report.figures())[:3]
    ['index', 'drift', 'scores']
    """

    def __init__(self, monitor: KernelPCAMonitor, *, title: str = "Fault monitoring") -> None:
        if not isinstance(monitor, KernelPCAMonitor):
            raise TypeError(f"A report needs a KernelPCAMonitor, not {type(monitor).__name__}.")
        self._monitor, self._title = monitor, str(title)
        self._run = Run(monitor, monitor.n_samples_seen_)

    def add(
        self, X: ArrayLike, result: MonitorResult, labels: Collection[object] | None = None
    ) -> None:
        """Take the block that the monitor has just tracked. Call it after every `track`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        result : MonitorResult
            What `monitor.track(X)` returned.
        labels : collection of length n_rows, optional
            The rows' time stamps, shown as `str` gives them. By default, the rows' numbers.
        """
        if not isinstance(result, MonitorResult):
            raise TypeError("result must be what monitor.track(X) returned.")
        rows, stop = as_rows(X), self._monitor.n_samples_seen_
        shape = len(result.index), len(self._monitor.variables_)
        if rows.shape != shape:
            raise ValueError(
                f"X has shape {rows.shape}, but the result is for {shape}. "
                "Pass the same rows as to monitor.track."
            )
        if labels is not None and (isinstance(labels, str) or len(labels) != len(rows)):
            raise ValueError(f"labels must hold one entry for each of the {len(rows):,} rows.")
        start = stop - len(rows)
        if start < 0 or (self._run.n_rows and start != self._run.stop):
            raise ValueError(
                f"The report has reached row {self._run.stop:,} and got {len(rows):,} more, but "
                f"the monitor is at row {stop:,}. Call add once after every track, and start a "
                "new Report after fit."
            )
        if not self._run.n_rows:
            self._run = Run(self._monitor, start)
        numbers = (f"row {row}" for row in range(start, stop))
        self._run.add(rows, result, numbers if labels is None else map(str, labels))

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that works offline. More rows can be added afterwards."""
        page = render(self._title, self._monitor, self._run, self._entries())
        with replacing(Path(path)) as file:
            file.write(page.encode(errors="replace"))  # a file's name may hold stray bytes

    def figures(self) -> "dict[str, Figure]":
        """The page's Plotly figures: "index", "drift", "scores", then "event 1" and so on."""
        from plotly.graph_objects import Figure

        figures = all_figures(self._run, self._entries())
        return {
            name: Figure(figure).update_layout(template="none") for name, figure in figures.items()
        }

    def _entries(self) -> list[Entry]:
        if self._monitor.n_samples_seen_ == self._run.stop:  # it may have been re-baselined since
            self._run.chronicle.expect(shown_events(self._monitor), self._run.stop)
        return self._run.chronicle.entries()
