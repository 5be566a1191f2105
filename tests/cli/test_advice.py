"""A warning about a narrow kernel names the command's flags."""

import pandas as pd
import pytest


@pytest.mark.parametrize("command", ["fit", "track", "outliers"])
@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--gamma", "0.1", "--no-standardize"], "unit variance with --standardize."),
        (["--gamma", "50"], "Lower --gamma to about 0."),
    ],
)
def test_a_narrow_kernel(akpca, rng, command, flags, remedy):
    pd.DataFrame(1000 * rng.normal(size=(320, 6)), columns=list("abcdef")).to_csv(
        "in.csv", index=False
    )
    outcome = akpca(command, "in.csv", "-o", "out", *flags)
    assert outcome.code == 0
    assert remedy in outcome.err
    assert "median" not in outcome.err
