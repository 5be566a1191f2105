"""Taking up a saved model."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

from akpca._base.notes import InputError, Note
from akpca._estimators.model import Model, is_adjustable
from akpca._monitor import feed
from akpca._monitor.monitor import KernelPCAMonitor
from akpca._persistence.model_file import from_bytes
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.notices import Voice
from akpca._pipeline.stores import Store
from akpca._pipeline.stores.state_file import open_state_file
from akpca._pipeline.stores.state_folder import open_state_folder

M = TypeVar("M", bound=Model)


def check_kind(model: Model, kind: type[M], file_name: object) -> M:
    if not isinstance(model, kind):
        raise InputError(
            f"{file_name} holds a {type(model).__name__}, which cannot be used for this.",
            "Name another model file.",
        )
    return model


def open_saved(state: Path, *, is_fleet: bool) -> AbstractContextManager[Store]:
    """Lock a state that has to be there already."""
    state.stat()  # or the lock would make a folder for a mistyped name
    return open_state_folder(state) if is_fleet else open_state_file(state)


def read_monitor(store: Store, asset: str | None) -> tuple[str, KernelPCAMonitor]:
    """With its file's name."""
    file_name, content = store.read(asset)
    if content is None:
        raise InputError(f"There is no {file_name}.", "Check the name of the {asset}.")
    return file_name, check_kind(from_bytes(content, file_name), KernelPCAMonitor, file_name)


def apply_settings(model: Model, settings: dict[str, Any], file_name: object) -> None:
    """Some settings may change after training. The others have to be as they were."""
    for name, value in settings.items():
        if is_adjustable(model, name):
            model.set_params(**{name: value})
        elif _comparable(value) != _comparable(getattr(model, name)):
            raise InputError(
                f"{file_name} was made with {name}={getattr(model, name)}, not {value}.",
                "Leave that setting out to resume, or name a new {state} to start afresh.",
            )


def choose_running(
    checkpoint: Checkpoint, given: str | None, voice: Voice, *, is_resumed: bool
) -> None:
    if given is None or (given or None) == checkpoint.running:
        return
    if is_resumed:
        now, before = (
            f"where {each}" if each else "always" for each in (given, checkpoint.running)
        )
        fact = f"From now on the machine counts as running {now}, and no longer {before}."
        voice.warn(Note(fact, "Later runs keep this {running}."))
    checkpoint.running = given or None


def input_names(monitor: KernelPCAMonitor) -> tuple[str, ...]:
    """A monitor from Python may know its inputs by their positions."""
    return tuple(
        each if isinstance(each, str) else feed.schema_of(monitor).names[each]
        for each in monitor.inputs or ()
    )


def _comparable(setting: Any) -> Any:
    """A list of names means the same in any order and letter case, and an empty one is None."""
    if isinstance(setting, list | tuple):
        return {str(each).casefold() for each in setting} or None
    return setting
