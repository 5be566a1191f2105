"""A search for gamma by `score`, with no labels, judged by a classifier on the scores.

python -m benchmarks.gamma_search
"""

import warnings

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

from akpca import KernelPCA
from akpca._core.neighbours import recovered_share
from benchmarks import public_data
from benchmarks.measure import print_table

GAMMAS = np.logspace(-4, 3, 15)
COUNTS = 2, 3, 10
N_ROWS = 400  # to search and train on, and as many to test on


def tables():
    for seed, (noise, size) in enumerate([(0.02, 0.2), (0.05, 1), (0.1, 10), (0.15, 1)]):
        rings, labels = datasets.make_circles(
            2 * N_ROWS, factor=0.3, noise=noise, random_state=seed
        )
        yield f"rings, noise {noise}, radius {size}", size * rings, labels
    yield "close rings", *datasets.make_circles(2 * N_ROWS, factor=0.6, noise=0.05, random_state=9)
    yield "moons", *datasets.make_moons(2 * N_ROWS, noise=0.08, random_state=9)
    yield "blobs", *datasets.make_blobs(2 * N_ROWS, 5, centers=5, cluster_std=2, random_state=9)
    roll, along = datasets.make_swiss_roll(2 * N_ROWS, noise=0.3, random_state=9)
    yield "swiss roll, in quarters", roll, np.digitize(along, np.quantile(along, [0.25, 0.5, 0.75]))
    images, digits = public_data.usps()
    yield "USPS", images[-2 * N_ROWS :], digits[-2 * N_ROWS :]
    cells, diagnoses = datasets.load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(9).permutation(len(cells))
    yield "breast cancer", scale(cells)[order], diagnoses[order]


def recovered_variance(model, rows, labels=None):
    """One of the two shares in `score`, alone."""
    known = model.X_fit_
    return recovered_share(rows, model.transform(rows), known, model.transform(known))


def accuracy(count, gamma, rows, labels):
    half = len(rows) // 2
    scores = KernelPCA(count, kernel="rbf", gamma=gamma).fit(rows[:half]).transform(rows)
    scores /= scores[:half].std() or 1.0  # by one factor, so the components keep their sizes
    classifier = LogisticRegression(max_iter=500).fit(scores[:half], labels[:half])
    return classifier.score(scores[half:], labels[half:])


def compare(count, rows, labels):
    scorers = {"score": KernelPCA.score, "recovered": recovered_variance}
    model = KernelPCA(count, kernel="rbf")
    search = GridSearchCV(model, {"gamma": GAMMAS}, scoring=scorers, refit=False, cv=3)
    results = search.fit(rows[: len(rows) // 2]).cv_results_
    by_gamma = np.array([accuracy(count, gamma, rows, labels) for gamma in GAMMAS])
    chosen = [by_gamma[results[f"mean_test_{name}"].argmax()] for name in scorers]
    return *chosen, accuracy(count, "median", rows, labels), by_gamma.max()


def main():
    warnings.filterwarnings("ignore", "The kernel is too narrow")
    lines = []
    for name, rows, labels in tables():
        found = (compare(count, rows, labels) for count in COUNTS)
        lines.append([name, *(" / ".join(f"{each:.2f}" for each in four) for four in found)])
    print_table(
        "Accuracy with gamma from `score` / recovered variance alone / the median / the labels",
        ["table", *(f"{count} components" for count in COUNTS)],
        lines,
    )


if __name__ == "__main__":
    main()
