"""Which of the user's columns are monitored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats, Indices, Numbers, as_floats
from akpca._base.batch import Batch, Role, Schema
from akpca._base.constraints import require
from akpca._base.notes import InputError, Note, Warn
from akpca._base.words import shown

_LISTED = 30  # names, in a message


@dataclass(frozen=True, eq=False)
class Columns:
    schema: Schema
    kept: Annotated[Indices, "kept"]

    @classmethod
    def choose(cls, batch: Batch, inputs: Sequence[str | int], warn: Warn) -> Self:
        """Keep the columns with a value in half of the rows that have any, unless they count."""
        present, names = ~np.isnan(batch.values), np.array(batch.schema.names, dtype=object)
        is_kept = 2 * present.sum(axis=0) >= max(present.any(axis=1).sum(), 1)
        if not is_kept.any():
            raise InputError(
                "Every column is empty in more than half of the training rows.",
                "Train on a fuller stretch, or resample the sensors to a common time step.",
            )
        is_input = np.isin(np.arange(len(names)), _numbers_of(inputs, batch.schema))
        if (is_input & ~is_kept).any():
            empty = ", ".join(names[is_input & ~is_kept])
            raise InputError(
                f"An input is empty in most of the training rows: {empty}.",
                "Fill it, or take it out of {inputs}.",
            )
        if not (is_kept & ~is_input).any():
            raise InputError(
                "Every column is an input, so none is left to monitor.", "Name fewer {inputs}."
            )
        if not is_kept.all():
            warn(Note(f"Left out, because mostly empty in training: {', '.join(names[~is_kept])}."))
        is_counter = is_kept & ~is_input & batch.schema.has_role(Role.COUNTER)
        if (
            0 < is_counter.sum() < (is_kept & ~is_input).sum()
        ):  # if all count, they are all there is to monitor
            reason = "because they only count up, as a row number or a clock does"
            warn(Note(f"Left out, {reason}: {', '.join(names[is_counter])}."))
            is_kept &= ~is_counter
        return cls(batch.schema, np.flatnonzero(is_kept))

    @property
    def monitored(self) -> list[str]:
        return [self.schema.columns[i].name for i in self.kept]

    @property
    def left_out(self) -> list[str]:
        return [self.schema.columns[i].name for i in np.setdiff1d(self._numbers, self.kept)]

    @property
    def roles(self) -> list[Role]:
        """Of the monitored columns."""
        return [self.schema.columns[i].role for i in self.kept]

    @property
    def _numbers(self) -> Indices:
        return np.arange(len(self.schema.columns))

    def places_of(self, inputs: Sequence[str | int]) -> Indices:
        """Among the monitored columns."""
        return np.searchsorted(self.kept, _numbers_of(inputs, self.schema))

    def of(self, rows: Numbers) -> Floats:
        """A copy of the monitored columns."""
        return as_floats(rows.take(self.kept, axis=1))

    def check(self) -> None:
        is_valid = np.array_equal(self.kept, np.intersect1d(self.kept, self._numbers))
        require(len(self.kept) and is_valid, "kept should be column numbers in rising order")


def _numbers_of(inputs: Sequence[str | int], schema: Schema) -> list[int]:
    """Of columns that are given by name, in any letter case, or by position."""
    names, numbers = schema.names, set()
    for given in inputs:
        if isinstance(given, str):
            found = [i for i, name in enumerate(names) if name == given]
            found = found or [
                i for i, name in enumerate(names) if name.casefold() == given.casefold()
            ]
        else:
            found = [given] if 0 <= given < len(names) else []
        if len(found) != 1:
            listed = ", ".join(names[:_LISTED])
            raise InputError(
                f"The input {shown(str(given))} is not one of the columns: {listed}.",
                "Give {inputs} the names of columns with numbers.",
            )
        numbers.add(int(found[0]))
    return sorted(numbers)
