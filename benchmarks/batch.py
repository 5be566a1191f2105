"""`akpca.KernelPCA` against scikit-learn's, and sparse rows.

python -m benchmarks.batch [--only TABLE ...]
"""

import numpy as np
from scipy import sparse
from sklearn import decomposition

import akpca
from akpca.datasets import turning_manifold
from benchmarks.measure import in_new_process, print_chosen, timed

SETTINGS = {"n_components": 10, "kernel": "rbf", "gamma": 0.03}


def large_fit(name):
    rows = turning_manifold(20_000)
    if name == "`AdaptiveKernelPCA`":
        model = akpca.AdaptiveKernelPCA(window=len(rows), **SETTINGS)
    elif name == "`akpca.KernelPCA`":
        model = akpca.KernelPCA(**SETTINGS)
    else:
        model = decomposition.KernelPCA(eigen_solver=name, random_state=0, **SETTINGS)
    seconds = min(timed(model.fit, rows)[1] for _ in range(1 if name.islower() else 2))
    return seconds, model.eigenvalues_, model.transform(rows[:500])


def large():
    names = "arpack", "randomized", "`akpca.KernelPCA`", "`AdaptiveKernelPCA`"
    results = [in_new_process(large_fit, name) for name in names]
    quickest, (_, values, scores) = min(result[0] for result, _ in results[:2]), results[0][0]
    for name, ((seconds, found, own_scores), peak) in zip(names, results, strict=True):
        errors = np.abs(found / values - 1).max(), np.abs(own_scores - scores).max()
        figures = f"{seconds:.1f}", f"{quickest / seconds:.1f}", f"{peak:,.0f}"
        yield [
            f"scikit-learn, {name}" if name.islower() else name,
            *figures,
            *(f"{e:.0e}" for e in errors),
        ]


def transform():
    rows = turning_manifold(100_000)
    kinds = akpca.KernelPCA, decomposition.KernelPCA
    ours, theirs = (kind(random_state=0, **SETTINGS).fit(rows[::50]) for kind in kinds)
    turns = [[timed(model.transform, rows)[1] for model in (ours, theirs)] for _ in range(2)]
    own, peer = np.min(turns, axis=0)
    error = np.abs(ours.transform(rows[:5000]) - theirs.transform(rows[:5000])).max()
    yield [f"{own:.1f}", f"{peer:.1f}", f"{peer / own:.1f}", f"{error:.0e}"]


def small():
    """Our time over scikit-learn's for `fit_transform`: the quickest of some turns each."""
    cases = [
        ("rbf", 2, "f8"),
        ("rbf", 10, "f8"),
        ("rbf", 2, "f4"),
        ("linear", 2, "f8"),
        ("poly", 2, "f8"),
    ]
    for n_rows in 200, 500, 1000, 2000:
        ratios = []
        for kernel, count, dtype in cases:
            rows = turning_manifold(n_rows).astype(dtype)
            models = [
                kind(count, kernel=kernel, random_state=0)
                for kind in (akpca.KernelPCA, decomposition.KernelPCA)
            ]
            turns = [
                [timed(model.fit_transform, rows)[1] for model in models]
                for _ in range(5 + 16_000 // n_rows)
            ]
            ours, theirs = np.min(turns, axis=0)
            ratios.append(f"{ours / theirs:.2f}")
        yield [f"{n_rows:,}", *ratios]


def documents(n_rows=30_000, n_words=100_000, n_filled=100, n_topics=20):
    """Rows of unit length. Half of a row's words are from its topic. Topics differ in size."""
    random = np.random.default_rng(0)
    sizes = 1 / np.arange(1, n_topics + 1)
    topics = random.choice(n_topics, (n_rows, 1), p=sizes / sizes.sum())
    words = random.integers(n_words, size=(n_rows, n_filled))
    words[:, ::2] = 1000 * topics + words[:, ::2] % 1000
    values = random.uniform(size=words.shape)
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    starts = n_filled * np.arange(n_rows + 1)
    return sparse.csr_array((values.ravel(), words.ravel(), starts), (n_rows, n_words))


def sparse_fit(name, kernel):
    model, rows = getattr(akpca, name)(kernel=kernel), documents()
    if name == "KernelPCAOutlierDetector":
        return timed(model.fit_predict, rows)[1]
    return timed(model.set_params(n_components=10).fit_transform, rows)[1]


def sparse_rows():
    for name in "KernelPCA", "IncrementalKernelPCA", "KernelPCAOutlierDetector":
        results = [in_new_process(sparse_fit, name, kernel) for kernel in ("cosine", "rbf")]
        yield [f"`{name}`", *(f"{seconds:.0f} s, {peak:.0f} MB" for seconds, peak in results)]


TABLES = {
    "large": (
        ["method", "seconds", "times faster", "peak MB", "error of eigenvalues", "of scores"],
        large,
    ),
    "transform": (["seconds", "scikit-learn's", "times faster", "error of scores"], transform),
    "small": (["rows", "RBF, 2 components", "10 components", "float32", "linear", "poly"], small),
    "sparse": (["estimator", "cosine", "RBF"], sparse_rows),
}


def main():
    print_chosen(TABLES, __doc__)


if __name__ == "__main__":
    main()
