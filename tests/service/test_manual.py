"""docs/service.md, followed as a user would."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from akpca._service import limits
from akpca._service.settings_file import read_settings
from akpca._service.settings_keys import AssetKeys, SiteKeys
from tests.receivers import program
from tests.service.rows import faulty_rows

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "service.md").read_text(encoding="utf-8")


def section(heading):
    return re.split(r"^##+ ", MANUAL.split(f"# {heading}\n")[1], flags=re.M)[0]


def blocks(heading, language):
    return re.findall(rf"^```{language}\n(.*?)^```", section(heading), re.M | re.S)


def follow(script, service):
    script = script.replace("8400", str(service.port)).replace("akpca-data", "data")
    command = ["bash", "-ec", f"export no_proxy=127.0.0.1\n{script}"]
    return subprocess.run(command, cwd=service.folder, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="module")
def service(start_shared_service):
    program("curl")
    service = start_shared_service(*blocks("Your first site", "toml"))
    history = pd.DataFrame(faulty_rows(900))
    history = history.assign(speed=14.5 * history["head"])[["time", "speed", "flow", "bearing"]]
    history.to_csv(service.folder / "history.csv", index=False)
    assert follow(*blocks("Send rows by HTTP", "sh"), service) == b'{"rows":900}{"rows":1}'
    service.wait_for(lambda: service.asset("pump-1")["rows"]["scored"] == 301)
    return service


def test_the_first_site_finds_the_fault(service):
    assert service.asset("pump-1")["rows"]["trained"] == 600
    assert service.events("pump-1")[-1]["variables"][0]["name"] == "bearing"


def test_every_metric_is_explained(service):
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    names = {each.name + "_total" * (each.type == "counter") for each in families}
    tables = section("Metrics") + (DOCS / "operations.md").read_text(encoding="utf-8")
    assert {name for name in names if f"`{name.removeprefix('akpca_')}`" not in tables} == set()
    assert len(names) > 10


def test_a_backup_of_a_busy_site_is_restored_and_takes_new_settings(service):
    program("sqlite3")
    back_up, restore = blocks("Back up and restore", "sh")
    event = service.events("pump-1")[-1]["id"]
    service.answer("pump-1", "events", event, "mark", body={"verdict": "fault", "note": "greased"})
    events, token, rows = service.events("pump-1"), service.token, iter(faulty_rows(500))
    service.post("fan", [next(rows)])
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(follow, back_up, service)
        while not backup.done() and (row := next(rows, None)):
            service.post("fan", [row])
        backup.result()
    service.post("later", faulty_rows(1))
    service.kill()  # which leaves a log that must not reach the backup

    follow(restore, service)
    service.configure("")  # without the pump's keys
    service.start()
    assert (service.events("pump-1"), service.token) == (events, token)
    assert service.settled("pump-1")["rows"]["scored"] == 301
    assert service.asset("fan")["rows"]["read"] >= 1
    assert service.asset("later") is None

    at_rest = {"time": "2024-03-02T08:01:00", "speed": 0, "flow": 0, "bearing": 61}
    counts = service.feed("pump-1", [at_rest])["rows"]
    assert (counts["scored"], counts["stopped"]) == (302, 0)
    assert "holds once you retrain it" in service.log


def test_the_settings_of_messages(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAT_URL", "json://127.0.0.1/chat")
    monkeypatch.setenv("PAGER_URL", "json://127.0.0.1/pager")
    (tmp_path / "site.toml").write_text(*blocks("Messages", "toml"))
    settings = read_settings(tmp_path / "site.toml")
    assert [len(settings.of(name).receivers) for name in ("pump-1", "other")] == [2, 1]


@pytest.mark.parametrize("heading", ["MQTT", "SQL", "Files"])
def test_the_settings_of_a_source(heading, tmp_path, monkeypatch):
    monkeypatch.setenv("BROKER_PASSWORD", "one")
    monkeypatch.setenv("DB_PASSWORD", "another")
    (tmp_path / "site.toml").write_text(*blocks(heading, "toml"))
    assert [each.type for each in read_settings(tmp_path / "site.toml").sources] == [
        heading.lower()
    ]


def test_the_settings_of_sources(tmp_path, monkeypatch):
    for name in "BROKER_PASSWORD", "DB_PASSWORD":
        monkeypatch.setenv(name, "p@ss/word")
    examples = [block for kind in ("MQTT", "SQL", "Files") for block in blocks(kind, "toml")]
    (tmp_path / "site.toml").write_text("".join(examples))
    sources = read_settings(tmp_path / "site.toml").sources
    assert [source.type for source in sources] == ["mqtt", "sql", "files"]


def test_systemd_accepts_the_unit(tmp_path):
    (unit,) = blocks("Run it under systemd", "ini")
    path = tmp_path / "akpca.service"
    path.write_text(unit.replace("/srv/akpca/venv/bin/akpca", f"{sys.executable} -m akpca"))
    outcome = subprocess.run([program("systemd-analyze"), "verify", path], capture_output=True)
    assert (outcome.returncode, outcome.stderr) == (0, b"")


def test_prometheus_accepts_the_job(tmp_path):
    (tmp_path / "job.yml").write_text(*blocks("Metrics", "yaml"))
    (tmp_path / "akpca-token").write_text("a token")
    subprocess.run([program("promtool"), "check", "config", tmp_path / "job.yml"], check=True)


def test_every_key_is_listed_once():
    cells = re.findall(r"^\| (`.*?) \|", section("Every key"), re.M)
    keys = {*SiteKeys.model_fields, *AssetKeys.model_fields} - {"defaults", "assets", "sources"}
    assert sorted(re.findall(r"\w+", " ".join(cells))) == sorted(keys)


def test_every_limit_is_listed():
    for name, most in vars(limits).items():
        if name.startswith("MAX_"):
            figure = f"{most // 2**20} MiB" if name.endswith("BYTES") else f"{most:,}"
            assert f" {figure}" in section("Limits"), name
