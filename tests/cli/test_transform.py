"""`akpca transform` with a saved `KernelPCA`."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from akpca import KernelPCA, save


@pytest.mark.parametrize(
    "kernel", ["rbf", "laplacian", "poly", "linear", "cosine", "sigmoid", "precomputed"]
)
def test_the_scores_are_those_of_the_model(akpca, kernel, rng):
    rows = rng.normal(size=(30, 4))
    frame = pd.DataFrame(rows @ rows[:20].T if kernel == "precomputed" else rows).add_prefix("x")
    model = KernelPCA(2, kernel=kernel).fit(frame[:20])
    save(model, "model")
    frame.to_csv("rows.csv", index=False)
    outcome, scores = akpca("transform", "model", "rows.csv"), model.transform(frame)
    assert_allclose(outcome.table[["pc1", "pc2"]], scores, rtol=1e-5)
    assert_allclose(outcome.table["t2"], (scores**2 / scores[:20].var(axis=0)).sum(axis=1), 1e-5)
    if kernel in ("sigmoid", "precomputed"):
        assert outcome.table["spe"].isna().all()
        assert "spe is left empty" in outcome.err
    else:
        assert_allclose(outcome.table["spe"], model.reconstruction_error(frame), rtol=1e-5)
