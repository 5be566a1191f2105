import inspect
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from akpca import AdaptiveKernelPCA, KernelPCAMonitor, save
from akpca._base.notes import InputError
from akpca._base.time import DAY, MINUTE, Length
from akpca._cli import monitor
from akpca._pipeline.job import Job
from akpca._service.settings_file import parse_listen, read_settings
from akpca._service.settings_keys import NOT_LIVE, AssetKeys, SiteKeys, SourceKeys
from akpca._tables import ReadOptions

SECRET = "hunter2/@#?"
MQTT = '[[sources]]\ntype = "mqtt"\nurl = "mqtt://broker"\ntopic = "plant/{asset}"\n'
SQL = '[[sources]]\ntype = "sql"\nquery = "select * from readings where time >= :since"\n'
FILES = '[[sources]]\ntype = "files"\npath = "exports/{asset}/*.csv"\n'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "site [1]").mkdir()
    return tmp_path / "site [1]"


@pytest.fixture
def read(folder, monkeypatch):
    monkeypatch.delenv("AKPCA_NOTIFY", raising=False)
    monkeypatch.setenv("SECRET", SECRET)

    def read_text(text, encoding="utf-8"):
        (folder / "site.toml").write_text(text, encoding=encoding)
        return read_settings(folder / "site.toml")

    return read_text


def test_an_empty_file_is_a_site_for_http(read, folder):
    settings = read("")
    assert (settings.host, settings.port) == ("127.0.0.1", 8400)
    assert settings.data == folder / "akpca-data"
    assert settings.of("any").job == Job(train=500)
    assert not settings.data.exists()


def test_an_asset_adds_to_the_defaults(read, folder):
    save(KernelPCAMonitor().fit(np.random.default_rng(0).normal(size=(40, 2))), folder / "a.npz")
    settings = read(
        """
        events = "events.jsonl"
        keep-thinned = "1w"
        [defaults]
        train = "14d"
        notify = ["json://user:${SECRET}@chat"]
        min-duration = "10min"
        missing = -200
        cycles = "day, week"
        [assets.a]
        state = "a.npz"
        inputs = ["speed, set", "ambient"]
        ignore = 'id, "x, y"'
        components = 3
        every = "1min"
        notify = []
        notify_from = "High"
        remind = 100
        silent_after = "1h"
        """,
        "utf-8-sig",
    )
    assert (settings.events, settings.keep_thinned) == (folder / "events.jsonl", 7 * 86_400)
    assert (settings.of("b").job.notifies, len(settings.of("b").receivers)) == (True, 1)
    own = settings.of("a")
    assert (own.state, own.silent_after, own.receivers) == (folder / "a.npz", 3600, ())
    assert own.job == Job(
        ReadOptions(ignore=("id", "x, y"), missing=("-200",), every=MINUTE),
        {"cycles": ["day", "week"], "inputs": ["speed, set", "ambient"], "n_components": 3},
        train_span=14 * DAY,
        min_duration=Length(seconds=600),
        remind=Length(n_rows=100),
        notify_from="high",
        writes_events=True,
    )


def test_an_assets_choice_of_training_replaces_the_default(read, folder):
    (folder / "normal.csv").touch()
    settings = read(
        '[defaults]\ntrain_period = "2024-01..2024-02"\n'
        '[assets]\na.train = 300\nb.train_file = "normal.csv"\nc.lags = 0'
    )
    assert settings.of("a").job == Job(train=300)
    assert settings.of("b").job == Job(train_file=folder / "normal.csv")
    assert settings.of("c").job == Job(model={"lags": 0}, train_period=("2024-01..2024-02",))


def test_every_flag_of_the_monitor_has_a_key_or_a_reason():
    keys = AssetKeys.model_fields | SiteKeys.model_fields | SourceKeys.model_fields | NOT_LIVE
    assert set(inspect.signature(monitor.monitor).parameters) <= set(keys)


