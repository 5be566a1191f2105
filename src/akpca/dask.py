"""Kernel PCA of Dask arrays and frames. See docs/large-data.md."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from akpca._base.arrays import Floats
from akpca._base.threads import one_blas_thread
from akpca._core.coordinates import Alignment, align
from akpca._core.kernels import Kernel
from akpca._core.subspace import Subspace
from akpca._estimators.frames import without_time
from akpca._estimators.incremental import IncrementalKernelPCA
from akpca._estimators.inputs import as_rows, column_labels
from akpca._estimators.model import alignment_of, check_rows, subspace_of
from akpca._estimators.parts import Job
from akpca._estimators.reading import SubspaceMixin
from akpca._estimators.values import check_values

try:
    import dask
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd
except ImportError as error:
    raise ImportError("akpca.dask needs Dask. Install akpca with the extra [dask].") from error

__all__ = ["fit", "transform"]

_Snapshot = tuple[Subspace, Alignment | None]
_PROBES = 8  # partitions that gamma and the scales come from


def fit(estimator: IncrementalKernelPCA, X: Any) -> IncrementalKernelPCA:
    """Fit afresh on all rows: summarise the partitions in parallel, and merge them in order.

    It runs on the active Dask scheduler. Gamma and the scales come from up to eight partitions
    spread over the input, which are held in the workers' memory so as to be read once. It looks
    further only if those are empty, tiny or constant.

    Only the final summary reaches the client. If a worker dies, Dask computes its partitions again,
    and each counts once. There is no `sample_weight`: fit weighted parts yourself, and merge them.

    Parameters
    ----------
    estimator : IncrementalKernelPCA
    X : Dask array or frame of shape (n_rows, n_features)
        Oldest row first. Partitions may be empty, uneven or of unknown length.

    Returns
    -------
    estimator
        The one passed in, fitted. After an error it is as it was.

    Examples
    --------
    >>> import dask.array as da
    >>> import akpca.dask
    >>> X = da.random.default_rng(0).normal(size=(3000, 4), chunks=(1000, 4))
    >>> model = akpca.dask.fit(akpca.IncrementalKernelPCA(3, n_landmarks=32), X)
    >>> model.n_samples_seen_, akpca.dask.transform(model, X).shape
    (3000, (3000, 3))
    """
    X = _rechunk_to_whole_rows(X)
    job = Job.of(estimator, _template(X))
    parts = list(np.ravel(X.to_delayed()) if isinstance(X, da.Array) else X.to_delayed())
    sent, kernel = _wrap(job), _wrap(_resolve(job, parts))
    summaries = [
        dask.delayed(Job.summarise)(sent, part, _place(number), kernel, number)
        for number, part in enumerate(parts)
    ]
    while len(summaries) > 1:
        pairs = enumerate(zip(summaries[::2], summaries[1::2], strict=False), len(summaries))
        merged = [dask.delayed(Job.merge)(sent, *pair, number) for number, pair in pairs]
        summaries = merged + summaries[2 * len(merged) :]
    with one_blas_thread():  # held here, so that the limit lasts until all of Dask's threads end
        job.finish(estimator, summaries[0].compute())
    return estimator


def transform(model: SubspaceMixin, X: Any) -> Any:
    """The scores of rows, lazily, from the model as it is now.

    Parameters
    ----------
    model : a fitted KernelPCA, AdaptiveKernelPCA, IncrementalKernelPCA or baseline
    X : Dask array or frame of shape (n_rows, n_features)

    Returns
    -------
    Dask array or frame of shape (n_rows, n_components)
        Partitioned like `X`. A frame keeps its index.
    """
    if not isinstance(model, SubspaceMixin):
        raise TypeError(
            "Expected a KernelPCA, AdaptiveKernelPCA or IncrementalKernelPCA of akpca, but got "
            f"{type(model).__name__}. For another model, map its own transform over the blocks."
        )
    check_is_fitted(model)
    X = _rechunk_to_whole_rows(X)
    check_rows(model, _template(X))  # wrong columns are refused now, not in every task
    sent = _wrap((subspace_of(model), alignment_of(model)))
    if isinstance(X, da.Array):
        width = model.n_components_
        chunks = (X.chunks[0], (width,))
        return X.map_blocks(_scores, sent, chunks=chunks, meta=np.empty((0, width)))
    names = list(model.get_feature_names_out())
    meta = pd.DataFrame(columns=names, index=X._meta.index, dtype=np.float64)  # noqa: SLF001
    return X.map_partitions(_frame_of_scores, sent, names, meta=meta)


def _resolve(job: Job, parts: list[Any]) -> Kernel:
    """The kernel, from a few partitions. Those are replaced in `parts` by persisted ones."""
    resolution, samples = job.resolve(), []
    n_rounds = -(-len(parts) // _PROBES)
    # Further rounds are for partitions that prove empty, tiny or constant.
    for turn in range(n_rounds):
        if resolution.is_settled:
            break
        numbers = range((turn + n_rounds // 2) % n_rounds, len(parts), n_rounds)
        held = dask.persist(*(parts[number] for number in numbers))
        samples += [
            dask.delayed(Job.typical)(_wrap(job), part, _place(number))
            for number, part in zip(numbers, held, strict=True)
        ]
        samples = list(dask.persist(dask.delayed(Job.pool)(*samples)))
        resolution = dask.delayed(Job.resolve)(_wrap(job), samples[0]).compute()
        if resolution.is_settled or turn == n_rounds - 1:
            for number, part in zip(numbers, held, strict=True):
                parts[number] = part
    return resolution.kernel


def _rechunk_to_whole_rows(X: Any) -> Any:
    if isinstance(X, dd.DataFrame):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array or frame, not {type(X).__name__}. "
            "For rows in memory or a memory map, call the estimator's own method."
        )
    if X.ndim != 2 or np.isnan(X.shape[1]):
        raise ValueError(
            f"X has shape {X.shape}, but must be (n_rows, n_features) with a known number of "
            "features. Reshape it, or call X.compute_chunk_sizes()."
        )
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _template(X: Any) -> Any:
    """A row of zeros with the features of `X`. A frame's datetime column is not one of them."""
    if isinstance(X, da.Array):
        return np.zeros((1, X.shape[1]))
    columns = without_time(X._meta).columns  # noqa: SLF001
    return pd.DataFrame(np.zeros((1, len(columns))), columns=columns)


def _wrap(value: object) -> Any:
    """Wrap a value as one node of the graph, which Dask does not look inside."""
    return dask.delayed(value, traverse=False)


def _place(number: int) -> str:
    return f"partition {number}"


def _scores(part: Any, snapshot: _Snapshot) -> Floats:
    subspace, alignment = snapshot
    rows = as_rows(part)
    check_values(rows, column_labels(part))
    subspace.kernel.check_range(rows)
    return align(subspace.project(rows), alignment).scores


def _frame_of_scores(part: Any, snapshot: _Snapshot, names: list[str]) -> Any:
    return pd.DataFrame(_scores(part, snapshot), columns=names, index=part.index)
