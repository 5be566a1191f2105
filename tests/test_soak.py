import numpy as np
import pytest

from akpca import AdaptiveKernelPCA
from benchmarks import soak
from tests.slow import slow


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.parametrize("n_rows", [12_500, *slow(25_000)])
def test_a_short_soak(kernel, n_rows):
    model = AdaptiveKernelPCA(window=150, kernel=kernel)
    findings = soak.soak(model, soak.spells(n_rows, longest=500, seed=0))
    assert set(findings.checks) == set(soak.HAZARDS)
    assert findings.n_not_finite == 0
    assert max(findings.sizes) < 100_000
    deficits = [true for checks in findings.checks.values() for true, _ in checks]
    assert np.mean(deficits) < model.tol
    assert findings.understatement(model.tol) < soak.MOST_UNDERSTATED
