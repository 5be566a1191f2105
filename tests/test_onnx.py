import runpy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from sklearn import decomposition
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR, LinearSVC

import akpca.onnx
from akpca import (
    AdaptiveKernelPCA,
    IncrementalKernelPCA,
    KernelPCA,
    KernelPCAMonitor,
    KernelPCAOutlierDetector,
)
from akpca._estimators.model import learned_by, set_learned
from akpca.baselines import BatchKernelPCA
from akpca.onnx import to_onnx
from tests.reference import NaiveKernelPCA, same_signs

KERNELS = ["rbf", "laplacian", "poly", "linear", "cosine"]
STREAMING = [AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCAOutlierDetector]
MODELS = [KernelPCA, *STREAMING]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of narrow kernels


@pytest.fixture
def X(rng):
    return rng.normal(size=(90, 4))


def start(graph):
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def run(graph, rows):
    return start(graph).run(None, {"X": rows})


def run_on_columns(graph, frame):
    return start(graph).run(None, {name: frame[[name]].to_numpy() for name in frame})


def assert_close(found, expected, tolerance=1e-10):
    assert found.shape == expected.shape
    assert np.isfinite(expected).all()
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0))


def assert_agrees(model, rows, graph=None, tolerance=1e-10):
    found = run(graph or to_onnx(model), rows)
    if hasattr(model, "transform"):
        assert_close(found[0], model.transform(rows), tolerance)
    else:
        assert_close(found[1], model.decision_function(rows)[:, None], tolerance)
        assert_array_equal(found[0], model.predict(rows)[:, None])


# Numbers


@pytest.mark.parametrize("kernel", KERNELS)
def test_scores_are_those_of_the_textbook(kernel, X):
    model = AdaptiveKernelPCA(3, kernel=kernel, gamma=0.2).fit(X[:60])
    expected = NaiveKernelPCA(X[:60], 3, kernel=kernel, gamma=0.2).transform(X)
    assert_close(same_signs(run(to_onnx(model), X)[0], expected), expected, 1e-4)


PLACES = {
    "near the origin": lambda X: X,
    "at 1e6": lambda X: X + 1e6,
    "at 1e12": lambda X: X + 1e12,
    "in clusters far apart": lambda X: X + 1e7 * (np.arange(len(X)) % 3)[:, None],
    "tiny, in one column": lambda X: (X[:, :1] + 1) * 1e-50,
}


@pytest.mark.each_value
@pytest.mark.parametrize("kind", STREAMING)
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_any_kernel_agrees_anywhere(kind, kernel, place, standardize, X):
    rows = PLACES[place](X)
    model = kind(n_components=2, kernel=kernel, gamma=0.3, standardize=standardize).fit(rows[:60])
    assert_agrees(model, rows[60:], tolerance=1e-8)


@pytest.mark.each_value
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_drop_in_agrees_anywhere(kernel, place, X):
    rows = PLACES[place](X)
    assert_agrees(KernelPCA(3, kernel=kernel).fit(rows[:60]), rows, tolerance=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_detector_agrees_at_an_offset(kernel, X):
    detector = KernelPCAOutlierDetector(n_components=2, kernel=kernel, standardize=False)
    assert_agrees(detector.fit(X[:60] + 1e6), X[60:] + 1e6)


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "poly"},
        {"kernel": "poly", "coef0": -0.5, "gamma": 1},
        {"kernel": "poly", "degree": 2.5, "coef0": 9},
        {"kernel": "sigmoid", "gamma": 0.05},
        {"kernel": "cosine"},
        {"kernel": "rbf", "gamma": 0},
        {"kernel": "linear", "gamma": 0},
    ],
    ids=str,
)
def test_the_drop_in_agrees_with_scikit_learn(settings, X):
    graph = to_onnx(KernelPCA(3, **settings).fit(X[:60]))
    expected = decomposition.KernelPCA(3, **settings).fit(X[:60]).transform(X)
    assert_close(run(graph, X)[0], expected)


def test_a_precomputed_kernel_takes_kernel_values(X):
    model = KernelPCA(3, kernel="precomputed").fit(rbf_kernel(X[:60]))
    assert_agrees(model, rbf_kernel(X, X[:60]))


@pytest.mark.parametrize("kernel", ["poly", "cosine"])
def test_the_drop_in_agrees_after_our_own_solver(kernel, rng):
    rows = rng.normal(size=(950, 12)) + 1e6
    model = KernelPCA(10, kernel=kernel).fit(rows)
    assert learned_by(model).kernel is not None
    assert_agrees(model, rows[:20], tolerance=1e-8)


