"""The peer of the drift test: an MMD permutation test with the median width (Gretton et al. 2012).

It is written to be quick. The permutations are one matrix product, and they are drawn once, so
that all that concerns the reference alone is kept from one batch to the next.
"""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel


class MmdTest:
    def __init__(self, reference, batch_size, *, standardize, n_permutations=999, seed=0):
        self.scale = 1.0
        if standardize:
            deviations = reference.std(axis=0)
            self.scale = np.where(deviations > 1e-9, deviations, 1)
        self.reference = reference / self.scale
        n_rows = reference.shape[0]
        distances = euclidean_distances(self.reference, squared=True)
        sample = distances[:1000, :1000]
        self.gamma = 1 / np.median(sample[sample > 0])
        gram = np.exp(np.multiply(distances, -self.gamma, out=distances), out=distances)

        # The squared MMD is w K w, where w is 1/m for the m rows of the batch and −1/n for others.
        weights = np.r_[np.full(n_rows, -1 / n_rows), np.full(batch_size, 1 / batch_size)]
        shuffled = np.random.default_rng(seed).permuted(
            np.tile(weights, (n_permutations, 1)), axis=1
        )
        self.old, self.new = np.vsplit(np.column_stack([weights, shuffled.T]), [n_rows])
        self.within_reference = np.einsum("ij,ij->j", self.old, gram @ self.old)

    def p_value(self, batch):
        batch = batch / self.scale
        across = rbf_kernel(batch, self.reference, self.gamma) @ self.old
        within = rbf_kernel(batch, gamma=self.gamma) @ self.new
        squares = self.within_reference + np.einsum("ij,ij->j", self.new, 2 * across + within)
        return float(np.mean(squares >= squares[0]))
