"""An export that needs no declaration of the model's inputs."""

from typing import Any

import narwhals as nw
import numpy as np
import skl2onnx
from numpy.typing import DTypeLike
from onnx import ModelProto
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from skl2onnx.sklapi import CastTransformer
from sklearn.base import BaseEstimator, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.validation import check_is_fitted

from akpca._estimators.frames import frame_of
from akpca._estimators.inputs import is_single
from akpca._estimators.model import Model
from akpca.onnx._converters import EXPORTABLE

_TENSOR_TYPES = {"float32": FloatTensorType, "float64": DoubleTensorType}
_FLOAT32_OPERATORS = ("TreeEnsemble", "SVM")  # their names begin so; they compute in float32


def to_onnx(
    model: Any,
    X: Any = None,
    *,
    dtype: DTypeLike | None = None,
    target_opset: int | dict[str, int] | None = None,
) -> ModelProto:
    """Convert a fitted model, or a pipeline that holds one, as it is now.

    The graph takes a table named "X", of shape (n_rows, n_features). A pipeline with a
    `ColumnTransformer` that was fitted on a frame takes each column, of shape (n_rows, 1), by name.
    A transformer gives its scores. The outlier detector gives "label" and "scores", each of shape
    (n_rows, 1), which are `predict` and `decision_function`. A classifier gives "label" and
    "probabilities". For other names or options, call `skl2onnx.to_onnx`.

    Parameters
    ----------
    model : KernelPCA, AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCAOutlierDetector or Pipeline
    X : array-like of shape (n_rows, n_features), optional
        Sample rows. Only their types are read: whether they are float32, and which are text.
    dtype : {"float64", "float32"}, optional
        Of the graph's input. It is float64 unless `X` is float32. Our steps compute in float64
        either way. A last step that ONNX has only in float32, such as a forest, is given float32.
    target_opset : int or dict, optional
        The version of ONNX's operators, as in skl2onnx; at least 11.

    Returns
    -------
    graph : onnx.ModelProto
        Its `SerializeToString()` is the content of a `.onnx` file.

    Examples
    --------
    >>> import akpca.onnx
    >>> from sklearn.datasets import load_iris
    >>> detector = akpca.KernelPCAOutlierDetector().fit(load_iris().data)
    >>> [output.name for output in akpca.onnx.to_onnx(detector).graph.output]
    ['label', 'scores']
    """
    model = getattr(model, "best_estimator_", model)
    _check_kinds(model)
    check_is_fitted(model)
    numbers = _tensor_type(X, dtype)
    inputs, last = _declare_inputs(model, X, numbers), _last_step(model)
    options = _classifier_options(last) if is_classifier(last) else None
    if numbers is DoubleTensorType and last is not model and _needs_float32(last):
        model = _with_float32_last_step(model)
    return skl2onnx.to_onnx(model, initial_types=inputs, target_opset=target_opset, options=options)


def _tensor_type(X: Any, dtype: DTypeLike | None) -> Any:
    if dtype is None:
        dtype = "float32" if is_single(X) else "float64"
    name = np.dtype(dtype).name
    if name not in _TENSOR_TYPES:
        raise ValueError(f"dtype must be float64 or float32, not {name}.")
    return _TENSOR_TYPES[name]


def _declare_inputs(model: Any, X: Any, numbers: Any) -> list[tuple[str, Any]]:
    if _has_step(model, ColumnTransformer) and hasattr(model, "feature_names_in_"):
        texts = _text_columns(X)
        return [
            (name, (StringTensorType if name in texts else numbers)([None, 1]))
            for name in model.feature_names_in_
        ]
    n_features = getattr(model, "n_features_in_", None)
    if n_features is None and _has_step(model, CountVectorizer):
        return [("X", StringTensorType([None, 1]))]
    return [("X", numbers([None, n_features]))]


def _has_step(model: Any, kind: type) -> bool:
    return any(isinstance(step, kind) for step in _steps(model))


def _last_step(model: Any) -> Any:
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def _classifier_options(classifier: Any) -> dict[int, dict[str, bool]]:
    """By default skl2onnx turns probabilities into dicts, which cannot hold doubles.

    It refuses that option for a LinearSVC, but sets it itself in a pipeline unless given an entry.
    """
    return {id(classifier): {} if type(classifier) is LinearSVC else {"zipmap": False}}


def _needs_float32(step: Any) -> bool:
    """Whether it is a predictor of another library that cannot be converted for doubles."""
    if isinstance(step, Model) or not hasattr(step, "predict"):
        return False
    inputs = [("X", DoubleTensorType([None, step.n_features_in_]))]
    try:
        nodes = skl2onnx.to_onnx(step, initial_types=inputs).graph.node
    except RuntimeError:  # if doubles are not the cause, the conversion itself raises it again
        return True
    return any(node.op_type.startswith(_FLOAT32_OPERATORS) for node in nodes)


def _with_float32_last_step(pipeline: Pipeline) -> Pipeline:
    *others, (name, last) = pipeline.steps
    if isinstance(last, Pipeline):
        return Pipeline([*others, (name, _with_float32_last_step(last))])
    return Pipeline([*others, ("to_float32", CastTransformer(dtype=np.float32)), (name, last)])


def _steps(model: Any) -> list[Any]:
    """The model and its parameters at any depth, among which are all its estimators."""
    return [model, *model.get_params().values()] if isinstance(model, BaseEstimator) else [model]


def _check_kinds(model: Any) -> None:
    ours = [step for step in _steps(model) if isinstance(step, Model)]
    for step in ours or [model]:
        if type(step) not in EXPORTABLE:
            raise TypeError(
                f"akpca.onnx cannot export a {type(step).__name__}. It takes a fitted "
                f"{', '.join(kind.__name__ for kind in EXPORTABLE)}, or a pipeline with one. "
                "Keep akpca's other models with akpca.save."
            )


def _text_columns(X: Any) -> set[str]:
    frame = frame_of(X)
    types = {} if frame is None else frame.schema
    return {name for name, kind in types.items() if kind in (nw.String, nw.Categorical, nw.Enum)}