@pytest.mark.parametrize("kind", [AdaptiveKernelPCA, IncrementalKernelPCA])
def test_stable_coordinates_are_exported(kind, rng):
    rows = rng.normal(size=(260, 4))
    model = kind(3, 40, coordinates="stable", gamma=0.1).fit(rows[:40]).partial_fit(rows[40:])
    assert not np.allclose(model.transform(rows), model.subspace_.project(rows).scores, atol=0.01)
    assert_agrees(model, rows)


def test_a_very_wide_kernel_keeps_its_digits(X):
    assert_agrees(AdaptiveKernelPCA(3, gamma=1e-14).fit(X), X)


@pytest.mark.parametrize("kind", MODELS)
def test_float32_rows_are_scored_in_doubles(kind, X):
    rows = (X + 1e4).astype(np.float32)
    model = kind(n_components=3, kernel="rbf").fit(rows[:60])
    graph = to_onnx(model, rows)
    assert run(graph, rows)[-1].dtype == np.float32
    assert_agrees(model, rows[60:], graph, tolerance=2e-7)
    assert_agrees(model, rows[60:].astype(np.float64))


def test_integer_input_gives_floats(X):
    rows = (X * 10).astype(np.int64)
    model = IncrementalKernelPCA(3).fit(rows)
    assert_agrees(model, rows, skl2onnx.to_onnx(model, rows), tolerance=2e-7)


@pytest.mark.each_value
@pytest.mark.parametrize("kind", [KernelPCA, IncrementalKernelPCA, KernelPCAOutlierDetector])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "cosine"])
def test_a_sparse_model_stays_sparse(kind, kernel, rng):
    shares = np.linspace(0, 0.1, 60)[:, None] ** 2  # from empty rows to fuller ones
    rows = rng.normal(size=(60, 4000)) * (rng.random((60, 4000)) < shares)
    rows[1:, 0] = 100 + rng.normal(size=59)
    model = kind(n_components=3, kernel=kernel).fit(csr_array(rows[::2]))
    graph = to_onnx(model)
    assert_agrees(model, rows[1::2], graph, tolerance=1e-8)
    assert graph.ByteSize() < rows[::2].nbytes / 3


@pytest.mark.parametrize("kind", MODELS)
def test_zero_vectors_under_the_cosine_kernel(kind, X):
    X[::7] = 0
    X[1::7] *= 1e-20
    assert_agrees(kind(n_components=2, kernel="cosine").fit(X[:60]), X[60:])


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("n_distinct", [1, 2])
def test_fewer_components_than_asked_for(kind, n_distinct, X):
    model = kind(n_components=3, kernel="rbf").fit(np.tile(X[:n_distinct], (10, 1)))
    assert_agrees(model, X[2:])


def test_a_model_without_components_gives_no_columns(X):
    assert_agrees(KernelPCA().fit(np.ones((5, 4))), X)


@pytest.mark.parametrize("kind", STREAMING)
def test_a_model_in_its_warm_up_and_its_saved_copy(kind, X, tmp_path):
    model = kind(n_components=3).partial_fit(X[:1])
    for end in 1, 30:
        model.partial_fit(X[1:end])
        akpca.save(model, tmp_path / "model.npz")
        assert_agrees(model, X[60:], to_onnx(akpca.load(tmp_path / "model.npz")))


@pytest.mark.parametrize("kind", [AdaptiveKernelPCA, KernelPCAOutlierDetector])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_bad_row_gives_nan_and_spoils_no_other(kind, kernel, X):
    session = start(to_onnx(kind(n_components=2, kernel=kernel).fit(X)))
    rows, bad = X.copy(), [np.nan, np.inf, -np.inf, 1e200, 1e120]
    if kernel in ("poly", "linear"):
        bad.append(1e80)  # its kernel values overflow
    rows[: len(bad), 1] = bad
    *labels, scores = session.run(None, {"X": rows})
    assert np.isnan(scores[: len(bad)]).all()
    assert all((label[: len(bad)] == -1).all() for label in labels)
    assert_close(scores[len(bad) :], session.run(None, {"X": X})[-1][len(bad) :])


