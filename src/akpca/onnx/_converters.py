"""The estimators' inputs and outputs, as skl2onnx asks for them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from onnx import TensorProto
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import (
    Int64TensorType,
    StringTensorType,
    guess_proto_type,
    guess_tensor_type,
)

from akpca._estimators.adaptive import AdaptiveKernelPCA
from akpca._estimators.drop_in import KernelPCA
from akpca._estimators.incremental import IncrementalKernelPCA
from akpca._estimators.model import columns_of, learned_by
from akpca._estimators.outliers import KernelPCAOutlierDetector
from akpca.onnx._graph import Graph, Tensor
from akpca.onnx._models import drop_in_scores, prediction_errors, stream_scores

_TRANSFORMERS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    KernelPCA: drop_in_scores,
    AdaptiveKernelPCA: stream_scores,
    IncrementalKernelPCA: stream_scores,
}
EXPORTABLE = (*_TRANSFORMERS, KernelPCAOutlierDetector)


def register() -> None:
    for kind, scores in _TRANSFORMERS.items():
        update_registered_converter(
            kind,
            f"Akpca{kind.__name__}",
            _set_transformer_shape,
            partial(_convert_transformer, scores),
            # scikit-learn's KernelPCA takes this hint, so a call that gives it must still work.
            options={"optim": [None, "cdist"]},
        )
    update_registered_converter(
        KernelPCAOutlierDetector,
        "AkpcaKernelPCAOutlierDetector",
        _set_detector_shapes,
        _convert_detector,
        parser=_declare_detector,
        options={"score_samples": [True, False]},
    )


def _set_transformer_shape(operator: Any) -> None:
    _check(operator)
    n_components = len(operator.raw_operator.get_feature_names_out())
    operator.outputs[0].type.shape = [operator.inputs[0].get_first_dimension(), n_components]


def _convert_transformer(
    scores: Callable[[Any, Tensor], Tensor], scope: Any, operator: Any, container: Any
) -> None:
    rows = _read(Graph(scope, container), operator.inputs)
    _write(scores(operator.raw_operator, rows), operator.outputs[0])


def _declare_detector(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """The outputs are those of skl2onnx's IsolationForest."""
    operator = scope.declare_local_operator("AkpcaKernelPCAOutlierDetector", model)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("label", Int64TensorType()))
    wants_samples = scope.get_options(model, {"score_samples": False})["score_samples"]
    for name in ["scores", "score_samples"] if wants_samples else ["scores"]:
        element_type = guess_tensor_type(inputs[0].type)
        operator.outputs.append(scope.declare_local_variable(name, element_type))
    return operator.outputs


def _set_detector_shapes(operator: Any) -> None:
    _check(operator)
    for output in operator.outputs:
        output.type.shape = [operator.inputs[0].get_first_dimension(), 1]


def _convert_detector(scope: Any, operator: Any, container: Any) -> None:
    detector, rows = operator.raw_operator, _read(Graph(scope, container), operator.inputs)
    samples = prediction_errors(detector, rows).apply("Neg")
    decisions = samples.apply("Sum", -detector.offset_)  # a Sub of 1e-50 is optimized away
    is_outlier = (decisions < 0.0).apply("Or", decisions.apply("IsNaN"))
    results = is_outlier.where(-1, 1), decisions, samples
    for result, output in zip(results, operator.outputs, strict=False):
        _write(result, output)


def _read(graph: Graph, inputs: Any) -> Tensor:
    """One table of doubles, whatever the inputs' types. A frame gives an input for each column."""
    first, *others = (Tensor(graph, each.full_name).cast(TensorProto.DOUBLE) for each in inputs)
    return first.apply("Concat", *others, axis=1) if others else first


def _write(result: Tensor, output: Any) -> None:
    result.apply("Cast", to=guess_proto_type(output.type), output=output.full_name)


def _check(operator: Any) -> None:
    model = operator.raw_operator
    learned_by(model)  # refuses a model that is unfitted, or whose settings have changed
    if callable(model.kernel):
        function = getattr(model.kernel, "__name__", repr(model.kernel))
        raise ValueError(
            f"The kernel of this {type(model).__name__} is the Python function {function}, which "
            "ONNX cannot hold. Fit with a built-in kernel, or keep the model with akpca.save."
        )
    _check_inputs(model, operator.inputs)


def _check_inputs(model: Any, inputs: Any) -> None:
    name, columns = type(model).__name__, columns_of(model)
    if any(isinstance(each.type, StringTensorType) for each in inputs):
        raise ValueError(f"{name} takes numbers, but its input is text. Declare it as numbers.")
    shapes = [each.type.shape or [None, None] for each in inputs]
    is_table = all(len(shape) == 2 for shape in shapes)
    widths = [shape[-1] for shape in shapes]
    is_known = all(isinstance(width, int) for width in widths)
    if not is_table or (is_known and sum(widths) != columns.n_features):
        raise ValueError(
            f"{name} was fitted on {columns.n_features} features, but its input has the shape "
            f"{' and '.join(map(str, shapes))}. Declare it as [None, {columns.n_features}]."
        )
    given = [each.raw_name for each in inputs]
    if columns.labels and given != columns.labels and set(given) == set(columns.labels):
        raise ValueError(f"The inputs are in another order. Declare them as {columns.labels}.")
