"""Turning what users pass into rows of finite numbers, or into an error that says why not."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn import get_config
from sklearn.utils import check_array

from akpca._base.limits import MAX_FEATURES, MAX_SPARSE_FEATURES
from akpca._core.rows import Rows, namespace, to_host
from akpca._estimators.frames import frame_of, numbers_in, without_time

_ACCEPTED = "Pass a 2-D array, a list of rows or a data frame, of shape (n_rows, n_features)."


def as_rows(X: Any, *, min_rows: int = 0, as_stored: bool = False) -> Rows:
    """A 2-D numeric array. One that is so already, a memory map too, is not copied.

    `as_stored` leaves sparse rows sparse and, under `array_api_dispatch`, rows on their device.
    """
    if _is_ready(X):
        return X
    if isinstance(X, Mapping) and not issparse(X):
        raise TypeError(f"A dict is not accepted, except by akpca.river. {_ACCEPTED}")
    if (frame := frame_of(without_time(X))) is not None:
        X = numbers_in(frame)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    if _is_ready(X):
        return X
    is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "fiub"
    rows = check_array(
        drop_gradient(X),
        accept_sparse=as_stored and "csr",
        dtype=None if is_numeric or _is_foreign(X) or issparse(X) else np.float64,
        ensure_all_finite=False,
        ensure_min_samples=min_rows,
        input_name="X",
    )
    most = MAX_SPARSE_FEATURES if issparse(rows) else MAX_FEATURES
    if rows.shape[1] > most:
        raise ValueError(
            f"X has {rows.shape[1]:,} features, past the limit of {most:,}. "
            "Check that it is not transposed, or reduce its width first."
        )
    if issparse(rows):
        rows = csr_array(rows, copy=not rows.has_canonical_format)
        rows.sum_duplicates()
    return rows if as_stored and get_config()["array_api_dispatch"] else to_host(rows)


def _is_ready(X: Any) -> bool:
    """Whether `check_array` can be skipped, which is slow and swaps the warning filters."""
    is_table = type(X) is np.ndarray and X.dtype.kind in "fiub" and X.ndim == 2
    return is_table and len(X) > 0 and 0 < X.shape[1] <= MAX_FEATURES


def _is_foreign(X: Any) -> bool:
    return hasattr(X, "__dlpack__") and not isinstance(X, np.ndarray)


def drop_gradient(X: Any) -> Any:
    """PyTorch gives out no values of a tensor that records gradients, and no model needs those."""
    return X.detach() if _is_foreign(X) and getattr(X, "requires_grad", False) else X


def library_of(X: Any) -> str | None:
    """The name of the array library that will do the work on `X`, or None for NumPy."""
    return namespace(X).__name__ if _is_foreign(X) and get_config()["array_api_dispatch"] else None


def is_single(X: Any) -> bool:
    """Whether all its numbers are float32."""
    if (frame := frame_of(without_time(X))) is not None:
        return all(str(dtype) == "Float32" for dtype in frame.schema.dtypes())
    return str(getattr(X, "dtype", "")).endswith("float32")


def column_labels(X: Any) -> list[str] | None:
    frame = frame_of(without_time(X))
    columns = getattr(X if frame is None else frame, "columns", None)
    return None if columns is None else [str(label) for label in columns]
