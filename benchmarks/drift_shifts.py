"""Kinds of shift, for the power of a drift test. Each has a strength from 0 to 1."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer

KINDS = (
    "class mix",
    "one class",
    "new class",
    "mean of some columns",
    "mean along the main axis",
    "variance",
    "correlation",
)


def topic_texts(n_texts, n_topics, random, n_words=20_000, length=60):
    """TF-IDF of made-up texts, and their topics. Words follow Zipf's law; 12% are the topic's."""

    def zipf(n_kinds):
        weights = 1 / np.arange(1, n_kinds + 1)
        return random.choice(n_kinds, (n_texts, length), p=weights / weights.sum())

    topics, own = random.integers(n_topics, size=n_texts), random.choice(n_words, (n_topics, 300))
    is_own = random.random((n_texts, length)) < 0.12
    words = np.where(is_own, own[topics[:, None], zipf(own.shape[1])], zipf(n_words))
    places = np.arange(n_texts).repeat(length), words.ravel()
    counts = csr_array((np.ones(words.size), places), (n_texts, n_words))
    return TfidfTransformer().fit_transform(counts), topics


class Shift:
    """A random reference, and shifted batches of other rows. The seed picks classes and columns."""

    def __init__(self, kind, rows, classes, n_reference, seed):
        random = np.random.default_rng(seed)
        order, labels = random.permutation(len(rows)), random.permutation(np.unique(classes))
        if kind in ("one class", "new class") and len(labels) == 2:
            labels = np.sort(labels)[::-1]  # the outliers
        is_chosen = np.isin(classes, labels[: len(labels) // 2 if kind == "class mix" else 1])
        known = order[~is_chosen[order]] if kind == "new class" else order
        others = np.setdiff1d(order, known[:n_reference])
        self.kind, self.reference = kind, rows[known[:n_reference]]
        self.usual, self.chosen = rows[known[n_reference:]], rows[others[is_chosen[others]]]
        self.columns = random.permutation(rows.shape[1])
        self.mean, self.deviation = rows.mean(axis=0), rows.std(axis=0)
        if kind == "mean along the main axis":
            standard = (self.reference - self.mean) / np.where(self.deviation, self.deviation, 1)
            _, lengths, axes = np.linalg.svd(standard[:300], full_matrices=False)
            self.axis = axes[0] * self.deviation * lengths[0] / np.sqrt(len(standard[:300]))

    def batch(self, size, strength, random):
        batch = self.usual[random.choice(len(self.usual), size, replace=False)]
        is_changed = random.random(size) < strength
        fifth, half = (self.columns[: -(-len(self.columns) // parts)] for parts in (5, 2))
        match self.kind:
            case "class mix" | "one class" | "new class":
                batch[is_changed] = random.choice(self.chosen, is_changed.sum())
            case "mean of some columns":
                batch[:, fifth] += 2 * strength * self.deviation[fifth]
            case "mean along the main axis":
                batch += 2 * strength * self.axis
            case "variance":
                batch[:, half] += 2 * strength * (batch - self.mean)[:, half]
            case "correlation":  # half of the columns come from another row
                donors = random.choice(self.usual, is_changed.sum())
                batch[np.ix_(is_changed, half)] = donors[:, half]
        return batch

    def strength_for(self, peer, size, rate):
        """The strength at which the peer finds about half of the batches, or else nearly 1."""
        random, low, high = np.random.default_rng(0), 0.0, 1.0
        for _ in range(6):
            middle = (low + high) / 2
            p_values = [peer.p_value(self.batch(size, middle, random)) for _ in range(9)]
            low, high = (middle, high) if np.median(p_values) > rate else (low, middle)
        return (low + high) / 2
