import json
import socket
import subprocess
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from akpca._base.notes import InputError
from akpca._pipeline.sinks.metrics import Metrics
from tests.receivers import documented, fetch, free_port, program


def scrape(port):
    families = text_string_to_metric_families(fetch(port))
    return {
        (sample.name.removeprefix("akpca_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_a_restart_never_says_that_no_event_is_open():
    with closing(Metrics(str(port := free_port()), is_fleet=False)) as metrics:
        before = scrape(port)
        assert before["rows_total",] == 0
        assert not {("open_events",), ("alarm",), ("last_row_timestamp_seconds",)} & before.keys()
        metrics.update("pump", 0, [], 2, 3.5, None)
        assert scrape(port) == before | {("open_events",): 2, ("index",): 3.5, ("alarm",): 1}


def test_rows_and_events_add_up_and_a_stop_keeps_the_last_index():
    with closing(Metrics(f"127.0.0.1:{(port := free_port())}", is_fleet=False)) as metrics:
        started = scrape(port)["last_read_timestamp_seconds",]
        metrics.update("pump", 7, ["alarm", "sensor"], 2, 0.5, 1000.0)
        metrics.update("pump", 3, ["alarm"], 1, None, 1060.0)
        found = scrape(port)
    assert found.pop(("last_read_timestamp_seconds",)) > started
    assert {key: value for key, value in found.items() if value} == {
        ("rows_total",): 10,
        ("events_total", "alarm"): 2,
        ("events_total", "sensor"): 1,
        ("open_events",): 1,
        ("index",): 0.5,
        ("last_row_timestamp_seconds",): 1060,
    }


def test_each_asset_has_its_own_and_its_name_stays_text():
    with closing(Metrics(str(port := free_port()), is_fleet=True)) as metrics:
        metrics.update('a"b\n', 7, ["alarm"], 1, 2.5, None)
        metrics.update("c", 0, [], 0, None, None)
        found, text = scrape(port), fetch(port)
    assert (found["rows_total", 'a"b\n'], found["rows_total", "c"]) == (7, 0)
    subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), check=True)


def test_a_bad_port_is_refused():
    for address in "all", "0", "70000":
        with pytest.raises(InputError, match="PORT or HOST:PORT"):
            Metrics(address, is_fleet=False)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        Metrics(str(taken.getsockname()[1]), is_fleet=False)


def test_the_manuals_alert_rules(tmp_path):
    """Samples are a minute apart, and `_` is a failed scrape. Each trouble begins at minute 20."""
    rows = {
        "steady": "0+5x60",
        "slow": " ".join(str(minute // 8) for minute in range(61)),
        "restarted": "0+5x20 stale _ 0+5x37",
        "stopped": "0+5x20 100x39",
        "restarting": "0+5x20" + " stale 0" * 20,
        "dead": "0+5x20 stale",
    }
    series = {f'akpca_rows_total{{instance="{name}"}}': values for name, values in rows.items()}
    series |= {
        'akpca_rows_total{instance="fleet",asset="busy"}': rows["steady"],
        'akpca_rows_total{instance="fleet",asset="quiet"}': rows["stopped"],
        'akpca_open_events{instance="restarted"}': "0x9 1x10 stale _ 1x6 0x30",
        'up{job="akpca",instance="restarted"}': "1x20 0 0 1x37",
        'up{job="akpca",instance="dead"}': "1x20 0x39",
    }
    silent = [{"instance": name} for name in ("stopped", "restarting", "dead")]
    silent.append({"instance": "fleet", "asset": "quiet"})
    expected = [
        *(("FeedSilent", minute, []) for minute in range(30)),
        *(("FeedSilent", minute, silent) for minute in range(36, 60)),
        *(("ProcessAbnormal", minute, [{"instance": "restarted"}]) for minute in range(10, 30)),
        *(("ProcessAbnormal", minute, []) for minute in (9, 30)),
        ("MonitorDown", 25, []),
        ("MonitorDown", 26, [{"job": "akpca", "instance": "dead"}]),
    ]
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "alert_rule_test": [
            {
                "alertname": name,
                "eval_time": f"{minute}m",
                "exp_alerts": [{"exp_labels": labels} for labels in firing],
            }
            for name, minute, firing in expected
        ],
    }
    (tmp_path / "rules.yml").write_text(documented("yaml"))
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    subprocess.run([program("promtool"), "test", "rules", "test.yml"], cwd=tmp_path, check=True)