def test_infinity_does_not_saturate_the_sigmoid(X):
    graph = to_onnx(KernelPCA(2, kernel="sigmoid").fit(X))
    assert np.isnan(run(graph, np.array([[np.inf, 0, 0, 0]]))[0]).all()


def test_any_batch_size_gives_the_same_rows(rng):
    rows = rng.normal(size=(150, 100))
    model = AdaptiveKernelPCA(3, kernel="laplacian").fit(rows[:100])  # 26 rows to a tile
    session, expected = start(to_onnx(model)), model.transform(rows)
    for n_rows in 0, 1, 2, 25, 26, 27, 53, 150:
        assert_close(session.run(None, {"X": rows[:n_rows]})[0], expected[:n_rows])


def test_memory_does_not_grow_with_rows_times_support(rng, tmp_path):
    model = AdaptiveKernelPCA(2, kernel="laplacian", window=500).fit(rng.normal(size=(500, 2)))
    onnx.save(to_onnx(model), tmp_path / "model.onnx")
    code = (
        "import sys, numpy, onnxruntime, psutil;"
        "session = onnxruntime.InferenceSession(sys.argv[1]);"
        "before = psutil.Process().memory_info().rss;"
        "session.run(None, {'X': numpy.ones((30_000, 2))});"
        "print(psutil.Process().memory_info().rss - before)"  # the session keeps what it has used
    )
    growth = int(subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.onnx"]))
    assert growth < 30_000 * 500 * 8 / 3


# Pipelines


@pytest.mark.parametrize("opset", [11, 12, 13, 18, None])
def test_usual_opsets(opset, X):
    model = make_pipeline(
        KernelPCA(3, kernel="rbf"), AdaptiveKernelPCA(3, kernel="poly"), KernelPCAOutlierDetector()
    ).fit(X[:60])
    assert_agrees(model, X[60:], to_onnx(model, target_opset=opset), tolerance=1e-8)
    graph = skl2onnx.convert_sklearn(
        model, initial_types=[("X", DoubleTensorType([None, None]))], target_opset=opset
    )
    assert_agrees(model, X[60:], graph, tolerance=1e-8)


def test_changing_the_import_keeps_a_conversion_working(X):
    y, rows, results = X[:, 0] * X[:, 1] > 0, X.astype(np.float32), []
    for kind in decomposition.KernelPCA, KernelPCA:
        steps = StandardScaler(), kind(4, kernel="rbf"), LogisticRegression()
        graph = skl2onnx.convert_sklearn(
            make_pipeline(*steps).fit(X, y.astype(int)),
            initial_types=[("X", FloatTensorType([None, 4]))],
            options={kind: {"optim": "cdist"}, LogisticRegression: {"zipmap": False}},
        )
        results.append([[each.name for each in graph.graph.output], *run(graph, rows)])
    theirs, ours = results
    assert ours[0] == theirs[0]
    assert_array_equal(ours[1], theirs[1])
    assert_close(ours[2], theirs[2], 1e-5)


def test_several_models_side_by_side(X):
    union = make_union(KernelPCA(2), AdaptiveKernelPCA(2), AdaptiveKernelPCA(2))
    columns = make_column_transformer(
        (union, [0, 1]), (IncrementalKernelPCA(2), [2]), remainder=StandardScaler()
    )
    assert_agrees(columns.fit(X + 1e6), X + 1e6)


@pytest.mark.parametrize(
    "last",
    [
        LogisticRegression(),
        LinearSVC(),
        RidgeClassifier(),
        RandomForestRegressor(3, random_state=0),
        make_pipeline(StandardScaler(), SVR()),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_predictor_can_follow_float64_input(last, X):
    rows = X + 1e8  # as float32, all would be alike
    model = make_pipeline(KernelPCA(4, kernel="rbf"), last).fit(rows, np.arange(len(X)) % 3)
    assert_close(run(to_onnx(model), rows)[0].ravel(), model.predict(rows), 1e-5)
    assert model[-1] is last


def test_a_search_exports_its_best_model(X):
    search = GridSearchCV(KernelPCA(2, kernel="rbf"), {"gamma": [0.1, 1]}, cv=2).fit(X)
    assert_agrees(search, X)


def test_a_frame_with_text_gives_an_input_for_each_column(X):
    frame = pd.DataFrame(X + 1e6, columns=list("abcd")).assign(shift=["day", "night"] * 45)
    columns = make_column_transformer(
        (AdaptiveKernelPCA(2), ["c", "a"]), (OneHotEncoder(), ["shift"]), remainder="passthrough"
    )
    model = make_pipeline(columns, IncrementalKernelPCA(3)).fit(frame)
    assert_close(run_on_columns(to_onnx(model, frame), frame)[0], model.transform(frame))


def test_columns_must_come_in_the_fitted_order(X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = AdaptiveKernelPCA(2).fit(frame)
    assert_close(run_on_columns(skl2onnx.to_onnx(model, frame), frame)[0], model.transform(frame))
    assert_close(run(to_onnx(model, frame), X)[0], model.transform(frame))
    with pytest.raises(ValueError, match="another order"):
        skl2onnx.to_onnx(model, frame[list("bacd")])


def test_a_pipeline_of_texts_takes_texts():
    model = make_pipeline(TfidfVectorizer(), KernelPCA(2)).fit(["a cat", "one dog", "cat and dog"])
    (given,) = to_onnx(model).graph.input
    assert given.type.tensor_type.elem_type == onnx.TensorProto.STRING


def test_score_samples_is_an_option_as_for_an_isolation_forest(X):
    detector = KernelPCAOutlierDetector().fit(X)
    graph = skl2onnx.to_onnx(detector, X, options={"score_samples": True})
    assert [each.name for each in graph.graph.output] == ["label", "scores", "score_samples"]
    assert_close(run(graph, X)[2], detector.score_samples(X)[:, None])


# Refusals


@pytest.mark.parametrize("kind", MODELS)
def test_an_unfitted_or_changed_model_is_refused(kind, X):
    with pytest.raises(NotFittedError):
        to_onnx(kind())
    with pytest.raises(NotFittedError):
        skl2onnx.to_onnx(kind(), X)
    with pytest.raises(ValueError, match="gamma was changed"):
        to_onnx(kind().fit(X).set_params(gamma=7))


@pytest.mark.parametrize(
    "model", [KernelPCA(2, kernel=np.dot), AdaptiveKernelPCA(2, kernel=rbf_kernel)]
)
def test_a_function_as_kernel_is_refused_by_name(model, X):
    with pytest.raises(ValueError, match=f"function {model.kernel.__name__}.*built-in kernel"):
        to_onnx(model.fit(X[:10]))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (KernelPCAMonitor(), "KernelPCAMonitor"),
        (make_pipeline(KernelPCA(), BatchKernelPCA()), "BatchKernelPCA"),
        ("model.npz", "str"),
    ],
)
def test_other_models_are_refused_by_name(model, name):
    with pytest.raises(TypeError, match=f"cannot export a {name}"):
        to_onnx(model)


def test_wrong_inputs_and_settings_are_refused(X):
    model = AdaptiveKernelPCA(2).fit(X)
    with pytest.raises(ValueError, match=r"4 features.*\[None, 3\]"):
        skl2onnx.to_onnx(model, X[:, :3])
    with pytest.raises(ValueError, match="takes numbers"):
        skl2onnx.to_onnx(model, initial_types=[("X", StringTensorType([None, 4]))])
    with pytest.raises(ValueError, match="float64 or float32, not float16"):
        to_onnx(model, dtype=np.float16)
    with pytest.raises(ValueError, match="at least 11"):
        to_onnx(model, target_opset=10)


def test_a_model_past_two_gigabytes_is_refused_before_it_is_copied(X):
    model = KernelPCA(2, kernel="rbf").fit(X)
    too_many_to_copy = np.broadcast_to(X[0], (2**35, 4))
    set_learned(model, replace(learned_by(model), rows=too_many_to_copy))
    with pytest.raises(ValueError, match=r"1024\.0 GiB.*IncrementalKernelPCA"):
        to_onnx(model)


def test_the_size_limit_counts_all_steps(rng, monkeypatch):
    rows = rng.normal(size=(50, 200))
    union = make_union(KernelPCA(2), KernelPCA(3)).fit(rows)
    monkeypatch.setattr("akpca.onnx._graph.MAX_ONNX_BYTES", 1.5 * rows.nbytes)
    assert_agrees(union["kernelpca-2"], rows)
    with pytest.raises(ValueError, match="less than 2 GiB"):
        to_onnx(union)


def test_without_skl2onnx_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    with pytest.raises(ImportError, match=r"extra \[onnx\]"):
        runpy.run_path(akpca.onnx.__file__)


def test_importing_akpca_loads_no_onnx():
    code = "import sys, akpca; print([name for name in sys.modules if 'onnx' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
