"""Turning what users pass into rows of finite numbers, or into an error that says why not."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from akpca._arrays import Numbers, as_floats, spans, tile_rows
from akpca._estimators.frames import Recording, frame_of, numbers_in, without_time
from akpca._limits import MAX_FEATURES, MAX_VALUE

_ACCEPTED = "Pass a 2-D array, a list of rows or a data frame, of shape (n_rows, n_features)."


def as_rows(X: Any, *, min_rows: int = 0) -> Numbers:
    """A 2-D numeric array. One that is so already, a memory map too, is not copied."""
    if isinstance(X, Mapping) and not issparse(X):
        raise TypeError(f"A dict is not accepted, except by akpca.river. {_ACCEPTED}")
    if isinstance(X, Recording):
        X = X.values
    if (frame := frame_of(without_time(X))) is not None:
        X = numbers_in(frame)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    numeric = isinstance(X, np.ndarray) and X.dtype.kind in "fiub"
    rows = check_array(
        X,
        dtype=None if numeric else np.float64,
        ensure_all_finite=False,
        ensure_min_samples=min_rows,
        input_name="X",
    )
    if rows.shape[1] > MAX_FEATURES:
        raise ValueError(
            f"X has {rows.shape[1]:,} features, past the limit of {MAX_FEATURES:,}. "
            "Check that it is not transposed, or reduce its width first."
        )
    return rows


def column_labels(X: Any) -> list[str] | None:
    frame = frame_of(without_time(X))
    columns = getattr(X if frame is None else frame, "columns", None)
    return None if columns is None else [str(label) for label in columns]


def check_values(rows: Numbers, labels: Sequence[str] | None = None, *, gaps: bool = False) -> None:
    """Refuse infinity, absurdly large values and, unless `gaps` are allowed, NaN."""
    for span in spans(len(rows), tile_rows(rows.shape[1])):
        block = as_floats(rows[span])
        if np.vdot(block, block) <= MAX_VALUE**2:
            continue
        bad = np.abs(block) > MAX_VALUE if gaps else ~(np.abs(block) <= MAX_VALUE)
        if not bad.any():
            continue
        row, column = divmod(int(bad.argmax()), block.shape[1])
        value = block[row, column]
        what = f"{value:g}, past the limit of {MAX_VALUE:g},"
        if not np.isfinite(value):
            what = "NaN" if np.isnan(value) else "infinity"
        name = f" ({labels[column]!r})" if labels else ""
        raise ValueError(
            f"X contains {what} at row {span.start + row}, column {column}{name}, counting from 0. "
            "Drop that row or fill in the value. The model is unchanged."
        )
