"""Pre-images of noisy USPS digits, beside scikit-learn's."""

import numpy as np
from sklearn.decomposition import PCA, KernelPCA

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA
from benchmarks import public_data
from benchmarks.experiments.page import progress

COUNT = 32
NOISES = 0.1, 0.25, 0.5


def errors(clean, noise, penalties):
    noisy = clean + noise * np.random.default_rng(0).standard_normal(clean.shape)
    (train, test), truth = np.split(noisy, 2), clean[len(clean) // 2 :]

    def error(model):
        return np.mean((model.fit(train).inverse_transform(model.transform(test)) - truth) ** 2)

    def peer(**settings):
        options = {"kernel": "rbf", "eigen_solver": "arpack", "fit_inverse_transform": True}
        return error(KernelPCA(COUNT, gamma=ours.gamma_, **options, **settings))

    ours = AdaptiveKernelPCA(COUNT)
    return {
        "the noisy images": np.mean((test - truth) ** 2),
        "AdaptiveKernelPCA": error(ours),
        "IncrementalKernelPCA": error(IncrementalKernelPCA(COUNT, random_state=0)),
        "scikit-learn KernelPCA": peer(),
        "scikit-learn KernelPCA, best `alpha`": min(peer(alpha=alpha) for alpha in penalties),
        "scikit-learn PCA": error(PCA(COUNT, svd_solver="full")),
    }


def run(page):
    if page.lacks_data("denoising"):
        return
    clean = (public_data.usps()[0][: 120 if page.quick else None] + 1) / 2
    penalties = np.logspace(-8, -1, 2 if page.quick else 8)
    columns = []
    for noise in NOISES:
        progress(f"  noise {noise}")
        columns.append(errors(clean, noise, penalties))
    rows = [[name, *(f"{column[name]:.4f}" for column in columns)] for name in columns[0]]
    page.table("denoising", ["standard deviation of the noise", *NOISES], rows)
