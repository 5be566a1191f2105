import sys
from pathlib import Path

from tests.receivers import free_port, webhook

FILES = '[[sources]]\ntype = "files"\npath = "exports/{asset}.csv"\n'


def test_a_mistake_is_spelled_as_a_key_and_nothing_starts(akpca):
    Path("site.toml").write_text('[defaults]\nmin-duration = "soon"')
    akpca("serve", "site.toml").assert_refused("defaults.min_duration: ", "'min_duration' takes")
    akpca("serve", "site.toml", "--listen", "here").assert_refused("--listen takes")
    akpca("serve", "other.toml").assert_refused("other.toml", "No such file")
    akpca("serve").assert_refused("site.toml", "--demo")
    assert list(Path().iterdir()) == [Path("site.toml")]


def test_it_names_the_extra_that_it_needs(akpca, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    akpca("serve", "--demo").assert_refused("akpca[serve]")


def test_a_check_tries_each_source_and_receiver_once(akpca, plant):
    port = free_port()
    Path("exports").mkdir()
    Path("plant.csv").rename("exports/pump.csv")
    Path("site.toml").write_text(
        f'defaults.notify = "json://127.0.0.1:{port}/all"\nassets.a.lags = 0\n'
        f'assets.b.notify = "json://127.0.0.1:{port}/b"\n{FILES}'
    )
    with webhook(port) as taken:
        outcome = akpca("serve", "site.toml", "--check")
    assert outcome.code == 0
    assert [request.path for request in taken] == ["/all", "/b"]
    assert outcome.out.count("A test message was sent") == 2
    assert "1 file, with rows of 'pump'" in outcome.out
    assert not Path("akpca-data").exists()


def test_a_check_goes_on_after_a_failure_and_shows_no_secret(akpca):
    port = free_port()
    Path("site.toml").write_text(
        f'data = "site.toml/data"\ndefaults.notify = "json://ann:hunter2@127.0.0.1:{port}"\n{FILES}'
        f'[[sources]]\ntype = "mqtt"\nurl = "mqtt://ann:hunter2@127.0.0.1:{free_port()}"\n'
        'topic = "{asset}"'
    )
    with webhook(port, lambda request: 403):
        outcome = akpca("serve", "site.toml", "--check")
    failures = [line for line in outcome.out.splitlines() if line.startswith("FAILED")]
    causes = "cannot be written", "Cannot read the folder", "Cannot connect", "status 403"
    assert outcome.code == 1
    assert all(cause in line for cause, line in zip(causes, failures, strict=True))
    assert "hunter2" not in outcome.out + outcome.err