def test_paths_start_at_the_file(read, folder):
    (folder / "exports/pump").mkdir(parents=True)
    (folder / "exports/pump/a.csv").write_text("time,flow\n2024-03-01T00:00,1\n")
    with closing(sqlite3.connect(folder / "plant.db")) as db:
        db.execute("create table readings (time, asset, flow)")
    files, sql = read(FILES + SQL + 'url = "sqlite:///plant.db"').sources
    assert "1 file, with rows of 'pump'" in files.check(Job())
    assert "no rows yet" in sql.check(Job())


def test_names_of_sources_are_stable_and_hold_no_secret(read, monkeypatch):
    monkeypatch.setenv("HISTORIAN", "postgresql://ann:hunter2@db/plant")
    sources = [
        MQTT.replace("broker", "ann:${SECRET}@broker:1883"),
        SQL + 'url = "${HISTORIAN}"\n',
        SQL + 'url = "postgresql://ann:hunter2@db/plant?password=hunter2"\n',
        SQL + 'url = "postgresql://db/plant?password=a@hunter2"\n',
        FILES,
        FILES + 'name = "Lab"\n',
    ]
    settings = read("".join(sources))
    names = [source.name for source in settings.sources]
    assert names == [
        "plant/{asset} at broker:1883",
        "readings at HISTORIAN",
        "readings at db/plant",
        "readings",
        "exports/{asset}/*.csv",
        "Lab",
    ]
    assert [source.name for source in read("".join(sources[::-1])).sources] == names[::-1]
    assert settings.sources[0].url == "mqtt://ann:hunter2%2F%40%23%3F@broker:1883"


MISTAKES = [
    ("lisen = 1", "lisen", "Did you mean 'listen'?"),
    ('listen = "localhost"', "listen", "HOST:PORT"),
    ("listen = 70000", "listen", "HOST:PORT"),
    ("jobs = 0", "jobs", "1 or more"),
    ("jobs = true", "jobs", "no whole number"),
    ("keep = 30", "keep", "such as 30s"),
    ('data = "site.toml"', "data", "is a file"),
    ('url = "https://ann:${SECRET}@plant"', "url", "https://HOST"),
    ('events = "site.toml"', "events", "not an events file"),
    ('events = "logs/events.jsonl"', "events", "folder is missing"),
    ("[defaults]\ntrain = 14", "defaults.train", "needs 20 rows"),
    ('[defaults]\ntime = "none"', "defaults.time", "needs its time"),
    ("train = 500", "train", "under [defaults]"),
    ('[sources]\ntype = "files"', "sources", "[[sources]]"),
    ("[default]", "default", "Did you mean 'defaults'?"),
    ("[defaults]\nlisten = 1", "defaults.listen", "at the top"),
    ('[defaults]\nby = "x"', "defaults.by", "[[sources]]"),
    ('[defaults]\nreport = "a.html"', "defaults.report", "no sense in a live service"),
    ('[defaults]\ntrain = "soon"', "defaults.train", "14d"),
    ('[defaults]\ntrain = "${SECRET}"', "defaults.train", "value of ${SECRET}"),
    ('[defaults]\ntrain = 90\ntrain_period = "2024-01.."', "defaults.train", "chosen twice"),
    ('[defaults]\ntrain_period = "March"', "defaults.train_period", "FROM..TO"),
    ('[defaults]\ntrain_file = "no.csv"', "defaults.train_file", "No such file"),
    ("[defaults]\nfalse-alarm-rate = 5", "defaults.false_alarm_rate", "between 0 and 1"),
    ("[defaults]\ndead-after = 5\ndead_after = 6", "defaults.dead_after", "twice"),
    ('[defaults]\nlearn = "${SECRET}"', "defaults.learn", "neither true nor false"),
    ('[defaults]\ntimezone = "Berlin"', "defaults.timezone", "Europe/Berlin"),
    ('[defaults]\nmissing = "-999,9"', "defaults.missing", "one marker or two"),
    ('[defaults]\nrunning = "speed >"', "defaults.running", "no condition"),
    ('[defaults]\nrunning = "speed > avg(speed)"', "defaults.running", "each row by itself"),
    ('[defaults]\nnotify = "nowhere://${SECRET}"', "defaults.notify", "none that Apprise knows"),
    ('[defaults]\nnotify = ["${UNSET}"]', "defaults.notify", "${UNSET} is not set"),
    ('[defaults]\nnotify = ["${A:-b}"]', "defaults.notify", "${NAME}"),
    ('[assets.a]\ninput = "x"', "assets.a.input", "Did you mean 'inputs'?"),
    ("[assets.a]\ninputs = false", "assets.a.inputs", "no text"),
    ("[assets]\ntrain = 5", "assets.train", "no table"),
    ("[assets.pump.1]", "assets.pump.1", "in quotes"),
    ('[assets.".."]', 'assets.".."', "cannot name an asset"),
    ('[assets."a b"]\nstate = "no.npz"', 'assets."a b".state', "No such file"),
    ('[assets.a]\nstate = "site.toml"', "assets.a.state", "site.toml"),
    ("[[sources]]", "sources[1].type", "files, mqtt, sql"),
    ('[[sources]]\ntype = "file"', "sources[1].type", "Did you mean 'files'?"),
    (MQTT + FILES + 'poll = "often"', "sources[2].poll", "such as 30s"),
    (FILES + 'pol = "1s"', "sources[1].pol", "Did you mean 'poll'?"),
    (FILES + 'asset = "a"', "sources[1].path", "named twice"),
    (FILES + FILES, "sources[2].name", "of its own"),
    (SQL, "sources[1].url", "missing"),
    (SQL + 'url = "${SECRET}"', "sources[1].url", "postgresql://"),
    (SQL + 'url = "sqlite:///a.db"\nsince = "May"', "sources[1].since", "2024-03-01"),
    (MQTT.replace("mqtt://", "http://a:hunter2@"), "sources[1].url", "mqtt://host:1883"),
    (MQTT.replace("{asset}", "{machine}"), "sources[1].topic", "braces"),
]


