"""A table's rows as the estimators need them: complete, with each angle as a point on a circle."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np

from akpca._base.arrays import Flags, Floats, as_floats
from akpca._base.batch import Batch, Role
from akpca._cli.naming import Naming
from akpca._cli.terminal import say
from akpca._core.subspace import Projection
from akpca._tables import Table

_COSINE, _SINE = " (cos)", " (sin)"
_RADIUS = np.degrees(1)  # so that a small turn keeps its size in degrees


class Features:
    """Rows with a gap are skipped, and counted."""

    def __init__(self, table: Table, naming: Naming, is_angle: Flags) -> None:
        self.table, self.naming, self._is_angle = table, naming, is_angle
        self._n_skipped = 0
        self._by_column: Counter[str] = Counter()

    @classmethod
    def of(cls, table: Table) -> Self:
        is_angle, (names, units) = table.schema.has_role(Role.ANGLE), Naming.of(table)
        if names:
            names = _on_circles(names, is_angle)
        return cls(table, Naming(names, units), is_angle)

    @classmethod
    def named(cls, table: Table, naming: Naming, width: int) -> Self:
        """For a model whose names say which columns it takes as angles."""
        if naming.names is None:  # then only its width shows whether it took the angles as such
            is_angle = table.schema.has_role(Role.ANGLE)
            if width == len(is_angle) + is_angle.sum():
                return cls(table, naming, is_angle)
            naming.align(table, width)
            return cls(table, naming, np.zeros(width, bool))
        made = set(naming.names) - set(table.schema.names)
        stems = [name.removesuffix(_COSINE) for name in naming.names]
        angles = [stem for stem in stems if {stem + _COSINE, stem + _SINE} <= made]
        own = zip(naming.names[: width - len(angles)], stems, strict=False)  # the sines come last
        names = [stem if stem in angles else name for name, stem in own]
        Naming(names, naming.units).align(table, len(names))
        table.check_complete()
        return cls(table, naming, np.isin(names, angles))

    @property
    def names(self) -> list[str]:
        """Also for a table with no header."""
        return _on_circles(self.table.schema.names, self._is_angle)

    def count_gaps(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Pass the batches on, and count for `report` the rows that will be skipped."""
        for batch in batches:
            missing = np.isnan(batch.values)
            if missing.any():
                self._n_skipped += int(missing.any(axis=1).sum())
                counts = zip(self.table.schema.names, missing.sum(axis=0), strict=True)
                self._by_column.update(dict(counts))
            yield batch

    def complete_rows(self, batch: Batch) -> Floats:
        rows = batch.values[~np.isnan(batch.values).any(axis=1)]
        radians = np.radians(rows[:, self._is_angle])
        rows[:, self._is_angle] = _RADIUS * np.cos(radians)
        return as_floats(np.hstack([rows, _RADIUS * np.sin(radians)]))

    def scored(self, batch: Batch, score: Callable[[Floats], Projection]) -> list[Floats]:
        """The scores, T² and SPE of a batch's rows, with NaN for those that have a gap."""
        answers = np.column_stack(score(self.complete_rows(batch)))
        table = np.full((batch.n_rows, answers.shape[1]), np.nan)
        table[~np.isnan(batch.values).any(axis=1)] = answers
        return [table]

    def report(self) -> None:
        if self._n_skipped:
            worst = (f"'{name}' ({n:,})" for name, n in self._by_column.most_common(3) if n)
            say(
                f"Rows skipped for a missing value: {self._n_skipped:,}, most often in "
                f"{', '.join(worst)}. To keep more rows, --ignore such a column."
            )


def _on_circles(names: list[str], is_angle: Flags) -> list[str]:
    angles = [name for name, flag in zip(names, is_angle, strict=True) if flag]
    return [name + _COSINE * (name in angles) for name in names] + [name + _SINE for name in angles]
