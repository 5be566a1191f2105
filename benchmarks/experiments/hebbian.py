"""Figure 2 of Günter, Schraudolph and Vishwanathan (2007), on our USPS file."""

from itertools import islice
from types import SimpleNamespace

import numpy as np

from akpca._core.kernels import KernelRecipe
from akpca.baselines._hebbian import RATES, CentredGram, passes
from benchmarks import public_data
from benchmarks.experiments.page import progress

COUNT, SIGMA = 16, 8
# After 10 and 200 passes, read from their plot to a factor of about 2.
PUBLISHED = {"t": (3e-2, 6e-5), "et": (1e-2, 1.5e-5), "et*": (5e-3, 1.5e-5), "smd": (7e-3, 7e-6)}


def run(page):
    if page.lacks_data("hebbian"):
        return
    pixels, digits = public_data.usps()
    each, marks = (25, (2, 4)) if page.quick else (100, (10, 200))
    rows = np.vstack([pixels[digits == digit][:each] for digit in range(10)])
    gram = CentredGram(KernelRecipe(gamma=1 / (2 * SIGMA**2)).resolve(rows), rows)
    centred = gram.product(np.eye(len(rows)))
    # Only accuracy is measured here, so the matrix is kept rather than computed in each pass.
    stored = SimpleNamespace(rows=rows, columns=centred.__getitem__, product=centred.__rmatmul__)
    least = np.linalg.norm(np.linalg.eigvalsh(centred)[:-COUNT])
    checked = {*np.geomspace(1, marks[-1], 25).round().astype(int), *marks}

    table = []
    with page.figure("hebbian", 1, 1, (7, 4.5)) as ((axes,),):
        for gain, rate in RATES.items():
            progress(f"  gain {gain}")
            excess = {}
            learning = islice(passes(stored, COUNT, gain, rate, seed=0), marks[-1])
            for number, coefficients in enumerate(learning, 1):
                if number in checked:
                    scores = coefficients @ centred
                    excess[number] = np.linalg.norm(centred - scores.T @ scores) / least - 1
            (line,) = axes.loglog(list(excess), list(excess.values()), label=gain)
            published = ["", ""]
            if gain in PUBLISHED:
                axes.plot((10, 200), PUBLISHED[gain], "o", color=line.get_color(), fillstyle="none")
                published = [f"{value:.1e}" for value in PUBLISHED[gain]]
            early, late = (f"{excess[mark]:.1e}" for mark in marks)
            table.append([f"`{gain}`", rate, early, published[0], late, published[1]])
        axes.set(xlabel="passes", ylabel="excess error", title="Lines: ours. Circles: published.")
    header = [f"{marks[0]} passes", "published, 10", f"{marks[1]} passes", "published, 200"]
    page.table("hebbian", ["gain", "first rate", *header], table)