@pytest.mark.parametrize(("text", "key", "phrase"), MISTAKES, ids=[each[1] for each in MISTAKES])
def test_a_mistake_is_given_with_its_key_and_no_secret(read, text, key, phrase):
    with pytest.raises(InputError) as error:
        read(text)
    assert f"site.toml: {key}: " in str(error.value)
    assert phrase in str(error.value)
    assert "hunter2" not in str(error.value)


def test_a_state_must_hold_a_monitor(read, folder):
    save(AdaptiveKernelPCA(2).fit(np.random.default_rng(0).normal(size=(40, 2))), folder / "a.npz")
    with pytest.raises(InputError, match=r"assets\.a\.state: .* holds a AdaptiveKernelPCA"):
        read('assets.a.state = "a.npz"')


@pytest.mark.parametrize(
    "condition", ["mode = 'auto' and \"pump speed\" > 100", "is_on", "extract(hour from time) > 6"]
)
def test_a_condition_on_any_type_of_column_is_taken(read, condition):
    assert read(f"defaults.running = '''{condition} '''").defaults.job.running.strip() == condition


def test_a_file_that_is_no_toml_says_where(read):
    with pytest.raises(InputError, match=r"line 2.*backslash"):
        read('\ndata = "C:\\plant"')
    with pytest.raises(InputError, match="not in UTF-8"):
        read('name = "Süd"', "cp1252")


def test_the_monitors_variable_gives_the_default_receivers(read, monkeypatch):
    monkeypatch.setenv("AKPCA_NOTIFY", "json://a json://b")
    assert read("").defaults.receivers == ("json://a", "json://b")
    assert read("defaults.notify = []").defaults.receivers == ()


def test_addresses_to_listen_on():
    assert parse_listen("9000") == ("127.0.0.1", 9000)
    assert parse_listen("[::1]:0") == ("::1", 0)
    assert parse_listen("plant-7.lan:80") == ("plant-7.lan", 80)
