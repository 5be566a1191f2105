"""From a site's TOML file to `Settings`. Every mistake is found here, and given with its key."""

import glob
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, Generic

from akpca._base.notes import InputError, Note
from akpca._base.time import SECOND, Length, parse_duration
from akpca._base.words import shown
from akpca._monitor.tuning import MIN_ROWS
from akpca._persistence.files import check_writable
from akpca._persistence.kinds import EVENTS, check_replaceable
from akpca._persistence.model_file import kind_in
from akpca._pipeline.job import Job, parse_training
from akpca._pipeline.monitor_settings import parse_model, parse_severity
from akpca._pipeline.periods import Period
from akpca._pipeline.running import Running
from akpca._pipeline.sinks.recipients import expand_address, load_recipients
from akpca._pipeline.training import DEFAULT_ROWS
from akpca._service.records import check_name
from akpca._service.settings import AssetSettings, Settings
from akpca._service.settings_keys import (
    SOURCE_KEYS,
    AssetKeys,
    K,
    ModelKeys,
    ReadingKeys,
    SettingError,
    SiteKeys,
    read_keys,
    suggest,
)
from akpca._service.sources import Source
from akpca._tables import ReadOptions
from akpca._tables.options import is_none

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_ADDRESS = re.compile(r"(?:(?:\[(?P<v6>[\w:.%]+)\]|(?P<host>[\w.-]+)):)?(?P<port>[0-9]{1,5})")
_HIGHEST_PORT = 65_535
_CHOICES_OF_TRAINING = {"train", "train_period", "train_file"}
_NESTING_KEYS = "defaults", "assets", "sources"
_SECRET_KEYS = "url", "notify"  # whose own checks never quote them
_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///(?:file:)?)([^:?].*)")


def read_settings(path: Path) -> Settings:
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8.", "Save it with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is no TOML: {error}.",
            'Give each key once, as key = value. Text goes in "straight quotes", or in '
            "'single ones' if it has a backslash.",
        ) from None
    try:
        return _read_site(tree, path.absolute().parent)
    except SettingError as error:
        raise InputError(f"{path}: {error.key}: {error.note.fact}", error.note.advice) from None


