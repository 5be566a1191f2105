"""Tables whose variables come at different rates, though each has a column."""

import numpy as np

from akpca._tables.clock import Clock
from akpca._tables.infer.columns import Roles
from akpca._tables.infer.sample import Sample

_FEWEST_SPARSE = 3  # values, to tell a slow sensor from a dead one


def sparse_columns(sample: Sample) -> set[int]:
    """Those whose values mostly stand alone between empty cells."""
    is_empty = sample.grid.is_empty
    n_filled, n_lonely = (~is_empty[:-1]).sum(axis=0), (~is_empty[:-1] & is_empty[1:]).sum(axis=0)
    return set(np.flatnonzero((n_lonely >= _FEWEST_SPARSE) & (2 * n_lonely > n_filled)).tolist())


def own_clocks(sample: Sample, roles: Roles) -> dict[int, Clock]:
    """The clock of each variable, if stamps and values take turns and the stamps differ."""
    clocks = {
        max(clock.columns, default=-1) + 1: clock
        for clock in [roles.clock, *roles.other_clocks]
        if clock
    }
    if len(roles.variables) < 2 or not clocks.keys() >= {*roles.variables}:
        return {}
    first, *others = (sample.times_by(clocks[i]) for i in roles.variables)
    return {} if all(np.array_equal(first, times) for times in others) else clocks
