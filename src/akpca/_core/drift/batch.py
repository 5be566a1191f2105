"""The drift test of one batch."""

from typing import NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats, Indices
from akpca._core.drift.null import evidence_of, null_for, reachable_size
from akpca._core.drift.reference import Reference, feature_tiles
from akpca._core.rows import Rows

_MOST_EXAMPLES = 10


class Verdict(NamedTuple):
    evidence: float
    p_value: float
    examples: Indices
    size: int  # that the batch was judged at; see `Reference.effective_size`

    @classmethod
    def of(cls, reference: Reference, rows: Rows, rate: float) -> Self:
        """A long batch is read twice, so that its features are never all in memory."""
        feature_map, n_rows = reference.feature_map, rows.shape[0]
        first_tile, *later_tiles = feature_tiles(rows)
        first = feature_map(rows[first_tile])
        total = first.sum(axis=0) + sum(feature_map(rows[tile]).sum(axis=0) for tile in later_tiles)
        mean, size = total / n_rows, reference.effective_size(first) * n_rows // len(first)
        size = reachable_size(reference, size, n_rows, rate)
        evidence = evidence_of(reference, mean[None], size)[0]
        null = null_for(reference, size, n_rows)

        direction = feature_map.direction(
            mean - reference.centre, int(evidence.argmax()), null.emphasis
        )
        leanings: list[Floats] = [first @ direction]
        leanings += [feature_map(rows[tile]) @ direction for tile in later_tiles]
        examples = np.argsort(-np.concatenate(leanings), kind="stable")[:_MOST_EXAMPLES]
        return cls(float(evidence.max()), null.p_value(evidence.max()), examples, size)
