"""Two tables with the same columns, and how they differ, in words."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.stats import iqr

from akpca._base.arrays import Floats
from akpca._base.words import counted, printable
from akpca._cli.features import Features
from akpca._cli.options import AWAITED_ROWS
from akpca._cli.ranking import Whole, read_whole
from akpca._cli.reading import batches_of, read_table
from akpca._cli.terminal import progress
from akpca._core.drift.columns import Aspect, ColumnChanges
from akpca._core.drift.reference import FEWEST_ROWS
from akpca._estimators.drift import DriftResult, KernelPCADriftDetector, explained_rows
from akpca._estimators.model import learned_by
from akpca._pipeline.tidy import labels_of
from akpca._tables import ReadOptions

_MOST_COLUMNS, _MOST_ROWS = 5, 5
_ROUGH_P_VALUE = 0.001  # a lower one is extrapolated
# Wild values, which the test hardly counts, can move the first of each pair the other way.
_MEASURES: dict[Aspect, dict[str, Callable[[Floats], Any]]] = {
    Aspect.LEVEL: {"mean": np.mean, "median": np.median},
    Aspect.SPREAD: {"standard deviation": np.std, "interquartile range": iqr},
}


def read_both(
    reference: str, batch: str, reading: ReadOptions, skip_gaps: bool
) -> tuple[Whole, Whole]:
    """The batch gets the reference's columns, in its order and its units."""
    if reference == batch == "-":
        raise ValueError("Only one table can come from standard input. Name a file for the other.")

    def read(features: Features, fewest: int) -> Whole:
        batches = batches_of(features.table, reading, skip_gaps, once=False)
        labels = labels_of(features.table, reading.every)
        with progress("Reading") as advance:
            whole = read_whole(features, batches, labels, advance, fewest)
        features.report()
        return whole

    with read_table([reference], reading, AWAITED_ROWS) as table:
        known = Features.of(table)
        before = read(known, FEWEST_ROWS)
    with read_table([batch], reading, AWAITED_ROWS) as table:
        return before, read(Features.named(table, known.naming, len(before.names)), 1)


def describe(
    detector: KernelPCADriftDetector, result: DriftResult, before: Whole, after: Whole
) -> list[str]:
    verdict = (
        "Drift: the batch differs"
        if result.is_drift
        else "No drift: the batch is not seen to differ"
    )
    p_value = (
        f"below {_ROUGH_P_VALUE}" if result.p_value < _ROUGH_P_VALUE else f"{result.p_value:.2g}"
    )
    lines = [
        f"{verdict} from the reference (p-value {p_value}, limit {detector.false_alarm_rate:g}).",
        f"The batch has {counted(len(after.rows), 'row')}, and the reference {len(before.rows):,}.",
    ]
    if detector.n_independent_ < len(before.rows):
        lines.append(
            "Neighbouring rows of the reference are alike, so they are worth about "
            f"{detector.n_independent_:,.0f} independent ones."
        )
    if result.is_drift:
        changes = ColumnChanges.of(learned_by(detector).reference, explained_rows(after.rows))
        lines += ["", *_columns(changes, before, after), "", *_rows(result, after)]
    return [printable(line) for line in lines]


def _columns(changes: ColumnChanges, before: Whole, after: Whole) -> Iterator[str]:
    plain = [
        (place, aspect, changes.deviations[rank, aspect] > 0)
        for rank, place in enumerate(changes.places)
        if (aspect := changes.aspect(rank)) is not None
    ]
    if not plain:
        first = before.names[changes.places[0]]
        yield f"No column differs plainly on its own. The nearest to it is {first}."
        return
    yield "What differs most:"
    for place, aspect, is_rise in plain[:_MOST_COLUMNS]:
        words = _change(aspect, is_rise, before.rows[:, place], after.rows[:, place])
        yield f"  {before.names[place]} {words}"
    if len(plain) > _MOST_COLUMNS:
        yield f"  and {counted(len(plain) - _MOST_COLUMNS, 'more column')}"


def _change(aspect: Aspect, is_rise: bool, before: Floats, after: Floats) -> str:
    if aspect is Aspect.RELATION:
        return f"follows the other columns {'less' if is_rise else 'more'} closely than it did"
    if aspect is Aspect.LEVEL:
        words = f"is {'higher' if is_rise else 'lower'}"
    else:
        words = f"varies {'more' if is_rise else 'less'}"
    for name, measure in _MEASURES[aspect].items():
        old, new = float(measure(before)), float(measure(after))
        if new != old and (new > old) == is_rise:
            old_text, new_text = _told_apart(old, new)
            return f"{words}: its {name} is {new_text}, and was {old_text}"
    return f"{words}, apart from its extreme values"


def _told_apart(old: float, new: float) -> tuple[str, str]:
    """With enough digits to show two of their difference."""
    ratio = max(abs(old), abs(new)) / abs(new - old)
    digits = int(np.clip(np.ceil(np.log10(ratio)) + 2, 3, 15))
    return f"{old:.{digits}g}", f"{new:.{digits}g}"


def _rows(result: DriftResult, after: Whole) -> Iterator[str]:
    yield "The batch's rows that show it best, counting from 1:"
    for place in result.examples[:_MOST_ROWS]:
        labels = ", ".join(after.labels[place])
        yield f"  row {after.numbers[place]}" + (f" ({labels})" if labels else "")