def parse_listen(text: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(text.strip())
    if not match or int(match["port"]) > _HIGHEST_PORT:
        raise InputError(
            f"{shown(text)} is no address to listen on.",
            "{listen} takes HOST:PORT, as 127.0.0.1:8400; or 0.0.0.0:8400 for every network.",
        )
    return match["v6"] or match["host"] or Settings.host, int(match["port"])


class _Section(Generic[K]):
    """One table of the file. `given` has the keys that it sets, with the environment put in."""

    def __init__(self, place: str, table: Any, kind: type[K]) -> None:
        self._place = place
        if not isinstance(table, dict):
            raise SettingError(place, "It is no table.", "Put its name in [brackets], keys below.")
        self.written: dict[str, Any] = {}
        expanded = {}
        for spelling, value in table.items():
            key = spelling.replace("-", "_")
            with self.checking(spelling):
                if key in self.written:
                    raise InputError("It is given twice, with - and with _.", "Keep one.")
                expanded[key] = value if key in _NESTING_KEYS else _expand(key, value)
            self.written[key] = value
        with self.checking():
            self.keys = read_keys(expanded, kind)

    @contextmanager
    def checking(self, key: str | None = None) -> Iterator[None]:
        """With no `key`, the one at fault is the first that the error names."""
        try:
            yield
        except SettingError as error:
            raise self._mistake(error.key, error.note) from None
        except InputError as error:
            named = re.findall(r"\{(\w+)\}", error.note.advice)
            own = [each for each in named if each in self.written]
            raise self._mistake(key or next(iter(own + named), ""), error.note) from None
        except ValueError as error:
            raise self._mistake(key or "", Note(str(error))) from None
        except OSError as error:
            note = Note(
                f"{error.filename}: {error.strerror}.", "Paths start at this file's folder."
            )
            raise self._mistake(key or "", note) from None

    def _mistake(self, key: str, note: Note) -> SettingError:
        variables = _VARIABLE.findall(str(self.written.get(key, "")))
        if variables and key not in _SECRET_KEYS and hasattr(self, "keys"):
            note = note._replace(fact=f"It is not valid with the value of ${{{variables[0]}}}.")
        return SettingError(".".join(filter(None, [self._place, key])), *note)


def _expand(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_expand(key, each) for each in value]
    if isinstance(value, date):
        return value.isoformat()
    if not isinstance(value, str):
        return value
    if "${" in _VARIABLE.sub("", value):
        raise InputError("It has a ${ that names no variable.", "Write one as ${NAME}.")
    for name in _VARIABLE.findall(value):
        if name not in os.environ:
            raise InputError(
                f"${{{name}}} is not set in the environment.", "Set it before the service starts."
            )
    if key == "notify":  # expanded where it is used
        return value
    if key == "url" and not value.startswith("sqlite"):
        return expand_address(value)
    return _VARIABLE.sub(lambda match: os.environ[match[1]], value)


def _read_site(tree: dict[str, Any], folder: Path) -> Settings:
    section = _Section("", tree, SiteKeys)
    keys, fields = section.keys, dict[str, Any]()
    for key, value in ({"data": keys.data} | keys.given).items():
        with section.checking(key):
            fields |= _parse_site_key(key, value, folder)
    writes_events = "events" in fields
    if writes_events and fields["events"].parent != fields["data"]:  # which is made at the start
        with section.checking("events"):
            check_writable(fields["events"])

    defaults = {"notify": tuple(os.environ.get("AKPCA_NOTIFY", "").split())}
    if "notify" not in keys.defaults:
        with section.checking("AKPCA_NOTIFY"):
            _parse_asset_key("notify", defaults["notify"], folder)
    defaults |= _read_asset("defaults", keys.defaults, folder)
    if "state" in defaults:
        raise SettingError(
            "defaults.state", "A saved monitor is one asset's.", "Put it under [assets.NAME]."
        )
    assets = {}
    for name, table in keys.assets.items():
        place = f"assets.{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else json.dumps(name)}"
        with section.checking(place):
            check_name(name, "an asset")
        own = _read_asset(place, table, folder)
        replaced = _CHOICES_OF_TRAINING if own.keys() & _CHOICES_OF_TRAINING else set()
        inherited = {key: value for key, value in defaults.items() if key not in replaced}
        assets[name] = _set_up_asset(inherited | own, writes_events)

    sources: dict[str, Source] = {}
    for number, table in enumerate(keys.sources, 1):
        source = _read_source(f"sources[{number}]", table, folder)
        if source.name in (*sources, "http"):
            raise SettingError(
                f"sources[{number}].name",
                f"Another source is called {shown(source.name)} too.",
                "Give this one a {name} of its own.",
            )
        sources[source.name] = source
    return Settings(
        **fields,
        defaults=_set_up_asset(defaults, writes_events),
        assets=assets,
        sources=tuple(sources.values()),
    )


def _parse_site_key(key: str, value: Any, folder: Path) -> dict[str, Any]:
    """The fields of `Settings` that it sets."""
    match key:
        case "data":
            data = _locate(value, folder)
            if data.exists() and not data.is_dir():
                raise InputError(f"{data} is a file.", "Name a folder, which need not exist yet.")
            return {key: data}
        case "events":
            events = _locate(value, folder)
            check_replaceable(events, EVENTS)
            return {key: events}
        case "listen":
            return dict(zip(("host", "port"), parse_listen(value), strict=True))
        case "keep" | "keep_thinned":
            return {key: _parse_seconds(value, key)}
        case "url":
            if not re.fullmatch(r"https?://[^/@?#\s]+(/[^?#\s]*)?", value):
                raise InputError("It is no address of a page.", "Write it as https://HOST.")
            return {key: value}
    return {} if key in _NESTING_KEYS else {key: value}


def _read_asset(place: str, table: Any, folder: Path) -> dict[str, Any]:
    """Its keys, checked one by one and then together."""
    section, given = _Section(place, table, AssetKeys), {}
    for key, value in section.keys.given.items():
        with section.checking(key):
            if key == "missing" and re.fullmatch(r"-?\d+,\d+", str(section.written[key])):
                raise InputError("It may be one marker or two.", 'Write a list, as ["-999,9"].')
            given[key] = _parse_asset_key(key, value, folder)
    with section.checking():
        _set_up_asset(given, writes_events=False)
    return given


def _parse_asset_key(key: str, value: Any, folder: Path) -> Any:
    match key:
        case "train":
            n_rows, span = parse_training(value)
            if n_rows and n_rows < MIN_ROWS:
                raise InputError(f"A monitor needs {MIN_ROWS} rows.", "A few hundred are better.")
            return n_rows, span
        case "time" if is_none(value):
            raise InputError("A live row needs its time.", "Name its column, or leave {time} out.")
        case "remind" | "min_duration":
            return Length.parse(value, key)
        case "notify_from":
            return parse_severity(value)
        case "silent_after":
            return _parse_seconds(value, key)
        case "every":
            return parse_duration(value, key)
        case "train_file":
            _locate(value, folder).open("rb").close()
            return _locate(value, folder)
        case "state":
            path = _locate(value, folder)
            # By its header alone: loading a thousand monitors would delay every start.
            if (kind := kind_in(path)) != "KernelPCAMonitor":
                raise InputError(f"{path} holds a {kind}, and no monitor.", "Name another file.")
            return path
        case "train_period":
            for text in value:
                Period.parse(text, is_dated=True)
        case "running":
            Running(value, (), lambda note: None).check()
        case "notify" if value:
            load_recipients(value, lambda note: None)
        case _ if key in ModelKeys.model_fields:
            parse_model(**{key: value})
        case _ if key in ReadingKeys.model_fields:
            ReadOptions(**{key: value})
    return value


def _set_up_asset(given: dict[str, Any], writes_events: bool) -> AssetSettings:
    def choose(*keys: str) -> dict[str, Any]:
        return {key: given[key] for key in keys if key in given}

    is_chosen = given.get("train_period") or given.get("train_file")
    n_rows, span = given.get("train", (None if is_chosen else DEFAULT_ROWS, None))
    job = Job(
        ReadOptions(**choose(*ReadingKeys.model_fields)),
        parse_model(**choose(*ModelKeys.model_fields)),
        train=n_rows,
        train_span=span,
        writes_events=writes_events,
        notifies=bool(given.get("notify")),
        **choose("train_file", "train_period", "running", "min_duration", "remind", "notify_from"),
    )
    return AssetSettings(job, given.get("notify", ()), **choose("state", "silent_after"))


def _read_source(place: str, table: Any, folder: Path) -> Source:
    type_ = table.get("type") if isinstance(table, dict) else None
    if not isinstance(type_, str) or type_ not in SOURCE_KEYS:
        fact = "It is missing." if type_ is None else "There is no such type of source."
        is_http = str(type_).lower() == "http"
        remedy = "HTTP needs no source." if is_http else suggest(str(type_), list(SOURCE_KEYS))
        raise SettingError(f"{place}.type", fact, remedy)
    section = _Section(place, table, SOURCE_KEYS[type_])
    fields = section.keys.model_dump(exclude={"type"}, exclude_none=True)
    for key in fields.keys() & {"poll", "silent_after"}:
        with section.checking(key):
            fields[key] = _parse_seconds(fields[key], key)
    for key, what in {"name": "a source", "asset": "an asset"}.items():
        if key in fields:
            with section.checking(key):
                check_name(fields[key], what)
    fields.setdefault("name", _name_source(section.written))
    with section.checking():
        return _make_source(type_, fields, folder)


def _make_source(type_: str, fields: dict[str, Any], folder: Path) -> Any:
    """Each type's library is loaded only if it is needed."""
    if type_ == "mqtt":
        from akpca._service.sources.mqtt import MqttSource

        return MqttSource(**fields)
    if type_ == "sql":
        from akpca._service.sources.sql import SqlSource

        if match := _SQLITE_FILE.fullmatch(fields["url"]):
            fields["url"] = f"{match[1]}{_locate(match[2], folder)}"
        return SqlSource(**fields)
    from akpca._service.sources.files import FileSource

    fields["path"] = str(_locate(fields["path"], Path(glob.escape(str(folder)))))
    return FileSource(**fields)


def _name_source(written: dict[str, Any]) -> str:
    """By what it reads, and where. It goes by the file's own words, which leave secrets unsaid."""
    table = re.search(r"(?i)\bfrom\s+([\w.\"`\[\]]+)", str(written.get("query", "")))
    name = str(table[1] if table else written.get("topic") or written.get("path") or "a query")
    url = str(written.get("url", "")).split("://", 1)[-1]
    if "@" not in url.partition("?")[2]:  # or it cannot be told where a password ends
        place = url.partition("?")[0].rpartition("@")[2].partition(";")[0].strip("/")
        name += f" at {place}" * bool(place)
    if "asset" in written:
        name += f" for {written['asset']}"
    return _VARIABLE.sub(r"\1", name)


def _locate(path: str, folder: Path) -> Path:
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path's raises at an unknown user)


def _parse_seconds(text: str, key: str) -> float:
    return parse_duration(text, key) / SECOND
