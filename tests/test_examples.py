import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread, imsave

from examples.visual_tracking import overlaps

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a script as a user would, and return the first figure of each line that it prints."""

    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert imread(f"{name}.png")[..., :3].std() > 0.05
        lines = re.findall(r"^(.+): \D+([\d.]+)", capsys.readouterr().out, re.M)
        return {label: float(figure) for label, figure in lines}

    return run


def test_adaptive_features_keep_a_classifier_accurate(run):
    accuracy = run("drifting_classifier")
    assert accuracy["adaptive"] > 0.9 > 0.8 > accuracy["frozen"] > accuracy["raw"]


def test_stable_scores_keep_a_classifier_that_is_trained_once(run):
    accuracy = run("stable_features")
    assert accuracy["stable"] > 0.92 > 0.85 > accuracy["frozen"] > accuracy["principal"]


def test_drift_in_embeddings_is_found_and_explained(run):
    found = run("embedding_drift")
    assert 800 < found["first alarm"] < 1100
    assert found["sevens"] >= 9


def test_kernel_pca_denoises_digits_better_than_linear_pca(run):
    error = run("denoise_images")
    assert error["kernel PCA"] < error["linear PCA"] < error["noisy"]


def test_only_the_adaptive_tracker_holds_a_changing_object(run):
    overlap = run("visual_tracking")
    assert overlap["adaptive"] > 0.9 > 0.8 > overlap["frozen"]


def test_both_trackers_follow_the_pedestrian(run, data_folder):
    overlap = run("visual_tracking", data_folder / "crossing")
    assert min(overlap["adaptive"], overlap["frozen"]) > 0.5  # the benchmark's mark of success


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        (None, "No such file"),
        ("1,1,4,4\n", "Found 2 frames"),
        ("1 1 4 4\nNaN 1 4 4\n", "missing or empty"),
    ],
)
def test_a_bad_video_folder_is_refused(run, boxes, cause, tmp_path, capsys):
    (tmp_path / "img").mkdir()
    for name in "1.jpg", "2.jpg":
        imsave(tmp_path / "img" / name, np.eye(8))
    if boxes:
        (tmp_path / "groundtruth_rect.txt").write_text(boxes)
    with pytest.raises(SystemExit):
        run("visual_tracking", tmp_path)
    assert re.search(f"{cause}.*must hold", capsys.readouterr().err)


def test_overlap_is_intersection_over_union():
    others = np.array([[0, 0, 2, 2], [1, 0, 2, 2], [0, 0, 1, 1], [3, 3, 2, 2]])
    np.testing.assert_allclose(overlaps(others[:1], others), [1, 1 / 3, 1 / 4, 0])
