"""Each column's own memory, so that a slow column does not hide a change in a steady one."""

from typing import NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._core.drift.order import LONGEST_PART

_CHANCE = 0.02  # that longer blocks seem to vary more when they do not
_FEWEST_DEGREES = 10  # a column that moved in fewer episodes may have far longer ones to come
_TINY = 1e-100


class LongRun(NamedTuple):
    """Each array has one entry a column."""

    variances: Floats  # of the mean of many consecutive rows, times their number
    degrees: Floats  # of freedom, behind those
    is_steady: Flags  # otherwise the blocks are too few to tell

    @classmethod
    def of(cls, blocks: Floats, block_length: int) -> Self:
        """Blocks are doubled while enough remain, and the largest variance on the way is taken.

        It is known as well as the blocks at which it ceased to grow show it.
        """
        from scipy.special import chdtri

        squares = np.square(blocks - blocks.mean(axis=0))
        found, counts = [], []
        while len(blocks) >= LONGEST_PART:
            found.append(block_length * blocks.var(axis=0, ddof=1))
            counts.append(len(blocks))
            blocks, block_length = (blocks[:-1:2] + blocks[1::2]) / 2, 2 * block_length
        by_length, of_length = np.array(found), np.array(counts) - 1.0
        at_least = by_length * (of_length / chdtri(of_length, _CHANCE))[:, None]
        of_longer = np.maximum.accumulate(at_least[::-1])[::-1]
        settled, variances = (by_length >= of_longer).argmax(axis=0), by_length.max(axis=0)
        # A variance may rest on a few large values, and those on fewer episodes.
        n_large = squares.sum(axis=0) ** 2 / (np.square(squares).sum(axis=0) + _TINY)
        n_episodes = n_large * by_length[0] / (variances + _TINY)
        degrees = np.minimum(of_length[settled] / 2, 2 * n_episodes)
        return cls(variances, degrees, degrees >= _FEWEST_DEGREES)
