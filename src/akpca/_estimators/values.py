"""The numbers that a model can take."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from akpca._base.limits import MAX_VALUE
from akpca._core.rows import (
    Rows,
    doubles,
    is_sparse,
    namespace,
    row_spans,
    squared_lengths,
    to_host,
)

_FLOAT64 = np.dtype(np.float64)
_FEW_CELLS = 4096  # `vdot` takes so many without waking BLAS's threads


def is_plain(X: Any) -> bool:
    """Whether it is an array that needs no conversion."""
    return type(X) is np.ndarray and X.dtype == _FLOAT64


def is_surely_valid(X: Any) -> bool:
    """A quick test for a few plain rows, whose full check would take longer than learning them."""
    return is_plain(X) and X.size < _FEW_CELLS and np.vdot(X, X) <= MAX_VALUE**2


def check_values(rows: Rows, labels: Sequence[str] | None = None, *, gaps: bool = False) -> None:
    """Refuse infinity, absurdly large values and, unless `gaps` are allowed, NaN."""
    if is_surely_valid(rows):
        return
    for span in row_spans(rows):
        block = doubles(rows[span, :])
        cells = block.data if is_sparse(block) else namespace(block).reshape(block, (-1,))
        with np.errstate(over="ignore", invalid="ignore"):
            if squared_lengths(cells[None, :])[0] <= MAX_VALUE**2:  # `@` would wake BLAS's threads
                continue
        cells = to_host(cells)
        bad = np.abs(cells) > MAX_VALUE if gaps else ~(np.abs(cells) <= MAX_VALUE)
        if not bad.any():
            continue
        first = int(bad.argmax())
        value, (row, column) = cells[first], divmod(first, block.shape[1])
        if is_sparse(block):
            row, column = int(block.indptr.searchsorted(first, "right")) - 1, block.indices[first]
        what = f"{value:g}, past the limit of {MAX_VALUE:g},"
        if not np.isfinite(value):
            what = "NaN" if np.isnan(value) else "infinity"
        name = f" ({labels[column]!r})" if labels else ""
        raise ValueError(
            f"X contains {what} at row {span.start + row}, column {column}{name}, counting from 0. "
            "Drop that row or fill in the value. The model is unchanged."
        )
