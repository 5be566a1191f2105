"""What the monitor says about each row."""

from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats, Indices
from akpca._estimators.frames import fill_outline

N_SCORES = 3


@dataclass(frozen=True, eq=False)
class MonitorResult:
    """Arrays with one entry for each row. The numbers of a row that is not `scored` are NaN.

    Attributes
    ----------
    index : ndarray of shape (n_rows,)
        How abnormal the row is, smoothed; 1 is the limit. It is the largest of the T²/SPE chart,
        the forecast chart and the chart of single sensors' residuals.
    alarm : ndarray of bool
        Whether the index is above 1.
    t2, spe : ndarray of shape (n_rows,)
        The row's own, without smoothing.
    drift : ndarray of shape (n_rows,)
        The same index against the training rows and accepted modes alone. It raises no alarm.
    learned : ndarray of bool
        Whether the row was accepted for learning. A fault in the next 100 rows still withdraws it.
    missing : ndarray of int
        How many of the monitored variables had no value, or a frozen one.
    scored : ndarray of bool
        False where none had one.
    frozen : ndarray of bool
        Whether a lasting alarm has stopped the learning.
    scores : ndarray of shape (n_rows, min(3, n_components))
        Coordinates along the leading components of the model as last calibrated.
    """

    index: Floats
    alarm: NDArray[np.bool_]
    t2: Floats
    spe: Floats
    drift: Floats
    learned: NDArray[np.bool_]
    missing: Indices
    scored: NDArray[np.bool_]
    frozen: NDArray[np.bool_]
    scores: Floats
    _predicted: NDArray[np.float32] = field(repr=False)

    @classmethod
    def blank(cls, n_rows: int, n_components: int, n_variables: int) -> Self:
        """The numbers are yet to be written."""
        return cls(
            index=np.empty(n_rows),
            alarm=np.zeros(n_rows, bool),
            t2=np.empty(n_rows),
            spe=np.empty(n_rows),
            drift=np.empty(n_rows),
            learned=np.zeros(n_rows, bool),
            missing=np.empty(n_rows, np.intp),
            scored=np.zeros(n_rows, bool),
            frozen=np.zeros(n_rows, bool),
            scores=np.empty((n_rows, min(N_SCORES, n_components))),
            _predicted=np.empty((n_rows, n_variables), np.float32),
        )

    def to_frame(self) -> Any:
        """A column for each field, and `pc1`, `pc2`, ... for the scores.

        For a frame's rows it is a frame of that library, with their index or their datetime column.
        For an array's it is one of pandas, if that is installed, and else of Polars.
        """
        backend: Any = "pandas" if find_spec("pandas") else "polars"
        return nw.from_dict(self._columns(), backend=backend).to_native()

    def _columns(self) -> dict[str, Any]:
        columns = {each.name: getattr(self, each.name) for each in fields(MonitorResult)}
        scores, _ = columns.pop("scores"), columns.pop("_predicted")
        return columns | {f"pc{i}": column for i, column in enumerate(scores.T, 1)}


@dataclass(frozen=True, eq=False)
class FrameResult(MonitorResult):
    """Of a frame's rows."""

    _outline: Any = field(repr=False)

    def to_frame(self) -> Any:
        return fill_outline(self._outline, self._columns())


def predicted_in(result: MonitorResult) -> NDArray[np.float32]:
    """What the model expected of each monitored sensor as the row came, in deviations.

    It is kept for a report: by the end of a long block, the model has moved on.
    """
    return result._predicted  # noqa: SLF001
