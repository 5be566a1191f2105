"""What the reference showed of the features: their mean, and how they scatter in held-out rows."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices, spans
from akpca._base.constraints import Count, Within, require
from akpca._base.limits import MAX_LANDMARK_CELLS
from akpca._core.drift import order
from akpca._core.drift.copies import Clusters
from akpca._core.drift.features import CAP, COLUMNS, N_DISTANCES, SCORES, FeatureMap, Part
from akpca._core.kernels import KernelRecipe
from akpca._core.rows import HostRows, Rows, is_sparse

FEWEST_ROWS = 40
_MOST_SUPPORT = 512
_MOST_KEPT = 4096  # rows of features, and means of blocks of them
_MOST_KEPT_CELLS = 6_000_000  # so fewer rows of sparse text, which has more features
_TILE_ROWS, _SPARSE_TILE_ROWS = 2048, 256
# The support comes from every third of so many stretches. Were its rows scattered, each held-out
# row would have a neighbour in time among them, and would fit better than a new row can.
_N_STRETCHES, _SUPPORT_EVERY = 18, 3


@dataclass(frozen=True, eq=False)
class Reference:
    feature_map: FeatureMap
    centre: Annotated[Floats, "width"]
    counts: Annotated[
        Floats, "width", Within(1)
    ]  # of the independent rows behind each feature's centre
    n_rows: Annotated[int, Within(FEWEST_ROWS)]
    n_held_out: Annotated[int, Within(FEWEST_ROWS // 2)]
    sample: Annotated[Floats, "kept", "width"]  # features of held-out rows
    # Means of consecutive held-out rows, only if those are correlated.
    blocks: Annotated[Floats | None, "blocks", "width"]
    usual_rows: Annotated[HostRows, "usual", "features"]  # held out, as they were given
    is_ordered: bool  # whether the order of rows may mean something
    seed: Count

    @classmethod
    def fit(
        cls,
        rows: Rows,
        recipe: KernelRecipe,
        n_components: int,
        *,
        is_ordered: bool,
        seed: int,
        column_cap: float = CAP,
    ) -> Self:
        n_rows, random = rows.shape[0], np.random.default_rng(seed)
        clusters = Clusters.of(rows)
        places = np.arange(n_rows) if is_ordered else random.permutation(n_rows)
        is_held_out = _hold_out(places[clusters.firsts])
        n_cells = rows.nnz // n_rows + 1 if is_sparse(rows) else rows.shape[1]
        most = min(_MOST_SUPPORT, MAX_LANDMARK_CELLS // (2 * n_cells))
        chosen = [_choose(np.flatnonzero(at), most, random) for at in (~is_held_out, is_held_out)]
        support, usual_rows = (Part.of(rows, at, clusters.is_common) for at in chosen)
        feature_map = FeatureMap.fit(recipe, support, usual_rows, n_components)
        feature_map = replace(feature_map, column_cap=column_cap)
        centre, counts, sample, blocks = _summarise(
            feature_map, rows, is_held_out, clusters.sizes, random
        )
        n_held_out, weights = int(is_held_out.sum()), feature_map.weights
        is_correlated = is_ordered and order.are_correlated(
            blocks,
            _block_length(n_held_out, feature_map.width),
            sample.var(axis=0, ddof=1) @ weights,
            weights,
            order.degrees_of_freedom(sample, weights),
        )
        kept = blocks if is_correlated else None
        return cls(
            feature_map,
            centre,
            counts,
            n_rows,
            n_held_out,
            sample,
            kept,
            usual_rows.rows,
            is_ordered,
            seed,
        )

    @property
    def block_length(self) -> int:
        return _block_length(self.n_held_out, len(self.centre))

    @property
    def repetition(self) -> float:
        """How many held-out rows are worth one, for being copies. Only they give the distances."""
        return self.n_held_out / float(self.counts[:N_DISTANCES].mean())

    def standard_errors(self, size: int) -> Floats:
        """Of a batch's mean less the centre, if rows are independent and have variance 1."""
        return np.sqrt(1 / size + 1 / self.counts)

    def effective_size(self, batch: Floats) -> int:
        """The size at which to judge these features.

        It is less than their number if they are correlated and the reference was not.
        """
        if self.blocks is not None or not self.is_ordered:
            return len(batch)
        return order.effective_size(batch, *self._scatter)

    @cached_property
    def _scatter(self) -> tuple[Floats, Floats]:
        weights = self.feature_map.weights[:, [SCORES, COLUMNS]]
        return self.sample.var(axis=0) @ weights, weights

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def check(self) -> None:
        require(len(self.centre) == self.feature_map.width, "each feature needs a centre")
        parts = [self.sample] if self.blocks is None else [self.sample, self.blocks]
        require(min(map(len, parts)) >= FEWEST_ROWS // 2, "held-out rows are missing")


def feature_tiles(rows: Rows) -> list[slice]:
    """Pieces whose features, and whose copy in double precision, take bounded memory."""
    if is_sparse(rows):
        return list(spans(rows.shape[0], _SPARSE_TILE_ROWS))
    return list(spans(rows.shape[0], min(_TILE_ROWS, MAX_LANDMARK_CELLS // (8 * rows.shape[1]))))


def _most_kept(width: int) -> int:
    return min(_MOST_KEPT, _MOST_KEPT_CELLS // width)


def _block_length(n_held_out: int, width: int) -> int:
    return -(-n_held_out // _most_kept(width))


def _hold_out(places: Indices) -> Flags:
    """Rows that share a place stay on one side: a copy of a support row would fit too well."""
    stretches = np.sort(places).searchsorted(places) * _N_STRETCHES // len(places)
    return stretches % _SUPPORT_EVERY != 1


def _choose(places: Indices, most: int, random: np.random.Generator) -> Indices:
    return np.sort(random.choice(places, min(most, len(places)), replace=False))


def _summarise(
    feature_map: FeatureMap,
    rows: Rows,
    is_held_out: Flags,
    copies: Indices,
    random: np.random.Generator,
) -> tuple[Floats, Floats, Floats, Floats]:
    """The centre, its counts, the sample and the blocks, in one pass."""
    n_held_out = int(is_held_out.sum())
    length = _block_length(n_held_out, feature_map.width)
    is_kept = np.zeros(len(is_held_out), bool)
    is_kept[_choose(np.flatnonzero(is_held_out), _most_kept(feature_map.width), random)] = True
    block_of_row = (np.cumsum(is_held_out) - 1) // length
    total, sample = np.zeros(feature_map.width), []
    sums = np.zeros((block_of_row[-1] + 1, feature_map.width))
    for tile in feature_tiles(rows):
        features, is_held = feature_map(rows[tile]), is_held_out[tile]
        total += features.sum(axis=0)
        sample.append(features[is_kept[tile]])
        numbers, starts = np.unique(block_of_row[tile][is_held], return_index=True)
        sums[numbers] += np.add.reduceat(features[is_held], starts)
    held_total, kept = sums.sum(axis=0), np.vstack(sample)
    trust = _trust_in_support(feature_map, kept)
    counts = n_held_out + trust * (len(is_held_out) - n_held_out)
    centre = (held_total + trust * (total - held_total)) / counts
    squares = np.square(kept - kept.mean(axis=0)) + 1e-100
    repetitions = np.average(np.broadcast_to(copies[is_kept, None], kept.shape), 0, squares)
    return centre, counts / repetitions, kept, sums[: n_held_out // length] / length


def _trust_in_support(feature_map: FeatureMap, held_out: Floats) -> Floats:
    """How much a row of the support's stretches counts towards each feature's mean, from 0 to 1.

    The features were fitted to those rows, which biases them. That shows in their variance, so
    they count as far as it agrees with that of held-out rows. Their distances are always too short.
    """
    unshrunk = replace(feature_map, fingerprints=np.zeros(0))(feature_map.subspace.support)
    variances = unshrunk.var(axis=0), held_out.var(axis=0)
    trust = (np.min(variances, axis=0) / (np.max(variances, axis=0) + 1e-100)) ** 2
    trust[:N_DISTANCES] = 0
    if is_sparse(feature_map.subspace.support):  # their common scale is fitted to no row
        trust[feature_map.column_places] = 1
    return trust
