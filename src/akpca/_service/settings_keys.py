"""The keys of a site's settings file, their types, and what to say of a key that is none."""

from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from akpca._base.notes import InputError, Note
from akpca._base.words import split_items


class SettingError(InputError):
    """A mistake whose key is known."""

    def __init__(self, key: str, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.key = key


def _refuse_switch(value: Any) -> Any:
    return str(value) if isinstance(value, bool) else value  # or it would pass for 0 or 1


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _split_text(value: Any) -> Any:
    return split_items(value.splitlines()) if isinstance(value, str) else _as_list(value)


Count = Annotated[int, BeforeValidator(_refuse_switch)]
Number = Annotated[float, BeforeValidator(_refuse_switch)]
Text = Annotated[str, Field(min_length=1)]
Items = Annotated[tuple[str, ...], BeforeValidator(_split_text)]
Addresses = Annotated[tuple[str, ...], BeforeValidator(_as_list)]  # Apprise splits them itself


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class SiteKeys(Keys):
    data: Text = "akpca-data"
    listen: Text | None = None
    name: Text | None = None
    url: Text | None = None
    keep: Text | None = None
    keep_thinned: Text | None = None
    jobs: Annotated[Count, Field(ge=1)] | None = None
    events: Text | None = None
    defaults: dict[str, Any] = {}
    assets: dict[str, Any] = {}
    sources: list[Any] = []


class ModelKeys(Keys):
    inputs: Items | None = None
    cycles: Items | None = None
    settle: Text | None = None
    dead_after: Text | None = None
    false_alarm_rate: Number | None = None
    rebaseline_after: Count | None = None
    learn: bool | None = None
    components: Number | None = None
    window: Count | None = None
    lags: Count | None = None
    kernel: Text | None = None
    gamma: Number | None = None


class ReadingKeys(Keys):
    columns: Items = ()
    ignore: Items = ()
    missing: Items = ()
    separator: Text | None = None
    decimal: Text | None = None
    encoding: Text | None = None
    header: bool | None = None
    sheet: Text | None = None
    time: Items = ()
    time_format: Text | None = None
    timezone: Text | None = None
    long: Items = ()
    every: Text | None = None
    angles: Items = ()
    strict: bool = False


class AssetKeys(ModelKeys, ReadingKeys):
    train: Text | None = None
    train_period: Items = ()
    train_file: Text | None = None
    running: str | None = None
    state: Text | None = None
    notify: Addresses = ()
    notify_from: Text | None = None
    remind: Text | None = None
    min_duration: Text | None = None
    silent_after: Text | None = None


class SourceKeys(Keys):
    type: Text
    name: Text | None = None
    by: Text | None = None
    asset: Text | None = None
    silent_after: Text | None = None


class MqttKeys(SourceKeys):
    url: Text
    topic: Text
    client_id: Text | None = None


class SqlKeys(SourceKeys):
    url: Text
    query: Text
    poll: Text = "10s"
    since: Text | None = None


class FileKeys(SourceKeys):
    path: Text
    poll: Text = "10s"


SOURCE_KEYS: dict[str, type[SourceKeys]] = {"mqtt": MqttKeys, "sql": SqlKeys, "files": FileKeys}
# The flags of `akpca monitor` that have no meaning here, each with what takes its place.
NOT_LIVE = {
    "output": "Export rows from the page.",
    "report": "The page takes the report's place.",
    "summary": "The page and /api/assets show what became of the rows.",
    "truth": "Backtest with akpca monitor, and give its result as {state}.",
    "fail_on_alarm": "To be told of an alarm, set {notify}.",
    "metrics_port": "The metrics are at /metrics, where the service listens.",
    "scheduler": "To use several machines, run a service on each.",
}
_HOMES: dict[str, list[type[Keys]]] = {
    "at the top of the file, above the first line in [brackets]": [SiteKeys],
    "under [defaults] or [assets.NAME]": [AssetKeys],
    "under the [[sources]] of a type that has it": list(SOURCE_KEYS.values()),
}
# By the start of pydantic's name for the mistake. Its own words may quote a secret.
_REMEDIES = {
    "int": Note("It is no whole number.", "Write one, such as 10."),
    "float": Note("It is no number.", "Write one, such as 0.01."),
    "bool": Note("It is neither true nor false.", "Write one of those."),
    "string_too_short": Note("It is empty.", "Give it a value, or leave it out."),
    "string": Note("It is no text.", 'Write one value, in "quotes".'),
    "greater_than": Note("It is too small.", "Write 1 or more."),
    "list": Note("It is no list of tables.", "Begin each source with the line [[sources]]."),
    "dict": Note("It is no table.", "Put its name in [single brackets], and its keys below."),
    "missing": Note("It is missing.", "Add it."),
}

K = TypeVar("K", bound=Keys)


def read_keys(table: dict[str, Any], kind: type[K]) -> K:
    for key, value in table.items():
        if key not in kind.model_fields:
            raise SettingError(key, *_explain_unknown(key, value, kind))
    try:
        return kind.model_validate(table)
    except ValidationError as errors:
        error = errors.errors()[0]
        notes = (note for start, note in _REMEDIES.items() if error["type"].startswith(start))
        raise SettingError(str(error["loc"][0]), *next(notes, (error["msg"], ""))) from None


def suggest(word: str, known: list[str]) -> str:
    close = get_close_matches(word.lower(), known, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from {', '.join(sorted(known))}."


def _explain_unknown(key: str, value: Any, kind: type[Keys]) -> Note:
    if key in NOT_LIVE:
        return Note("It makes no sense in a live service.", f"Leave it out. {NOT_LIVE[key]}")
    for home, kinds in _HOMES.items():
        if any(key in each.model_fields for each in kinds):
            is_misspelt = get_close_matches(key, kind.model_fields, cutoff=0.9)
            if not is_misspelt:
                return Note("It does not belong here.", f"Put it {home}.")
    if kind is AssetKeys and isinstance(value, dict):
        return Note("It is a table.", 'Put a name with a dot in quotes: [assets."pump.1"]')
    return Note("There is no such key.", suggest(key, list(kind.model_fields)))
