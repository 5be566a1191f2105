"""Taking up a saved model."""

from typing import Any, TypeVar

from akpca._base.notes import InputError
from akpca._estimators.model import Model, is_adjustable

M = TypeVar("M", bound=Model)


def check_kind(model: Model, kind: type[M], file_name: object) -> M:
    if not isinstance(model, kind):
        raise InputError(
            f"{file_name} holds a {type(model).__name__}, which cannot be used for this.",
            "Name another model file.",
        )
    return model


def apply_settings(model: Model, settings: dict[str, Any], file_name: object) -> None:
    """Some settings may change after training. The others have to be as they were."""
    for name, value in settings.items():
        if is_adjustable(model, name):
            model.set_params(**{name: value})
        elif value != getattr(model, name):
            raise InputError(
                f"{file_name} was made with {name}={getattr(model, name)}, not {value}.",
                "Leave that setting out to resume, or name a new {state} to start afresh.",
            )
