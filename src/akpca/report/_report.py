"""The report's public face."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from akpca import KernelPCAMonitor
from akpca._estimators.frames import times_of
from akpca._estimators.inputs import as_rows
from akpca._monitor.backtest import Backtest
from akpca._monitor.result import MonitorResult
from akpca.report._budget import Budget
from akpca.report._context import Context
from akpca.report._figures import all_figures
from akpca.report._page import Heading, chapter_of, write_report
from akpca.report._run import Run
from akpca.report._stamps import stamps_of

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Report:
    """Collects what a monitor finds, in bounded memory, for an HTML page or a notebook.

    The page does not depend on how the rows are cut into blocks. A report is no part of a model
    file: after `akpca.load`, a new one starts at the next row.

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
        self._run = Run(monitor, monitor.n_samples_seen_, Budget())

    def add(
        self, X: ArrayLike, result: MonitorResult, labels: Collection[object] | None = None
    ) -> None:
        """Take the block that the monitor has just tracked. Call it after every `track`.

        One block can bring at most its last 10,000 events.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            A frame's datetime column or time index puts the charts on a time axis.
        result : MonitorResult
            What `monitor.track(X)` returned.
        labels : collection of length n_rows, optional
            The rows' time stamps, as `str` gives them. Datetimes and ISO 8601 serve as times too.
            Without these or a frame's time, rows go by the monitor's numbers.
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
            self._run = Run(self._monitor, start, Budget())
        times = times_of(X)
        self._run.is_elapsed |= bool(times and not times.is_dated)
        stamps = self._run.numbered(stamps_of(len(rows), times, labels), np.ones(len(rows), bool))
        self._run.add(rows, result, stamps)

    def write(self, path: str | os.PathLike[str], *, backtest: Backtest | None = None) -> None:
        """Write one HTML file that works offline. More rows can be added afterwards.

        Parameters
        ----------
        path : str or path
        backtest : Backtest, optional
            What `akpca.metrics.backtest` returned for the report's rows, to show its incidents.
        """
        context = Context(backtest=self._check_backtest(backtest))
        write_report(Path(path), Heading(self._title, self._title), chapter_of(self._run, context))

    def figures(
        self, *, sensors: Collection[str] = (), backtest: Backtest | None = None
    ) -> "dict[str, Figure]":
        """The page's charts as Plotly figures: "index", "drift", "scores", "event 1" and so on.

        "event 1", "escalation 1" and "failure 1" show the start of the first alarm, escalation and
        sensor failure. The rows are evenly spaced. It needs the extra `[plots]`.

        Parameters
        ----------
        sensors : collection of str, optional
            For each of these, a figure "sensor NAME" of it against its expected value.
        backtest : Backtest, optional
            As for `write`.
        """
        try:
            from plotly.graph_objects import Figure
        except ImportError as error:
            raise ImportError(
                "Report.figures needs Plotly. Install akpca with the extra [plots], or use "
                "Report.write, which does not need it."
            ) from error

        names = [sensors] if isinstance(sensors, str) else list(sensors)
        if unknown := [name for name in names if name not in self._run.sensors.places]:
            raise ValueError(
                f"No monitored sensor is called {unknown[0]!r}. See the monitor's variables_ and "
                "left_out_."
            )
        figures = all_figures(self._run, names, self._check_backtest(backtest))
        return {
            name: Figure(figure).update_layout(template="none") for name, figure in figures.items()
        }

    def _check_backtest(self, backtest: Backtest | None) -> Backtest | None:
        if backtest is None:
            return None
        if not isinstance(backtest, Backtest):
            raise TypeError("backtest must be what akpca.metrics.backtest returned.")
        rows = [*backtest.false_events, *(incident.end for incident in backtest.incidents)]
        if max(rows, default=-1) >= self._run.n_rows:
            raise ValueError(
                f"The backtest goes past the report's {self._run.n_rows:,} rows. Give it the "
                f"truth of those rows alone, with first_row={self._run.first}."
            )
        return backtest
