"""A whole table in memory, and its rows written in the order of their strangeness."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from akpca import KernelPCAOutlierDetector
from akpca._base.arrays import Floats, Indices, spans
from akpca._base.batch import Batch
from akpca._base.limits import MAX_TRAINING_CELLS
from akpca._cli.features import Features
from akpca._cli.terminal import Advance
from akpca._core.neighbours import expected_values
from akpca._estimators.model import learned_by
from akpca._monitor.words import describe_reading
from akpca._pipeline.sinks.results import rename_clashes
from akpca._tables import open_output

_FEWEST_ROWS = 20
_NORMAL_ROWS = 1000  # among which a row's neighbours are found
_MOST_NAMED, _WORTH_NAMING = 3, 0.5  # of the worst column's deviation
_BLOCK_ROWS = 2000
_OWN_COLUMNS = "rank", "row", "columns", "readings", "index", "outlier"


class Whole(NamedTuple):
    """The rows that have no gap."""

    rows: Floats
    numbers: Indices  # in the table, from 1
    labels: np.ndarray
    label_columns: Sequence[str]
    names: list[str]


def read_whole(
    features: Features,
    batches: Iterator[Batch],
    label_columns: Sequence[str],
    advance: Advance,
    fewest: int = _FEWEST_ROWS,
) -> Whole:
    table, parts, n_read = features.table, [], 0
    for block in features.count_gaps(batches):
        complete = np.flatnonzero(~np.isnan(block.values).any(axis=1))
        parts.append((features.complete_rows(block), n_read + 1 + complete, block.labels[complete]))
        n_read += block.n_rows
        advance(block.n_rows, table.fraction_read)
        if n_read * block.values.shape[1] > MAX_TRAINING_CELLS:
            raise ValueError(
                f"{table.name} has more than the limit of {MAX_TRAINING_CELLS:,} values. Give a "
                "part of it, or use the Python classes, which take any number of rows."
            )
    if (n_rows := sum(len(rows) for rows, *_ in parts)) < fewest:
        raise ValueError(
            f"{table.name} has {n_rows} complete rows, and it takes at least {fewest}. "
            "Give more rows, or --ignore a column that has gaps."
        )
    rows, numbers, labels = map(np.concatenate, zip(*parts, strict=True))
    return Whole(rows, numbers, labels, label_columns, features.names)


def write_ranking(
    detector: KernelPCAOutlierDetector,
    whole: Whole,
    top: int | None,
    output: Path | None,
    advance: Advance,
) -> str:
    """Returns a summary."""
    kernel, errors = (
        learned_by(detector).novelty.subspace.kernel,
        -detector.score_samples(whole.rows),
    )
    points, threshold = kernel.standardize_rows(whole.rows), -detector.offset_
    is_outlier = errors > threshold
    # Far from all others, rows have one and the same error.
    order = np.lexsort((-np.abs(points).max(axis=1), -errors.round(12)))[:top]
    usual = np.random.default_rng(0).permutation(np.flatnonzero(~is_outlier))
    normal = points[usual[:_NORMAL_ROWS]]
    expected_of_usual = expected_values(points[usual[-_NORMAL_ROWS:]], normal)
    spreads = np.abs(points[usual[-_NORMAL_ROWS:]] - expected_of_usual).mean(axis=0)
    spreads += spreads.mean() / 10 or 1.0  # or any change in a steady column would be the worst

    labels = rename_clashes(whole.label_columns, _OWN_COLUMNS)
    with open_output(output, [*_OWN_COLUMNS[:2], *labels, *_OWN_COLUMNS[2:]]) as writer:
        for span in spans(len(order), _BLOCK_ROWS):
            chosen = order[span]
            expected = expected_values(points[chosen], normal)
            deviations = np.abs(points[chosen] - expected) / spreads
            if kernel.scale is not None:
                expected = expected * kernel.scale + kernel.offset
            cells = (
                (
                    str(span.start + i + 1),
                    str(whole.numbers[row]),
                    *whole.labels[row],
                    *_blame(whole, row, expected[i], deviations[i]),
                )
                for i, row in enumerate(chosen)
            )
            index = errors[chosen] / max(threshold, 1e-300)
            writer.write(cells, [index, is_outlier[chosen]])
            advance(len(chosen), span.stop / len(order))
    return f"{len(errors):,} rows ranked; {is_outlier.sum():,} have an index above 1."


def _blame(whole: Whole, row: int, expected: Floats, deviations: Floats) -> tuple[str, str]:
    worst = np.argsort(-deviations, kind="stable")[:_MOST_NAMED]
    named = worst[deviations[worst] > _WORTH_NAMING * deviations.max()]
    words = (
        describe_reading("alarm", whole.names[i], whole.rows[row, i], expected[i]) for i in named
    )
    return "; ".join(whole.names[i] for i in named), "; ".join(words)
